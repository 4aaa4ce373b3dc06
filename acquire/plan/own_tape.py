"""Turning a user's file into a plan."""

from pathlib import Path

import numpy as np

from acquire.errors import BadInput
from acquire.plan.checks import allowed_accel_rad_s2, allowed_slip_rad_s
from acquire.plan.motion import REST_S, Motion, raised_cosine
from acquire.plan.options import Common
from acquire.plan.station import Station
from acquire.plan.table_file import Table, parse_table
from acquire.plan.tape import Floats, Plan, Segment
from acquire.plan.tape_text import HEADER, parse_tape
from acquire.plan.textfile import read_text

_SMOOTHINGS_S = (0.005, 0.01, 0.02, 0.04, 0.08)
_SMOOTHED_WITHIN_RAD = 0.002


def own_plan(path: Path, station: Station, common: Common) -> Plan:
    text = read_text(path)
    if text.startswith(HEADER + "\n"):
        return parse_tape(text, path)
    table = parse_table(text, path)
    if "kp_scale" in text[:2000].lower():
        raise BadInput(f"{path} looks like an evidence tape that was saved again. Play the unedited file.")
    knots_s, knots_rad = table.columns["time"] - table.columns["time"][0], table.columns["position"]
    motion = Motion(common).hold("rest").go("approach", knots_rad[0], station.easy_speed_rad_s)
    t_s = motion.times(knots_s[-1] + 1.5 / common.rate_hz)
    position_rad, velocity_rad_s = _through(knots_s, knots_rad, _slopes(table, path), np.minimum(t_s, knots_s[-1]))
    if (rough_row := _too_rough_at(position_rad, velocity_rad_s, station, common.rate_hz)) is not None:
        smoothed = _smoothed(position_rad, station, common.rate_hz)
        if smoothed is None:
            line = table.line_numbers[np.abs(knots_s - rough_row / common.rate_hz).argmin()]
            raise BadInput(
                f"{path}, line {line}: the speed changes faster than {station.max_accel_rad_s2:g} rad/s² here. "
                "Start and end at rest, change speed more gently, and save the positions with more decimals."
            )
        position_rad, velocity_rad_s = smoothed
        t_s = motion.times(len(position_rad) / common.rate_hz) - (len(position_rad) - len(t_s)) / 2 / common.rate_hz
    feedforward_nm = np.interp(t_s, knots_s, table.columns.get("feedforward", np.zeros_like(knots_s)))
    rise = raised_cosine(motion.times(REST_S), REST_S)[0]
    if feedforward_nm[0]:
        motion.hold("load", feedforward_nm=feedforward_nm[0] * rise)
    motion.add(Segment("file", position_rad, velocity_rad_s, feedforward_nm=feedforward_nm), ends_rad=knots_rad[-1])
    if feedforward_nm[-1]:
        motion.hold("unload", feedforward_nm=feedforward_nm[-1] * rise[::-1])
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()


def _too_rough_at(position_rad: Floats, velocity_rad_s: Floats, station: Station, rate_hz: int) -> int | None:
    change = np.abs(np.diff(velocity_rad_s, prepend=0.0, append=0.0))
    slip = np.abs(np.diff(position_rad) * rate_hz - (velocity_rad_s[1:] + velocity_rad_s[:-1]) / 2)
    if change.max() * rate_hz > allowed_accel_rad_s2(station, rate_hz):
        return int(change.argmax())
    return int(slip.argmax()) if len(slip) and slip.max() > allowed_slip_rad_s(change.max()) else None


def _smoothed(position_rad: Floats, station: Station, rate_hz: int) -> tuple[Floats, Floats] | None:
    """Rounded numbers and a flying start are evened out as lightly as will do, within what a run can resolve."""
    for half_width_s in _SMOOTHINGS_S:
        half = max(1, round(half_width_s * rate_hz))
        window = np.hanning(2 * half + 3)[1:-1]
        smooth_rad = np.convolve(np.pad(position_rad, 2 * half + 1, "edge"), window / window.sum(), "valid")
        if np.abs(smooth_rad - np.pad(position_rad, half + 1, "edge")).max() > _SMOOTHED_WITHIN_RAD:
            break
        smooth_rad_s = np.gradient(smooth_rad) * rate_hz
        if _too_rough_at(smooth_rad, smooth_rad_s, station, rate_hz) is None:
            return smooth_rad, smooth_rad_s
    return None


def _slopes(table: Table, path: Path) -> Floats:
    """The file's own velocities, or else slopes that start and end at rest and overshoot no row."""
    steps_s = np.diff(table.columns["time"])
    secants = np.diff(table.columns["position"]) / steps_s
    if (given := table.columns.get("velocity")) is not None:
        off = np.abs((given[1:] + given[:-1]) / 2 - secants)
        if given.any() and off.max() > 0.25 * max(np.abs(secants).max(), np.abs(given).max()) + 1e-3:
            raise BadInput(
                f"{path}, line {table.line_numbers[off.argmax() + 1]}: the velocity disagrees with the positions. "
                "Check its unit, or remove the column and it will be derived."
            )
        return given
    before, after = secants[:-1], secants[1:]
    weighted = (before * steps_s[1:] + after * steps_s[:-1]) / (steps_s[1:] + steps_s[:-1])
    most = 3.0 * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
    return np.pad(np.clip(weighted, -most, most), 1)


def _through(knots_s: Floats, knots_rad: Floats, slopes: Floats, t_s: Floats) -> tuple[Floats, Floats]:
    """The cubic Hermite curve through the knots, and its slope."""
    left = np.clip(np.searchsorted(knots_s, t_s, side="right") - 1, 0, len(knots_s) - 2)
    step_s = knots_s[left + 1] - knots_s[left]
    secant = (knots_rad[left + 1] - knots_rad[left]) / step_s
    start, end = slopes[left], slopes[left + 1]
    square, cube = 3 * secant - 2 * start - end, start + end - 2 * secant
    share = (t_s - knots_s[left]) / step_s
    position = knots_rad[left] + step_s * share * (start + share * (square + share * cube))
    return position, start + share * (2 * square + 3 * share * cube)
