"""A log's signals on an even grid, for filtering, and how far they reach."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from acquire.data.log import Log
from acquire.plan.tape import Floats
from acquire.twin.schema import Ranges

_WINDOW_S = 0.008  # The σ of a Gaussian, and never under a row.
_WINDOW_RAD, _LONGEST_WINDOW_S = 0.15, 0.04  # Of a cycle of the motion.
LONGEST_GAP_ROWS = 3.5
_SLIDING_RAD_S = 0.1


@dataclass(frozen=True, eq=False)
class Signals:
    step_s: float
    angle_rad: Floats
    torque_nm: Floats
    cmd_rad_s: Floats
    sound: NDArray[np.bool_]  # Within the planned motion, and not near a long gap.
    window_s: float = _WINDOW_S

    def __len__(self) -> int:
        return len(self.angle_rad)

    def smooth(self, values: Floats) -> Floats:
        smoothed: Floats = scipy.ndimage.gaussian_filter1d(
            values, max(1.0, self.window_s / self.step_s), 0, mode="nearest"
        )
        return smoothed

    @functools.cached_property
    def speed_rad_s(self) -> Floats:
        return self.smooth(np.gradient(self.angle_rad, self.step_s))

    @property
    def accel_rad_s2(self) -> Floats:
        return self.smooth(np.pad(np.diff(self.angle_rad, 2), 1) / self.step_s**2)

    @property
    def sliding_rad_s(self) -> float:
        """Below about this, the shaft may stick."""
        return min(_SLIDING_RAD_S, 0.1 * float(np.quantile(np.abs(self.speed_rad_s), 0.99))) + 1e-12

    def for_regression(self) -> Self:
        """Smoothed as far as its motion allows, since noise in the acceleration would pass for a small inertia."""
        slow = replace(self, window_s=_LONGEST_WINDOW_S / 3)
        turning_rad_s = np.linalg.norm(slow.accel_rad_s2) / (np.linalg.norm(slow.speed_rad_s) + 1e-12) + 1e-12
        window_s = float(np.clip(_WINDOW_RAD / turning_rad_s, _WINDOW_S, _LONGEST_WINDOW_S))
        reach = 1 + round(3 * max(1.0, window_s / self.step_s))
        sound = scipy.ndimage.minimum_filter1d(self.sound, 2 * reach + 1, mode="constant")
        return replace(self, window_s=window_s, sound=sound if sound.any() else self.sound)

    def dynamics(self, weight: float = 1.0) -> tuple[Floats, Floats]:
        """What torque goes with: acceleration, speed, its sign, and the `weight` of a load's sine and cosine.

        Also how much each row counts. At rest, friction is whatever it needs to be, and so says nothing.
        """
        speed_rad_s, loads = self.speed_rad_s, weight * np.array([np.sin(self.angle_rad), np.cos(self.angle_rad)])
        columns = np.column_stack(
            [self.accel_rad_s2, speed_rad_s, self.smooth(np.vstack([np.sign(speed_rad_s), loads]).T)]
        )
        return columns, self.sound * self.step_s * speed_rad_s**2 / (speed_rad_s**2 + self.sliding_rad_s**2)


def between_known(t_s: Floats, at_s: Floats, values: Floats) -> Floats:
    """The values at other times, from those that are not missing. If all are, they are 0."""
    known = np.isfinite(values)
    return np.interp(at_s, t_s[known], values[known]) if known.any() else np.zeros(len(at_s))


def even_signals(log: Log) -> Signals:
    t_s, step_s = log.t_s[log.scored], 1 / log.rate_hz
    grid_s = np.arange(t_s[0], t_s[-1] + 2 * step_s, step_s)
    after = np.clip(np.searchsorted(t_s, grid_s), 1, len(t_s) - 1)
    in_a_gap = t_s[after] - t_s[after - 1] > LONGEST_GAP_ROWS * step_s
    angle_rad, torque_nm, cmd_rad_s = (
        np.interp(grid_s, t_s, line[log.scored]) for line in (log.position_rad, log.counted_nm, log.setpoint_rad_s)
    )
    sound = ~scipy.ndimage.maximum_filter1d(in_a_gap, 5 + round(4 * _WINDOW_S / step_s))
    return Signals(step_s, angle_rad, torque_nm, cmd_rad_s, sound)


def ranges_of(logs: Sequence[Log], torque_scale: float) -> Ranges | None:
    """The least and the most of each quantity. A shaft that was let go shows nothing of any gains."""
    if not logs:
        return None
    signals = [even_signals(log) for log in logs]
    values = {
        "speed_rad_s": [np.r_[0.0, np.abs(run.speed_rad_s[run.sound])] for run in signals],
        "torque_nm": [np.r_[0.0, np.abs(run.smooth(run.torque_nm)) * torque_scale] for run in signals],
        "kp_nm_rad": [log.commands.kp_nm_rad[log.scored & (log.commands.kp_nm_rad > 0)] for log in logs],
        "kd_nm_s_rad": [log.commands.kd_nm_s_rad[log.scored & (log.commands.kp_nm_rad > 0)] for log in logs],
        "temperature_c": [log.temperature_c[log.scored] for log in logs if log.temperature_c is not None],
    }
    known = {name: (joined := np.hstack([[], *lines]))[np.isfinite(joined)] for name, lines in values.items()}
    return {name: (float(line.min()), float(line.max())) if len(line) else None for name, line in known.items()}
