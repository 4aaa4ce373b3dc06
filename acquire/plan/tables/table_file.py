"""A table as people and programs really save one: named columns, and rows that know their line.

Nothing here knows what the columns mean. A line under the header is a row, a comment or blank, or it is refused.
"""

import contextlib
import csv
import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from acquire.errors import BadInput
from acquire.plan.tables.headings import UNITS, is_unit, parse_heading

_SPACES = " "
_DELIMITERS = (";", "\t", ",", "|", _SPACES)
_HEADER_WITHIN_ROWS, _HEAD_LINES = 100, 2000
_PART_ROWS = 2000
_NUMBER = re.compile(r"[+−-]?(\d+[.,]?\d*|[.,]\d+)([eE][+−-]?\d+)?")
_COMMENT = re.compile(r"#(?![A-Z][A-Z/0]*[!?]$|N/A$|NV$|#+$)")  # But not a spreadsheet's error, such as #REF!.
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SPACED_CELL = re.compile(r'"([^"]*)"|(\S+(?:\s+[(\[][^)\]]*[)\]])*)')  # A bracket stays with the word before it.

IsHeader = Callable[[list[str]], bool]


class TableRow(NamedTuple):
    line: int
    cells: list[str]
    spans_lines: bool = False

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def starts_with_hash(self) -> bool:
        return bool(_COMMENT.match(self.cell(0)))

    @property
    def number_count(self) -> int:
        return sum(map(is_number, self.cells))

    @property
    def holds_units(self) -> bool:
        """As under the headings that a spreadsheet or a data logger writes."""
        units = sum(map(is_unit, self.cells))
        return not self.number_count and (units > 1 or units == sum(cell not in ("", "-") for cell in self.cells) == 1)


@dataclass(frozen=True)
class Table:
    path: Path
    header_line: int
    headings: list[str]
    rows: list[TableRow]
    delimiter: str
    read_as: Sequence[str] = ()  # If given, what each heading is to be taken for. Messages still quote the file.

    def refusal(self, line: int, words: str) -> BadInput:
        return BadInput(f"{self.path}, line {line}: {words}" if line else f"{self.path}: {words}")

    def without_comments(self, columns: Sequence[int]) -> Self:
        """A line that starts with # is a comment, unless it has numbers in the columns that are to be read."""
        if not any(row.cells[0].startswith("#") for row in self.rows):
            return self
        numbered = any(row.cell(0)[:1].isdigit() for row in self.rows)
        rows = []
        for row in self.rows:
            if row.starts_with_hash:
                filled = [is_number(row.cell(column)) for column in columns]
                if 0 in columns or not (all(filled) or (any(filled) and len(row.cells) == len(self.headings))):
                    continue
                if numbered or not row.cell(0)[1:2].isdigit():  # Among words, "#1 peak" is plainly a label.
                    raise self.refusal(
                        row.line,
                        f"{row.cell(0)!r} could label a row or comment it out. "
                        "Remove the # to keep the row, or else remove the line.",
                    )
            rows.append(row)
        return replace(self, rows=rows)

    def numbers(self, columns: Sequence[int], *, with_gaps: bool = False) -> list[NDArray[np.float64]]:
        """These columns, which must hold a plain number in every row, with one decimal mark throughout.

        `with_gaps`, a cell may be empty or "nan" too.
        """
        for row in (row for row in self.rows if len(row.cells) != len(self.headings)):
            if any(row.cells[len(self.headings) :]):
                raise BadInput(
                    f"{self.path}, line {row.line} has more cells than the header. If the commas in it are decimal "
                    "marks, save the file with semicolons between the cells."
                )
            if self.delimiter == _SPACES and len(row.cells) < len(self.headings):
                raise self.refusal(
                    row.line,
                    f"it has {len(row.cells)} cells under {len(self.headings)} headings, and spaces cannot show "
                    "which is missing. Put commas between the cells, and between the headings.",
                )
        padding = [""] * len(self.headings)
        whole = [cells if len(cells) >= len(padding) else cells + padding for _, cells, _ in self.rows]
        cells = [[row[column] for row in whole] for column in columns]
        if (plain := self._plain_numbers(cells, with_gaps)) is not None:
            return plain
        texts = [[(row.line, self._number_text(row, each, with_gaps)) for row in self.rows] for each in columns]
        self._check_decimal_marks(sorted(itertools.chain(*texts)))
        return [np.array([float(cell.replace(",", ".")) for _, cell in cells]) for cells in texts]

    def _plain_numbers(self, columns: list[list[str]], with_gaps: bool) -> list[NDArray[np.float64]] | None:
        """The quick way, for a long log that raises no doubt."""
        points = (cell for cells in columns for cell in cells if "." in cell)
        if not with_gaps or (self.delimiter == ";" and all(map(_MAYBE_THOUSANDS.fullmatch, points))):
            return None
        with contextlib.suppress(ValueError):
            values = [np.array([cell or "nan" for cell in cells], np.float64) for cells in columns]
            return None if np.isinf(values).any() else values
        return None

    def _number_text(self, row: TableRow, column: int, with_gaps: bool) -> str:
        cell, heading = row.cell(column).replace("−", "-"), self.headings[column]
        if with_gaps and cell.lower() in ("", "nan"):
            return "nan"
        if not cell:
            raise self.refusal(row.line, f"{heading} is empty. Fill it in, or remove the row.")
        if not is_number(cell) or not math.isfinite(float(cell.replace(",", "."))):
            raise self.refusal(row.line, f"{heading} is {cell!r}. Write a plain number, with no unit or grouping.")
        return cell

    def _check_decimal_marks(self, cells: list[tuple[int, str]]) -> None:
        commas = [(line, cell) for line, cell in cells if "," in cell]
        points = [(line, cell) for line, cell in cells if "." in cell]
        if commas and points:
            line, cell = min(commas, points, key=len)[0]
            raise self.refusal(line, f"{cell!r} uses another decimal mark than the rest. Use one throughout.")
        if commas and all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in commas):
            line, cell = commas[0]
            raise self.refusal(line, f"the comma in {cell!r} could mark decimals or thousands. Use points.")
        # Where semicolons part the cells, points commonly group thousands.
        if self.delimiter == ";" and points and all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in points):
            line, cell = points[0]
            raise self.refusal(line, f"the point in {cell!r} could mark thousands. Write it without, or add a 0.")


