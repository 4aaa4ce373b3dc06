"""A folder of results. It never takes the place of evidence, and is replaced whole or not at all."""

import contextlib
import json
from importlib import metadata
from pathlib import Path
from typing import Any

from acquire.analysis.replacing import replace_files
from acquire.errors import BadInput
from acquire.evidence.files import RunFiles
from acquire.evidence.naming import check_writable
from acquire.evidence.record import encoded
from acquire.review.ledger import Ledger

FORMAT = 1


def stamped(content: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "version": metadata.version("moteus-acquire")} | content


class Results:
    """`index` is the JSON file that lists the others, so that those of a former time can be told from the user's."""

    def __init__(self, folder: Path, index: str, ledger: Ledger) -> None:
        check_writable(folder)
        self.folder, self._index = folder, index
        self.files: dict[str, bytes] = {}  # Nothing reaches the folder before `finish`.
        self._evidence = {entry.files.json.resolve() for entry in ledger.everything}
        self._check(index)
        self._former = self._listed()
        own = {(folder / name).resolve() for name in (index, *self._former)}
        ledger.strays = [stray for stray in ledger.strays if stray.path.resolve() not in own]

    def _listed(self) -> list[str]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            listed = json.loads((self.folder / self._index).read_bytes())["files"]
            return [name for name in listed if (self.folder / name).resolve().is_relative_to(self.folder.resolve())]
        return []

    def _check(self, name: str) -> None:
        files = RunFiles.beside(path := self.folder / name)
        if path.resolve() in self._evidence or (path == files.json and (files.npz.exists() or files.tape.exists())):
            raise BadInput(f"{path} is evidence, and would be overwritten. Choose another --out.")

    def write(self, name: str, content: bytes) -> None:
        self._check(name)
        self.files[name] = content

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.write(name, encoded(stamped(content)))

    def finish(self, content: dict[str, Any]) -> None:
        self.write_json(self._index, content | {"files": [*self.files]})
        contents = {self.folder / name: content for name, content in self.files.items()}
        try:
            replace_files([self.folder / name for name in self._former], contents)
        except OSError as error:
            raise BadInput(
                f"{error.filename2 or error.filename or self.folder} cannot be written: {error.strerror}. "
                f"{self.folder} is as it was. Make room, or choose another --out."
            ) from error
