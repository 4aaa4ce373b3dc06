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
from acquire.model.closed_loop import ClosedLoop, closed_loop, stiffest_gains
from acquire.model.commands import Commands
from acquire.model.controllers.plain import as_received, roll_out_plain
from acquire.model.controllers.position_loop import PositionLoop
from acquire.model.joint import Joint, begin_step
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
    return Replayed(*replay_all([actuator], log, external_torques, state_reset, rough=rough)[0])


def replay_all(
    actuators: Sequence[Actuator],
    log: Log,
    external_torques: Sequence[Floats] | None = None,
    state_reset: Floats | None = None,
    *,
    rough: bool = False,
) -> Floats:
    """For each twin, the lines of `Replayed`. Those that have the same terms are stepped together."""
    plants = [Plant(actuator.terms, first_joint(log)) for actuator in actuators]
    gains, alike = stiffest_gains(log.commands), collections.defaultdict(list)
    for index, (actuator, plant) in enumerate(zip(actuators, plants, strict=True)):
        names, joint = tuple(term.name for term in plant.terms), plant.joint
        alike[names, id(actuator.controller), joint.late_s].append(index)
    torques = _with_pull(external_torques or [np.zeros((3, len(log.t_s)))] * len(actuators), actuators, log)
    replies = np.empty((len(actuators), len(Replayed._fields), len(log.t_s)))
    for indices in alike.values():
        first = min(indices, key=lambda index: plants[index].joint.inertia_kg_m2)  # It needs the shortest steps.
        closed = closed_loop(actuators[first], plants[first].joint, gains, log.torque_follows_its_row, rough=rough)
        playing = _Playing(log, plants[first].joint, closed, state_reset)
        for batch in (indices[start : start + LANES] for start in range(0, len(indices), LANES)):
            kernel = kernel_of(closed.loop, LANES if batch[1:] else 1)
            state, spare = kernel.layout.empty(), kernel.layout.lanes - len(batch)
            for lane, index in enumerate(batch):
                if isinstance(closed.loop, PositionLoop):
                    closed.loop.drive.connect(plants[index].joint)
                lanes = slice(lane, None if index == batch[-1] else lane + 1)  # The last also fills the spare ones.
                kernel.layout.fill(state, lanes, closed.loop, plants[index])
            own_torques = [torques[index] for index in (*batch, *batch[-1:] * spare)]
            for index, lines in zip(batch, playing(functools.partial(kernel.run, state), own_torques), strict=False):
                np.multiply(lines, closed.per_reply, out=replies[index])
    return replies


def replay_as_python(actuator: Actuator, log: Log, plant: Plant | None = None) -> Replayed:
    """A `plant` takes the place of the actuator's own."""
    plant = plant or Plant(actuator.terms, first_joint(log))
    closed = closed_loop(actuator, plant.joint, stiffest_gains(log.commands), log.torque_follows_its_row)
    roll_out: Any = rollout.roll_out if isinstance(closed.loop, PositionLoop) else roll_out_plain
    playing, torques = (
        _Playing(log, plant.joint, closed, None),
        _with_pull([np.zeros((3, len(log.t_s)))], [actuator], log),
    )
    return Replayed(*playing(functools.partial(roll_out, closed.loop, plant), torques)[0] * closed.per_reply)


def _with_pull(torques: Sequence[Floats], actuators: Sequence[Actuator], log: Log) -> Sequence[Floats]:
    if log.pulled_nm is None:
        return torques
    pull_nm = np.outer([1.0, 0.0, 0.0], log.pulled_nm)
    return [torque + pull_nm / actuator.torque_scale for torque, actuator in zip(torques, actuators, strict=True)]


class _Playing:
    """A log's rows as a loop takes them. Its arrays are used again, since fresh memory costs as much as the steps."""

    def __init__(self, log: Log, joint: Joint, closed: ClosedLoop, state_reset: Floats | None) -> None:
        t_s, powered, state_reset = log.t_s, log.powered, state_resets(log) if state_reset is None else state_reset
        self._sampled: slice | NDArray[np.intp] = slice(None)  # The log's own among the rows.
        self._ahead: slice | NDArray[np.intp] = slice(None)  # For each row, the log's next.
        if isinstance(closed.loop, PositionLoop):
            commands = np.array(log.commands.delayed(t_s, joint.late_s)) * closed.per_command
        else:
            t_s, self._sampled, commands = as_received(
                t_s,
                log.commands,
                joint.late_s,
                is_held=joint.holds_setpoint,
                is_interpolated=log.setpoint_is_interpolated,
            )
            self._ahead, at_samples = np.searchsorted(log.t_s, t_s), state_reset
            state_reset = np.full((len(at_samples), len(t_s)), np.nan)
            state_reset[:, self._sampled] = at_samples
        self._torques, self._filled = np.empty((LANES, 3, len(t_s))), dict[int, Floats]()
        self._rows = rollout.Rows(
            np.diff(t_s, prepend=t_s[0]), powered[self._ahead], commands, self._torques, state_reset
        )
        self._replies, self._steps = np.empty((LANES, len(Replayed._fields), len(t_s))), (closed.most_s, log.clock_rate)

    def __call__(self, roll_out: Callable[..., None], external_torques: Sequence[Floats]) -> Floats:
        """The replies of each lane, in the loop's frame."""
        for lane, torque in enumerate(external_torques):
            if self._filled.get(lane) is not torque:
                self._torques[lane], self._filled[lane] = torque[:, self._ahead], torque
        roll_out(self._rows, *self._steps, self._replies)
        return self._replies[: len(external_torques), :, self._sampled]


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


def bench_load_nm(twin: Actuator, log: Log, angles_rad: Floats) -> Floats:
    """The pull of the bench on a shaft at rest."""
    joint = first_joint(log)
    terms = Plant(twin.only(["inertia", *twin.in_groups("bench")]).terms, joint).terms
    grid_rad, loads_nm = np.linspace(angles_rad.min(), angles_rad.max(), 200), []
    for angle_rad in grid_rad:
        joint.angle_rad = joint.output_rad = angle_rad
        begin_step(joint, 0.0)
        for term in terms:
            term.step(joint, 0.0)
        loads_nm.append(joint.load_nm)
    return np.interp(angles_rad, grid_rad, loads_nm)
