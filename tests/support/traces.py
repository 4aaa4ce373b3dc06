"""Replaying the firmware's reference traces through our model of it."""

import csv
import json
import math
import os
import random
from pathlib import Path

import numpy as np

from acquire.model.controllers.drive import Drive, Motor
from acquire.model.controllers.settings import factory_settings
from acquire.plan.station import Sim
from acquire.protocol import firmware
from acquire.sim.encoder import Encoder
from acquire.sim.plant import SimPlant
from acquire.sim.servo import Servo, ServoCommand
from tests.support import SHARED

FOLDER = Path(os.environ.get("ACQUIRE_FIRMWARE_TRACES") or SHARED / "firmware-traces")
FIELDS = {
    "position": "position_rev",
    "velocity": "velocity_rev_s",
    "feedforward": "feedforward_nm",
    "kp_scale": "kp_scale",
    "kd_scale": "kd_scale",
    "max_torque": "max_torque_nm",
    "watchdog": "watchdog_s",
    "velocity_limit": "velocity_limit",
    "accel_limit": "accel_limit",
}


def scenarios():
    index = FOLDER / "scenarios.json"
    return json.loads(index.read_text())["scenarios"] if index.exists() else {}


def replay(scenario, step_s):
    """Position, mode and fault, row by row: ours and the firmware's."""
    settings = factory_settings() | {key: float(value) for key, value in scenario["config"].items()}
    given = scenario["plant"]
    sim = Sim(
        inertia_kg_m2=given["inertia_kg_m2"],
        viscous_nm_s_rad=given["viscous_Nm_per_rad_s"],
        coulomb_nm=0.0,
        start_rad=given["initial_position_rev"] * math.tau,
    )
    plant = SimPlant(sim, settings["motor_position.rotor_to_output_ratio"], random.Random(0))
    drive = Drive(Motor(given["Kt_Nm_per_A"], given["R_ohm"], given["L_H"]), given["bus_V"])
    servo = Servo(settings, firmware.NEWEST, Encoder(), drive, plant, step_s)
    servo.advance(0.1)
    ours, theirs = [], []
    with (FOLDER / scenario["file"]).open() as file:
        for row in csv.DictReader(file):
            ours.append((servo.position_rev, servo.mode, servo.fault))
            theirs.append([float(row[name]) for name in ("position", "mode", "fault")])
            if row["cmd_mode"]:
                fields = {field: float(row[f"cmd_{name}"]) for name, field in FIELDS.items() if row[f"cmd_{name}"]}
                servo.obey(ServoCommand(int(row["cmd_mode"]), **fields))
            for from_s, torque_nm in given["external_torque_Nm"]:
                if from_s <= float(row["time"]) + 1e-9:
                    plant.external_nm = torque_nm
            servo.advance(1 / scenario["row_rate_hz"])
    return np.array(ours), np.array(theirs)


def rms_millirev(ours, theirs):
    return 1000 * math.sqrt(np.mean((ours[:, 0] - theirs[:, 0]) ** 2))


def rows_that_differ(ours, theirs):
    """Rows whose mode or fault the other side has neither in that row nor in a neighbour."""

    def unmatched(one, other):
        padded = np.pad(other[:, 1:], ((1, 1), (0, 0)), mode="edge")
        near = [(one[:, 1:] == padded[shift : shift + len(one)]).all(axis=1) for shift in range(3)]
        return ~np.any(near, axis=0)

    return np.flatnonzero(unmatched(ours, theirs) | unmatched(theirs, ours)).tolist()
