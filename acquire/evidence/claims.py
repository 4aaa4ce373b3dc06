"""Which names in a folder a live command has taken, at the cost of one descriptor however many they are.

A claim is a lock on one byte of the folder itself. So it ends with the last process that shares it, leaves
no file behind, and does not come along when the folder is copied.
"""

import fcntl
import hashlib
import os
import struct
import threading
from dataclasses import dataclass, field
from pathlib import Path

_FLOCK = struct.Struct("hhqqi0q")


@dataclass
class _Folder:
    descriptor: int
    names: list[str] = field(default_factory=list)


_folders: dict[tuple[int, int], _Folder] = {}
_changing = threading.Lock()


def _lock(descriptor: int, request: int, kind: int, name: str) -> int:
    byte = int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:7])
    answer = fcntl.fcntl(descriptor, request, _FLOCK.pack(kind, os.SEEK_SET, byte, 1, 0))
    return int(_FLOCK.unpack(answer)[0])


class Claim:
    """It keeps `recover` away. It is the making of the file that keeps other commands away."""

    def __init__(self, path: Path) -> None:
        status = path.parent.stat()
        self._key, self._name = (status.st_dev, status.st_ino), path.name
        with _changing:
            if self._key not in _folders:
                _folders[self._key] = _Folder(os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY))
            folder = _folders[self._key]
            _lock(folder.descriptor, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, self._name)
            folder.names.append(self._name)

    def release(self) -> None:
        with _changing:
            folder = _folders[self._key]
            folder.names.remove(self._name)
            if self._name not in folder.names:
                _lock(folder.descriptor, fcntl.F_OFD_SETLK, fcntl.F_UNLCK, self._name)
            if not folder.names:
                os.close(_folders.pop(self._key).descriptor)


def is_claimed(path: Path) -> bool:
    descriptor = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return _lock(descriptor, fcntl.F_OFD_GETLK, fcntl.F_WRLCK, path.name) != fcntl.F_UNLCK
    finally:
        os.close(descriptor)
