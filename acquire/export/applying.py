"""From a user's model and some twins to a new model, and what the user must know about it."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco

from acquire.backends.model_file import (
    LOADING_ERRORS,
    check_saved,
    is_urdf,
    loaded,
    one_line,
    saved_text,
    warnings_heard,
)
from acquire.backends.mounting import Solving, mount, mount_in_place, set_solving, stepping_of
from acquire.backends.wiring import controls_of, wiring_of
from acquire.errors import BadInput
from acquire.export import notes
from acquire.export.choices import Choice, Wish, choices
from acquire.export.config import config_files
from acquire.export.reducing import cost_of, refitted
from acquire.export.settling import Settled, settled
from acquire.export.simulators import Simulator, as_read_by, check_supported
from acquire.twin.reduced import Reduced, Stepping, left_out


@dataclass(frozen=True)
class Request:
    robot: Path
    wishes: Sequence[Wish]
    out: Path
    simulator: Simulator
    timestep_s: float | None
    free_base: bool


@dataclass(frozen=True)
class Applied:
    text: str
    beside: dict[str, bytes]  # More files for its folder.
    stepping: Stepping
    solving: Solving
    joints: list[dict[str, Any]]
    notes: list[str]


def applied(request: Request, on_progress: Callable[[str], None]) -> Applied:
    robot, keeps_controls = request.robot, request.simulator != "mujoco"
    with warnings_heard() as heard:
        spec, original = loaded(robot, lambda spec: _prepare(spec, request))
        _check_not_included(request.out, robot)
        stepping, chosen = stepping_of(spec.option), choices(request.wishes, spec, original, request.simulator)
        on_progress(f"Fitting for steps of {stepping.timestep_s * 1e3:g} ms")
        figures = {choice.joint: _figures(choice, stepping, keeps_controls) for choice in chosen}
        try:
            for choice in chosen:
                put = mount_in_place if keeps_controls else mount
                put(spec, choice.joint, figures[choice.joint], choice.law, choice.before)
            check_supported(spec.compile(), request.simulator)
            said = [f"MuJoCo warns of {robot}: {words}." for words in dict.fromkeys(map(one_line, heard))]
            on_progress("Stepping the model until it rests")
            rest = settled(_as_driven(spec, chosen, figures), list(figures), original)
            set_solving(spec, list(figures), rest.solving)
            model = spec.compile()
            text = as_read_by(request.simulator, saved_text(spec, model, request.out.parent))
            check_saved(spec, model)
        except LOADING_ERRORS as error:
            raise BadInput(
                f"{robot} cannot be saved with these twins: {one_line(error)}. "
                "Change that part of it, or use acquire.load_twin on its MjSpec."
            ) from error
    on_progress("Scoring on the held-out runs")
    capped = [_as_capped(choice, model) for choice in chosen]
    joints = [_joint_json(choice, figures[choice.joint], original, model, rest.solving) for choice in capped]
    said += _on_model(request, spec, model, chosen, rest)
    of_joints = {
        choice.joint: [
            *notes.on_twin(choice, figures[choice.joint]),
            *notes.on_joint(choice, model, rest.sags_rad[choice.joint]),
            *_on_error(choice, joint, figures[choice.joint], stepping, rest.solving, keeps_controls),
            *(
                notes.on_kept_actuators(choice, request.simulator)
                if keeps_controls
                else notes.on_new_actuator(choice, original, figures[choice.joint])
            ),
        ]
        for choice, joint in zip(chosen, joints, strict=True)
    }
    beside = config_files(capped, figures, model, request.out, request.simulator) if keeps_controls else {}
    return Applied(text, beside, stepping, rest.solving, joints, [*said, *notes.by_joints(of_joints)])


def _prepare(spec: mujoco.MjSpec, request: Request) -> None:
    spec.option.timestep = request.timestep_s or spec.option.timestep
    if is_urdf(request.robot):
        spec.compiler.fusestatic = False  # Or its base, its feet and its sensors' frames would vanish.
    if request.free_base:
        if len(bases := spec.worldbody.bodies) != 1 or bases[0].joints or spec.keys:
            raise BadInput("--free-base needs a model with one base that has no joint, and no keyframes. Leave it out.")
        bases[0].add_freejoint()


def _check_not_included(out: Path, robot: Path) -> None:
    if out.exists() and out.resolve() in (Path(part).resolve() for part in mujoco.mju_getXMLDependencies(str(robot))):
        raise BadInput(f"--out {out} is a part of {robot}, which is never overwritten. Choose another name.")


def _figures(choice: Choice, stepping: Stepping, is_for_training: bool) -> Reduced:
    """A training script chooses its own step and solver, so nothing in its model may make up for ours."""
    twin = choice.twin
    if not is_for_training:
        return refitted(twin, stepping)
    own = Reduced.of(twin.actuator, twin.export.arm, stepping)
    return dataclasses.replace(twin.export.mujoco, armature_kg_m2=own.armature_kg_m2, delay_steps=own.delay_steps)


def _as_driven(spec: mujoco.MjSpec, chosen: Sequence[Choice], figures: dict[str, Reduced]) -> mujoco.MjSpec:
    """With the gains that only the config has."""
    driven, model = spec.copy(), spec.compile()
    for choice in chosen:
        if choice.law.kp_nm_rad and not wiring_of(model, choice.joint).kp_nm_rad:
            mount(driven, choice.joint, figures[choice.joint], choice.law)
    return driven


def _as_capped(choice: Choice, model: mujoco.MjModel) -> Choice:
    """A range of the model's own may be under the cap."""
    cap_nm = wiring_of(model, choice.joint).cap_nm
    is_under = cap_nm < choice.law.cap_nm and not math.isclose(cap_nm, choice.law.cap_nm)
    return dataclasses.replace(choice, law=dataclasses.replace(choice.law, cap_nm=cap_nm)) if is_under else choice


