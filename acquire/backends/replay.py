"""Playing a log's commands into a twin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acquire.backends.kernel import roll_out_compiled
from acquire.data.log import Log
from acquire.model import rollout
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.plain import PlainLoop, PlainPD
from acquire.model.controllers.position_loop import PositionLoop
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.plan.tape import Floats

NO_NOISE = 1e-12


class Replayed(NamedTuple):
    """For each row, and NaN from where the twin blew up. The first two are what its controller would have replied."""

    position_rad: Floats
    torque_nm: Floats
    speed_rad_s: Floats
    gear_nm: Floats


def first_joint(log: Log) -> Joint:
    """At rest, where the log began."""
    angle_rad = float(log.position_rad[np.isfinite(log.position_rad).argmax()])
    joint = Joint(angle_rad, log.controller.output_per_rotor, log.powered_s)
    joint.carried_nm, joint.carried_kg_m2 = log.carried_nm, log.carried_kg_m2
    joint.winding_k, joint.housing_k = log.rises_k
    return joint


def state_resets(log: Log) -> Floats:
    """`Rows.state_reset`, from the log's `reset_rows`."""
    state_reset = np.full((4, len(log.t_s)), np.nan)
    if log.reset_rows is not None:
        state_reset[:2, log.reset_rows] = log.position_rad[log.reset_rows], log.speed_rad_s[log.reset_rows]
        state_reset[2:] = NO_NOISE
    return state_reset


def replay(
    actuator: Actuator,
    log: Log,
    *,
    external_torque: Floats | None = None,
    state_reset: Floats | None = None,
    rough: bool = False,
    plant: Plant | None = None,
    roll_out: Callable[..., None] = roll_out_compiled,
) -> Replayed:
    """`external_torque` and `state_reset` are those of `Rows`. A `plant` takes the place of the actuator's own."""
    commands, count = log.commands, len(log.t_s)
    plant = plant or Plant(actuator.terms, first_joint(log))
    for term in actuator.terms:
        commands = term.received(log.t_s, commands)
    closed = closed_loop(
        actuator, plant.joint, commands, setpoint_is_interpolated=log.setpoint_is_interpolated, rough=rough
    )
    external_torque = np.zeros((3, count)) if external_torque is None else external_torque
    state_reset = state_resets(log) if state_reset is None else state_reset
    if log.pulled_nm is not None:
        external_torque = np.vstack([external_torque[0] + log.pulled_nm / actuator.torque_scale, external_torque[1:]])
    spans_s = np.diff(log.t_s, prepend=log.t_s[0])
    rows = rollout.Rows(spans_s, log.powered, np.array(commands) * closed.per_command, external_torque, state_reset)
    replies = np.full((len(Replayed._fields), count), np.nan)
    roll_out(closed.loop, plant, rows, closed.most_s, log.clock_rate, replies)
    return Replayed(*(replies * closed.per_reply))


def played(actuator: Actuator, t_s: Floats, commands: Commands, start_rad: float) -> Replayed:
    """Commands that no log has: from rest, with warm grease and a cold winding."""
    first_rad, every_row = np.full(len(t_s), start_rad), np.ones(len(t_s), bool)
    log = Log(
        name="",
        role="",
        controller=actuator.controller,
        rate_hz=1 / np.diff(t_s).mean(),
        t_s=t_s,
        position_rad=first_rad,
        torque_nm=first_rad * np.nan,
        commands=commands,
        powered=every_row,
        scored=every_row,
        powered_s=np.inf,
    )
    return replay(actuator, log)


class ClosedLoop(NamedTuple):
    """The factors take each line of the commands into the loop's frame, and each line of its replies out of it."""

    loop: PositionLoop | PlainLoop
    most_s: float
    per_command: Floats
    per_reply: Floats


def closed_loop(
    actuator: Actuator, joint: Joint, commands: Commands, *, setpoint_is_interpolated: bool = False, rough: bool = False
) -> ClosedLoop:
    controller, inertia_kg_m2 = actuator.controller, joint.inertia_kg_m2 / actuator.torque_scale
    per_command, per_reply = np.ones((len(Commands._fields), 1)), np.ones((len(Replayed._fields), 1))
    if isinstance(controller, PlainPD):
        plain = PlainLoop(
            controller.ki_nm_rad_s, controller.ilimit_nm, setpoint_is_interpolated=setpoint_is_interpolated
        )
        gains = float(commands.kp_nm_rad.max()), float(commands.kd_nm_s_rad.max())
        return ClosedLoop(plain, controller.longest_step_s(inertia_kg_m2, *gains, rough=rough), per_command, per_reply)
    loop = controller.position_loop(joint.angle_rad)
    loop.drive.connect(joint)
    per_reply[rollout.POSITION] = controller.conversion.rad_per_rev
    per_reply[rollout.TORQUE_NM] = controller.conversion.output_nm_per_board_nm
    most_s = controller.longest_step_s(loop, inertia_kg_m2, rough=rough)
    return ClosedLoop(loop, most_s, controller.in_board_frame(Commands(*per_command), loop), per_reply)
