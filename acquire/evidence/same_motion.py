"""Whether two logs hold a stretch of the very same recording, however that was since rounded, cut or thinned.

Two real repeats differ by a count of the encoder here and there. A copy never differs by more than its rounding.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from acquire.plan.tape import Floats

_FINEST_STEP_RAD = 1e-6
_PROBES, _PROBE_ROWS = 12, 40
_LEAST_STEPS = 30  # That a stretch must travel, to be told from any other.
_LEAST_SHARE = 0.25  # Of the shorter log.


def _rounding_rad(position_rad: Floats) -> float:
    """The step of the grid on which all the values lie: the encoder's, or that of the last decimal."""
    gaps_rad = np.diff(np.unique(position_rad))
    return max(_FINEST_STEP_RAD, float(np.quantile(gaps_rad, 0.02))) if len(gaps_rad) else _FINEST_STEP_RAD


def share_motion(one: Mapping[str, Floats], other: Mapping[str, Floats]) -> bool:
    """Each has `t_s` and `position_rad`."""
    sparse, dense = sorted((one, other), key=lambda log: len(log["t_s"]) / log["t_s"][-1])
    t_s, angle_rad = sparse["t_s"], sparse["position_rad"]
    step_rad = 1.01 * max(_rounding_rad(log["position_rad"]) for log in (one, other))

    def apart_rad(rows: int | slice | NDArray[np.intp], shift_s: Floats) -> Floats:
        """From the nearest row, since the times may have been rounded too."""
        places = np.interp(t_s[rows] + shift_s, dense["t_s"], np.arange(len(dense["t_s"])), np.nan, np.nan)
        is_within = np.isfinite(places)
        theirs_rad = dense["position_rad"][np.where(is_within, places.round(), 0).astype(int)]
        return np.where(is_within, angle_rad[rows] - theirs_rad, np.nan)

    for first in np.unique(np.linspace(0, len(t_s) - _PROBE_ROWS, _PROBES).astype(int)).tolist():
        if np.ptp(angle_rad[first : first + _PROBE_ROWS]) < 3 * step_rad:
            continue
        shifts_s = dense["t_s"] - t_s[first]
        zeros_rad = apart_rad(first, shifts_s)
        for row in range(first + _PROBE_ROWS - 1, first, -1):
            fits = np.abs(apart_rad(row, shifts_s) - zeros_rad) <= step_rad
            shifts_s, zeros_rad = shifts_s[fits], zeros_rad[fits]
        for shift_s in shifts_s[np.argsort(np.abs(zeros_rad))[:20]]:
            both = np.isfinite(differences_rad := apart_rad(slice(None), shift_s))
            is_long = np.ptp(t_s[both]) >= _LEAST_SHARE * min(t_s[-1], dense["t_s"][-1])
            if (
                is_long
                and np.ptp(angle_rad[both]) > _LEAST_STEPS * step_rad
                and np.ptp(differences_rad[both]) <= step_rad
            ):
                return True
    return False
