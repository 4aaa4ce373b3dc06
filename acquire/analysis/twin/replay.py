"""Playing a log's commands into a twin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acquire.analysis.twin.kernel import roll_out_compiled
from acquire.logs.log import Log
from acquire.model import rollout
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.plain import PlainLoop, PlainPD
from acquire.model.controllers.position_loop import PositionLoop
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.plan.tape import Floats

_NO_DOUBT = 1e-12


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
    return joint


def leading(log: Log) -> Floats:
    """`Rows.put` for the rows at which the log leads the twin."""
    put = np.full((4, len(log.t_s)), np.nan)
    if log.led is not None:
        put[:2, log.led], put[2:] = (log.position_rad[log.led], log.speed_rad_s[log.led]), _NO_DOUBT
    return put


def replay(
    actuator: Actuator,
    log: Log,
    *,
    push: Floats | None = None,
    put: Floats | None = None,
    rough: bool = False,
    plant: Plant | None = None,
    roll_out: Callable[..., None] = roll_out_compiled,
) -> Replayed:
    """`push` and `put` are those of `Rows`. A `plant` takes the place of the actuator's own."""
    commands, count = log.commands, len(log.t_s)
    plant = plant or Plant(actuator.terms, first_joint(log))
    for term in actuator.terms:
        commands = term.received(log.t_s, commands)
    closed = closed_loop(actuator, plant.joint, commands, glides=log.glides, rough=rough)
    push, put = np.zeros((3, count)) if push is None else push, leading(log) if put is None else put
    if log.pulled_nm is not None:
        push = np.vstack([push[0] + log.pulled_nm / actuator.torque_scale, push[1:]])
    spans_s = np.diff(log.t_s, prepend=log.t_s[0])
    rows = rollout.Rows(spans_s, log.powered, np.array(commands) * closed.per_command, push, put)
    replies = np.full((len(Replayed._fields), count), np.nan)
    roll_out(closed.loop, plant, rows, closed.most_s, log.clock_rate, replies)
    return Replayed(*(replies * closed.per_reply))


class ClosedLoop(NamedTuple):
    """The factors take each line of the commands into the loop's frame, and each line of its replies out of it."""

    loop: PositionLoop | PlainLoop
    most_s: float
    per_command: Floats
    per_reply: Floats


def closed_loop(
    actuator: Actuator, joint: Joint, commands: Commands, *, glides: bool = False, rough: bool = False
) -> ClosedLoop:
    controller, inertia_kg_m2 = actuator.controller, joint.inertia_kg_m2 / actuator.torque_scale
    per_command, per_reply = np.ones((len(Commands._fields), 1)), np.ones((len(Replayed._fields), 1))
    if isinstance(controller, PlainPD):
        plain = PlainLoop(controller.ki_nm_rad_s, controller.ilimit_nm, glides=glides)
        gains = float(commands.kp_nm_rad.max()), float(commands.kd_nm_s_rad.max())
        return ClosedLoop(plain, controller.longest_step_s(inertia_kg_m2, *gains, rough=rough), per_command, per_reply)
    loop = controller.position_loop(joint.angle_rad)
    per_reply[rollout.POSITION] = controller.conversion.rad_per_rev
    per_reply[rollout.TORQUE_NM] = controller.conversion.output_nm_per_board_nm
    most_s = controller.longest_step_s(loop, inertia_kg_m2, rough=rough)
    return ClosedLoop(loop, most_s, controller.in_board_frame(Commands(*per_command), loop), per_reply)
