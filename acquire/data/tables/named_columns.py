"""Any table, by the flags that name its columns. It is read as a tape's table is."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading, check_rows
from acquire.data.tables.motor_ids import MotorIds
from acquire.errors import BadInput
from acquire.plan.tables.headings import parse_heading
from acquire.plan.tables.table_file import Table
from acquire.plan.tables.tape_columns import Column, required_column

# Each channel's quantity, and the word before -column in its flag.
CHANNELS = {
    "t_s": ("time", "time"),
    "position_rad": ("position", "position"),
    "cmd_position_rad": ("position", "command"),
    "velocity_rad_s": ("velocity", "velocity"),
    "cmd_velocity_rad_s": ("velocity", "command_velocity"),
    "torque_nm": ("torque", "torque"),
    "control_torque_nm": ("torque", "control_torque"),
}
_REQUIRED = ("t_s", "position_rad")


def read_table(first: Table, rest: Iterator[Table], flags: ImportFlags) -> list[Reading]:
    columns = {}
    for channel, (quantity, flag) in CHANNELS.items():
        wanted, unit = getattr(flags, f"{flag}_column"), getattr(flags, f"{quantity}_unit")
        if wanted or channel in _REQUIRED:
            if flag != quantity and parse_heading(wanted).unit:  # The flag is then for the measured column alone.
                unit = None
            unit = unit and unit.replace("/", " ")
            columns[channel] = required_column(first, quantity, wanted, unit, flag.replace("_", "-"))
    taken = [column.index for column in columns.values()]
    if twice := [first.headings[index] for index in taken if taken.count(index) > 1]:
        raise first.refusal(first.header_line, f"{twice[0]!r} is named for two purposes. Check the flags.")
    unread = ", ".join(repr(text) for index, text in enumerate(first.headings[:40]) if text and index not in taken)
    if not {"cmd_position_rad", "torque_nm"} & columns.keys():
        raise BadInput(
            f"{first.path}: positions alone say nothing of a motor. Name the positions that it was told to follow "
            f"with --command-column, or its torques with --torque-column. The other columns are {unread or 'none'}."
        )
    readings = read_columns("table", first, rest, columns)
    for reading in readings if unread else ():
        reading.assumptions.append(f"These columns were not read: {unread}.")
    return readings


def read_columns(format: str, first: Table, rest: Iterator[Table], columns: Mapping[str, Column]) -> list[Reading]:
    """A reading for each motor that has rows."""
    indices, parts, rows, is_cut = [column.index for column in columns.values()], [], 0, False
    ids = MotorIds(first, indices)
    for part, following in itertools.pairwise(itertools.chain([first], rest, [None])):
        assert part
        part = part.without_comments([columns[name].index for name in _REQUIRED if name in columns])
        # A logger that is killed may stop within a number.
        if is_cut := not following and len(part.rows) > 1 and len(part.rows[-1].cells) < len(part.rows[-2].cells):
            part = replace(part, rows=part.rows[:-1])
        check_rows(first.path, rows := rows + len(part.rows))
        parts.append(part.numbers(indices, with_gaps=True))
        ids.add(part)
    if not rows:
        raise BadInput(f"{first.path} has a header and no rows under it. Log it again, or leave it out.")
    channels = {
        name: np.concatenate([part[place] for part in parts]) * column.factor
        for place, (name, column) in enumerate(columns.items())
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
