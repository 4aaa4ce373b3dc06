"""Playing a log's commands into a twin."""

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.backends.kernel import LANES, kernel_of
from acquire.data.log import Log
from acquire.model import rollout
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.plain import PlainLoop, PlainPD, as_received, roll_out_plain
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
) -> Replayed:
    """`external_torque` and `state_reset` are those of `Rows`."""
    external_torques = None if external_torque is None else [external_torque]
    return Replayed(*replay_all([actuator], log, external_torques, state_reset, rough=rough)[:, 0])


def replay_all(
    actuators: Sequence[Actuator],
    log: Log,
    external_torques: Sequence[Floats] | None = None,
    state_reset: Floats | None = None,
    *,
    rough: bool = False,
) -> Floats:
    """The lines of `Replayed`, each with a row for each twin. Those that have the same terms are stepped together."""
    plants = [Plant(actuator.terms, first_joint(log)) for actuator in actuators]
    gains, alike = stiffest_gains(log.commands), collections.defaultdict(list)
    for index, (actuator, plant) in enumerate(zip(actuators, plants, strict=True)):
        names, joint = tuple(term.name for term in plant.terms), plant.joint
        alike[names, id(actuator.controller), joint.late_s, joint.held_share].append(index)
    replies = np.empty((len(Replayed._fields), len(actuators), len(log.t_s)))
    for indices in alike.values():
        first = min(indices, key=lambda index: plants[index].joint.inertia_kg_m2)  # It needs the shortest steps.
        closed = closed_loop(actuators[first], plants[first].joint, gains, log.torque_follows_its_row, rough=rough)
        rows, sampled = _rows(log, plants[first].joint, closed, state_reset)
        for start in range(0, len(indices), LANES):
            batch = indices[start : start + LANES]
            kernel = kernel_of(closed.loop, LANES if batch[1:] else 1)
            state, lanes = kernel.layout.empty(), kernel.layout.lanes
            external_torque = np.zeros((3, lanes, len(log.t_s)))
            for lane, index in enumerate(batch):
                if isinstance(closed.loop, PositionLoop):
                    closed.loop.drive.connect(plants[index].joint)
                # The last one also fills the lanes that are left over.
                own = slice(lane, None if index == batch[-1] else lane + 1)
                kernel.layout.fill(state, own, closed.loop, plants[index])
                if external_torques is not None:
                    external_torque[:, own] = external_torques[index][:, None]
                if log.pulled_nm is not None:
                    external_torque[0, own] += log.pulled_nm / actuators[index].torque_scale
            replied = _rolled_out(functools.partial(kernel.run, state), closed, rows, sampled, external_torque, log)
            replies[:, batch] = replied[:, : len(batch)]
    return replies


def replay_as_python(actuator: Actuator, log: Log, plant: Plant | None = None) -> Replayed:
    """A `plant` takes the place of the actuator's own."""
    plant = plant or Plant(actuator.terms, first_joint(log))
    closed = closed_loop(actuator, plant.joint, stiffest_gains(log.commands), log.torque_follows_its_row)
    roll_out: Any = rollout.roll_out if isinstance(closed.loop, PositionLoop) else roll_out_plain
    external_torque = np.zeros((3, 1, len(log.t_s)))
    external_torque[0] += 0.0 if log.pulled_nm is None else log.pulled_nm / actuator.torque_scale
    rows, sampled = _rows(log, plant.joint, closed, None)
    run = functools.partial(roll_out, closed.loop, plant)
    return Replayed(*_rolled_out(run, closed, rows, sampled, external_torque, log)[:, 0])


def _rows(
    log: Log, joint: Joint, closed: "ClosedLoop", state_reset: Floats | None
) -> tuple[rollout.Rows, NDArray[np.intp] | None]:
    """With no external torque yet. If there are more rows than the log has, also which of them are the log's."""
    t_s, powered, sampled = log.t_s, log.powered, None
    state_reset = state_resets(log) if state_reset is None else state_reset
    if isinstance(closed.loop, PositionLoop):
        commands = np.array(log.commands.delayed(t_s, joint.late_s)) * closed.per_command
    else:
        t_s, sampled, commands = as_received(
            t_s, log.commands, joint.late_s, joint.held_share, is_interpolated=log.setpoint_is_interpolated
        )
        powered, at_samples = powered[np.searchsorted(log.t_s, t_s)], state_reset
        state_reset = np.full((len(at_samples), len(t_s)), np.nan)
        state_reset[:, sampled] = at_samples
    return rollout.Rows(np.diff(t_s, prepend=t_s[0]), powered, commands, np.empty(0), state_reset), sampled


def _rolled_out(
    run: Callable[..., None],
    closed: "ClosedLoop",
    rows: rollout.Rows,
    sampled: NDArray[np.intp] | None,
    external_torque: Floats,
    log: Log,
) -> Floats:
    if sampled is not None:
        external_torque = np.repeat(external_torque, np.diff(sampled, prepend=-1), axis=2)
    replies = np.full((len(Replayed._fields), *external_torque.shape[1:]), np.nan)
    run(rows._replace(external_torque=external_torque), closed.most_s, log.clock_rate, replies)
    replies[:2] *= closed.per_reply[:2, None]
    return replies if sampled is None else replies[:, :, sampled]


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


def stiffest_gains(commands: Commands) -> tuple[float, float]:
    return float(commands.kp_nm_rad.max()), float(commands.kd_nm_s_rad.max())


def closed_loop(
    actuator: Actuator, joint: Joint, gains: tuple[float, float], obeys_before_it_replies: bool, *, rough: bool = False
) -> ClosedLoop:
    controller, inertia_kg_m2 = actuator.controller, joint.inertia_kg_m2 / actuator.torque_scale
    per_command, per_reply = np.ones((len(Commands._fields), 1)), np.ones((len(Replayed._fields), 1))
    if isinstance(controller, PlainPD):
        plain = PlainLoop(controller.ki_nm_rad_s, controller.ilimit_nm, obeys_before_it_replies=obeys_before_it_replies)
        return ClosedLoop(plain, controller.longest_step_s(inertia_kg_m2, *gains, rough=rough), per_command, per_reply)
    loop = controller.position_loop(joint.angle_rad + joint.misread_rad)
    loop.drive.connect(joint)
    per_reply[rollout.POSITION] = controller.conversion.rad_per_rev
    per_reply[rollout.TORQUE_NM] = controller.conversion.output_nm_per_board_nm
    most_s = controller.longest_step_s(loop, inertia_kg_m2, rough=rough)
    return ClosedLoop(loop, most_s, controller.in_board_frame(Commands(*per_command), loop), per_reply)
