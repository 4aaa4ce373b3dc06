"""The user's own model as a scene, and what they must be told about it."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import mujoco
import numpy as np

from acquire.backends.model_file import (
    LOADING_ERRORS,
    hinges_of,
    one_line,
    read_model,
    saved_text,
    warnings_heard,
)
from acquire.backends.scene import Scene
from acquire.backends.wiring import ON_A_JOINT
from acquire.errors import BadInput
from acquire.model.controllers.position_loop import EVERYDAY_STEP_S
from acquire.plan.station import Cad
from acquire.plan.tape import Floats

_PAST_A_LIMIT_RAD = 0.002  # A shaft that rests on the limit reads this far to either side of it.


def cad_scene(cad: Cad, path: Path) -> tuple[Scene, list[str]]:
    """The model with its own numbers, every other joint fixed, and nothing else pushing on it. And notes on it."""
    try:
        with warnings_heard() as heard:
            spec = read_model(path)
            if cad.joint not in (hinges := hinges_of(spec)):
                raise BadInput(f"{path} has no hinge called {cad.joint}. Set cad.joint to one of: {', '.join(hinges)}.")
            isolate(spec, [cad.joint])
            model = spec.compile()
            text = saved_text(spec, model)
    except LOADING_ERRORS as error:
        raise BadInput(f"MuJoCo cannot load {path}: {one_line(error)}. Mend it, or cad.mjcf.") from error
    notes = [f"MuJoCo warns of {path}: {words}." for words in dict.fromkeys(map(one_line, heard))]
    return Scene(text, cad.joint, cad.sign, cad.offset_rad, model), [*notes, *_loading_notes(text)]


def range_notes(scene: Scene, positions_rad: Iterable[Floats]) -> Iterator[str]:
    """A model that is replayed against its own limit scores badly, however good its numbers are."""
    if not scene.compiled or not (joint := scene.compiled.joint(scene.joint)).limited[0]:
        return
    ends_rad = [scene.sign * end(run_rad) for run_rad in positions_rad for end in (np.nanmin, np.nanmax)]
    if not ends_rad:
        return
    low_rad, high_rad = joint.range
    least_rad, most_rad = min(ends_rad) + scene.offset_rad, max(ends_rad) + scene.offset_rad
    if low_rad - _PAST_A_LIMIT_RAD <= least_rad and most_rad <= high_rad + _PAST_A_LIMIT_RAD:
        return
    first_rad, last_rad = low_rad - min(ends_rad), high_rad - max(ends_rad)
    remedy = (
        f"With this sign, an offset_rad from {first_rad:.3f} to {last_rad:.3f} keeps the runs within it"
        if first_rad <= last_rad
        else "The runs are wider than the range, so no offset_rad fits: check the range and its unit too"
    )
    yield (
        f"The cad model was replayed against its own limit, so its score says little. The range of {scene.joint} is "
        f"{low_rad:.3f} to {high_rad:.3f} rad, and cad.sign = {scene.sign} with cad.offset_rad = {scene.offset_rad:g} "
        f"puts the runs at {least_rad:.3f} to {most_rad:.3f} rad. Set offset_rad to the hinge's angle at the "
        f"output's zero. {remedy}."
    )


def isolate(spec: mujoco.MjSpec, names: Collection[str]) -> None:
    """Fix every other joint, and take away all that could push on these."""
    for actuator in spec.actuators:
        # A rotor's inertia and damping may be given on its actuator.
        if actuator.trntype in ON_A_JOINT and actuator.target in names:
            hinge = spec.joint(actuator.target)
            hinge.armature += actuator.armature * actuator.gear[0] ** 2
            hinge.damping += actuator.damping * actuator.gear[0] ** 2
    for elements in (spec.keys, spec.numerics, spec.sensors, spec.actuators, spec.equalities, spec.tendons):
        for element in list(elements):
            spec.delete(element)
    for joint in [joint for joint in spec.joints if joint.name not in names]:
        spec.delete(joint)
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    spec.option.timestep = EVERYDAY_STEP_S


def _loading_notes(text: str) -> Iterator[str]:
    try:
        with warnings_heard():
            mujoco.MjModel.from_xml_string(text)
    except (ValueError, mujoco.FatalError) as error:
        yield (
            f"The cad model was scored, but MuJoCo cannot load the scene that it saved of it: {one_line(error)}. "
            "Upgrade mujoco, or give cad.mjcf a model that attaches no other."
        )
