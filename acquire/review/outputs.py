"""Where pictures and tables are written: whole or not at all, and never over other work."""

import contextlib
import hashlib
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from acquire.errors import BadInput
from acquire.evidence.files import mapped
from acquire.evidence.naming import check_writable
from acquire.evidence.owned import OwnedFolder, cannot_write
from acquire.evidence.swap import Content
from acquire.review.ledger import Entry

_LONGEST_STEM = 60  # Characters, which may take four bytes each.


class Destination:
    """A folder with a file for each run, or one file that the user has named."""

    def __init__(self, out: Path, ending: str, count: int) -> None:
        self._named = out.name if out.suffix.lower() == ending and not out.is_dir() else None
        if self._named and count > 1:
            raise BadInput(f"--out {out} names one file, and there are {count} to write. Give a folder.")
        if out.name.lower().endswith(".tape.csv"):
            raise BadInput(f"--out {out} is named like an evidence tape. Choose another name.")
        self._folder, self._ending = OwnedFolder(out.parent if self._named else out), ending
        self._taken: set[str] = set()
        check_writable(self._folder.path)

    def write(self, label: str, entries: Sequence[Entry], fill: Callable[[BinaryIO], None]) -> Path:
        """The file is made before its name is chosen, so that the folder is not locked meanwhile."""
        folder = self._folder
        source = hashlib.sha256(" ".join(entry.record["json_sha256"] for entry in entries).encode()).hexdigest()
        with contextlib.ExitStack() as stack:
            try:
                folder.path.mkdir(parents=True, exist_ok=True)
                fill(file := stack.enter_context(tempfile.TemporaryFile(dir=folder.path)))
                file.flush()
            except OSError as error:
                with contextlib.suppress(OSError):  # Closing tries to write the rest.
                    stack.close()
                raise cannot_write(folder.path / (self._named or ""), error) from error
            with folder.opened():
                content = mapped(file.fileno())
                name = self._named or self._free_name(label, source, content)
                self._check_same_runs(name, source, content)
                folder.replace({name: content}, source)
        return folder.path / name

    def _free_name(self, label: str, source: str, content: Content) -> str:
        """It counts up past every file but one of these very runs: another day's runs have the same labels."""
        folder, stem = self._folder, re.sub(r"[^\w+-]+", "_", label).strip("_")[-_LONGEST_STEM:]

        def is_free(name: str) -> bool:
            if not os.path.lexists(folder.path / name):
                return True
            is_own = name in folder.written and folder.written[name].source == source and folder.is_ours(name)
            return is_own or folder.holds(name, content)

        names = (f"{stem}{f'_{number}' if number > 1 else ''}{self._ending}" for number in itertools.count(1))
        name = next(name for name in names if name.casefold() not in self._taken and is_free(name))
        self._taken.add(name.casefold())
        return name

    def _check_same_runs(self, name: str, source: str, content: Content) -> None:
        """A file that we made from other runs is an earlier command's work, and may have been imported since."""
        folder = self._folder
        if folder.is_ours(name) and folder.written[name].source != source and not folder.holds(name, content):
            path = folder.path / name
            raise BadInput(f"{path} was made from other runs, so it is not replaced. Move it, or choose another --out.")
