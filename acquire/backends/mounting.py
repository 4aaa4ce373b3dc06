"""Giving one joint of a model a reduced twin, and one actuator with the moteus law."""

import contextlib
import math
from collections.abc import Iterator

import mujoco
import numpy as np

from acquire.backends.model_file import ON_A_JOINT, hinges_of
from acquire.backends.scene import STICKING_IMPEDANCE, STICKING_STEPS
from acquire.errors import BadInput
from acquire.plan.textfile import suggest
from acquire.twin.reduced import Law, Reduced, Stepping

_POSITION_VELOCITY_FEEDFORWARD = 0b111
_NEEDED_FLAGS = ("actuation", "constraint", "frictionloss", "damper")
# What an actuator may have had, or may inherit from the model's defaults.
_ZEROED = ("gear", "damping", "ctrlrange", "velrange", "ffrange", "actrange", "gainprm", "biasprm", "dynprm")


def stepping_of(option: mujoco.MjOption) -> Stepping:
    return Stepping(option.timestep, mujoco.mjtIntegrator(option.integrator).name.removeprefix("mjINT_").lower())


def check_hinge(spec: mujoco.MjSpec, name: str) -> None:
    if name not in (hinges := hinges_of(spec)):
        remedy = suggest(name, hinges) if hinges else "Give each hinge a name."
        raise BadInput(f"The model has no hinge called {name}. {remedy}")
    for flag in _NEEDED_FLAGS:
        if spec.option.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")):
            raise BadInput(f'The model has {flag}="disable", which would switch off a part of the twin. Enable it.')
    if all(spec.joint(name).springdamper):
        raise BadInput(f"The springdamper of {name} would replace the twin's damping. Give it a stiffness instead.")


def actuators_on(spec: mujoco.MjSpec, joint: str) -> list[mujoco.MjsActuator]:
    return [actuator for actuator in spec.actuators if actuator.trntype in ON_A_JOINT and actuator.target == joint]


def mount(spec: mujoco.MjSpec, name: str, reduced: Reduced, law: Law) -> str:
    """Returns the actuator's name. One that the joint has keeps its name and its place; any more are deleted."""
    check_hinge(spec, name)
    give_figures(spec.joint(name), reduced, step_s := spec.option.timestep)
    with _keyframes_kept(spec, name):
        actuator, *others = actuators_on(spec, name) or [spec.add_actuator(target=name, trntype=ON_A_JOINT[0])]
        groups = [actuator.group, *(other.group for other in others), *range(32)]
        actuator.group = next(group for group in groups if not spec.option.disableactuator >> group & 1)
        for other in others:
            spec.delete(other)
        taken = {other.name for other in spec.actuators}
        actuator.name = actuator.name or (f"{name}_twin" if name in taken else name)
        _give_law(actuator, law, reduced.delay_steps, step_s)
    return str(actuator.name)


def give_figures(joint: mujoco.MjsJoint, reduced: Reduced, step_s: float) -> None:
    """With a friction that really sticks."""
    joint.armature, joint.frictionloss = reduced.armature_kg_m2, reduced.friction_nm
    joint.damping = reduced.damping_nm_s_rad, 0.0, 0.0
    joint.solref_friction, joint.solimp_friction = (STICKING_STEPS * step_s, 1.0), STICKING_IMPEDANCE


def _give_law(actuator: mujoco.MjsActuator, law: Law, delay_steps: int, step_s: float) -> None:
    for field in _ZEROED:
        getattr(actuator, field)[:] = 0.0
    actuator.gear[0], actuator.armature, actuator.actdim, actuator.plugin.active = 1.0, 0.0, -1, False
    actuator.dyntype, actuator.actearly = mujoco.mjtDyn.mjDYN_NONE, False
    actuator.ctrllimited = actuator.actlimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.set_to_pid(kp=law.kp_nm_rad, kv=law.kd_nm_s_rad, ctrlspec=_POSITION_VELOCITY_FEEDFORWARD)
    is_capped = math.isfinite(law.cap_nm)
    actuator.forcelimited = int(is_capped)
    actuator.forcerange = (-law.cap_nm, law.cap_nm) if is_capped else (0.0, 0.0)
    actuator.delay, actuator.nsample, actuator.interp = delay_steps * step_s, delay_steps and delay_steps + 1, 0


@contextlib.contextmanager
def _keyframes_kept(spec: mujoco.MjSpec, joint: str) -> Iterator[None]:
    """The controls move up to make room. In each keyframe, the new actuator holds the joint where that puts it."""
    if not spec.keys:
        yield
        return
    before = spec.compile()
    stays = [not (actuator.trntype in ON_A_JOINT and actuator.target == joint) for actuator in spec.actuators]
    for key in spec.keys:
        key.ctrl, key.act = [], []
    yield
    after = spec.compile()
    own = actuators_on(spec, joint)[0].id
    controls, states = np.zeros((after.nkey, after.nu)), np.zeros((after.nkey, after.na))
    controls[:, after.actuator_ctrladr[own]] = after.key_qpos[:, after.joint(joint).qposadr[0]]
    others = (index for index in range(len(spec.actuators)) if index != own)
    for old, new in zip(np.flatnonzero(stays).tolist(), others, strict=True):
        controls[:, controls_of(after, new)] = before.key_ctrl[:, controls_of(before, old)]
        states[:, _states_of(after, new)] = before.key_act[:, _states_of(before, old)]
    for key, control, state in zip(spec.keys, controls, states, strict=True):
        key.ctrl, key.act = control, state


def controls_of(model: mujoco.MjModel, actuator: int) -> slice:
    first = int(model.actuator_ctrladr[actuator])
    return slice(first, first + int(model.actuator_ctrlnum[actuator]))


def _states_of(model: mujoco.MjModel, actuator: int) -> slice:
    first = max(0, model.actuator_actadr[actuator])
    return slice(first, first + model.actuator_actnum[actuator])
