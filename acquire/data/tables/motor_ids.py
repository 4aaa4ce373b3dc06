"""The columns that say which motor a row is of, in a table that holds several."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from acquire.data.reading import MOST_MOTORS
from acquire.plan.tables.table_file import Table

_ID = r"(id|name|no|num|number|idx|index|addr|address)"
_SURELY = re.compile(
    rf"(can|bus)?id|(moteus|servo|motor|board|joint|axis|actuator|dxl){_ID}?|(can|node|device|controller|drive){_ID}"
)
# These may also label the stages of one motor's log, and so count only where their values take turns.
_PERHAPS = re.compile(r".*id|name|source|src|device|node|controller|drive|channel|addr(ess)?|(can)?bus|can|leg|side")
_LEAST_TURNS = 0.25  # The share of rows whose value differs from the last.


@dataclass
class _Candidate:
    heading: str
    is_sure: bool
    codes: dict[str, int] = field(default_factory=dict)  # A number for each label, in the order in which they come.
    rows: list[int] = field(default_factory=list)
    blank_line: int | None = None

    @property
    def tells_motors_apart(self) -> bool:
        if not 1 < len(self.codes.keys() - {""}) <= len(self.rows) / 2:
            return False
        return self.is_sure or bool(np.mean(np.diff(self.rows) != 0) > _LEAST_TURNS)


class MotorIds:
    """It is shown the table part by part."""

    def __init__(self, table: Table, taken: list[int]) -> None:
        self._table = table
        names = {index: re.sub(r"[\W_]", "", text).lower() for index, text in enumerate(table.headings)}
        self._candidates = {
            index: _Candidate(table.headings[index], bool(_SURELY.fullmatch(name)))
            for index, name in names.items()
            if index not in taken and (_SURELY.fullmatch(name) or _PERHAPS.fullmatch(name)) and "valid" not in name
        }

    def add(self, part: Table) -> None:
        for index, column in list(self._candidates.items()):
            cells = [row.cell(index) for row in part.rows]
            codes = {cell: column.codes.setdefault(_label(cell), len(column.codes)) for cell in dict.fromkeys(cells)}
            column.rows += map(codes.__getitem__, cells)
            if "" in column.codes and column.blank_line is None:
                column.blank_line = part.rows[[_label(cell) for cell in cells].index("")].line
            if len(column.codes) > MOST_MOTORS:  # It counts rows, or measures something.
                del self._candidates[index]

    def motors(self) -> dict[str, tuple[str, NDArray[np.bool_]]]:
        """By each motor's label, the words for it and its rows. A table of one motor has none."""
        columns: list[_Candidate] = []
        keys: NDArray[np.int64] = np.zeros(1, np.int64)
        for column in sorted(self._candidates.values(), key=lambda column: not column.is_sure):
            if not column.tells_motors_apart:
                continue
            finer = keys * MOST_MOTORS + np.array(column.rows)
            if len(np.unique(finer)) == len(np.unique(keys)):  # As a name beside an id.
                continue
            if column.blank_line:
                raise self._table.refusal(
                    column.blank_line, f"{column.heading} is empty, so the row is no motor's. Fill it in, or remove it."
                )
            columns, keys = [*columns, column], finer
        motors = {}
        for key, row in zip(*np.unique(keys, return_index=True), strict=True) if columns else ():
            labels = {column.heading: list(column.codes)[column.rows[row]] for column in columns}
            words = " and ".join(f"{heading} {label}" for heading, label in labels.items())
            motors["_".join(labels.values())] = words, keys == key
        return dict(sorted(motors.items()))


def _label(cell: str) -> str:
    """Fit for a file's name, and the same for 1, 01 and 1.0."""
    if number := re.fullmatch(r"0*(\d+?)(?:[.,]0*)?", cell):
        return number[1]
    return "" if cell.lower() == "nan" else re.sub(r"[^\w+-]+", "_", cell).strip("_")
