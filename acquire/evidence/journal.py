"""The journal: rows on disk while a run is under way. It exists for as long as its run is unfinished."""

import errno
import fcntl
import os
from pathlib import Path

import numpy as np

from acquire.evidence.claims import Claim
from acquire.evidence.files import mapped, write_at
from acquire.evidence.layout import Layout
from acquire.evidence.rows import Rows


class Journal:
    """Claimed from the plan on. Once its run starts it is also open, and locked by all who share the descriptor."""

    def __init__(self, path: Path, dtype: np.dtype[np.void]) -> None:
        """Raises FileExistsError if the name is taken, which is how two commands never share one."""
        self.path = path
        self.layout = Layout.new(dtype)
        self._descriptor = -1
        self._claim: Claim | None = Claim(path)
        try:
            file = path.open("xb")
        except OSError:
            self.close()
            raise
        try:
            with file:
                file.write(self.layout.header)
        except OSError:
            self.remove()
            raise

    def open(self) -> int:
        """Return the descriptor, which stays open until `put_down` or `close`."""
        if self._descriptor < 0:
            with self.path.open("r+b", buffering=0) as file:
                if file.read(len(self.layout.header)) != self.layout.header:
                    raise OSError(errno.ESTALE, f"{self.path.name} was replaced")
                fcntl.flock(file, fcntl.LOCK_EX)
                self._descriptor = os.dup(file.fileno())
        return self._descriptor

    def write(self, first_row: int, data: bytes) -> None:
        write_rows(self.open(), self.layout, first_row, data)

    def rows(self) -> Rows:
        """Every whole row, mapped rather than read."""
        return self.layout.rows(mapped(self.open()))

    def put_down(self) -> None:
        """Give the descriptor back, and keep the claim."""
        if self._descriptor >= 0:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)  # Mapped rows hold a copy of the descriptor.
            os.close(self._descriptor)
            self._descriptor = -1

    def close(self) -> None:
        self.put_down()
        if self._claim:
            self._claim.release()
            self._claim = None

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self.close()


def write_rows(descriptor: int, layout: Layout, first_row: int, data: bytes) -> None:
    """Rows go to a fixed place, so a process that takes over may write some of them again."""
    write_at(descriptor, layout.pack(first_row, data), layout.offset(first_row))
