"""A folder of imported logs, changed so that neither a kill nor a second import loses any.

A file's logs are first written to a hidden folder. Once that has its list of the files to set aside, the change
is decided, and whichever import next holds the lock finishes it.
"""

import contextlib
import datetime
import itertools
import json
import os
import shutil
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.errors import BadInput
from acquire.evidence.files import RunFiles, atomically, file_sha256, set_aside, sync_folder
from acquire.evidence.record import FORMAT, IMPORTED, Record, read_record, write_json, write_record
from acquire.evidence.swap import locked


class NewLog(NamedTuple):
    stem: str
    record: Record
    channels: dict[str, NDArray[Any]]


class StoredLog(NamedTuple):
    files: RunFiles
    record: Record


class LogFolder:
    """It waits for any other import into the folder, and keeps the next one waiting until it is closed."""

    def __init__(self, path: Path, until_closed: contextlib.ExitStack) -> None:
        path.mkdir(parents=True, exist_ok=True)
        until_closed.enter_context(locked(path))
        self._path, self._staging = path, path / ".acquire-importing"
        self._outdated, self._cleared = self._staging / "outdated", self._staging / "cleared"
        # It is the same for all the logs of one command.
        self._opened = datetime.datetime.now().astimezone().isoformat(timespec="milliseconds")
        self._finish()
        self.logs: list[StoredLog] = []
        for file in sorted(filter(Path.is_file, path.glob("*.json"))):
            with contextlib.suppress(BadInput):
                if (record := read_record(file)).get("type") == IMPORTED:
                    self.logs.append(StoredLog(RunFiles.beside(file), record))

    def change(self, new: Sequence[NewLog], outdated: Sequence[StoredLog]) -> tuple[list[StoredLog], list[Path]]:
        """Returns the new logs, and the files that were set aside."""
        if not (new or outdated):
            return [], []
        self._staging.mkdir()
        try:
            stored = [self._stage(log, {old.files.name for old in outdated}) for log in new]
            write_json(self._outdated, [path.name for old in outdated for path in (old.files.json, old.files.npz)])
        finally:
            kept = self._finish()
        self.logs = [*(log for log in self.logs if log not in outdated), *stored]
        return stored, kept

    def _stage(self, log: NewLog, vacated: set[str]) -> StoredLog:
        def is_free(name: str) -> bool:
            files = RunFiles(self._path, name)
            is_taken = name not in vacated and any(map(os.path.lexists, (files.json, files.npz, files.journal)))
            return not is_taken and not RunFiles(self._staging, name).json.exists()

        names = itertools.chain([log.stem], (f"{log.stem}_{number}" for number in itertools.count(2)))
        staged = RunFiles(self._staging, next(filter(is_free, names)))
        with atomically(staged.npz) as file:
            np.savez(file, **log.channels)  # type: ignore[arg-type]
        head = {"format": FORMAT, "version": metadata.version("moteus-acquire"), "type": IMPORTED, "name": staged.name}
        record = head | {"imported": self._opened} | log.record | {"npz_sha256": file_sha256(staged.npz)}
        write_record(staged.json, record)
        return StoredLog(RunFiles(self._path, staged.name), record)

    def _finish(self) -> list[Path]:
        """The old logs go before the new ones come, so that the two are never scored together."""
        kept = []
        if self._outdated.exists():
            paths = [self._path / name for name in json.loads(self._outdated.read_bytes())]
            kept = [set_aside(path) for path in paths if os.path.lexists(path)]
            sync_folder(self._path)
            self._outdated.rename(self._cleared)
            sync_folder(self._staging)
        if self._cleared.exists():
            for record in sorted(self._staging.glob("*.json")):
                for path in (RunFiles.beside(record).npz, record):
                    if path.exists() and not os.path.lexists(self._path / path.name):
                        path.rename(self._path / path.name)
            sync_folder(self._path)
        if self._staging.exists():
            shutil.rmtree(self._staging)
        return kept
