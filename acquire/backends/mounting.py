"""Giving one joint of a model a reduced twin, and the moteus law."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np

from acquire.backends.model_file import hinges_of
from acquire.backends.scene import STICKING_IMPEDANCE, STICKING_STEPS
from acquire.backends.wiring import ON_A_JOINT, Wiring, actuators_on, controls_of, wiring_of
from acquire.errors import BadInput
from acquire.plan.textfile import suggest
from acquire.twin.reduced import Law, Reduced, Stepping

_POSITION_VELOCITY_FEEDFORWARD = 0b111
_NEEDED_FLAGS = ("actuation", "constraint", "frictionloss", "damper")
# What an actuator may have had, or may inherit from the model's defaults.
_ZEROED = ("gear", "damping", "ctrlrange", "velrange", "ffrange", "actrange", "gainprm", "biasprm", "dynprm")
_SOLVER_FLAGS = int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP) | int(mujoco.mjtDisableBit.mjDSBL_WARMSTART)


@dataclass(frozen=True)
class Solving:
    """How MuJoCo finds a joint's friction. The defaults are its own, with the stiffest friction that it allows."""

    solver: int = int(mujoco.mjtSolver.mjSOL_NEWTON)
    iterations: int = 100
    ls_iterations: int = 50
    tolerance: float = 1e-8
    disableflags: int = 0
    impedance: float = STICKING_IMPEDANCE[0]

    @classmethod
    def of(cls, option: mujoco.MjOption) -> Self:
        flags = option.disableflags & _SOLVER_FLAGS
        return cls(int(option.solver), option.iterations, option.ls_iterations, option.tolerance, flags)


def stepping_of(option: mujoco.MjOption) -> Stepping:
    return Stepping(option.timestep, mujoco.mjtIntegrator(option.integrator).name.removeprefix("mjINT_").lower())


def set_stepping(spec: mujoco.MjSpec, stepping: Stepping) -> None:
    spec.option.timestep = stepping.timestep_s
    spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{stepping.integrator.upper()}")


def set_solving(spec: mujoco.MjSpec, joints: Sequence[str], solving: Solving) -> None:
    option = spec.option
    option.solver, option.iterations, option.ls_iterations, option.tolerance = dataclasses.astuple(solving)[:4]
    option.disableflags = option.disableflags & ~_SOLVER_FLAGS | solving.disableflags
    for joint in map(spec.joint, joints):
        joint.solref_friction[0], joint.solimp_friction[:2] = STICKING_STEPS * option.timestep, solving.impedance


def check_hinge(spec: mujoco.MjSpec, name: str) -> None:
    if name not in (hinges := hinges_of(spec)):
        remedy = suggest(name, hinges) if hinges else "Give each hinge a name."
        raise BadInput(f"The model has no hinge called {name}. {remedy}")
    for flag in _NEEDED_FLAGS:
        if spec.option.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")):
            raise BadInput(f'The model has {flag}="disable", which would switch off a part of the twin. Enable it.')
    if all(spec.joint(name).springdamper):
        raise BadInput(f"The springdamper of {name} would replace the twin's damping. Give it a stiffness instead.")


def mount(spec: mujoco.MjSpec, name: str, reduced: Reduced, law: Law, had: Wiring | None = None) -> str:
    """With one actuator of three controls, whose name it returns.

    One that the joint has keeps its name and its place, and any more are deleted. The gear and the ranges that they
    `had` are kept.
    """
    check_hinge(spec, name)
    give_figures(spec.joint(name), reduced, step_s := spec.option.timestep)
    with _keyframes_kept(spec, name, had):
        actuator, *others = actuators_on(spec, name) or [spec.add_actuator(target=name, trntype=ON_A_JOINT[0])]
        groups = [actuator.group, *(other.group for other in others), *range(32)]
        actuator.group = next(group for group in groups if not spec.option.disableactuator >> group & 1)
        taken = {other.name for other in spec.actuators}
        actuator.name = actuator.name or (f"{name}_twin" if name in taken else name)
        for other in others:
            for sensor in spec.sensors:
                if (sensor.objtype, sensor.objname) == (mujoco.mjtObj.mjOBJ_ACTUATOR, other.name):
                    sensor.objname = actuator.name
            spec.delete(other)
        _give_law(actuator, law, had)
        # Rounding would make a delay of whole steps act as one more, for seconds at a time.
        steps = reduced.delay_steps
        actuator.delay, actuator.nsample, actuator.interp = max(0, steps - 0.5) * step_s, steps and steps + 1, 0
    return str(actuator.name)


