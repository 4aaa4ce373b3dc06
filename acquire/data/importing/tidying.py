"""From a reading's rows as they were logged, to rows that are whole and in order."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acquire.data.importing.angles import mend_angles
from acquire.data.reading import FEWEST_ROWS, Reading
from acquire.errors import BadInput
from acquire.plan.tape import Floats

_LEAST_RATE_HZ, _MOST_RATE_HZ = 10.0, 50_000.0
_LONGEST_S = 24 * 3600.0
_LARGEST_VALUE = 1e9
_LONGEST_GAP_ROWS = 10
_FINGERPRINT_STEP_S = 0.2


def tidy(reading: Reading, path: Path) -> float:
    """Returns the tick of the clock if that is coarser than the rows, and otherwise 0."""
    channels = reading.channels
    if "position_rad" not in channels:
        _integrate_speed(reading)
    _join_commands(reading)
    whole = np.isfinite(channels["t_s"]) & np.isfinite(channels["position_rad"])
    _keep(reading, whole, path)
    if not whole.all():
        reading.assumptions.append(f"{np.sum(~whole)} rows lack a time or a position, and were dropped.")
    _keep(reading, mend_angles(reading, path), path)
    reading.fingerprint_rad = _fingerprint_rad(channels["t_s"], channels["position_rad"])
    t_s = channels["t_s"] = channels["t_s"] - channels["t_s"][0]
    if len(back := np.flatnonzero(np.diff(t_s) < 0)):
        raise BadInput(
            f"{path}: the time goes back from {t_s[back[0]]:.6g} s to {t_s[back[0] + 1]:.6g} s after the start. "
            "Keep one recording in a file, in the order in which it was made."
        )
    _check_scale(reading, path)
    if np.diff(t_s).all():
        return 0.0
    tick_s, channels["t_s"] = _spread(t_s)
    reading.assumptions.append(
        f"{np.sum(np.diff(t_s) == 0)} rows repeat a time, on a clock that ticks every {tick_s * 1e3:.3g} ms. "
        "They are spread evenly over their tick."
    )
    return tick_s


def _keep(reading: Reading, rows: NDArray[np.bool_], path: Path) -> None:
    if rows.sum() < FEWEST_ROWS:
        ended = " before its fault" if reading.fault else ""
        raise BadInput(
            f"{path} has {rows.sum()} rows with a time and a position{ended}. Give a log of {FEWEST_ROWS} or more."
        )
    for name, values in list(reading.channels.items()):
        reading.channels[name] = values[rows]
        if not np.isfinite(values[rows]).any():
            del reading.channels[name]


def _integrate_speed(reading: Reading) -> None:
    t_s, speed_rad_s = reading.channels["t_s"], reading.channels["velocity_rad_s"]
    known, angle_rad = np.isfinite(t_s + speed_rad_s), np.full(len(t_s), np.nan)
    steps_rad = np.diff(t_s[known]) * (speed_rad_s[known][1:] + speed_rad_s[known][:-1]) / 2
    angle_rad[known] = np.r_[0.0, np.cumsum(steps_rad)][: known.sum()]
    reading.channels["position_rad"] = angle_rad
    reading.assumptions.append("No position was logged, so it is the sum of the velocity.")


def _join_commands(reading: Reading) -> None:
    """Where commands and states have rows of their own, as two ROS topics do. A command holds until the next."""
    channels, t_s = reading.channels, reading.channels["t_s"]
    is_sent = np.isfinite(t_s + channels.get("cmd_position_rad", np.nan))
    is_seen = np.isfinite(t_s + channels["position_rad"])
    if not is_seen.any() or np.sum(is_sent & ~is_seen) <= is_sent.sum() / 2:
        return
    rows = np.arange(len(t_s))
    for name, values in channels.items():
        if name != "t_s" and (known := np.isfinite(values)).any() and not known.all():
            held = values[np.maximum.accumulate(np.where(known, rows, 0))]
            channels[name] = held if name.startswith("cmd_") else _between(t_s, values, known & np.isfinite(t_s))
    reading.assumptions.append("Commands and states have rows of their own. Each command holds until the next.")


def _between(t_s: Floats, values: Floats, known: NDArray[np.bool_]) -> Floats:
    """But not across a wrap or a gap, where the rows are then dropped."""
    is_smooth = np.abs(np.diff(values[known])) <= np.ptp(values[known]) / 2
    is_smooth &= np.diff(t_s[known]) <= _LONGEST_GAP_ROWS * np.median(np.diff(t_s[known]))
    is_within = np.r_[False, is_smooth, False][np.cumsum(known)]
    return np.where(known, values, np.where(is_within, np.interp(t_s, t_s[known], values[known]), np.nan))


def _fingerprint_rad(t_s: Floats, angle_rad: Floats) -> list[float]:
    """The angle at round times. That stays the same when a file is saved again, or is resampled as BAM does."""
    t_s = t_s if 0 <= t_s[0] < _FINGERPRINT_STEP_S else t_s - t_s[0]
    times_s = _FINGERPRINT_STEP_S * np.arange(1, 100)
    return [round(angle, 6) for angle in np.interp(times_s[times_s < t_s[-1]], t_s, angle_rad).tolist()]


def _check_scale(reading: Reading, path: Path) -> None:
    t_s = reading.channels["t_s"]
    is_dense = np.median(np.diff(t_s)) <= 1 / _LEAST_RATE_HZ
    if not (is_dense and len(t_s) <= _MOST_RATE_HZ * t_s[-1] and t_s[-1] <= _LONGEST_S):
        raise BadInput(
            f"{path} has {len(t_s)} rows in {t_s[-1]:.4g} s. A log needs {_LEAST_RATE_HZ:.0f} to {_MOST_RATE_HZ:,.0f} "
            "rows a second, for up to a day. Check --time-unit, and keep one recording in a file."
        )
    for name, values in reading.channels.items():
        if np.nanmax(np.abs(values)) > _LARGEST_VALUE:
            raise BadInput(f"{path}: {name} reaches {np.nanmax(np.abs(values)):.3g}. Check that column and its unit.")


def _spread(t_s: Floats) -> tuple[float, Floats]:
    stamps_s, firsts, counts = np.unique(t_s, return_index=True, return_counts=True)
    tick_s = float(np.quantile(np.diff(stamps_s), 0.25))
    spans_s = np.minimum(tick_s, np.diff(stamps_s, append=np.inf))
    return tick_s, t_s + (np.arange(len(t_s)) - np.repeat(firsts, counts)) * np.repeat(spans_s / counts, counts)
