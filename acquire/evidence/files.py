"""The files of one run, and writing them so that each is whole or absent."""

import contextlib
import hashlib
import itertools
import mmap
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

ENDINGS = (".tape.csv", ".json", ".npz", ".journal", ".frames")


@dataclass(frozen=True)
class RunFiles:
    folder: Path
    name: str

    @classmethod
    def beside(cls, path: Path) -> Self:
        """The run that one of its files, or its bare name, belongs to."""
        ending = next((ending for ending in ENDINGS if path.name.endswith(ending)), "")
        return cls(path.parent, path.name.removesuffix(ending))

    @property
    def json(self) -> Path:
        return self.folder / f"{self.name}.json"

    @property
    def npz(self) -> Path:
        return self.folder / f"{self.name}.npz"

    @property
    def tape(self) -> Path:
        return self.folder / f"{self.name}.tape.csv"

    @property
    def journal(self) -> Path:
        return self.folder / f"{self.name}.journal"

    @property
    def frames(self) -> Path:
        """A recording's pictures, until they are sealed into its npz."""
        return self.folder / f"{self.name}.frames"

    @property
    def camera(self) -> "RunFiles":
        return RunFiles(self.folder, f"{self.name}.camera")


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[BinaryIO]:
    """On success the file is on the disk itself, under its name."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise
    sync_folder(path.parent)


def set_aside(path: Path) -> Path:
    """Give a file a name that nothing reads or writes."""
    return path.rename(_unused_name(path))


def copy_aside(path: Path, from_byte: int = 0) -> Path:
    with path.open("rb") as source, atomically(kept := _unused_name(path)) as file:
        source.seek(from_byte)
        shutil.copyfileobj(source, file)
    return kept


def _unused_name(path: Path) -> Path:
    names = (f"{path.name}.kept" if number == 1 else f"{path.name}.{number}.kept" for number in itertools.count(1))
    return next(each for each in map(path.with_name, names) if not os.path.lexists(each))


def mapped(descriptor: int) -> memoryview:
    return memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) if os.fstat(descriptor).st_size else b"")


def write_at(descriptor: int, data: bytes | memoryview, offset: int) -> None:
    while data:
        written = os.pwrite(descriptor, data, offset)
        data, offset = data[written:], offset + written


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network and FAT file systems cannot.
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
