"""Twins of single joints: those from a bench that a fit starts from, and those that it saves."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from acquire.calibrate import unknowns as at
from acquire.calibrate.balance import FADING_RAD_S
from acquire.calibrate.result import Calibration, JointResult
from acquire.errors import BadInput
from acquire.export.opened import OpenedTwin
from acquire.export.targets import for_every_target
from acquire.model.actuator import Actuator
from acquire.model.controllers.plain import PlainPD
from acquire.model.terms.breakaway import Breakaway
from acquire.model.terms.coulomb import Coulomb
from acquire.model.terms.delay import Delay
from acquire.model.terms.inertia import Inertia
from acquire.model.terms.load_friction import LoadFriction
from acquire.model.terms.viscous import Viscous
from acquire.plan.options import joints_and_file, matching
from acquire.twin.reduced import Arm, Reduced, Stepping, left_out
from acquire.twin.schema import FittedModel, ParameterCovariance, SavedExport, SavedFile, SavedTwin, Variation
from acquire.uncertainty.estimate import TermSpec

# Each figure's name among a twin's terms, and its parameter there.
_IN_A_TWIN = {
    "armature": ("inertia", "kg_m2"),
    "damping": ("viscous", "slope_nm_s_rad"),
    "friction": ("coulomb", "torque_nm"),
    "load_friction": ("load_friction", "share"),
    "breakaway": ("breakaway", "extra_nm"),
    "delay": ("delay", "late_s"),
}
_ROTOR_ALONE = 0.03  # The least share of an inertia that may lie behind the gear.
_FINE_STEP_RAD = 1e-6
_TORQUE_SCALE = TermSpec("1", "a known mass", "measure the motor on a bench, with a known mass.")


def bench_twins(given: Sequence[Path], joints: Sequence[str]) -> dict[str, OpenedTwin]:
    twins: dict[str, OpenedTwin] = {}
    for pattern, path in (joints_and_file("twin", text) for text in given):
        twin = OpenedTwin(path)
        if not any(name in twin.saved.terms and twin.saved.terms[name].measured for name in at.TWIN_TERMS.values()):
            raise BadInput(f"{path} has no measured inertia or friction to start from. Leave it out.")
        twins |= dict.fromkeys(matching("twin", pattern, joints), twin)
    return twins


def twin_files(joints: Sequence[str]) -> list[str]:
    stems = [re.sub(r"[^\w+-]", "_", joint)[:80] for joint in joints]
    folded = [stem.casefold() for stem in stems]
    return [
        f"identified/{stem}{f'_{number}' * (folded.count(stem.casefold()) > 1)}.json"
        for number, stem in enumerate(stems)
    ]


def saved_twin(found: Calibration, joint: JointResult, reduced: Reduced, stepping: Stepping) -> SavedTwin:
    """Of the actuator alone. Its links stay in the robot."""
    figures = joint.terms | {"delay": found.delay}
    value = {name: term.value or 0.0 for name, term in figures.items()}
    actuator = Actuator(
        PlainPD(_FINE_STEP_RAD),
        (
            Inertia(value["armature"], _ROTOR_ALONE),
            Coulomb(value["friction"]),
            Viscous(value["damping"]),
            LoadFriction(value["load_friction"]),
            Breakaway(value["breakaway"], FADING_RAD_S),
            Delay(value["delay"]),
        ),
    )
    sds = [((figures[name].high or 0.0) - value[name]) / 2 for name in _IN_A_TWIN]
    bounds: list[tuple[float | None, float | None]] = [(value["armature"] / 10, None), *[(0.0, None)] * (len(sds) - 1)]
    covariance = ParameterCovariance(
        [".".join(names) for names in _IN_A_TWIN.values()], np.diag(np.square(sds)).tolist(), bounds
    )
    terms = {name: figures[figure] for figure, (name, _) in _IN_A_TWIN.items()}
    terms |= {
        "actuator_inertia": figures["armature"],
        "torque_scale": _TORQUE_SCALE.not_run("The stated gains are taken to be true"),
    }
    return SavedTwin(
        can_id=None,
        name=joint.joint,
        imported=True,
        simulated=found.simulated,
        terms={name: dataclasses.replace(term, details={}) for name, term in terms.items()},
        twin=FittedModel(**actuator.as_json(), covariance=covariance),
        runs=[],
        notes=[f"It was calibrated in {found.robot}, from {', '.join(found.sha256)}."],
        shown_to_hold=None,
        export=SavedExport(
            gains=joint.gains,
            arm=Arm(known=True),
            variation=Variation(),
            logs=SavedFile(file="", sha256=""),
            **vars(stepping),
            mujoco=reduced,
            error_mrad=joint.held_out.corrected.rms_mrad,
            full_error_mrad=joint.held_out.full.rms_mrad,
            left_out=left_out(actuator),
            **for_every_target(reduced, joint.gains),
        ),
        split_digest=hashlib.sha256(json.dumps([found.sha256, [dict(log) for log in found.logs]]).encode()).hexdigest(),
    )
