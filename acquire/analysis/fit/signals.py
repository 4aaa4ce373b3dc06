"""A run's signals on an even grid, for filtering. The evidence itself is never resampled or shifted."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from acquire.evidence.run import Run, sampled_s
from acquire.plan.tape import Floats

WINDOW_S = 0.005  # The σ of a Gaussian, and never under a row.
OTHER_WINDOWS = (1.5, 2.25)  # Multiples of it. A term that changes with them is refused.
_LONGEST_GAP_ROWS = 3.5


@dataclass(frozen=True, eq=False)
class Signals:
    step_s: float
    angle_rad: Floats
    torque_nm: Floats
    cmd_rad_s: Floats
    sound: NDArray[np.bool_]  # On the tape, and in no long gap.

    def __len__(self) -> int:
        return len(self.angle_rad)

    def part(self, rows: slice) -> "Signals":
        return Signals(self.step_s, self.angle_rad[rows], self.torque_nm[rows], self.cmd_rad_s[rows], self.sound[rows])

    def window_rows(self, stretch: float) -> float:
        return stretch * max(1.0, WINDOW_S / self.step_s)

    def smooth(self, values: Floats, stretch: float) -> Floats:
        smoothed: Floats = ndimage.gaussian_filter1d(values, self.window_rows(stretch), axis=0, mode="nearest")
        return smoothed

    def speed_rad_s(self, stretch: float) -> Floats:
        return self.smooth(np.gradient(self.angle_rad, self.step_s), stretch)

    def accel_rad_s2(self, stretch: float) -> Floats:
        return self.smooth(np.pad(np.diff(self.angle_rad, 2), 1) / self.step_s**2, stretch)

    def near(self, rows: NDArray[np.bool_], stretch: float) -> NDArray[np.bool_]:
        """Those rows, and the ones that the filter mixes them into."""
        reached: NDArray[np.bool_] = ndimage.maximum_filter1d(rows, 2 * math.ceil(2 * self.window_rows(stretch)) + 1)
        return reached


def even_signals(run: Run) -> Signals:
    rows = np.flatnonzero(np.isfinite(run.position_rad) & np.isfinite(run.torque_nm))
    every_s = sampled_s(run)
    t_s, step_s = every_s[rows], 1 / run.record["rate_hz"]
    # In step with the ticks, so that interpolating moves the samples as little as it can.
    grid_s = np.arange(round(t_s[-1] / step_s)) * step_s + np.median(t_s - np.round(run.t_s[rows] / step_s) * step_s)
    on_tape = rows[run.raw["tape_row"][rows] >= 0]
    tape_s = every_s[on_tape]
    after = np.clip(np.searchsorted(tape_s, grid_s), 1, len(tape_s) - 1)
    sound = (tape_s[after] - tape_s[after - 1] < _LONGEST_GAP_ROWS * step_s) & (grid_s > tape_s[0])
    return Signals(
        step_s,
        np.interp(grid_s, t_s, run.position_rad[rows]),
        np.interp(grid_s, t_s, run.torque_nm[rows]),
        np.interp(grid_s, tape_s, run.cmd_velocity_rad_s[on_tape]),
        sound,
    )