def mount_in_place(spec: mujoco.MjSpec, name: str, reduced: Reduced, law: Law, had: Wiring) -> None:
    """Its actuators stay, with their controls. They take as much of the law as they have, and no delay."""
    joint, actuators = spec.joint(name), actuators_on(spec, name)
    give_figures(joint, reduced, spec.option.timestep)
    for actuator, (stiffness, damping) in zip(actuators, had.gains_of_each, strict=True):
        actuator.damping[:], actuator.armature, actuator.delay, actuator.nsample = 0.0, 0.0, 0.0, 0
        if not (stiffness or damping) or actuator.gaintype != mujoco.mjtGain.mjGAIN_FIXED:
            continue
        kp_factor, kd_factor = law.kp_nm_rad / (had.kp_nm_rad or 1.0), law.kd_nm_s_rad / (had.kd_nm_s_rad or 1.0)
        actuator.gainprm[0] *= kp_factor if stiffness else kd_factor
        actuator.biasprm[:2] *= kp_factor
        # As it was compiled, since a damping ratio would follow the new armature.
        damping = damping * kd_factor if had.kd_nm_s_rad else law.kd_nm_s_rad * stiffness / had.kp_nm_rad
        actuator.biasprm[2] = -damping / actuator.gear[0] ** 2
    if law.cap_nm != had.cap_nm and len(actuators) == 1:
        _give_range(actuators[0], -law.cap_nm, law.cap_nm)
    elif law.cap_nm != had.cap_nm and actuators:
        joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_TRUE, (-law.cap_nm, law.cap_nm)


def give_figures(joint: mujoco.MjsJoint, reduced: Reduced, step_s: float) -> None:
    """With a friction that really sticks."""
    joint.armature, joint.frictionloss = reduced.armature_kg_m2, reduced.friction_nm
    joint.damping = reduced.damping_nm_s_rad, 0.0, 0.0
    joint.solref_friction, joint.solimp_friction = (STICKING_STEPS * step_s, 1.0), STICKING_IMPEDANCE


def _give_law(actuator: mujoco.MjsActuator, law: Law, had: Wiring | None) -> None:
    for field in _ZEROED:
        getattr(actuator, field)[:] = 0.0
    actuator.gear[0] = gear = had.gear if had else 1.0
    actuator.armature, actuator.actdim, actuator.plugin.active, actuator.inheritrange = 0.0, -1, False, 0.0
    actuator.dyntype, actuator.actearly = mujoco.mjtDyn.mjDYN_NONE, False
    actuator.ctrllimited = actuator.actlimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.set_to_pid(
        kp=law.kp_nm_rad / gear**2, kv=law.kd_nm_s_rad / gear**2, ctrlspec=_POSITION_VELOCITY_FEEDFORWARD
    )
    if had:
        ranges = np.sort(had.command_ranges * np.array([[gear], [gear], [1 / gear]]))
        is_limited = np.isfinite(ranges).all(axis=1)
        actuator.ctrlrange, actuator.velrange, actuator.ffrange = np.where(is_limited[:, None], ranges, 0.0)
        actuator.ctrllimited = int(is_limited[0])
    is_kept = had and law.cap_nm == had.cap_nm and np.isfinite(had.range_nm).all()
    _give_range(actuator, *(had.range_nm if had and is_kept else (-law.cap_nm, law.cap_nm)))


def _give_range(actuator: mujoco.MjsActuator, low_nm: float, high_nm: float) -> None:
    actuator.forcelimited = int(math.isfinite(high_nm))
    actuator.forcerange = (
        np.sort(np.array([low_nm, high_nm]) / actuator.gear[0]) if actuator.forcelimited else (0.0, 0.0)
    )


@contextlib.contextmanager
def _keyframes_kept(spec: mujoco.MjSpec, joint: str, had: Wiring | None) -> Iterator[None]:
    """The controls move up to make room. A joint that had no target in a keyframe is held where that puts it."""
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
    commands, gear = np.zeros((after.nkey, 3)), after.actuator_gear[own, 0]
    if had:  # It is read again, since other joints' controls may have moved up.
        commands = before.key_ctrl @ wiring_of(before, joint).per_control.T * (had.position_control is not None)
    if not had or had.position_control is None:
        commands[:, 0] = after.key_qpos[:, after.joint(joint).qposadr[0]]
    controls[:, controls_of(after, own)] = commands * (gear, gear, 1 / gear) + 0.0
    others = (index for index in range(len(spec.actuators)) if index != own)
    for old, new in zip(np.flatnonzero(stays).tolist(), others, strict=True):
        controls[:, controls_of(after, new)] = before.key_ctrl[:, controls_of(before, old)]
        states[:, _states_of(after, new)] = before.key_act[:, _states_of(before, old)]
    for key, control, state in zip(spec.keys, controls, states, strict=True):
        key.ctrl, key.act = control, state


def _states_of(model: mujoco.MjModel, actuator: int) -> slice:
    first = max(0, model.actuator_actadr[actuator])
    return slice(first, first + model.actuator_actnum[actuator])
