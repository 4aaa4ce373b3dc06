"""Any table, by the flags that name its columns. It is read as a tape's table is."""

import collections
import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading, check_rows, moves_too
from acquire.data.tables.dates import dates_taken_out, has_dates
from acquire.data.tables.log_columns import channel_of, chosen_columns
from acquire.data.tables.motor_ids import MotorIds
from acquire.errors import BadInput
from acquire.plan.tables.headings import naming_words
from acquire.plan.tables.table_file import Table, is_number
from acquire.plan.tables.tape_columns import Column

_REQUIRED = ("t_s", "position_rad")
_NO_HEADER = "With no header, each column that no flag gives a unit is taken to be in s, rad, rad/s or N·m."


def read_table(first: Table, rest: Iterator[Table], flags: ImportFlags) -> list[Reading]:
    columns = chosen_columns(first, flags)
    taken = [column.index for column in columns.values()]
    if twice := [first.headings[index] for index in taken if taken.count(index) > 1]:
        raise first.refusal(first.header_line, f"{twice[0]!r} is named for two purposes. Check the flags.")
    unread = ", ".join(repr(text) for index, text in enumerate(first.headings[:40]) if text and index not in taken)
    if not {"cmd_position_rad", "torque_nm"} & columns.keys():
        raise BadInput(
            f"{first.path}: positions alone say nothing of a motor. Name the positions that it was told to follow "
            f"with --command-column, or its torques with --torque-column. The other columns are {unread or 'none'}."
        )
    others = _other_joints(first, columns)
    readings = read_columns("table", first, rest, {**columns, **others})
    for reading in readings:
        angles_rad = {joint: reading.channels.pop(joint) for joint in others}
        reading.moved_with = [
            joint.removeprefix("/")
            for joint, line in angles_rad.items()
            if moves_too(line, reading.channels["position_rad"])
        ]
        reading.assumptions += [f"These columns were not read: {unread}."] if unread else []
        reading.doubts += [] if first.header_line else [_NO_HEADER]
    return readings


def _other_joints(table: Table, columns: Mapping[str, Column]) -> dict[str, Column]:
    """The positions of the table's other joints: names that have a command or a torque too, as this one has."""
    if not (own := columns.get("position_rad")):
        return {}
    found: dict[frozenset[str], dict[str | None, int]] = collections.defaultdict(dict)
    taken = {column.index for column in columns.values()}
    for index, text in enumerate(table.headings):
        if index not in taken:
            found[naming_words(text)][channel_of(text)] = index
    name = naming_words(table.headings[own.index])
    return {
        "/" + "_".join(sorted(other - name)): Column(at["position_rad"], own.factor)
        for other, at in found.items()
        if other - name and name - other and "position_rad" in at and at.keys() & {"cmd_position_rad", "torque_nm"}
    }


def _ends_torn(part: Table, indices: list[int]) -> bool:
    """A logger that is killed may stop anywhere in a row, and within a number."""
    if len(part.rows) < 2:
        return False
    before, last = (row.cells for row in part.rows[-2:])
    is_begun = len(last) - 1 in indices and is_number(last[-1] + "0") and not is_number(last[-1]) and bool(last[-1])
    is_short = len(last) - 1 in indices and all(len(last[-1]) < len(row.cells[-1]) - 2 for row in part.rows[-9:-1])
    return len(last) < len(before) or is_begun or (is_short and not _ends_a_line(part.path))


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-2, os.SEEK_END)
        return file.read().rstrip(b"\0").endswith((b"\n", b"\r"))


def read_columns(format: str, first: Table, rest: Iterator[Table], columns: Mapping[str, Column]) -> list[Reading]:
    """A reading for each motor that has rows."""
    indices, parts, rows, is_cut = [column.index for column in columns.values()], [], 0, False
    ids, is_dated = MotorIds(first, indices), has_dates(first, columns["t_s"].index)
    for part, following in itertools.pairwise(itertools.chain([first], rest, [None])):
        assert part
        part = part.without_comments([columns[name].index for name in _REQUIRED if name in columns])
        part, dates_s = dates_taken_out(part, columns["t_s"].index) if is_dated else (part, [])
        if is_cut := not following and _ends_torn(part, indices):
            part = replace(part, rows=part.rows[:-1])
        check_rows(first.path, rows := rows + len(part.rows))
        parts.append(dict(zip(columns, part.numbers(indices, with_gaps=True), strict=True)))
        if is_dated:
            parts[-1]["t_s"] = np.array(dates_s[: len(part.rows)], float)
        ids.add(part)
    if not rows:
        raise BadInput(f"{first.path} has a header and no rows under it. Log it again, or leave it out.")
    channels = {
        name: np.concatenate([part[name] for part in parts]) * column.factor for name, column in columns.items()
    }
    assumptions = ["The last row is cut short, and was dropped."] if is_cut else []
    return [
        Reading(
            format,
            {name: values[own] for name, values in channels.items()},
            [*assumptions, f"These are the rows with {words}.", "Each motor of the file is taken to move by itself."],
            joint=int(label) if label.isdecimal() else label,
        )
        for label, (words, own) in ids.motors().items()
    ] or [Reading(format, channels, assumptions)]
