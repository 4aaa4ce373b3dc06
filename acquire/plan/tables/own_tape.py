"""Turning a user's file into a plan."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from acquire.errors import BadInput
from acquire.plan.motion import REST_S, TICKS_PER_CYCLE, Motion, fade, raised_cosine
from acquire.plan.options import Common
from acquire.plan.station import Station
from acquire.plan.tables.knots import Knots, through
from acquire.plan.tables.station_columns import Owner, column_of
from acquire.plan.tables.tape_columns import ColumnFlags
from acquire.plan.tables.tape_table import read_knots
from acquire.plan.tape import Floats, Plan, Segment, allowed_slip_rad_s
from acquire.plan.tape_text import HEADER, parse_tape
from acquire.plan.textfile import read_text

_SMOOTHINGS_S = (0.005, 0.01, 0.02, 0.04, 0.08)
_WITHIN_RAD = 0.002
_WITHIN_SHARE_OF_CAP = 0.01


def own_plan(path: Path, station: Station, common: Common, flags: ColumnFlags, cycles: int | None) -> Plan:
    text = read_text(path)
    if flags.position_column == column_of(station):
        flags = replace(flags, position_column=None, owner=Owner(station.name, station.can_id))
    if text.startswith(HEADER + "\n"):
        if cycles or replace(flags, owner=None) != ColumnFlags():
            raise BadInput(
                f"{path} is an evidence tape, which plays as it is. Leave out --cycles and the flags for columns "
                "and units; --repeat plays it again."
            )
        return parse_tape(text, path)
    knots = read_knots(text, path, flags)
    motion = Motion(common).hold("rest")
    if cycles:
        _play_cycles(motion, _closed(knots), cycles, station, common)
    else:
        _play_once(motion, knots, station, common)
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()


def _play_once(motion: Motion, knots: Knots, station: Station, common: Common) -> None:
    motion.go("approach", knots.position_rad[0], station.easy_speed_rad_s)
    t_s = motion.times(knots.t_s[-1] + 1.5 / common.rate_hz)
    position_rad, velocity_rad_s = knots.at(np.minimum(t_s, knots.t_s[-1]))
    _check_rows_between_ticks(knots, t_s, position_rad, common)
    remedy = (
        "Start and end at rest, change speed more gently, and save the positions with more decimals. "
        "If the file is one cycle of a periodic motion, --cycles N fades it in and out."
    )
    position_rad, velocity_rad_s = _evened(knots, t_s, position_rad, velocity_rad_s, station, common.rate_hz, remedy)
    if added_ticks := len(position_rad) - len(t_s):
        t_s = motion.times(len(position_rad) / common.rate_hz) - added_ticks / 2 / common.rate_hz
    feedforward_nm = np.interp(t_s, knots.t_s, knots.feedforward_nm)
    rise = raised_cosine(motion.times(REST_S), REST_S)[0]
    if feedforward_nm[0]:
        motion.hold("load", feedforward_nm=feedforward_nm[0] * rise)
    motion.add(Segment("file", position_rad, velocity_rad_s, feedforward_nm=feedforward_nm), knots.position_rad[-1])
    if feedforward_nm[-1]:
        motion.hold("unload", feedforward_nm=feedforward_nm[-1] * rise[::-1])


def _play_cycles(motion: Motion, knots: Knots, cycles: int, station: Station, common: Common) -> None:
    """It grows from the middle of its travel and shrinks back to it, so the fades go nowhere that the file does not."""
    period_s, rate_hz = float(knots.t_s[-1]), common.rate_hz
    if period_s * rate_hz < TICKS_PER_CYCLE:
        raise knots.refusal(
            -1, f"the cycle ends after {period_s:g} s, under {TICKS_PER_CYCLE} ticks. Check the unit of the time."
        )
    middle_rad = (knots.position_rad.min() + knots.position_rad.max()) / 2
    motion.go("approach", middle_rad, station.easy_speed_rad_s)
    fade_s = period_s * math.ceil(REST_S / period_s)
    duration_s = cycles * period_s + 2 * fade_s
    t_s = motion.times(duration_s + 1.5 / rate_hz)
    phase_s = t_s % period_s
    cycle_rad, cycle_rad_s = knots.at(phase_s, periodic=True)
    first = slice(math.ceil(period_s * rate_hz) + 2)
    _check_rows_between_ticks(knots, t_s[first], cycle_rad[first], common, period_s)
    size, size_slope = fade(t_s, duration_s, fade_s)
    faded = middle_rad + size * (cycle_rad - middle_rad), size_slope * (cycle_rad - middle_rad) + size * cycle_rad_s
    remedy = "Change speed more gently, from the last row to the first too, and save the positions with more decimals."
    position_rad, velocity_rad_s = _evened(knots, phase_s, *faded, station, rate_hz, remedy)
    margin = (len(position_rad) - len(t_s)) // 2
    feedforward_nm = np.pad(size * np.interp(phase_s, knots.t_s, knots.feedforward_nm), margin)
    edges = margin + np.round((fade_s + period_s * np.arange(cycles + 1)) * rate_hz).astype(int)
    labels = ["fade in", *(f"cycle {number + 1}" for number in range(cycles)), "fade out"]
    for label, rows in zip(labels, np.split(np.arange(len(position_rad)), edges), strict=True):
        motion.add(Segment(label, position_rad[rows], velocity_rad_s[rows], feedforward_nm=feedforward_nm[rows]))


def _closed(knots: Knots) -> Knots:
    """One whole cycle, whose last row is its first again."""
    steps_s, steps_rad = np.diff(knots.t_s), np.abs(np.diff(knots.position_rad))
    gap_rad = abs(knots.position_rad[-1] - knots.position_rad[0])
    step_s = float(np.median(steps_s))
    rows = np.arange(len(knots.t_s))
    if gap_rad <= min(_WITHIN_RAD, (steps_rad[0] + steps_rad[-1]) / 8 + 1e-9):
        rows[-1], t_s, lines = 0, knots.t_s, knots.lines
    elif gap_rad <= 1.5 * steps_rad.max() and np.mean(np.abs(steps_s / step_s - 1) < 0.5) >= 0.9:
        rows, t_s = np.append(rows, 0), np.append(knots.t_s, knots.t_s[-1] + steps_s.mean())
        lines = [*knots.lines, knots.lines[-1]]
    else:
        raise knots.refusal(
            -1,
            f"the file ends {gap_rad:.3g} rad from where it starts, so --cycles cannot tell how it repeats. "
            "End it with the first row's position, at the time when the next cycle begins.",
        )
    return replace(
        knots,
        lines=lines,
        t_s=t_s,
        position_rad=knots.position_rad[rows],
        velocity_rad_s=None if knots.velocity_rad_s is None else knots.velocity_rad_s[rows],
        feedforward_nm=knots.feedforward_nm[rows],
    )


def _check_rows_between_ticks(
    knots: Knots, t_s: Floats, position_rad: Floats, common: Common, period_s: float | None = None
) -> None:
    """Rows may be closer than the ticks, so long as the ticks alone still tell what they say."""
    tick_s = 1 / common.rate_hz
    close = np.diff(knots.t_s) < tick_s
    if not close.any():
        return
    kept_rad = through(t_s, position_rad, np.gradient(position_rad, tick_s), knots.t_s)[0]
    ticks_nm = np.interp(t_s, knots.t_s, knots.feedforward_nm, period=period_s)
    # A table that is over within two ticks is all lost, however small its motion.
    within_rad = _WITHIN_RAD if knots.t_s[-1] >= 2 * tick_s else 1e-9
    within_nm = np.abs(np.diff(ticks_nm)).max() + _WITHIN_SHARE_OF_CAP * common.cap_nm
    for lost, within, unit in (
        (np.abs(knots.position_rad - kept_rad), within_rad, "rad"),
        (np.abs(knots.feedforward_nm - np.interp(knots.t_s, t_s, ticks_nm)), within_nm, "N·m"),
    ):
        lost *= np.append(close, False) | np.append(False, close)
        if lost.max() > within:
            raise knots.refusal(
                lost.argmax(),
                f"this row falls between two ticks, {1000 * tick_s:.3g} ms apart, and would be missed by "
                f"{lost.max():.3g} {unit}. Check the unit of the time, or spread the change over more time.",
            )


def _evened(
    knots: Knots,
    file_s: Floats,
    position_rad: Floats,
    velocity_rad_s: Floats,
    station: Station,
    rate_hz: int,
    remedy: str,
) -> tuple[Floats, Floats]:
    """The motion as it is if the station can play it, else smoothed. `file_s` is each tick's time in the file."""
    rough_tick = _too_rough_at(position_rad, velocity_rad_s, station, rate_hz)
    if rough_tick is None:
        return position_rad, velocity_rad_s
    if smoothed := _smoothed(position_rad, station, rate_hz):
        return smoothed
    row = np.abs(knots.t_s - file_s[min(rough_tick, len(file_s) - 1)]).argmin()
    raise knots.refusal(row, f"the speed changes faster than {station.max_accel_rad_s2:g} rad/s² here. {remedy}")


