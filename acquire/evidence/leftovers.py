"""Telling the journals that dead commands left from live ones, and from other people's files."""

import contextlib
import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from acquire.errors import BadInput
from acquire.evidence.claims import is_claimed
from acquire.evidence.files import RunFiles, mapped
from acquire.evidence.integrity import QUICK_HASH_BYTES, mismatch
from acquire.evidence.layout import ANY_MAGIC, LONGEST_HEADER_BYTES
from acquire.evidence.record import Damaged, Record, read_record


def leftover_journals(folder: Path, pattern: str = "**/*.journal") -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if is_leftover(path))


def is_leftover(path: Path) -> bool:
    """Whether this is one of our journals, and the processes that wrote it are gone."""
    try:
        with adopted(path) as content:
            return bool(ANY_MAGIC.match(content[:LONGEST_HEADER_BYTES])) or _is_awaited(path)
    except PermissionError:
        return _is_awaited(path)
    except OSError:
        return False


@contextlib.contextmanager
def adopted(path: Path) -> Iterator[memoryview]:
    """The journal's bytes, under its lock. Raises BlockingIOError while the run's own processes are alive."""
    if not stat.S_ISREG(path.lstat().st_mode):
        raise OSError(errno.EINVAL, "it is not a plain file")
    if is_claimed(path):
        raise BlockingIOError(errno.EAGAIN, "its command is still running")
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            if is_claimed(path) or not os.path.samestat(os.fstat(file.fileno()), path.lstat()):
                raise BlockingIOError(errno.EAGAIN, "another command has just taken its name")
            yield mapped(file.fileno())
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # The mapping holds a copy of the descriptor.


def record_beside(files: RunFiles) -> Record:
    if not files.json.is_file():
        raise Damaged(f"{files.json} is missing. Restore it from a copy.")
    return read_record(files.json)


def _is_awaited(path: Path) -> bool:
    """A journal that has lost its header is known by a run of that name whose data is not sealed."""
    files = RunFiles.beside(path)
    try:
        record = record_beside(files)
    except (BadInput, OSError):
        return False
    if record["npz_sha256"]:
        return bool(mismatch(files.npz, record["npz_sha256"], QUICK_HASH_BYTES))
    return bool(record["status"] != "skipped")
