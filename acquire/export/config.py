"""What a model's file cannot hold: each joint's delay and whole twin, and how far to randomise them."""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import mujoco
import numpy as np

from acquire.backends.wiring import least_inertias_kg_m2
from acquire.evidence.record import encoded
from acquire.export.choices import Choice
from acquire.export.opened import OpenedTwin
from acquire.export.twin import Twin
from acquire.review.results import stamped
from acquire.twin.config import Config, JointConfig, Range
from acquire.twin.reduced import Reduced, Stepping

_DRAWS, _TAILS = 400, (0.025, 0.975)
_REPORTED_AS = {"armature_kg_m2": "actuator_inertia", "damping_nm_s_rad": "viscous", "friction_nm": "coulomb"}
_REPORTED_AS |= {"delay_s": "delay", "torque_scale": "torque_scale"}


def config_files(
    chosen: Sequence[Choice], figures: Mapping[str, Reduced], model: mujoco.MjModel, out: Path, simulator: str
) -> dict[str, bytes]:
    """By name, beside `out`, and the config first. The twins are copied, since a later scorecard replaces its own."""
    contents = {twin: twin.path.read_bytes() for choice in chosen for twin in (choice.twin, *choice.same_part)}
    names = {twin: f"{out.stem}_twins/{twin.path.stem}.json" for twin in contents}
    if len(set(names.values())) < len(names):
        names = {
            twin: f"{name[:-5]}_{hashlib.sha256(contents[twin]).hexdigest()[:8]}.json" for twin, name in names.items()
        }
    ranges, joints = functools.cache(functools.partial(_ranges, timestep_s=model.opt.timestep)), {}
    inertias_kg_m2 = least_inertias_kg_m2(model, [choice.joint for choice in chosen])
    for choice, inertia_kg_m2 in zip(chosen, inertias_kg_m2.tolist(), strict=True):
        reduced = figures[choice.joint]
        joints[choice.joint] = JointConfig(
            twin=names[choice.twin],
            same_part=[names[other] for other in choice.same_part],
            **dataclasses.asdict(choice.law) | dataclasses.asdict(reduced),
            delay_s=choice.twin.actuator.exported().delay_s,
            target_range_rad=tuple(choice.before.command_ranges[0].tolist()),
            links_kg_m2=inertia_kg_m2 - reduced.armature_kg_m2,
            ranges=ranges(choice.twin, choice.same_part, reduced),
        )
    config = Config(simulator=simulator, model=out.name, timestep_s=model.opt.timestep, joints=joints)
    return {f"{out.stem}.json": encoded(stamped(config.model_dump()))} | {names[twin]: contents[twin] for twin in names}


def _ranges(twin: OpenedTwin, others: Sequence[OpenedTwin], reduced: Reduced, timestep_s: float) -> dict[str, Range]:
    """Each holds the middle 95% of the draws, every motor's reported interval, and the figure in the model."""
    drawn = [_figures(draw) for draw in Twin(twin, others=others).draw(_DRAWS, seed=0)]
    own, ranges = _figures(Twin(twin)) | dataclasses.asdict(reduced), {}
    for name, term in _REPORTED_AS.items():
        reported = (motor.saved.terms[term] for motor in (twin, *others) if term in motor.saved.terms)
        ends = [end for figure in reported if figure.measured for end in (figure.low, figure.high) if end is not None]
        ends += [own[name], *np.quantile([figures[name] for figures in drawn], _TAILS).tolist()]
        ranges[name] = max(0.0, min(ends)), max(ends)
    (low_s, high_s), scales = ranges["delay_s"], ranges.pop("torque_scale")
    ranges["delay_steps"] = round(low_s / timestep_s), round(high_s / timestep_s)
    return ranges | {"torque_factor": (scales[0] / own["torque_scale"], scales[1] / own["torque_scale"])}


def _figures(twin: Twin) -> dict[str, float]:
    actuator = twin.actuator
    return dataclasses.asdict(twin.figures(Stepping())) | {
        "delay_s": actuator.exported().delay_s,
        "torque_scale": actuator.torque_scale,
    }
