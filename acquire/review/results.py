"""A folder of results. One command has it at a time, and replaces them whole or not at all."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from acquire.errors import BadInput
from acquire.evidence.claims import Claim, is_claimed
from acquire.evidence.files import RunFiles
from acquire.evidence.naming import check_writable
from acquire.evidence.owned import OwnedFolder
from acquire.evidence.record import encoded
from acquire.evidence.swap import is_inside
from acquire.review.ledger import Ledger

FORMAT = 1
MALFORMED = ValueError, LookupError, TypeError, AttributeError  # What reading a file of another shape raises.


def stamped(content: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "version": metadata.version("moteus-acquire")} | content


def read_stamped(path: Path) -> dict[str, Any]:
    """Empty unless it looks like a file of results."""
    with contextlib.suppress(OSError, ValueError):
        content = json.loads(path.read_bytes()) if path.is_file() else None
        if isinstance(content, dict) and isinstance(content.get("format"), int) and "version" in content:
            _check_format(path, content)
            return content
    return {}


def read_json(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    _check_format(path, content)
    return content


def _check_format(path: Path, content: dict[str, Any]) -> None:
    if content["format"] > FORMAT:
        raise BadInput(f"{path} is format {content['format']}; this release reads up to {FORMAT}. Upgrade acquire.")


@contextlib.contextmanager
def open_results(folder: Path, index: str) -> Iterator["Results"]:
    """The folder is claimed from before anything is read, so that nothing is built on results that have gone."""
    check_writable(folder)
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    owned = OwnedFolder(folder)
    with contextlib.ExitStack() as stack:
        with owned.opened():
            if is_claimed(folder / "results"):
                raise BadInput(f"Another acquire is writing to {folder}. Wait for it to end, or choose another --out.")
            stack.callback(Claim(folder / "results").release)
            stack.callback(_remove_if_empty, made)
            results = Results(owned, index)
        yield results


def _remove_if_empty(folders: Iterable[Path]) -> None:
    with contextlib.suppress(OSError):
        for folder in folders:
            folder.rmdir()


class Results:
    """`index` is the JSON file that lists the others. Those of the former index go, unless they are kept."""

    def __init__(self, owned: OwnedFolder, index: str) -> None:
        self.folder, self._owned, self._index = owned.path, owned, index
        self.files: dict[str, bytes] = {}  # Nothing reaches the folder before `finish`.
        self.kept: set[str] = set()
        self.former, self.former_files = read_stamped(self.folder / index), list[str]()
        self.copies_former = False  # Whether `finish` first copies the former results to `copy`.
        self.copy: Path | None = None
        if isinstance(self.former.get("files"), list):
            self.inherit([*self.former["files"], index])
        self._check(index)

    def inherit(self, names: Iterable[str]) -> None:
        """Count these among the former results. With no hash, an edit cannot be seen, so they are copied."""
        for name in (name for name in names if is_inside(name) and (self.folder / name).is_file()):
            self.former_files += [] if name in self.former_files else [name]
            if name not in self._owned.written:
                self._owned.adopt(name)
                self.copies_former = True

    def drop_from_strays(self, ledger: Ledger) -> None:
        """The folder may lie within the evidence."""
        own = {(self.folder / name).resolve() for name in self._owned.written}
        ledger.strays = [stray for stray in ledger.strays if stray.path.resolve() not in own]

    def check(self, names: Iterable[str]) -> None:
        """Refuse now, and not after a long fit, unless these can be written and the former files can go."""
        with self._owned.opened():
            for name in (*names, *(name for name in self.former_files if name not in self.kept)):
                self._check(name)

    def _check(self, name: str) -> None:
        files = RunFiles.beside(path := self.folder / name)
        if path == files.json and (files.npz.exists() or files.tape.exists()):
            raise BadInput(f"{path} is evidence, and would be overwritten. Choose another --out.")
        self._owned.check(name)

    def write(self, name: str, content: bytes) -> None:
        self.files[name] = content

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.write(name, encoded(stamped(content)))

    def finish(self, content: dict[str, Any]) -> None:
        kept = [name for name in self.former_files if name in self.kept and name not in self.files]
        self.write_json(self._index, content | {"files": [*self.files, *kept]})
        gone = [name for name in self.former_files if name not in self.kept and name not in self.files]
        with self._owned.opened():
            if read_stamped(self.folder / self._index) != self.former:  # A claim does not reach other hosts.
                raise BadInput(f"{self.folder / self._index} was changed meanwhile, and is left so. Run this again.")
            self._owned.replace({**self._copied(), **self.files, **dict.fromkeys(gone)})

    def _copied(self) -> dict[str, bytes]:
        if not self.copies_former:
            return {}
        places = (f"kept/{number}" for number in itertools.count(1))
        place = next(name for name in places if not os.path.lexists(self.folder / name))
        self.copy = self.folder / place
        present = (name for name in self.former_files if (self.folder / name).is_file())
        return {f"{place}/{name}": (self.folder / name).read_bytes() for name in present}

    def amend(self, name: str, content: bytes) -> None:
        """One of the files, after `finish`."""
        self.write(name, content)
        with self._owned.opened():
            self._owned.replace({name: content})
