"""Rows in memory that both our processes share. The loop never waits for a disk, and its death loses none."""

import mmap

import numpy as np

from acquire.evidence.rows import ROW_DTYPE, Row, pack_row

CAPACITY = 65_536
_KEPT_FOR_STOP = 2_000
_ROW_BYTES = ROW_DTYPE.itemsize


class Ring:
    def __init__(self) -> None:
        self._rows = mmap.mmap(-1, CAPACITY * _ROW_BYTES, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self._counts = memoryview(mmap.mmap(-1, 16)).cast("q")
        self._start_s = memoryview(mmap.mmap(-1, 8)).cast("d")

    @property
    def start_s(self) -> float:
        """The clock's reading that the rows' times count from."""
        return self._start_s[0]

    @start_s.setter
    def start_s(self, now_s: float) -> None:
        self._start_s[0] = now_s

    @property
    def written(self) -> int:
        return self._counts[0]

    @property
    def saved(self) -> int:
        return self._counts[1]

    @saved.setter
    def saved(self, count: int) -> None:
        self._counts[1] = count

    @property
    def nearly_full(self) -> bool:
        return self.written - self.saved > CAPACITY - _KEPT_FOR_STOP

    def append(self, row: Row) -> None:
        count = self._counts[0]
        pack_row(self._rows, count % CAPACITY * _ROW_BYTES, row)
        self._counts[0] = count + 1

    def read(self, start: int, stop: int) -> bytes:
        first, last = start % CAPACITY * _ROW_BYTES, stop % CAPACITY * _ROW_BYTES
        return self._rows[first:last] if first <= last else self._rows[first:] + self._rows[:last]

    def latest(self, count: int) -> "np.ndarray[tuple[int], np.dtype[np.void]]":
        written = self.written
        return np.frombuffer(self.read(max(0, written - count), written), ROW_DTYPE)
