"""The rows of a foreign log that no twin can be asked to match."""

import numpy as np
from numpy.typing import NDArray

from acquire.data.reading import Reading
from acquire.evidence.record import Record
from acquire.plan.tape import Floats

# What must be missing: as a share of the torque asked for, and in multiples of the usual difference.
_GROSS, _PLAIN = (0.4, 40.0), (0.25, 8.0)
_A_WHILE_S = 0.1
_BEFORE_S, _AFTER_S = 0.1, 0.25  # It began between two rows, and the loop is slow to recover.
_LONGEST_GAP_S, _LONGEST_GAP_ROWS = 0.1, 10


def leave_out(reading: Reading, *, is_replayed: bool) -> Record:
    """Adds the channel `left_out`. Returns how many stretches and rows there are for each cause."""
    channels, t_s = reading.channels, reading.channels["t_s"]
    causes, in_another_mode = {}, channels.pop("in_another_mode", np.zeros(len(t_s), bool))
    if is_replayed:
        steps_s = np.diff(t_s, prepend=0.0)
        causes = {
            "the torque falls short of its command": _widened(t_s, _falls_short(reading)),
            "the board was in a mode that damps, brakes or drives": _widened(t_s, in_another_mode),
            "no command was logged": np.isnan(channels["cmd_position_rad"]) & channels.get("powered", True),
            "rows are missing before them": steps_s > max(_LONGEST_GAP_S, _LONGEST_GAP_ROWS * np.median(steps_s)),
        }
    channels["left_out"] = np.any([np.zeros(len(t_s), bool), *causes.values()], axis=0)
    return {
        cause: {"stretches": int(np.sum(np.diff(rows, prepend=False) & rows)), "rows": int(rows.sum())}
        for cause, rows in causes.items()
        if rows.any()
    }


def _falls_short(reading: Reading) -> NDArray[np.bool_]:
    """Grossly in one row, or plainly for a while. A current loop that lags behind a ripple does neither."""
    channels = reading.channels
    if not {"torque_nm", "control_torque_nm"} <= channels.keys():
        return np.zeros(len(channels["t_s"]), bool)
    asked_nm = np.nan_to_num(channels["control_torque_nm"])
    lack_nm = np.nan_to_num(channels["control_torque_nm"] - channels["torque_nm"])
    noise_nm = max(np.median(np.abs(lack_nm)), 0.01 * np.quantile(np.abs(asked_nm), 0.99))
    window = np.ones(max(3, round(_A_WHILE_S * len(asked_nm) / channels["t_s"][-1])))

    def is_short(asked_nm: Floats, lack_nm: Floats, share: float, noises: float) -> NDArray[np.bool_]:
        least_nm: Floats = np.maximum(share * np.abs(asked_nm), noises * noise_nm)
        return np.less(least_nm, lack_nm * np.sign(asked_nm))

    means_nm = [np.convolve(line, window / len(window), "same")[: len(line)] for line in (asked_nm, lack_nm)]
    return is_short(asked_nm, lack_nm, *_GROSS) | is_short(means_nm[0], means_nm[1], *_PLAIN)


def _widened(t_s: Floats, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    marked_s = t_s[rows]
    return np.searchsorted(marked_s, t_s + _BEFORE_S, "right") > np.searchsorted(marked_s, t_s - _AFTER_S)
