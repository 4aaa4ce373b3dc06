"""Turning a user's file into a plan."""

from pathlib import Path

import numpy as np

from acquire.errors import BadInput
from acquire.plan.motion import Motion
from acquire.plan.options import Common
from acquire.plan.station import Station
from acquire.plan.table_file import Table, parse_table
from acquire.plan.tape import Floats, Plan, Segment
from acquire.plan.tape_text import HEADER, parse_tape
from acquire.plan.textfile import read_text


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
    feedforward_nm = np.interp(t_s, knots_s, table.columns.get("feedforward", np.zeros_like(knots_s)))
    motion.add(Segment("file", position_rad, velocity_rad_s, feedforward_nm=feedforward_nm), ends_rad=knots_rad[-1])
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()


def _slopes(table: Table, path: Path) -> Floats:
    """The file's own velocities, or else slopes that start and end at rest and overshoot no row."""
    steps_s = np.diff(table.columns["time"])
    secants = np.diff(table.columns["position"]) / steps_s
    if (given := table.columns.get("velocity")) is not None:
        off = np.abs((given[1:] + given[:-1]) / 2 - secants)
        if off.max() > 0.25 * max(np.abs(secants).max(), np.abs(given).max()) + 1e-3:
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
