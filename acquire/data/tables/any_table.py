"""A table is read by the names of moteus registers, or else by the flags."""

from pathlib import Path

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading
from acquire.data.tables.moteus_csv import has_registers, read_moteus_csv
from acquire.data.tables.named_columns import read_table
from acquire.errors import BadInput
from acquire.plan.tables.table_file import table_parts
from acquire.plan.tables.tape_columns import ColumnFlags
from acquire.plan.textfile import read_lines


def read_any_table(path: Path, flags: ImportFlags) -> list[Reading]:
    if flags.duty_per_rad:
        raise BadInput(f"{path} is no BAM log, and only those take --duty-per-rad. Leave it out.")
    named = ColumnFlags(flags.time_column, None, flags.position_column)
    is_numbered = (flags.time_column or "").isdecimal()
    parts = table_parts(
        read_lines(path, may_be_torn=True),
        path,
        lambda cells: has_registers(cells) or (not is_numbered and named.is_header(cells)),
        may_lack_header=is_numbered,
    )
    if not (first := next(parts, None)):
        raise BadInput(
            f"{path} is no log that can be imported: it has no header with rows of numbers under it. Give a moteus "
            "CSV, another table, a JSON file of BAM or tview, or a .pt file of PACE. For a table with no header, "
            "number its columns from 1, as in --time-column 1 --position-column 2 --torque-column 3."
        )
    is_moteus = has_registers(first.headings) and not (flags.position_column or first.read_as)
    return (read_moteus_csv if is_moteus else read_table)(first, parts, flags)
