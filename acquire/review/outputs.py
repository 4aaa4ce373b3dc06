"""Where pictures, tables and reports are written: whole or not at all, and never over evidence."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from acquire.errors import BadInput
from acquire.evidence.files import atomically
from acquire.evidence.naming import check_writable

_LONGEST_STEM = 60  # Characters, which may take four bytes each.


class Destination:
    """A folder with a file for each run, or one file that the user has named."""

    def __init__(self, out: Path, ending: str, count: int) -> None:
        self._named = out if out.suffix.lower() == ending and not out.is_dir() else None
        if self._named and count > 1:
            raise BadInput(f"--out {out} names one file, and there are {count} to write. Give a folder.")
        if out.name.lower().endswith(".tape.csv"):
            raise BadInput(f"--out {out} is named like an evidence tape. Choose another name.")
        self._folder, self._ending = out.parent if self._named else out, ending
        self._taken: set[str] = set()
        check_writable(self._folder)

    def path_for(self, label: str) -> Path:
        stem = re.sub(r"[^\w+-]+", "_", label).strip("_")[-_LONGEST_STEM:]
        stems = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        stem = next(each for each in stems if each.casefold() not in self._taken)
        self._taken.add(stem.casefold())
        return self._named or self._folder / f"{stem}{self._ending}"


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomically(path) as file:
            yield file
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}. Make room, or choose another --out.") from error
