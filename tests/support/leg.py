"""A leg of three links in MuJoCo, behind three simulated boards. Its physics are not the product's code."""

import contextlib
import math
import random
from unittest import mock

import mujoco
import numpy as np
import tomlkit

from acquire.bench import wiring
from acquire.cli import main
from acquire.sim.board import SimBoard

JOINTS = {11: "hip", 12: "knee", 13: "ankle"}
SIGNS = {11: 1, 12: -1, 13: 1}
ARMATURES_KG_M2 = np.array([0.006, 0.004, 0.002])
FRICTIONS_NM = np.array([0.15, 0.1, 0.06])
DAMPINGS_NM_S_RAD = np.array([0.03, 0.02, 0.01])
_GAINS = {11: (40.0, 1.2), 12: (25.0, 0.5), 13: (10.0, 0.15)}
_STEP_S, _WANDER, _WANDER_S = 0.0005, 0.1, 0.5
# As a designer would export it: the links are right, and the actuators are missing.
AS_DRAWN = """<mujoco><default><joint axis="0 1 0"/><geom type="capsule" size="0.015"/></default><worldbody>
  <body name="base"><freejoint/><geom type="box" size="0.05 0.05 0.02" mass="2"/>
    <body><joint name="hip"/><geom fromto="0 0 0 0 0 -0.16" mass="0.4"/>
      <body pos="0 0 -0.16"><joint name="knee"/><geom fromto="0 0 0 0 0 -0.14" mass="0.3"/>
        <body pos="0 0 -0.14"><joint name="ankle"/><geom fromto="0 0 0 0 0 -0.1" mass="0.15"/></body>
      </body></body></body></worldbody></mujoco>"""


class Leg:
    """Each board's plant only gathers its motor's torque, and coasts. MuJoCo then moves all three."""

    def __init__(self, boards, seed):
        self.boards = sorted(boards, key=lambda board: board.station.can_id)
        self.model = mujoco.MjModel.from_xml_string(AS_DRAWN.replace("<freejoint/>", ""))
        self.model.opt.timestep = _STEP_S
        self.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        self.model.dof_armature, self.model.dof_damping = ARMATURES_KG_M2, DAMPINGS_NM_S_RAD
        self.model.dof_solref, self.model.dof_solimp = (2 * _STEP_S, 1), (0.9999, 0.9999, 0.001, 0.5, 2)
        self.data, self.rng = mujoco.MjData(self.model), np.random.default_rng(seed)
        self.signs = np.array([SIGNS[board.station.can_id] for board in self.boards])
        self.impulses, self.wander, self.stepped_s = [0.0] * 3, np.zeros(3), math.nan
        for at, board in enumerate(self.boards):
            board.plant.step = board.plant.step_disturbed = self._coasting(at, board.plant.joint)
            board.advance = self._advancing(board)

    def _coasting(self, at, joint):
        def step(motor_nm, step_s):
            self.impulses[at] += motor_nm * step_s
            joint.angle_rad = joint.output_rad = joint.angle_rad + joint.speed_rad_s * step_s

        return step

    def _advancing(self, board):
        def advance(now_s):
            self.stepped_s = now_s if math.isnan(self.stepped_s) else self.stepped_s
            while self.stepped_s + _STEP_S <= now_s:
                self.stepped_s += _STEP_S
                for each in self.boards:
                    SimBoard.advance(each, self.stepped_s)
                self._step()
            SimBoard.advance(board, now_s)

        return advance

    def _step(self):
        data, kept = self.data, math.exp(-_STEP_S / _WANDER_S)
        self.wander = kept * self.wander + math.sqrt(1 - kept**2) * self.rng.standard_normal(3)
        self.model.dof_frictionloss = FRICTIONS_NM * (1 + _WANDER * self.wander)
        data.qfrc_applied = self.signs * self.impulses / _STEP_S - 0.05 * FRICTIONS_NM * np.sin(140 * data.qpos)
        self.impulses[:] = 0.0, 0.0, 0.0
        mujoco.mj_step(self.model, data)
        for board, angle_rad, speed_rad_s in zip(
            self.boards, self.signs * data.qpos, self.signs * data.qvel, strict=True
        ):
            joint = board.plant.joint
            joint.angle_rad = joint.output_rad = float(angle_rad)
            joint.speed_rad_s = joint.output_rad_s = float(speed_rad_s)


def write_leg(folder):
    """The stations, the model as drawn, and a gait with a column for each joint."""
    (folder / "stations").mkdir(parents=True)
    (folder / "stations/leg.xml").write_text(AS_DRAWN)
    for can_id, name in JOINTS.items():
        station = {
            "can_id": can_id,
            "name": name,
            "frame": {"board_ratio": 0.1},
            "limits": {"cap_nm": 4.0, "max_speed_rad_s": 5.0, "amplitude_rad": 0.6},
            "gains": dict(zip(("kp_nm_rad", "kd_nm_s_rad"), _GAINS[can_id], strict=True)),
            "cad": {"mjcf": "leg.xml", "joint": name, "sign": SIGNS[can_id]},
            "sim": {"inertia_kg_m2": 0.004, "kv_rpm_v": 130.0},
        }
        (folder / f"stations/can{can_id}.toml").write_text(tomlkit.dumps(station))
    t_s = np.linspace(0, 1.25, 126)
    phase = math.tau * t_s / t_s[-1]
    gait = t_s, 0.3 * np.sin(phase), 0.3 + 0.2 * np.sin(phase + 1) + 0.06 * np.sin(2 * phase), 10 * np.sin(phase - 2)
    header = "time_s,hip_rad,can12_rad,Ankle angle (deg)"
    np.savetxt(folder / "gait.csv", np.transpose(gait), "%.6f", ",", header=header, comments="")


@contextlib.contextmanager
def coupled(seed):
    """Within this, a dry run's three boards are those of the leg."""
    build, seeds = wiring.simulated_rack, random.Random(seed)

    def rack(stations, inject, _, **more):
        adapter = build(stations, inject, seeds.getrandbits(31), **more)
        Leg(adapter.boards, seeds.getrandbits(31))
        return adapter

    with mock.patch.object(wiring, "simulated_rack", rack):
        yield


def run_on_the_leg(folder, *words):
    flags = ["--dry-run", "--fast", "--countdown", 0, "--stations", folder / "stations"]
    assert main.run([*map(str, [*words, *flags])]) == 0


def walk(folder):
    gait = ["--file", folder / "gait.csv", "--cycles", 3, "--repeat", 3, "--out", folder / "evidence"]
    run_on_the_leg(folder, "tape", "--can-id", 11, "--also", "12,13", *gait)