def parse_table(text: str, path: Path, is_header: IsHeader) -> Table | None:
    parts = list(table_parts(io.StringIO(text), path, is_header))
    return replace(parts[0], rows=[row for part in parts for row in part.rows]) if parts else None


def table_parts(
    lines: Iterator[str], path: Path, is_header: IsHeader, *, may_lack_header: bool = False
) -> Iterator[Table]:
    """The table under the line that `is_header` accepts, or else under the words above the first numbers.

    It comes in parts, so that a long one is never held whole. With no table, there is no part.
    """
    head = list(itertools.islice(lines, _HEAD_LINES))
    tops = {mark: list(itertools.islice(_rows(head, path, mark), _HEADER_WITHIN_ROWS)) for mark in _DELIMITERS}
    plain = {mark: [row for row in top if row is top[0] or not row.holds_units] for mark, top in tops.items()}
    found = _accepted_header(plain, is_header) or _header_above_numbers(plain, is_header)
    found = found or (_numbered_header(tops) if may_lack_header else None)
    if found is None:
        for delimiter, top in tops.items():
            _check_quotes(top, path, delimiter)
        return
    header, delimiter = found
    headings = [header.cells[0].lstrip("# ") or header.cells[0], *header.cells[1:]]
    under = next((row for row in tops[delimiter] if row.line > header.line), None)
    units = under if under and under.holds_units else header
    read_as = [] if units is header else [_with_unit(text, units.cell(column)) for column, text in enumerate(headings)]
    every_row = _rows(itertools.chain(head, lines), path, delimiter)
    while rows := list(itertools.islice(every_row, _PART_ROWS)):
        _check_quotes(rows, path, delimiter)
        table = Table(path, header.line, headings, [row for row in rows if row.line > units.line], delimiter, read_as)
        _check_one_table(table, [row for row in rows if row.line < header.line], is_header)
        yield table


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _with_unit(heading: str, unit: str) -> str:
    """A heading may have its unit already, and a dash stands for none."""
    own, under = parse_heading(heading).unit, parse_heading(f"({unit})").unit
    is_same = any(own in units and units[own] == units.get(under) for units in UNITS.values())
    return heading if is_same or not any(map(str.isalpha, under)) else f"{heading} ({unit})"


