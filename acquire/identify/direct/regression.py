"""A log's angle, speed and torque, and a regression on them that knows its own uncertainty."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from acquire.evidence.imported import ImportedLog
from acquire.plan.tape import Floats
from acquire.uncertainty.bootstrap import block_counts

_WINDOW_S = 0.05  # Several ticks of a coarse clock.
_WINDOW_RAD = 0.1  # Of a cycle of the motion, where that is less.
_BLOCKS = 24
_ROUNDS = 3
DOF = _BLOCKS - 1


class TorqueSamples(NamedTuple):
    rate_hz: float
    angle_rad: Floats
    speed_rad_s: Floats
    accel_rad_s2: Floats
    torque_nm: Floats
    window_rows: float  # The σ of the Gaussian that the speed and the acceleration have been smoothed by.
    tick_s: float  # How well a row's time is known.

    @classmethod
    def of(cls, log: ImportedLog) -> Self:
        known = np.isfinite(log.torque_nm) & log.raw.get("powered", True)
        rate_hz, tick_s = log.record["timing"]["achieved_rate_hz"], log.record["clock_tick_s"]

        def motion(window_s: float) -> tuple[Floats, Floats, float]:
            rows = max(1.0, window_s * rate_hz)
            steps_s, steps_rad = scipy.ndimage.gaussian_filter1d(
                [log.t_s, log.position_rad], rows, order=1, mode="nearest"
            )
            return (speed_rad_s := steps_rad / steps_s), np.gradient(speed_rad_s) / steps_s, rows

        speed_rad_s, accel_rad_s2, _ = motion(_WINDOW_S)
        turning_rad_s = np.sqrt(np.sum(accel_rad_s2**2) / (np.sum(speed_rad_s**2) + 1e-300)) + 1e-9
        speed_rad_s, accel_rad_s2, rows = motion(min(_WINDOW_S, max(3 * tick_s, _WINDOW_RAD / turning_rad_s)))
        lines = log.position_rad[known], speed_rad_s[known], accel_rad_s2[known], log.torque_nm[known]
        return cls(rate_hz, *lines, rows, max(tick_s, 1 / rate_hz))

    def smooth(self, values: Floats) -> Floats:
        """As the speed has been. Whatever is regressed on that must be too."""
        smoothed: Floats = scipy.ndimage.gaussian_filter1d(values, self.window_rows, 0, mode="nearest")
        return smoothed


def resampled_fits(columns: Floats, values: Floats, rate_hz: float) -> Floats:
    """A row of coefficients for each resample of blocks; the first is of the data as it is. Loud rows count less."""
    weights = np.ones(len(values))
    for _ in range(_ROUNDS):
        misses = values - columns @ np.linalg.lstsq((columns.T * weights) @ columns, (columns.T * weights) @ values)[0]
        powers = scipy.ndimage.uniform_filter1d(misses**2, max(5, round(rate_hz / 2)))
        weights = 1 / (np.maximum(powers, np.median(powers)) + 1e-12)
    table = np.column_stack([columns, values]) * np.sqrt(weights)[:, None]
    grams = np.array([block.T @ block for block in np.array_split(table, _BLOCKS)])
    drawn = np.tensordot(block_counts(_BLOCKS), grams, 1)
    fits: Floats = (np.linalg.pinv(drawn[:, :-1, :-1], hermitian=True) @ drawn[:, :-1, -1:])[..., 0]
    return fits
