"""A log's angle, speed and torque, and a regression on them that knows its own uncertainty."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from acquire.evidence.imported import ImportedLog
from acquire.plan.tape import Floats
from acquire.uncertainty.bootstrap import block_counts

_WINDOW_S = 0.05  # Several ticks of a coarse clock.
_BLOCKS = 24
_ROUNDS = 3
DOF = _BLOCKS - 1


class TorqueSamples(NamedTuple):
    rate_hz: float
    angle_rad: Floats
    speed_rad_s: Floats
    accel_rad_s2: Floats
    torque_nm: Floats

    @classmethod
    def of(cls, log: ImportedLog) -> Self:
        known = np.isfinite(log.torque_nm) & log.raw.get("powered", True)
        rate_hz = log.record["timing"]["achieved_rate_hz"]

        def slope(values: Floats) -> Floats:
            smoothed: Floats = scipy.ndimage.gaussian_filter1d(
                values, max(1.0, _WINDOW_S * rate_hz), order=1, mode="nearest"
            )
            return smoothed

        steps_s = slope(log.t_s)
        speed_rad_s = slope(log.position_rad) / steps_s
        lines = log.position_rad, speed_rad_s, slope(speed_rad_s) / steps_s, log.torque_nm
        return cls(rate_hz, *(line[known] for line in lines))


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
