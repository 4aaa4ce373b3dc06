"""From a reading's rows as they were logged, to rows that are whole and in order."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acquire.data.reading import Reading
from acquire.errors import BadInput
from acquire.plan.tape import Floats

FEWEST_ROWS = 50
_LEAST_RATE_HZ, _MOST_RATE_HZ = 10.0, 50_000.0
_LONGEST_S = 24 * 3600.0
_LARGEST_VALUE = 1e9
_LEAP_STEPS, _LEAST_LEAP_RAD = 30.0, 0.2
_FINGERPRINT_STEP_S = 0.2


def tidy(reading: Reading, path: Path) -> float:
    """Returns the tick of the clock if that is coarser than the rows, and otherwise 0."""
    channels = reading.channels
    whole = np.isfinite(channels["t_s"]) & np.isfinite(channels["position_rad"])
    if whole.sum() < FEWEST_ROWS:
        ended = " before its fault" if reading.fault else ""
        raise BadInput(
            f"{path} has {whole.sum()} rows with a time and a position{ended}. Give a log of {FEWEST_ROWS} or more."
        )
    if not whole.all():
        reading.assumptions.append(f"{np.sum(~whole)} rows lack a time or a position, and were dropped.")
    whole[whole] = ~_mend_angles(reading, whole)
    for name in list(channels):
        channels[name] = channels[name][whole]
        if not np.isfinite(channels[name]).any():
            del channels[name]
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


def _mend_angles(reading: Reading, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Unwraps them. Returns which of these rows leap far away, and straight back."""
    channels, angle_rad = reading.channels, reading.channels["position_rad"][rows]
    if np.ptp(angle_rad) <= 1.001 * math.tau and np.abs(np.diff(angle_rad)).max() > 0.9 * math.tau:
        unwrapped_rad = channels["position_rad"] = channels["position_rad"].copy()
        unwrapped_rad[rows] = angle_rad = np.unwrap(angle_rad)
        if "cmd_position_rad" in channels:
            error_rad = (channels["cmd_position_rad"] - unwrapped_rad + math.pi) % math.tau - math.pi
            channels["cmd_position_rad"] = unwrapped_rad + error_rad
        reading.assumptions.append("The position wraps once a turn, and was unwrapped.")
    steps_rad = np.diff(angle_rad)
    is_leap = np.abs(steps_rad) > max(_LEAP_STEPS * np.quantile(np.abs(steps_rad), 0.95), _LEAST_LEAP_RAD)
    is_spike = np.pad(is_leap[1:] & is_leap[:-1] & (steps_rad[1:] * steps_rad[:-1] < 0), 1)
    if is_spike.any():
        reading.assumptions.append(f"In {is_spike.sum()} rows the position leaps away and back. They were dropped.")
    return is_spike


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
