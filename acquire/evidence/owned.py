"""A folder that we share with its user. Only a file that we wrote, and that is unchanged since, is ever replaced."""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from acquire.errors import BadInput
from acquire.evidence.naming import check_writable
from acquire.evidence.swap import Content, digest_of, locked, swap

_LIST = ".acquire-written"


class Written(NamedTuple):
    sha256: str
    source: str = ""  # What it was made from, in the writer's own terms.


class OwnedFolder:
    """Files are named by their paths within it. Ask and write only while it is `opened`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.written: dict[str, Written] = {}
        self._adopted: dict[str, Written] = {}

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with locked(self.path):
                self.written = self._adopted | self._read_list()
                yield
        except OSError as error:
            raise cannot_write(error.filename2 or error.filename or self.path, error) from error

    @property
    def _list_name(self) -> str:
        """In a sticky folder such as /tmp, no user can replace another's list."""
        return f"{_LIST}-{os.getuid()}" if self.path.stat().st_mode & stat.S_ISVTX else _LIST

    def _read_list(self) -> dict[str, Written]:
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
            listed = json.loads((self.path / self._list_name).read_bytes())
            return {name: Written(**entry) for name, entry in listed.items()}
        return {}

    def is_ours(self, name: str) -> bool:
        return name in self.written and self.written[name].sha256 == digest_of(self.path / name)

    def holds(self, name: str, content: Content) -> bool:
        path = self.path / name
        is_alike = path.is_file() and path.stat().st_size == len(content) and os.access(path, os.R_OK)
        return is_alike and digest_of(path) == hashlib.sha256(content).hexdigest()

    def adopt(self, name: str) -> None:
        """Take a file for ours as it stands. It may have been edited, so the caller must keep a copy."""
        if sha256 := digest_of(self.path / name):
            self.written[name] = self._adopted[name] = Written(sha256)

    def check(self, name: str) -> None:
        """That this file may be written."""
        check_writable((path := self.path / name).parent)
        if os.path.lexists(path) and not self.is_ours(name):
            why = "was changed since acquire wrote it" if name in self.written else "is not known to be acquire's own"
            raise BadInput(f"{path} {why}, so it is not replaced. Move it elsewhere, or choose another --out.")

    def replace(self, contents: Mapping[str, Content | None], source: str = "") -> None:
        """All of them, or none. None removes a file, if it is ours."""
        changes: dict[str, Content | None] = {}
        written = {name: entry for name, entry in self.written.items() if os.path.lexists(self.path / name)}
        for name, content in contents.items():
            if content is None:
                if self.is_ours(name):
                    changes[name] = None
                    del written[name]
                continue
            if not self.holds(name, content):
                self.check(name)
                changes[name] = content
            elif not self.is_ours(name):
                continue  # It is right as it is, and stays the user's.
            written[name] = Written(hashlib.sha256(content).hexdigest(), source)
        listed = json.dumps({name: entry._asdict() for name, entry in sorted(written.items())}, indent=1)
        swap(self.path, changes | {self._list_name: listed.encode()})
        self.written, self._adopted = written, {}


def cannot_write(path: Path | str, error: OSError) -> BadInput:
    return BadInput(f"{path} cannot be written: {error.strerror}. Make room, or choose another --out.")
