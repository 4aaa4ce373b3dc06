"""Positions that jump: where a drive wraps them, where one reading is garbled, and where the encoder was zeroed."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acquire.data.reading import FEWEST_ROWS, Reading
from acquire.errors import BadInput
from acquire.plan.tape import Floats

_LEAP_STEPS, _LEAST_LEAP_RAD = 30.0, 0.2
_LONGEST_STEP_ROWS = 5  # After a longer pause, a jump is no evidence of a wrap.
_ALIKE = 0.02  # Of the range at which it wraps.


def mend_angles(reading: Reading, path: Path) -> NDArray[np.bool_]:
    """Unwraps them. Returns the rows to keep. Every row has a time and a position."""
    channels = reading.channels
    if range_rad := _wrapping_range_rad(channels["t_s"], channels["position_rad"]):
        middle_rad = (channels["position_rad"].min() + channels["position_rad"].max()) / 2
        unwrapped_rad = channels["position_rad"] = np.unwrap(channels["position_rad"], period=range_rad)
        if "cmd_position_rad" in channels:
            turns = np.round((channels["cmd_position_rad"] - unwrapped_rad) / range_rad)
            if np.any(np.abs(channels["cmd_position_rad"] - middle_rad) > (0.5 + _ALIKE) * range_rad):
                turns = np.round(np.nanmedian(turns))  # The command itself does not wrap.
            channels["cmd_position_rad"] = channels["cmd_position_rad"] - turns * range_rad
        span = "once a turn" if range_rad == math.tau else f"every {range_rad:.5g} rad"
        reading.assumptions.append(f"The position wraps {span}, and was unwrapped.")
    steps_rad = np.diff(channels["position_rad"])
    is_leap = np.abs(steps_rad) > _least_leap_rad(steps_rad)
    errors_rad = channels.get("cmd_position_rad", channels["position_rad"]) - channels["position_rad"]
    is_unasked = is_leap & ~_is_asked_for(steps_rad, errors_rad)
    kept = ~np.pad(is_leap[1:] & is_unasked[:-1] & (steps_rad[1:] * steps_rad[:-1] < 0), 1)
    if not kept.all():
        reading.assumptions.append(f"In {np.sum(~kept)} rows the position leaps away and back. They were dropped.")
    kept[kept] = _between_jumps(reading, channels["t_s"][kept], channels["position_rad"][kept], errors_rad[kept], path)
    return kept


def _is_asked_for(steps_rad: Floats, errors_rad: Floats) -> NDArray[np.bool_]:
    """The command had gone that way before the position did."""
    return errors_rad[:-1] * steps_rad > steps_rad**2 / 3


def _least_leap_rad(steps_rad: Floats) -> float:
    return max(_LEAP_STEPS * float(np.quantile(np.abs(steps_rad), 0.95)), _LEAST_LEAP_RAD)


def _wrapping_range_rad(t_s: Floats, angle_rad: Floats) -> float | None:
    """A wrap goes from one end of all the positions to the other, and the shaft moves on as it did."""
    steps_rad, spans_s, travel_rad = np.diff(angle_rad), np.diff(t_s), float(np.ptp(angle_rad))
    is_far = np.abs(steps_rad) > max(travel_rad / 2, _LEAST_LEAP_RAD)
    rows = np.flatnonzero(is_far & (spans_s <= _LONGEST_STEP_ROWS * np.quantile(spans_s, 0.75)))
    if not len(rows) or is_far.all():
        return None
    moved_rad = np.interp(rows, np.flatnonzero(~is_far), steps_rad[~is_far])
    range_rad = float(np.median(np.abs(steps_rad[rows] - moved_rad)))
    doubt_rad = min(0.1 * math.tau, 0.01 * math.tau + np.abs(moved_rad).max())
    if abs(range_rad - math.tau) < doubt_rad and travel_rad <= 1.001 * math.tau:
        return math.tau
    # Before a garbled row, a new zero or a quick step, it need not have been heading for the end.
    came_rad = angle_rad[rows] - angle_rad[np.maximum(rows - _LONGEST_STEP_ROWS, 0)]
    noise_rad = float(np.quantile(np.abs(np.diff(steps_rad)), 0.75))
    passes_through = (moved_rad * steps_rad[rows] < 0) & (came_rad * np.sign(steps_rad[rows]) < -3 * noise_rad)
    is_lone = ~np.pad(is_far, 1)[rows] & ~np.pad(is_far, 1)[rows + 2]
    if range_rad < (1 - _ALIKE) * travel_rad or not np.any(passes_through & is_lone):
        return None
    # Drives wrap at whole turns, or at a round figure such as ±12.5 rad.
    rounded_rad = min(
        math.tau * round(range_rad / math.tau), round(2 * range_rad) / 2, key=lambda near: abs(near - range_rad)
    )
    return rounded_rad if abs(rounded_rad - range_rad) < np.abs(moved_rad).max() / 2 else range_rad


def _between_jumps(
    reading: Reading, t_s: Floats, angle_rad: Floats, errors_rad: Floats, path: Path
) -> NDArray[np.bool_]:
    """A few rows at either end may have another zero. A jump among the rest is refused."""
    steps_rad, spans_s = np.abs(np.diff(angle_rad)), np.abs(np.diff(t_s))
    beside_rad = np.maximum(np.r_[0.0, steps_rad[:-1]], np.r_[steps_rad[1:], 0.0])
    pauses = np.maximum(1.0, spans_s / max(np.quantile(spans_s, 0.95), 1e-9))
    reach_rad = np.maximum(_least_leap_rad(steps_rad), 2 * np.quantile(steps_rad, 0.99) * pauses)
    is_far_in_a_pause = pauses > _LONGEST_STEP_ROWS
    is_far_in_a_pause &= steps_rad > np.ptp(angle_rad) - steps_rad  # Further than all the rest of its travel.
    is_jump = (
        (steps_rad > reach_rad) & (steps_rad > 10 * beside_rad) & ((pauses <= _LONGEST_STEP_ROWS) | is_far_in_a_pause)
    )
    is_jump &= ~_is_asked_for(np.diff(angle_rad), errors_rad)
    kept = np.ones(len(t_s), bool)
    for row in np.flatnonzero(is_jump).tolist():
        words = "position jumps from {:.4g} to {:.4g} rad, {:.4g} s after the start"
        words = words.format(*angle_rad[row : row + 2], t_s[row] - t_s[0])
        if min(row + 1, len(t_s) - row - 1) >= FEWEST_ROWS:
            raise BadInput(f"{path}: the {words}, as when an encoder is zeroed. Split the file there.")
        kept[slice(row + 1) if row < FEWEST_ROWS else slice(row + 1, None)] = False
        reading.doubts.append(f"The {words}. The rows {'before' if row < FEWEST_ROWS else 'after'} that were dropped.")
    return kept
