"""How a journal's bytes are laid out: a header that names the columns, then rows that each end in a checksum."""

import re
import uuid
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.rows import Rows

ANY_MAGIC = re.compile(rb"acquire journal (\d+)\n")
MAGIC_1 = b"acquire journal 1\n"
LONGEST_HEADER_BYTES = 4096
_MAGIC = b"acquire journal 2\n"
_HEADER = re.compile(re.escape(_MAGIC) + rb"([0-9a-f]{32})\n((?:\w+:[<|](?:f[48]|[iu][1248]|b1|U[1-9]\d?) ?)+)\n")
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class Layout:
    """The run's JSON holds it too, which ties the two together and outlasts a damaged header."""

    id: str
    columns: str

    @classmethod
    def new(cls, dtype: np.dtype[np.void]) -> Self:
        return cls(uuid.uuid4().hex, " ".join(f"{name}:{dtype[name].str}" for name in dtype.names or ()))

    @classmethod
    def parse(cls, head: bytes) -> Self | None:
        match = _HEADER.match(head)
        return cls(match[1].decode(), match[2].decode()) if match else None

    @cached_property
    def header(self) -> bytes:
        return _MAGIC + f"{self.id}\n{self.columns}\n".encode()

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([tuple(column.split(":")) for column in self.columns.split()])

    @property
    def stride_bytes(self) -> int:
        return self.dtype.itemsize + _CHECKSUM_BYTES

    def offset(self, row: int) -> int:
        return len(self.header) + row * self.stride_bytes

    def pack(self, first_row: int, data: bytes) -> bytes:
        size = self.dtype.itemsize
        rows = (data[at : at + size] for at in range(0, len(data), size))
        return b"".join(row + self._checksum(number, row) for number, row in enumerate(rows, first_row))

    def rows(self, content: memoryview) -> Rows:
        """Every whole row, sound or not, as a view."""
        body = content[len(self.header) :]
        return np.ndarray(len(body) // self.stride_bytes, self.dtype, body, strides=self.stride_bytes)

    def sound(self, content: memoryview) -> NDArray[np.bool_]:
        size, stride = self.dtype.itemsize, self.stride_bytes
        starts = range(len(self.header), len(content) - stride + 1, stride)
        matches = (
            self._checksum(number, content[at : at + size]) == content[at + size : at + stride]
            for number, at in enumerate(starts)
        )
        return np.fromiter(matches, np.bool_, len(starts))

    def _checksum(self, number: int, row: bytes | memoryview) -> bytes:
        """A row in another place, or from another run, does not pass."""
        return zlib.crc32(row, (int(self.id[:8], 16) + number) % 2**32).to_bytes(_CHECKSUM_BYTES, "little")


def holds_no_rows(head: bytes) -> bool:
    """Whether a journal that starts so is a header and nothing more."""
    return head == MAGIC_1 or bool(_HEADER.fullmatch(head))
