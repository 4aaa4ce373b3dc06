"""A stretch of all the joints' logs, in the model's frame."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from acquire.data.log import Log
from acquire.data.signals import LONGEST_GAP_ROWS, between_known
from acquire.model.commands import Commands
from acquire.plan.tape import Floats

_PIECE_S = 20.0


@dataclass(frozen=True, eq=False)
class Motion:
    name: str
    logs: tuple[Log, ...]  # In the order of the robot's joints, and on one clock.
    from_s: float
    to_s: float

    @classmethod
    def of(cls, name: str, logs: list[Log]) -> Self:
        spans_s = [log.t_s[log.scored][[0, -1]] if log.scored.any() else (0.0, 0.0) for log in logs]
        return cls(name, tuple(logs), float(max(span[0] for span in spans_s)), float(min(span[1] for span in spans_s)))

    @property
    def duration_s(self) -> float:
        return self.to_s - self.from_s

    @property
    def row_s(self) -> float:
        return 1 / max(log.rate_hz for log in self.logs)

    def part(self, first: float, last: float) -> Self:
        """Between these shares of it."""
        from_s, to_s = (self.from_s + share * self.duration_s for share in (first, last))
        return dataclasses.replace(self, from_s=from_s, to_s=to_s)

    def pieces(self) -> Iterator[Self]:
        """So that the memory does not grow with the logs."""
        count = math.ceil(self.duration_s / _PIECE_S)
        return (self.part(number / count, (number + 1) / count) for number in range(count))

    def on_grid(self, step_s: float, late_s: float) -> list[Log]:
        """Each row has the mean of the commands that acted in the step about it, were they this late."""
        grid_s = self.from_s + step_s * np.arange(max(2, int(self.duration_s / step_s)))
        return [_on_grid(log, grid_s, step_s, late_s) for log in self.logs]


def turned(log: Log, sign: float, offset_rad: float = 0.0) -> Log:
    """With its angles made `sign` × its own + `offset_rad`."""
    position_rad, velocity_rad_s, feedforward_nm = (sign * line for line in log.commands[:3])
    return dataclasses.replace(
        log,
        position_rad=sign * log.position_rad + offset_rad,
        torque_nm=sign * log.torque_nm,
        commands=Commands(position_rad + offset_rad, velocity_rad_s, feedforward_nm, *log.commands[3:]),
    )


def _on_grid(log: Log, grid_s: Floats, step_s: float, late_s: float) -> Log:
    first, last = np.searchsorted(log.t_s, [grid_s[0] - late_s - step_s, grid_s[-1] + step_s])
    near = slice(max(0, first - 2), last + 2)
    t_s, commands = log.t_s[near], np.array([line[near] for line in log.commands])
    is_sound = (log.scored & log.powered)[near] & np.isfinite(commands[0])
    is_sound[1:] &= np.diff(t_s) < LONGEST_GAP_ROWS / log.rate_hz
    scored = np.interp(grid_s, t_s, is_sound) == 1
    sent = [between_known(t_s, t_s, line) for line in commands[:3]]
    if log.setpoint_is_interpolated:
        acting = [np.interp(grid_s - late_s, t_s, line) for line in sent]
    else:
        sent[0] = sent[0] + sent[1] * np.diff(t_s, append=t_s[-1]) / 2  # A board moves its setpoint on.
        acting = [_held(t_s, line, grid_s - late_s, step_s) for line in sent]
    rows = np.maximum(np.searchsorted(t_s, grid_s - late_s, "right") - 1, 0)
    return dataclasses.replace(
        log,
        rate_hz=1 / step_s,
        t_s=grid_s,
        position_rad=between_known(t_s, grid_s, log.position_rad[near]),
        torque_nm=np.interp(grid_s, t_s, log.torque_nm[near]),
        commands=Commands(*acting, *commands[3:, rows]),
        powered=np.ones(len(grid_s), bool),
        scored=scored,
        reset_rows=~scored | (grid_s == grid_s[0]),
        setpoint_is_interpolated=False,
        temperature_c=None,
    )


def _held(t_s: Floats, values: Floats, at_s: Floats, step_s: float) -> Floats:
    """The mean, over a step about each time, of values that each hold until the next."""
    edges_s = np.r_[t_s[0] - 1.0, t_s[1:], t_s[-1] + 1.0]
    areas = np.r_[0.0, np.cumsum(values * np.diff(edges_s))]
    return (np.interp(at_s + step_s / 2, edges_s, areas) - np.interp(at_s - step_s / 2, edges_s, areas)) / step_s
