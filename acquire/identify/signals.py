"""A log's signals on an even grid, for filtering, and how far they reach."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from acquire.data.log import Log
from acquire.plan.tape import Floats
from acquire.twin.schema import Ranges

_WINDOW_S = 0.008  # The σ of a Gaussian, and never under a row.
_LONGEST_GAP_ROWS = 3.5


@dataclass(frozen=True, eq=False)
class Signals:
    step_s: float
    angle_rad: Floats
    torque_nm: Floats
    cmd_rad_s: Floats
    sound: NDArray[np.bool_]  # Within the planned motion, and not near a long gap.

    def __len__(self) -> int:
        return len(self.angle_rad)

    def smooth(self, values: Floats) -> Floats:
        smoothed: Floats = scipy.ndimage.gaussian_filter1d(values, max(1.0, _WINDOW_S / self.step_s), 0, mode="nearest")
        return smoothed

    @property
    def speed_rad_s(self) -> Floats:
        return self.smooth(np.gradient(self.angle_rad, self.step_s))

    @property
    def accel_rad_s2(self) -> Floats:
        return self.smooth(np.pad(np.diff(self.angle_rad, 2), 1) / self.step_s**2)


def even_signals(log: Log) -> Signals:
    t_s, step_s = log.t_s[log.scored], 1 / log.rate_hz
    grid_s = np.arange(t_s[0], t_s[-1] + 2 * step_s, step_s)
    after = np.clip(np.searchsorted(t_s, grid_s), 1, len(t_s) - 1)
    in_a_gap = t_s[after] - t_s[after - 1] > _LONGEST_GAP_ROWS * step_s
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
