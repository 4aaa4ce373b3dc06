"""What a compiled model's actuators do to one hinge, and the inertia that they meet there.

A training machine runs this on its own release of MuJoCo, which may be from before an actuator had several controls.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from acquire.plan.tape import Floats
from acquire.twin.reduced import Law

ON_A_JOINT = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)
_POSITION, _VELOCITY, _FEEDFORWARD = range(3)
_OPEN = np.array([-math.inf, math.inf])
_POSES, _SWING_RAD = 16, 1.5
_MOST_OVER = 1.2  # A batched twin is stable up to 4/3.


@dataclass(frozen=True)
class Wiring:
    """All at the joint. Its actuators together follow the moteus law, for a command of `per_control` @ ctrl."""

    actuators: list[int]
    kp_nm_rad: float
    kd_nm_s_rad: float
    range_nm: tuple[float, float]  # Of the actuators, without the joint's own limit.
    cap_nm: float  # With it.
    per_control: Floats  # A row each for the position, the velocity and the feedforward torque.
    command_ranges: Floats  # The least and the most of each of those.
    gains_of_each: list[Floats]  # Each actuator's part of the two gains.
    is_plain: bool  # If not, one has a filter, an offset or a law of its own.

    @property
    def law(self) -> Law:
        return Law(self.kp_nm_rad, self.kd_nm_s_rad, self.cap_nm)

    @property
    def position_control(self) -> int | None:
        return next(iter(np.flatnonzero(self.per_control[_POSITION]).tolist()), None)

    @property
    def gear(self) -> float:
        """A position's control over the angle that it asks for. With none, only the direction of the controls."""
        if self.position_control is not None:
            return float(1 / self.per_control[_POSITION].sum())
        return math.copysign(1.0, self.per_control.sum())


def actuators_on(spec: mujoco.MjSpec, joint: str) -> list[mujoco.MjsActuator]:
    return [actuator for actuator in spec.actuators if actuator.trntype in ON_A_JOINT and actuator.target == joint]


def controls_of(model: mujoco.MjModel, actuator: int) -> slice:
    if not hasattr(model, "actuator_ctrladr"):
        return slice(actuator, actuator + 1)
    first = int(model.actuator_ctrladr[actuator])
    return slice(first, first + int(model.actuator_ctrlnum[actuator]))


def control_ranges(model: mujoco.MjModel) -> Floats:
    """The lows and the highs to which MuJoCo clamps `ctrl`."""
    is_clamped = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
    is_limited = model.actuator_ctrllimited.astype(bool) & is_clamped
    return np.where(is_limited, model.actuator_ctrlrange.T, _OPEN[:, None])


def wiring_of(model: mujoco.MjModel, joint: str) -> Wiring:
    hinge = model.joint(joint).id
    is_on_it = np.isin(model.actuator_trntype, np.array(ON_A_JOINT, int)) & (model.actuator_trnid[:, 0] == hinge)
    actuators = np.flatnonzero(is_on_it).tolist()
    live = [index for index in actuators if not model.opt.disableactuator >> int(model.actuator_group[index]) & 1]
    gains_of_each = {index: np.zeros(2) for index in actuators}
    nm_per_control, range_nm, is_plain = np.zeros((3, model.nu)), np.zeros(2), True
    for index in live:
        gear, controls = model.actuator_gear[index, 0], controls_of(model, index)
        offset, *own = model.actuator_biasprm[index, :3] * (
            model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
        )
        gains_of_each[index] -= gear**2 * np.array(own)
        gain_type = mujoco.mjtGain(model.actuator_gaintype[index]).name
        if gain_type == "mjGAIN_PID":
            lines = [line for line in range(3) if model.actuator_ctrlspec[index] >> line & 1]
            nm_per_control[lines, controls] = gear * np.diag(np.array([-own[0], -own[1], 1.0])[lines])
        else:
            line = _POSITION if own[0] else _VELOCITY if own[1] else _FEEDFORWARD
            nm_per_control[line, controls] = gear * model.actuator_gainprm[index, 0]
        is_plain &= gain_type in ("mjGAIN_PID", "mjGAIN_FIXED") and not (offset or model.actuator_actnum[index])
        range_nm += _range_nm(model, index, is_motor=not any(own))
    gains = sum(gains_of_each.values(), np.zeros(2))
    range_nm = range_nm if live else _OPEN
    limit_nm = model.jnt_actfrcrange[hinge] if model.jnt_actfrclimited[hinge] else math.inf
    cap_nm = min(np.abs(range_nm).max(), np.abs(limit_nm).max())
    per_control = nm_per_control / np.array([gains[0] or 1.0, gains[1] or 1.0, 1.0])[:, None]
    limits = control_ranges(model)
    ranges = [
        np.sort(line[line != 0] * limits[:, line != 0], axis=0).sum(axis=1) if line.any() else _OPEN
        for line in per_control
    ]
    (kp_nm_rad, kd_nm_s_rad), (low_nm, high_nm) = gains.tolist(), range_nm.tolist()
    figures = kp_nm_rad, kd_nm_s_rad, (low_nm, high_nm), float(cap_nm)
    return Wiring(actuators, *figures, per_control, np.array(ranges), list(gains_of_each.values()), is_plain)


def _range_nm(model: mujoco.MjModel, actuator: int, *, is_motor: bool) -> Floats:
    force = _OPEN
    if is_motor and (gain := model.actuator_gainprm[actuator, 0]):
        force = np.sort(gain * control_ranges(model)[:, controls_of(model, actuator).start])
    if model.actuator_forcelimited[actuator]:
        force = force.clip(*model.actuator_forcerange[actuator])
    return np.sort(force * gear) if (gear := model.actuator_gear[actuator, 0]) else np.zeros(2)


def least_inertias_kg_m2(model: mujoco.MjModel, joints: Sequence[str]) -> Floats:
    """For each, about the least inertia that it meets in any pose, however the other hinges are pushed meanwhile."""
    hinges = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE)
    dofs, angles = model.jnt_dofadr[hinges], model.jnt_qposadr[hinges]
    around_rad = model.qpos0[angles, None] + [-_SWING_RAD, _SWING_RAD]
    lows, highs = np.where(model.jnt_limited[hinges, None], model.jnt_range[hinges], around_rad).T
    data, least_kg_m2, responses = mujoco.MjData(model), np.full(model.nv, math.inf), np.zeros((len(dofs), model.nv))
    for pose in [model.qpos0[angles], *np.random.default_rng(0).uniform(lows, highs, (_POSES, len(hinges)))]:
        data.qpos[angles] = pose
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_solveM(model, data, responses, np.eye(model.nv)[dofs])
        inverse = np.abs(responses[:, dofs])
        # Gershgorin's bound on the inverse of the mass matrix, which is a cautious one.
        bounds_kg_m2 = np.minimum(_MOST_OVER / inverse.sum(axis=1), 1 / np.diag(inverse))
        least_kg_m2[dofs] = np.minimum(least_kg_m2[dofs], bounds_kg_m2)
    own = [model.joint(joint).dofadr[0] for joint in joints]
    return np.asarray(np.maximum(least_kg_m2[own], model.dof_armature[own]))
