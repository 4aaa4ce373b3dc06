"""Which reader a file needs. That goes by what is in it, and not by its name."""

import re
from pathlib import Path

from acquire.errors import BadInput
from acquire.logs.flags import ImportFlags
from acquire.logs.readers.bam import read_bam
from acquire.logs.readers.moteus_csv import is_moteus_header, read_moteus_csv
from acquire.logs.readers.pace import read_pace
from acquire.logs.readers.reading import LARGEST_BYTES, Reading
from acquire.logs.readers.table import read_table
from acquire.plan.tables.table_file import table_parts
from acquire.plan.tables.tape_columns import ColumnFlags
from acquire.plan.textfile import read_lines

_JSON_OBJECT = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*\{")


def read_file(path: Path, flags: ImportFlags) -> list[Reading]:
    """A reading for each joint."""
    start = _start_of(path)
    if start.startswith(b"PK\x03\x04"):
        return read_pace(path)
    if start.startswith(b"\x80"):
        raise BadInput(f"{path} is a bare pickle, which cannot be read safely. Save it with torch 1.6 or later.")
    if _JSON_OBJECT.match(start):
        return [read_bam(path, flags)]
    if flags.duty_per_rad:
        raise BadInput(f"{path} is no BAM log, and only those take --duty-per-rad. Leave it out.")
    named = ColumnFlags(flags.time_column, None, flags.position_column)
    parts = table_parts(read_lines(path), path, lambda cells: is_moteus_header(cells) or named.is_header(cells))
    if not (first := next(parts, None)):
        raise BadInput(
            f"{path} is no log that can be imported: it has no header with rows of numbers under it. "
            "Give a moteus CSV, another table, a JSON file of BAM or a .pt file of PACE."
        )
    is_moteus = is_moteus_header(first.headings) and not (flags.position_column or flags.position_unit)
    return (read_moteus_csv if is_moteus else read_table)(first, parts, flags)


def _start_of(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file. Name the logs themselves, as in {path / '*.csv'}")
        if (size := path.stat().st_size) > LARGEST_BYTES:
            raise BadInput(f"{path} has {size / 1e6:.0f} MB, and the most is {LARGEST_BYTES // 10**6}. Split it.")
        with path.open("rb") as file:
            return file.read(256)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check the path.") from error
