"""A recording's npz, written and read one frame at a time.

Frames are appended to a plain file, behind room for two headers. Sealing fills those in and adds the
other columns, so that the file becomes an npz where it lies, however large it is.
"""

import io
import math
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from acquire.evidence.files import mapped, write_at
from acquire.evidence.record import Damaged

Picture = NDArray[np.uint8]

MEMBER = "frames.npy"
_ZIP_HEADER_BYTES = 60
_FIRST_FRAME_AT = _ZIP_HEADER_BYTES + 128  # numpy pads its header, so that the count can grow.
_ZIP_NAME_AT = 30
_SEALED_COUNT = re.compile(rb"'shape': \((\d+),")
_CHUNK_BYTES = 1 << 22


def frame_offset(index: int, frame_bytes: int) -> int:
    return _FIRST_FRAME_AT + index * frame_bytes


def write_frame(descriptor: int, index: int, picture: Picture) -> None:
    write_at(descriptor, picture.data.cast("B"), frame_offset(index, picture.nbytes))


def whole_frames(path: Path, frame_bytes: int) -> int:
    """Where sealing had begun, the columns that follow them are no frames."""
    count = max(0, path.stat().st_size - _FIRST_FRAME_AT) // frame_bytes
    with path.open("rb") as file:
        sealed = _SEALED_COUNT.search(file.read(_FIRST_FRAME_AT))
    return min(count, int(sealed[1])) if sealed else count


def pictures(path: Path, frame_bytes: int) -> Picture:
    """A flat view of each whole frame."""
    count = whole_frames(path, frame_bytes)
    with path.open("rb") as file:
        body = mapped(file.fileno())[_FIRST_FRAME_AT:]
    return np.frombuffer(body, np.uint8, count * frame_bytes).reshape(count, frame_bytes)


def starts_as_sealed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(_ZIP_HEADER_BYTES)[_ZIP_NAME_AT:].startswith(MEMBER.encode())


def seal(path: Path, shape: tuple[int, ...], columns: Mapping[str, NDArray[Any]]) -> None:
    """Whatever follows the last of `shape`'s frames is cut off, so sealing can be interrupted and done again."""
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    member = zipfile.ZipInfo(MEMBER)
    member.file_size = member.compress_size = header.tell() + math.prod(shape)
    member.header_offset = member.CRC = 0
    with path.open("r+b") as file:
        file.truncate(_FIRST_FRAME_AT + math.prod(shape))
        file.seek(_ZIP_HEADER_BYTES)
        file.write(header.getvalue())
        file.seek(_ZIP_HEADER_BYTES)
        while chunk := file.read(_CHUNK_BYTES):
            member.CRC = zlib.crc32(chunk, member.CRC)
        file.seek(0)
        file.write(member.FileHeader(zip64=True))
        file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file, "w") as archive:
            archive.filelist.append(member)
            for name, column in columns.items():
                with archive.open(f"{name}.npy", "w") as entry:
                    np.save(entry, column)
        file.flush()
        os.fsync(file.fileno())


def read_frames(path: Path, indices: Iterable[int] | None = None) -> Iterator[Picture]:
    """`np.load` would read them all into memory, even when asked to map them."""
    try:
        with path.open("rb") as file:
            file.seek(zipfile.ZipFile(file).getinfo(MEMBER).header_offset + 26)
            file.seek(sum(struct.unpack("<2H", file.read(4))), os.SEEK_CUR)
            npy.read_magic(file)
            (count, *shape), _, _ = npy.read_array_header_1_0(file)
            first_at, frame_bytes = file.tell(), math.prod(shape)
            for index in range(count) if indices is None else indices:
                file.seek(first_at + range(count)[index] * frame_bytes)
                yield np.fromfile(file, np.uint8, frame_bytes).reshape(shape)
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise Damaged(f"{path} cannot be read: {error}. Restore it from a copy.") from error