def _too_rough_at(position_rad: Floats, velocity_rad_s: Floats, station: Station, rate_hz: int) -> int | None:
    change = np.abs(np.diff(velocity_rad_s, prepend=0.0, append=0.0))
    slip = np.abs(np.diff(position_rad) * rate_hz - (velocity_rad_s[1:] + velocity_rad_s[:-1]) / 2)
    if change.max() * rate_hz > station.accel_limit_rad_s2(rate_hz):
        return int(change.argmax())
    return int(slip.argmax()) if len(slip) and slip.max() > allowed_slip_rad_s(change.max()) else None


def _smoothed(position_rad: Floats, station: Station, rate_hz: int) -> tuple[Floats, Floats] | None:
    """Rounded numbers and a flying start are evened out as lightly as will do, within what a run can resolve."""
    for half_width_s in _SMOOTHINGS_S:
        half = max(1, round(half_width_s * rate_hz))
        window = np.hanning(2 * half + 3)[1:-1]
        smooth_rad = np.convolve(np.pad(position_rad, 2 * half + 1, "edge"), window / window.sum(), "valid")
        if np.abs(smooth_rad - np.pad(position_rad, half + 1, "edge")).max() > _WITHIN_RAD:
            break
        smooth_rad_s = np.gradient(smooth_rad) * rate_hz
        if _too_rough_at(smooth_rad, smooth_rad_s, station, rate_hz) is None:
            return smooth_rad, smooth_rad_s
    return None