def _joint_json(
    choice: Choice, reduced: Reduced, original: mujoco.MjModel, model: mujoco.MjModel, solving: Solving
) -> dict[str, Any]:
    twin, actuators, was = choice.twin, wiring_of(model, choice.joint).actuators, original.joint(choice.joint)
    before = Reduced(was.armature[0], was.damping[0], was.frictionloss[0], 0)
    as_written = reduced if model.actuator_delay[actuators].any() else dataclasses.replace(reduced, delay_steps=0)
    delay_s = max(original.actuator_delay[choice.before.actuators], default=0.0)
    return {
        "joint": choice.joint,
        "twin": twin.path,
        "actuator": model.actuator(actuators[0]).name if actuators else None,
        "controls": [control for index in actuators for control in range(model.nu)[controls_of(model, index)]],
        **dataclasses.asdict(reduced),
        **dataclasses.asdict(choice.on_board),
        "before": dataclasses.asdict(before) | {"delay_steps": delay_s / model.opt.timestep} | vars(choice.before.law),
        "after": dataclasses.asdict(reduced) | vars(choice.law),
        "torque_scale": twin.actuator.torque_scale,
        "left_out": left_out(twin.actuator),
        "full_error_mrad": twin.export.full_error_mrad,
        **dataclasses.asdict(cost_of(twin, as_written, stepping_of(model.opt), solving)),
    }


def _on_error(
    choice: Choice, joint: dict[str, Any], reduced: Reduced, stepping: Stepping, solving: Solving, keeps_controls: bool
) -> Iterator[str]:
    if joint["runs_mrad"] and joint["error_mrad"] is None:
        yield "No error is stated: with no links to carry, the bench's runs are unstable at this time step."
    if keeps_controls and reduced.delay_steps:
        delayed_mrad = cost_of(choice.twin, reduced, stepping, solving).error_mrad
        with_it = f" With it, the error is {delayed_mrad:.3g} mrad." if delayed_mrad else ""
        yield f"Its delay is in the config, and not in the model.{with_it}"


def _on_model(
    request: Request, spec: mujoco.MjSpec, model: mujoco.MjModel, chosen: Sequence[Choice], rest: Settled
) -> Iterator[str]:
    if spec.compiler.discardvisual:
        yield 'MuJoCo dropped the visual meshes. To keep them, give its compiler discardvisual="false".'
    if is_urdf(request.robot) and not (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).any():
        yield "The URDF's base is fixed to the world. For a robot that walks or flies, add --free-base."
    if not rest.stands_still:
        yield "Only its move in the air was judged: in its first pose, the model you gave does not come to rest either."
    if rest.solving.impedance != Solving.impedance:
        yield notes.on_soft_friction(model, [choice.joint for choice in chosen], rest.solving)
    if request.simulator == "isaaclab":
        yield "The model was stepped and scored in MuJoCo, and not in Isaac Lab."
    apart = {choice.twin for choice in chosen if not (choice.same_part or choice.twin.saved.part)}
    if request.simulator != "mujoco" and len(apart) > 1:
        yield (
            "These twins name no part, so each has ranges of its own. To take in the spread between motors of one "
            "part, list them, as in --joint 'knee=can21.json,can22.json'."
        )
