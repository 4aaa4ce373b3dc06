"""The journal: rows on disk while a run is under way. It exists for as long as its run is unfinished."""

import contextlib
import fcntl
import mmap
import os
from pathlib import Path
from typing import Self

import numpy as np

from acquire.evidence.files import write_at
from acquire.evidence.record import Damaged

MAGIC = b"acquire journal 1\n"


class Journal:
    """Fixed-size rows, locked by whichever processes share the descriptor."""

    def __init__(self, path: Path, descriptor: int, dtype: np.dtype[np.void]) -> None:
        self.path = path
        self._descriptor = descriptor
        self._dtype = dtype

    @classmethod
    def create(cls, path: Path, dtype: np.dtype[np.void]) -> Self:
        """Raises FileExistsError if the name is taken, which is how two commands never share one."""
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        journal = cls(path, descriptor, dtype)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            os.write(descriptor, MAGIC)
        except OSError:
            journal.remove()
            raise
        return journal

    @classmethod
    def adopt(cls, path: Path, dtype: np.dtype[np.void]) -> Self:
        """Raises BlockingIOError while the run's own processes are alive."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not MAGIC.startswith(os.pread(descriptor, len(MAGIC), 0)):
                raise Damaged(f"{path} is not a journal that this release can read.")
        except BaseException:
            os.close(descriptor)
            raise
        return cls(path, descriptor, dtype)

    def write(self, first_row: int, data: bytes) -> None:
        """Rows go to a fixed place, so a process that takes over may write some of them again."""
        write_at(self._descriptor, data, len(MAGIC) + first_row * self._dtype.itemsize)

    def fileno(self) -> int:
        return self._descriptor

    def rows(self) -> "np.ndarray[tuple[int], np.dtype[np.void]]":
        """Every whole row, mapped rather than read."""
        count = (os.fstat(self._descriptor).st_size - len(MAGIC)) // self._dtype.itemsize
        if count <= 0:
            return np.empty(0, self._dtype)
        mapped = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
        return np.frombuffer(mapped, self._dtype, count, len(MAGIC))

    def close(self) -> None:
        if self._descriptor >= 0:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)  # Mapped rows hold a copy of the descriptor.
            os.close(self._descriptor)
            self._descriptor = -1

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self.close()


def is_leftover(path: Path) -> bool:
    """Whether this is one of our journals, and the processes that wrote it are gone."""
    with contextlib.suppress(OSError, Damaged):
        Journal.adopt(path, np.dtype([("byte", "u1")])).close()
        return True
    return False
