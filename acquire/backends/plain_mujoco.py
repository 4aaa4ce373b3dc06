"""Logs that share a clock, replayed together by plain MuJoCo. A bench is a robot of one joint."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from acquire.backends.model_file import warnings_heard
from acquire.backends.mounting import Solving, mount, set_solving
from acquire.backends.replay import Replayed, first_joint
from acquire.data.log import Log
from acquire.plan.tape import Floats
from acquire.twin.reduced import Law, Reduced

AfterStep = Callable[[mujoco.MjModel, mujoco.MjData], None]
_ANY_LAW = Law(1.0, 1.0, 1.0)  # Each step takes the gains and the cap from the log.


class Hinge(NamedTuple):
    """Its angle is `sign` × the log's + `offset_rad`."""

    name: str
    reduced: Reduced
    torque_scale: float
    sign: int = 1
    offset_rad: float = 0.0


def replay_hinges(
    spec: mujoco.MjSpec,
    hinges: Sequence[Hinge],
    logs: Sequence[Log],
    after_step: AfterStep | None = None,
    solving: Solving | None = None,
) -> list[Replayed]:
    """With the gains that each log had. A delay is put into the controls, whose history would start at zero."""
    first_s, last_s, step_s = min(log.t_s[0] for log in logs), max(log.t_s[-1] for log in logs), spec.option.timestep
    times_s = first_s + step_s * np.arange(math.ceil((last_s - first_s) / step_s) + 1)
    names = [mount(spec, hinge.name, dataclasses.replace(hinge.reduced, delay_steps=0), _ANY_LAW) for hinge in hinges]
    tables = [_table(hinge, log, times_s, step_s) for hinge, log in zip(hinges, logs, strict=True)]
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    if solving:
        set_solving(spec, [hinge.name for hinge in hinges], solving)
    with warnings_heard():
        model = spec.compile()
        data, joints = mujoco.MjData(model), []
        for hinge, log, actuator in zip(hinges, logs, (model.actuator(name).id for name in names), strict=True):
            dof, control = model.joint(hinge.name).id, int(model.actuator_ctrladr[actuator])
            data.qpos[dof] = data.ctrl[control] = hinge.sign * first_joint(log).angle_rad + hinge.offset_rad
            gains, caps = model.actuator_biasprm[actuator].data, model.actuator_forcerange[actuator].data
            joints.append((dof, control, gains, caps, step_s * log.clock_rate))
        states = _stepped(model, data, joints, tables, after_step)
    replays = []
    for hinge, log, (dof, *_) in zip(hinges, logs, joints, strict=True):
        angle_rad, speed_rad_s, torque_nm = (hinge.sign * np.interp(log.t_s, times_s, line) for line in states[dof])
        angle_rad -= hinge.sign * hinge.offset_rad
        replays.append(Replayed(angle_rad, torque_nm / hinge.torque_scale, speed_rad_s, np.full(len(log.t_s), np.nan)))
    return replays


def _table(hinge: Hinge, log: Log, times_s: Floats, step_s: float) -> Floats:
    """For each step: the fields of `Commands`; the angle and the speed of a reset, or NaN; and `pulled_nm`."""
    sent_s, table = times_s - hinge.reduced.delay_steps * step_s, np.full((9, len(times_s)), np.nan)
    rows = np.maximum(np.searchsorted(log.t_s, sent_s, "right") - 1, 0)
    table[:6] = np.array(log.commands)[:, rows]
    table[0] += table[1] * (sent_s - log.t_s[rows])  # Between two commands, a board moves its setpoint on.
    if log.setpoint_is_interpolated:
        table[:2] = [np.interp(sent_s, log.t_s, line) for line in log.commands[:2]]
    table[2:6] = np.where(log.powered[np.minimum(rows + 1, len(log.t_s) - 1)], hinge.torque_scale * table[2:6], 0.0)
    if log.reset_rows is not None:
        resets = np.interp(times_s, log.t_s, log.reset_rows) > 0
        table[6:8, resets] = [np.interp(times_s[resets], log.t_s, line) for line in (log.position_rad, log.speed_rad_s)]
    table[8] = 0.0 if log.pulled_nm is None else np.interp(times_s, log.t_s, log.pulled_nm)
    table[[0, 1, 2, 6, 7, 8]] *= hinge.sign
    table[[0, 6]] += hinge.offset_rad
    return table


def _stepped(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    joints: Sequence[Any],
    tables: Sequence[Floats],
    after_step: AfterStep | None,
) -> Floats:
    """For each hinge, the angle, the speed and the torque at each step, or NaN if it blew up."""
    states: list[float] = []
    # Through a memoryview, one number costs a third of what it does through numpy.
    angle, speed, control, applied = data.qpos.data, data.qvel.data, data.ctrl.data, data.qfrc_applied.data
    torque = data.qfrc_actuator.data
    for rows in zip(*(table.T.tolist() for table in tables), strict=True):
        for (dof, at, gains, caps, board_step_s), row in zip(joints, rows, strict=True):
            wanted_rad, wanted_rad_s, control[at + 2], kp, kd, cap_nm, reset_rad, reset_rad_s, applied[dof] = row
            if reset_rad == reset_rad:
                angle[dof], speed[dof] = reset_rad, reset_rad_s
            if wanted_rad != wanted_rad:
                wanted_rad = control[at] + wanted_rad_s * board_step_s if cap_nm else angle[dof]
            control[at], control[at + 1] = wanted_rad, wanted_rad_s
            gains[1], gains[2], caps[0], caps[1] = -kp, -kd, -cap_nm, cap_nm
        states += angle
        states += speed
        mujoco.mj_step(model, data)
        states += torque
        if after_step:
            after_step(model, data)
    has_blown_up = data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number
    return np.reshape(states, (-1, 3, model.nv)).T * (np.nan if has_blown_up else 1.0)
