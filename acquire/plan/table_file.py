"""Reading a user's own tape: a table of time and position, as spreadsheets really save one."""

import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.errors import BadInput
from acquire.plan.tape import Floats

_ANGLES = {
    **dict.fromkeys(("rad", "radian", "radians"), 1.0),
    **dict.fromkeys(("deg", "degree", "degrees"), math.pi / 180),
    **dict.fromkeys(("rev", "revs", "revolutions", "turns"), math.tau),
    "mrad": 1e-3,
}
_SECONDS = ("s", "sec", "secs", "second", "seconds")
_UNITS: dict[str, dict[str, float]] = {
    "time": {**dict.fromkeys(_SECONDS, 1.0), "ms": 1e-3},
    "position": _ANGLES,
    "velocity": {
        **{f"{angle} {second}": factor for angle, factor in _ANGLES.items() for second in _SECONDS},
        "rpm": math.tau / 60,
    },
    "feedforward": {"nm": 1.0, "n m": 1.0},
}
_QUANTITIES = {
    **dict.fromkeys(("t", "time"), "time"),
    **dict.fromkeys(("position", "pos", "angle"), "position"),
    **dict.fromkeys(("velocity", "vel", "speed"), "velocity"),
    **dict.fromkeys(("feedforward", "ff"), "feedforward"),
}
_EXAMPLES = {
    "time": "time_s or time_ms",
    "position": "position_rad, position_deg or position_rev",
    "velocity": "velocity_rad_s, velocity_deg_s or velocity_rev_s",
    "feedforward": "feedforward_nm",
}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_COMMENT = re.compile(r"#(?![A-Z][A-Z/0]*[!?]$|N/A$|NV$|#+$)")  # But not a spreadsheet's error, such as #REF!.
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """In seconds, rad, rad/s and N·m."""

    columns: dict[str, Floats]
    line_numbers: list[int]


def parse_table(text: str, path: Path) -> Table:
    ((header_line, header), *lines), delimiter = _from_header(text, path)
    places = _places(header, f"{path}, line {header_line}")
    if len(lines) < 2:
        raise BadInput(f"{path} has fewer than two rows under its header. Add the times and positions.")
    for number, cells in lines:
        if any(cells[len(header) :]):
            raise BadInput(
                f"{path}, line {number} has more cells than the header. If the commas in it are decimal marks, "
                "save the file with semicolons between the cells."
            )
    texts = {
        quantity: [(number, _cell(cells, index, header, f"{path}, line {number}")) for number, cells in lines]
        for quantity, (index, _) in places.items()
    }
    _check_decimal_marks(texts, path, delimiter)
    columns = {
        quantity: np.array([float(cell.replace(",", ".")) for _, cell in cells]) * places[quantity][1]
        for quantity, cells in texts.items()
    }
    stalled = np.flatnonzero(np.diff(columns["time"]) <= 0)
    if len(stalled):
        number = lines[stalled[0] + 1][0]
        raise BadInput(f"{path}, line {number}: the time does not increase. Sort the rows, and remove repeats.")
    return Table(columns, [number for number, _ in lines])


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower().replace("°", " deg ")
    spaced = re.sub("[µμ]", "u", spaced)
    joined = re.sub(r"feed[ _-]forward", "feedforward", spaced)
    return [word for word in re.findall(r"[a-z]+", joined) if word not in ("in", "per", "cmd", "torque")]


def _quantity(heading: str) -> str | None:
    return _QUANTITIES.get(next(iter(_words(heading)), ""))


def _from_header(text: str, path: Path) -> tuple[list[Line], str]:
    """The header and the rows under it, split by whichever delimiter makes a header appear."""
    for delimiter in ";\t,|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise BadInput(f"{path}, line {reader.line_num}: {error}. Save it as CSV.") from error
        headers = [
            index for index, (_, cells) in enumerate(lines[:100]) if {"time", "position"} <= set(map(_quantity, cells))
        ]
        if headers:
            if any(_NUMBER.fullmatch(cell) for _, cells in lines[headers[0] + 1 : headers[-1]] for cell in cells):
                raise BadInput(f"{path}, line {lines[headers[-1]][0]}: a second table begins. Keep one in a file.")
            header, *rows = lines[headers[-1] :]
            return [header, *(row for row in rows if any(row[1]) and not _COMMENT.match(row[1][0]))], delimiter
    raise BadInput(f"{path} has no header row that names a time and a position column. Add one: time_s,position_rad")


def _places(header: list[str], where: str) -> dict[str, tuple[int, float]]:
    """Each quantity's column, and the factor from its unit to ours. Other columns are left alone."""
    places: dict[str, tuple[int, float]] = {}
    for index, heading in enumerate(header):
        if quantity := _quantity(heading):
            unit = " ".join(_words(heading)[1:])
            if quantity in places:
                raise BadInput(f"{where}: two columns give the {quantity}. Remove or rename {heading!r}.")
            if unit not in _UNITS[quantity]:
                raise BadInput(f"{where}: {heading!r} names no unit that we know. Write {_EXAMPLES[quantity]}.")
            places[quantity] = index, _UNITS[quantity][unit]
        elif "torque" in heading.lower() or {"nm", "ff", "tau", "effort"} & set(_words(heading)):
            raise BadInput(f"{where}: is {heading!r} to be sent? If so, name it feedforward_nm; if not, remove it.")
    return places


def _cell(cells: list[str], index: int, header: list[str], where: str) -> str:
    cell = cells[index].replace("−", "-") if index < len(cells) else ""
    if not cell:
        raise BadInput(f"{where}: {header[index]} is empty. Fill it in, or remove the row.")
    if not _NUMBER.fullmatch(cell) or not math.isfinite(float(cell.replace(",", "."))):
        raise BadInput(f"{where}: {header[index]} is {cell!r}. Write a plain number, with no unit or grouping.")
    return cell


def _check_decimal_marks(texts: dict[str, list[tuple[int, str]]], path: Path, delimiter: str) -> None:
    cells = sorted(cell for column in texts.values() for cell in column)
    commas = [(number, cell) for number, cell in cells if "," in cell]
    points = [(number, cell) for number, cell in cells if "." in cell]
    if commas and points:
        number, cell = min(commas, points, key=len)[0]
        raise BadInput(f"{path}, line {number}: {cell!r} uses another decimal mark than the rest. Use one throughout.")
    if commas and all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in commas):
        number, cell = commas[0]
        raise BadInput(f"{path}, line {number}: the comma in {cell!r} could mark decimals or thousands. Use points.")
    # Where semicolons part the cells, points commonly group thousands.
    if delimiter == ";" and points and all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in points):
        number, cell = points[0]
        raise BadInput(
            f"{path}, line {number}: the point in {cell!r} could mark thousands. Write it without, or add a 0."
        )