def _numbered_header(tops: dict[str, list[TableRow]]) -> tuple[TableRow, str] | None:
    """For rows of numbers with no words above them. It stands in line 0."""
    for delimiter, top in tops.items():
        first = next((row for row in top if not row.starts_with_hash), None)
        if first and first.number_count > 1:
            return TableRow(0, [f"column {number + 1}" for number in range(len(first.cells))]), delimiter
    return None


def _rows(lines: Iterable[str], path: Path, delimiter: str) -> Iterator[TableRow]:
    """Every row that is not blank, with the line on which it starts."""
    if delimiter == _SPACES:
        for line, words in enumerate(lines, 1):
            if cells := [quoted or bare for quoted, bare in _SPACED_CELL.findall(words)]:
                yield TableRow(line, cells)
        return
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for padded in reader:
            if any(cells := list(map(str.strip, padded))):
                yield TableRow(line, cells, reader.line_num > line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"{path}, line {line}: {error}. Close any quote that opens here, and save it as CSV.") from error


def _accepted_header(tops: dict[str, list[TableRow]], is_header: IsHeader) -> tuple[TableRow, str] | None:
    """The last of several, since a title may use the same words. Split at spaces, any sentence might pass."""
    for delimiter, top in tops.items():
        headers = [row for row in top if delimiter != _SPACES and is_header(row.cells)]
        if not headers:
            continue
        under = [row for row in top if row.line > headers[0].line]
        if not headers[0].starts_with_hash or any(row.number_count > 1 for row in under):
            first_numbers = next((row.line for row in under if row.number_count), math.inf)
            return [row for row in headers if row.line < first_numbers][-1], delimiter
    return None


def _header_above_numbers(tops: dict[str, list[TableRow]], is_header: IsHeader) -> tuple[TableRow, str] | None:
    for delimiter, top in tops.items():
        plain = [row for row in top if not row.starts_with_hash]
        pairs = [pair for pair in itertools.pairwise(plain) if all(row.number_count > 1 for row in pair)]
        if not pairs:
            continue
        first = next((row for row, after in pairs if len(row.cells) == len(after.cells)), pairs[0][0])
        above = [row for row in top if row.line < first.line and not row.number_count]
        headers = [row for row in above if not row.starts_with_hash and len(row.cells) > 1]
        headers += _commented_headers(tops, first)
        if headers:
            return max(headers, key=lambda row: (is_header(row.cells), not row.starts_with_hash, row.line)), delimiter
    return None


def _commented_headers(tops: dict[str, list[TableRow]], first: TableRow) -> Iterator[TableRow]:
    """numpy.savetxt writes its header behind a #, as it was typed, whatever parts the numbers."""
    for delimiter, top in tops.items():
        for row in top:
            if row.line < first.line and row.cell(0).startswith("#"):
                cells = row.cells[1:] if delimiter == _SPACES and row.cells[0] == "#" else row.cells
                if len(cells) == len(first.cells):
                    yield TableRow(row.line, ["#" + cells[0].lstrip("#"), *cells[1:]])


def _check_quotes(rows: list[TableRow], path: Path, delimiter: str) -> None:
    """A quoted note may run over several lines, but not over rows."""
    for row in rows:
        for cell in row.cells if row.spans_lines else ():
            pieces = cell.replace("\n", delimiter).split(delimiter)
            if delimiter in cell and sum(is_number(piece.strip(' "')) for piece in pieces) > 1:
                raise BadInput(
                    f"{path}, line {row.line}: a quote opens here and takes in the rows below. "
                    "Close it on this line, or remove it."
                )


def _check_one_table(table: Table, above: list[TableRow], is_header: IsHeader) -> None:
    width = len(table.headings)
    for row in table.rows:
        if len(row.cells) > 1 and not any(map(_NUMBER.fullmatch, row.cells)):
            cells = row.cells[1:] if table.delimiter == _SPACES and row.cells[0] == "#" else row.cells
            if (len(cells) == width or not row.starts_with_hash) and is_header(cells):
                raise table.refusal(row.line, "a second table begins. Keep one in a file.")
    strays = [row for row in above if len(row.cells) == width == row.number_count]
    if len(strays) > 1 or (strays and strays[0] == above[0]):  # A lone one under other words is a setting.
        raise table.refusal(
            strays[0].line, f"this row is above the header in line {table.header_line}. Move it below, or remove it."
        )
