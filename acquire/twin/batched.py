"""The whole twin as a pure step on arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from acquire.plan.tape import Floats
from acquire.twin.arrays import Arrays, Numpy
from acquire.twin.program import Program
from acquire.twin.stepper import ARGUMENTS


class Command(NamedTuple):
    """Each part is a number or an array. A gain or a cap of None is that with which the twins were batched."""

    position_rad: Any
    velocity_rad_s: Any = 0.0
    feedforward_nm: Any = 0.0
    kp_nm_rad: Any = None
    kd_nm_s_rad: Any = None
    cap_nm: Any = None


class BatchedTwin:
    """A state is a dict of arrays that all have the batch's shape. It holds each environment's draw too."""

    def __init__(self, program: Program, substeps: int, law: Sequence[Floats], arrays: Numpy) -> None:
        self._start, self._substeps, self._arrays, self.shape = program.state, substeps, arrays, law[0].shape
        self._phases = [(arrays.function(phase), phase.reads, phase.writes) for phase in program.phases]
        self._law = law

    def start(self) -> Arrays:
        """Every environment is as after a reset."""
        figures = self._start | dict(zip(Command._fields[3:], self._law, strict=True))
        return {key: self._arrays.array(np.broadcast_to(value, self.shape)) for key, value in figures.items()}

    def step(self, state: Arrays, command: Any, position_rad: Any, velocity_rad_s: Any) -> tuple[Any, Arrays]:
        """Returns the torque for the simulator's next step, in N·m, and the new state.

        The `command` is a `Command`, a tuple of its first parts, or the target position alone.
        """
        command = Command(*command) if isinstance(command, tuple) else Command(command)
        zeros, given = self._arrays.xp.zeros_like(state["is_fresh"]), (position_rad, velocity_rad_s, *command)
        arguments = {
            name: state[name] if value is None else self._arrays.like(zeros, value)
            for name, value in zip(ARGUMENTS, given, strict=True)
        }
        state = {**state, **self._changes(0, {**state, **arguments}, zeros)}
        moving = {key: state[key] for key in self._phases[1][2]}
        moving = self._arrays.repeated(lambda now: self._changes(1, {**state, **now}, zeros), self._substeps, moving)
        state = {**state, **moving, **self._changes(2, {**state, **moving}, zeros)}
        return state["torque_nm"], state

    def reset(self, state: Arrays, mask: Any, warm_k: Any = 0.0) -> Arrays:
        """Where the mask is true, the next step starts afresh, with the motor this much warmer than the room.

        A mask of fewer axes than the batch goes by the first ones. Each environment keeps its draw.
        """
        xp, zeros = self._arrays.xp, self._arrays.xp.zeros_like(state["is_fresh"])
        mask = self._arrays.like(0.0, mask)
        mask = xp.reshape(mask, (*mask.shape, *[1] * (zeros.ndim - mask.ndim))) > 0
        fresh = {"is_fresh": zeros + 1.0, "start_k": self._arrays.like(zeros, warm_k)}
        return {**state, **{key: xp.where(mask, value, state[key]) for key, value in fresh.items()}}

    def _changes(self, phase: int, state: Arrays, zeros: Any) -> Arrays:
        function, reads, writes = self._phases[phase]
        written = function([state[key] for key in reads])
        return {key: value if value.ndim else zeros + value for key, value in zip(writes, written, strict=True)}
