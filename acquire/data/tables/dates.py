"""A column of times that are written as dates, as in 2026-03-01T12:00:00.125Z."""

import contextlib
from dataclasses import replace
from datetime import UTC, datetime

from acquire.plan.tables.table_file import Table, is_number


def _seconds(cell: str) -> float | None:
    with contextlib.suppress(ValueError):
        moment = datetime.fromisoformat(cell)
        return None if is_number(cell) else moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def has_dates(table: Table, column: int) -> bool:
    return any(_seconds(row.cell(column)) is not None for row in table.rows[:10])


def dates_taken_out(table: Table, column: int) -> tuple[Table, list[float | None]]:
    """The table with those cells empty, and the seconds since 1970 of each row that had one."""
    times_s = [_seconds(row.cell(column)) for row in table.rows]
    rows = [
        row if time_s is None else row._replace(cells=[*row.cells[:column], "", *row.cells[column + 1 :]])
        for row, time_s in zip(table.rows, times_s, strict=True)
    ]
    return replace(table, rows=rows), times_s
