"""Stepping a user's model with its twins, to see that it comes to rest."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from acquire.backends.mounting import Solving, set_solving, set_stepping, stepping_of
from acquire.backends.wiring import wiring_of
from acquire.errors import BadInput
from acquire.plan.tape import Floats
from acquire.twin.reduced import SHORTEST_STEP_S, Stepping

_SETTLING_S, _WATCHED_S, _LEAST_REVERSALS = 3.5, 0.5, 4
_MOVE_RAD, _PUSH_RAD_S = 0.3, 1.0
_AT_REST_RAD_S, _RINGING_RAD_S = 0.01, 0.5
# A solver with few iterations cannot find a stiff friction. A softer one holds still, but creeps under load.
_IMPEDANCES = Solving.impedance, 0.999, 0.99, 0.95, 0.9, 0.8
_CONVERGED, _FINEST_STEP_S, _IMPLICIT = Solving(), 0.001, 'integrator="implicitfast"'
_BLOWN_UP = [mujoco.mjtWarning.mjWARN_BADQACC, mujoco.mjtWarning.mjWARN_BADQVEL, mujoco.mjtWarning.mjWARN_BADQPOS]


class Settled(NamedTuple):
    solving: Solving  # With the stiffest friction that settles.
    sags_rad: dict[str, float]  # How far each joint gives way from its first pose, under the robot's weight.
    stands_still: bool  # If not, it did not before either, or does not with any solver.


class _Rest(NamedTuple):
    shakes_rad_s: Floats
    sags_rad: Floats


def settled(spec: mujoco.MjSpec, joints: Sequence[str], original: mujoco.MjModel) -> Settled:
    """It may shake as much as it does with a far finer solver, or as the `original` does on its floor."""
    stepping, solving = stepping_of(spec.option), Solving.of(spec.option)
    fine = Stepping(max(SHORTEST_STEP_S, min(stepping.timestep_s / 2, _FINEST_STEP_S)))
    reference = _variant(spec, joints, fine, _CONVERGED)
    in_air, standing = (_rest(reference, joints, stands=stands) for stands in (False, True))
    is_held = [wiring_of(reference, joint).kp_nm_rad > 0 for joint in joints]
    if ringing := list(itertools.compress(joints, (in_air.shakes_rad_s > _RINGING_RAD_S) & is_held)):
        raise BadInput(
            f"With these gains, {', '.join(ringing)} would not come to rest at any time step. "
            "Give the robot's own with --kp-nm-rad and --kd-nm-s-rad, and check that they suit these links."
        )
    as_it_was_rad_s = _rest(original, joints, stands=True).shakes_rad_s.max()
    allowed_rad_s = {
        False: max(_AT_REST_RAD_S, 3 * in_air.shakes_rad_s.max()),
        True: max(_AT_REST_RAD_S, 3 * standing.shakes_rad_s.max(), 2 * min(as_it_was_rad_s, _RINGING_RAD_S)),
    }
    if _RINGING_RAD_S < max(standing.shakes_rad_s.max(), as_it_was_rad_s) < math.inf:  # That is none of our doing.
        del allowed_rad_s[True]

    def shaking(stepping: Stepping, solving: Solving) -> dict[str, float]:
        model = _variant(spec, joints, stepping, solving)
        for stands, most_rad_s in allowed_rad_s.items():
            if (shakes_rad_s := _rest(model, joints, stands=stands).shakes_rad_s).max() > most_rad_s:
                return {joint: rad_s for joint, rad_s in zip(joints, shakes_rad_s, strict=True) if rad_s > most_rad_s}
        return {}

    def stiffest(stepping: Stepping, solving: Solving) -> Solving | None:
        softened = (dataclasses.replace(solving, impedance=impedance) for impedance in _IMPEDANCES)
        return next((trial for trial in softened if not shaking(stepping, trial)), None)

    if found := stiffest(stepping, solving):
        return Settled(found, dict(zip(joints, standing.sags_rad.tolist(), strict=True)), True in allowed_rad_s)
    shakes = shaking(stepping, solving)
    how = f"shake at {worst:.2g} rad/s" if math.isfinite(worst := max(shakes.values())) else "blow up"
    cures = [
        next((words for words, steps, solver in row if stiffest(steps, solver)), None)
        for row in _changes(stepping, solving)
    ]
    cure = ", or with ".join(filter(None, cures)) or f"{_words(fine)}, {_words(_CONVERGED)} and {_IMPLICIT}"
    raise BadInput(
        f"Told to hold still, {', '.join(shakes)} would {how}, at steps of {stepping.timestep_s * 1e3:g} ms with "
        f"{stepping.integrator} and {_words(solving)}. It settles with {cure}."
    )


def _words(setting: Stepping | Solving) -> str:
    if isinstance(setting, Stepping):
        return f"--timestep-s {setting.timestep_s:g}"
    return f'iterations="{setting.iterations}" ls_iterations="{setting.ls_iterations}"'


def _changes(stepping: Stepping, solving: Solving) -> Iterator[list[tuple[str, Stepping, Solving]]]:
    """Each setting that could be changed by itself, with its values from the cheapest on."""
    steps_s = (step_s for step_s in (0.005, 0.004, 0.002, 0.001, 5e-4, 2e-4) if step_s < stepping.timestep_s)
    yield [(_words(shorter := Stepping(step_s, stepping.integrator)), shorter, solving) for step_s in steps_s]
    if not stepping.integrator.startswith("implicit"):
        yield [(_IMPLICIT, Stepping(stepping.timestep_s), solving)]
    more = (dataclasses.replace(solving, iterations=count, ls_iterations=5 * count) for count in (2, 4, 10))
    yield [(_words(trial), stepping, trial) for trial in more if trial.iterations > solving.iterations]


def _variant(spec: mujoco.MjSpec, joints: Sequence[str], stepping: Stepping, solving: Solving) -> mujoco.MjModel:
    trial = spec.copy()
    for actuator in trial.actuators:
        actuator.nsample = math.ceil(actuator.nsample * spec.option.timestep / stepping.timestep_s)
    set_stepping(trial, stepping)
    set_solving(trial, joints, solving)
    return trial.compile()


def _rest(model: mujoco.MjModel, joints: Sequence[str], *, stands: bool) -> _Rest:
    """It either `stands` in its first pose, or makes a move with nothing to touch, afloat if its base is free."""
    data, flags = mujoco.MjData(model), model.opt.disableflags
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    if not stands:
        is_free = (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).any()
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT) | is_free * int(
            mujoco.mjtDisableBit.mjDSBL_GRAVITY
        )
    hinges = [model.joint(joint) for joint in joints]
    angles, dofs = [hinge.qposadr[0] for hinge in hinges], [hinge.dofadr[0] for hinge in hinges]
    for hinge in (hinge for hinge in hinges if hinge.limited):
        data.qpos[hinge.qposadr] = data.qpos[hinge.qposadr].clip(*hinge.range)
    first_rad, is_held, has_controls = data.qpos[angles], np.zeros(len(joints), bool), data.ctrl.any()
    for at, (hinge, angle_rad) in enumerate(zip(hinges, first_rad, strict=True)):
        wiring, way = wiring_of(model, hinge.name), -1 if hinge.limited and angle_rad > hinge.range.mean() else 1
        is_held[at] = wiring.position_control is not None
        if is_held[at] and not (stands and has_controls):
            data.ctrl[wiring.position_control] = wiring.gear * (angle_rad + (not stands) * way * _MOVE_RAD)
        data.qvel[dofs[at]] += (not stands) * way * _PUSH_RAD_S
    mujoco.mj_step(model, data, round(_SETTLING_S / model.opt.timestep))
    speeds_rad_s = np.zeros((round(_WATCHED_S / model.opt.timestep), len(joints)))
    for row in speeds_rad_s:
        mujoco.mj_step(model, data)
        row[:] = data.qvel[dofs]
    model.opt.disableflags = flags
    if any(data.warning[kind].number for kind in _BLOWN_UP):
        return _Rest(np.full(len(joints), math.inf), np.zeros(len(joints)))
    apart_rad_s = speeds_rad_s - speeds_rad_s.mean(axis=0)
    is_shaking = np.count_nonzero(np.diff(apart_rad_s > 0, axis=0), axis=0) >= _LEAST_REVERSALS
    return _Rest(is_shaking * np.abs(apart_rad_s).max(axis=0), is_held * np.abs(data.qpos[angles] - first_rad))
