"""A run as the camera's analysis needs it: the encoder in wall time, and which way the play should lie."""

import numpy as np
import scipy

from acquire.evidence.run import Run, sampled_s
from acquire.plan.tape import Floats

_STEP_S = 0.0025
_TORQUE_WINDOW_S = 0.05
_LONGEST_GAP_S = 0.06


class EncoderPath:
    """Times are in seconds of the run. Angles are from the origin, at the output as the station has it."""

    def __init__(self, run: Run) -> None:
        answered = np.isfinite(run.position_rad) & np.isfinite(run.torque_nm)
        self.start_wall = float(np.median(run.raw["wall"] - run.t_s))
        self._t_s, self._angle_rad = sampled_s(run)[answered], run.position_rad[answered] - run.origin_rad
        self.first_s, self.last_s = float(self._t_s[0]), float(self._t_s[-1])
        self._grid_s = np.arange(self.first_s, self.last_s + _STEP_S, _STEP_S)
        self._smooth_rad = scipy.ndimage.gaussian_filter1d(self.angle_rad(self._grid_s), 2, mode="nearest")
        torque_nm = np.interp(self._grid_s, self._t_s, run.torque_nm[answered])
        self._torque_nm = scipy.ndimage.gaussian_filter1d(torque_nm, _TORQUE_WINDOW_S / _STEP_S, mode="nearest")

    def angle_rad(self, t_s: Floats) -> Floats:
        return np.interp(t_s, self._t_s, self._angle_rad)

    def speed_rad_s(self, t_s: Floats) -> Floats:
        after, before = (np.interp(t_s + step_s, self._grid_s, self._smooth_rad) for step_s in (_STEP_S, -_STEP_S))
        return np.asarray((after - before) / (2 * _STEP_S))

    def torque_nm(self, t_s: Floats) -> Floats:
        return np.asarray(np.interp(t_s, self._grid_s, self._torque_nm))

    def is_known(self, t_s: Floats) -> np.ndarray:
        after = np.clip(np.searchsorted(self._t_s, t_s), 1, len(self._t_s) - 1)
        return np.asarray(
            (t_s >= self.first_s) & (t_s <= self.last_s) & (np.diff(self._t_s)[after - 1] < _LONGEST_GAP_S)
        )

    def flanks(self, t_s: Floats, play_rad: float) -> Floats:
        """From -1 to 1, in two columns: where drag would leave an output with this play, and where a weight would."""
        output_rad, half_rad, dragged = float(self._smooth_rad[0]), play_rad / 2, []
        for angle_rad in self._smooth_rad.tolist():
            output_rad = min(max(output_rad, angle_rad - half_rad), angle_rad + half_rad)
            dragged.append((angle_rad - output_rad) / half_rad)
        pushing = np.abs(dragged) > 0.999
        # At rest the torque may be anything within the friction, so its sign counts from when the shaft last pushed.
        last_push = np.maximum.accumulate(np.where(pushing, np.arange(len(pushing)), 0))
        weighed = np.where(last_push > 0, np.sign(self._torque_nm[last_push]), 0.0)
        return np.column_stack([np.interp(t_s, self._grid_s, guess) for guess in (dragged, weighed)])
