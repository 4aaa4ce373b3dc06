"""From a user's model and some twins to a new model, and what the user must know about it."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from acquire.backends.model_file import LOADING_ERRORS, check_saved, one_line, read_model, saved_text, warnings_heard
from acquire.backends.mounting import actuators_on, check_hinge, controls_of, mount, stepping_of
from acquire.data.log import Log
from acquire.errors import BadInput
from acquire.export.opened import OpenedTwin
from acquire.twin.reach import beyond_law
from acquire.twin.reduced import Law, Stepping, left_out

_CAP_MARGIN = 1.05


@dataclass(frozen=True)
class Choice:
    joint: str
    twin: OpenedTwin
    law: Law  # As the board is given it.


@dataclass(frozen=True)
class Applied:
    text: str
    stepping: Stepping
    joints: list[dict[str, Any]]
    notes: list[str]


def choices(twins: Mapping[str, Path], gains: Mapping[str, Sequence[float | None]]) -> list[Choice]:
    """`gains` has a value, or None, for each joint."""
    opened = functools.cache(OpenedTwin)
    return [
        Choice(
            joint,
            opened(path),
            opened(path).export.gains.with_given(**{name: values[at] for name, values in gains.items()}),
        )
        for at, (joint, path) in enumerate(twins.items())
    ]


def applied(
    robot: Path, chosen: Sequence[Choice], out: Path, timestep_s: float | None, on_progress: Callable[[str], None]
) -> Applied:
    with warnings_heard() as heard:
        try:
            spec = read_model(robot)
            spec.compile()
            _check_not_included(out, robot)
        except LOADING_ERRORS as error:
            raise BadInput(f"MuJoCo cannot load {robot}: {one_line(error)}. Mend it, or check the path.") from error
        spec.option.timestep = timestep_s or spec.option.timestep
        stepping = stepping_of(spec.option)
        for choice in chosen:
            check_hinge(spec, choice.joint)
        had = {choice.joint: [actuator.gear[0] for actuator in actuators_on(spec, choice.joint)] for choice in chosen}
        try:
            for choice in chosen:
                on_progress(f"Fitting {choice.joint} for steps of {stepping.timestep_s * 1e3:g} ms")
                law = choice.law.times(choice.twin.actuator.torque_scale)
                mount(spec, choice.joint, choice.twin.on_bench(stepping).reduced, law)
            model = spec.compile()
            text = saved_text(spec, model, out.parent)
            check_saved(spec, model)
        except LOADING_ERRORS as error:
            raise BadInput(
                f"{robot} cannot be saved with these twins: {one_line(error)}. "
                "Simplify that part of it, or use acquire.load_twin on its MjSpec."
            ) from error
    on_progress("Scoring on the held-out runs")
    cost = functools.cache(lambda twin: twin.cost(stepping))
    joints = [_joint_json(choice, spec, model, stepping) | dataclasses.asdict(cost(choice.twin)) for choice in chosen]
    notes = [f"MuJoCo warns of {robot}: {words}." for words in dict.fromkeys(map(one_line, heard))]
    if spec.compiler.discardvisual:
        notes.append('MuJoCo dropped the visual meshes. To keep them, give its compiler discardvisual="false".')
    notes += _by_joints(
        {choice.joint: [*_on_twin(choice, stepping), *_on_joint(choice, model, had[choice.joint])] for choice in chosen}
    )
    return Applied(text, stepping, joints, notes)


def _check_not_included(out: Path, robot: Path) -> None:
    if out.exists() and out.resolve() in (Path(part).resolve() for part in mujoco.mju_getXMLDependencies(str(robot))):
        raise BadInput(f"--out {out} is a part of {robot}, which is never overwritten. Choose another name.")


def _joint_json(choice: Choice, spec: mujoco.MjSpec, model: mujoco.MjModel, stepping: Stepping) -> dict[str, Any]:
    twin, (actuator,) = choice.twin, actuators_on(spec, choice.joint)
    controls = controls_of(model, model.actuator(actuator.name).id)
    return {
        "joint": choice.joint,
        "twin": twin.path,
        "actuator": actuator.name,
        "controls": list(range(controls.start, controls.stop)),
        **dataclasses.asdict(twin.on_bench(stepping).reduced),
        **dataclasses.asdict(choice.law),
        "torque_scale": twin.actuator.torque_scale,
        "left_out": left_out(twin.actuator),
        "full_error_mrad": twin.export.full_error_mrad,
    }


def _on_twin(choice: Choice, stepping: Stepping) -> Iterator[str]:
    twin, terms = choice.twin, choice.twin.saved.terms
    if twin.saved.simulated:
        yield "The twin is of a simulated motor."
    if twin.export.full_error_mrad is None:
        yield "No run was held out, so the twin has not been judged."
    elif twin.saved.gate == "fail":
        yield "The twin failed its gate. See its report."
    yield from filter(None, [beyond_law(twin.saved, choice.law, twin.actuator.torque_scale)])
    own, armature_kg_m2 = terms["actuator_inertia"], twin.on_bench(stepping).reduced.armature_kg_m2
    if twin.armature_warning:
        yield twin.armature_warning
    elif not (own.low or 0.0) <= armature_kg_m2 <= (own.high or 0.0):
        yield f"The armature makes up for the terms left out. The measured inertia is {own.value:.3g} kg·m²."
    if terms["torque_scale"].status != "measured":
        unit = twin.actuator.controller.torque_unit
        yield f"Torques are in {unit} as the controller counts them, since no known mass has confirmed them."
    if not twin.export.logs.file:
        yield "The twin and its error come from a whole robot's calibration, so it was not fitted again."
        return
    if not twin.logs:
        yield f"{twin.logs_path} is missing or changed, so nothing was fitted or scored for this model's time step."
        return
    yield from _on_cap(choice.law, twin.logs)


def _on_cap(law: Law, logs: Sequence[Log]) -> Iterator[str]:
    """The stated error is that of the runs, with their own cap."""
    needed_nm = max(
        (np.quantile(np.abs(log.torque_nm[log.scored]), 0.99) for log in logs if log.has_torque), default=0.0
    )
    if law.cap_nm * _CAP_MARGIN < needed_nm:
        yield f"The runs needed {needed_nm:.3g} N·m, so the stated error is not shown for this cap."


def _on_joint(choice: Choice, model: mujoco.MjModel, gears_before: list[float]) -> Iterator[str]:
    joint, stepping = model.joint(choice.joint), stepping_of(model.opt)
    law = choice.law.times(choice.twin.actuator.torque_scale)
    if count := len(gears_before):
        yield f"Its {'actuator was' if count == 1 else f'{count} actuators were'} replaced."
    if any(gear < 0 for gear in gears_before):
        yield "Its actuator had a negative gear. The new controls go the way of the joint."
    if _is_pulled_by_a_tendon(model, joint.id):
        yield "An actuator also drives it through a tendon. That was kept, and acts beside the twin."
    if stepping.least_inertia_kg_m2(law.kp_nm_rad, law.kd_nm_s_rad) > 1 / joint.invweight0[0]:
        other = "" if stepping.integrator.startswith("implicit") else ', or set integrator="implicitfast"'
        yield f"These gains may ring or blow up on so light a link. Shorten the time step{other}."
    if model.jnt_actfrclimited[joint.id] and (most_nm := model.jnt_actfrcrange[joint.id, 1]) < law.cap_nm:
        yield f"The joint's own limit of {most_nm:g} N·m is under the cap, and was kept."
    if choice.twin.on_bench(stepping).reduced.delay_steps:
        yield "After a reset, a delayed actuator pulls toward zero unless you call mj_initCtrlHistory."


def _is_pulled_by_a_tendon(model: mujoco.MjModel, joint: int) -> bool:
    wraps_it = (model.wrap_type == mujoco.mjtWrap.mjWRAP_JOINT) & (model.wrap_objid == joint)
    driven = model.actuator_trnid[model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON, 0]
    return any(wraps_it[model.tendon_adr[tendon] :][: model.tendon_num[tendon]].any() for tendon in driven)


def _by_joints(notes: Mapping[str, list[str]]) -> Iterator[str]:
    for note in dict.fromkeys(note for own in notes.values() for note in own):
        yield f"{', '.join(joint for joint, own in notes.items() if note in own)}: {note}"
