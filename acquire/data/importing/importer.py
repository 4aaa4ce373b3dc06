"""From a foreign file to imported logs on the disk."""

import contextlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acquire.data.formats import read_file, ros_bag
from acquire.data.import_flags import ImportFlags
from acquire.data.importing.control_law import read_dump, stated_laws
from acquire.data.importing.folder import LogFolder, NewLog, StoredLog
from acquire.data.importing.parts import parts_of
from acquire.data.importing.reimport import check_not_seen, check_replaceable, earlier_imports, holds
from acquire.data.reading import naming_the_motor
from acquire.errors import BadInput
from acquire.evidence.files import file_sha256
from acquire.evidence.naming import check_name, check_writable


class Taken(NamedTuple):
    logs: list[StoredLog]
    new: list[StoredLog]  # The others were there already.
    kept: list[Path]  # The files of an earlier import that differed, under the names that they were set aside by.


class Importer(contextlib.ExitStack):
    """From its first log until it is closed, it has the folder to itself."""

    def __init__(self, flags: ImportFlags) -> None:
        super().__init__()
        check_name(flags.name)
        check_writable(flags.out)
        self._flags, self._dump = flags, read_dump(flags.config) if flags.config else None
        self._folder: LogFolder | None = None
        self._given: dict[str, Path] = {}  # By the name of each log so far, its file.

    def take(self, path: Path) -> Taken:
        """All of a file's logs are stored, or none. Those that are there already stay as they are."""
        logs = self._read(path)
        try:
            self._folder = self._folder or LogFolder(self._flags.out, self)
            return self._store(logs, self._folder, path)
        except OSError as error:
            self.close()  # The next file looks afresh at what is there.
            self._folder = None
            raise BadInput(
                f"{path} cannot be stored in {self._flags.out}: {error.strerror}. Check the disk."
            ) from error

    def _read(self, path: Path) -> list[NewLog]:
        logs: list[NewLog] = []
        try:
            with np.errstate(all="ignore"):  # What overflows is refused for its size.
                readings = read_file(path, self._flags)
                if self._flags.joint and readings[0].format != ros_bag.FORMAT:
                    raise BadInput(f"{path} is no bag, and only those take --joint. Leave it out.")
                source = {"file": path.name, "sha256": file_sha256(path), "bytes": path.stat().st_size}
                for reading, law in zip(readings, stated_laws(self._flags, len(readings)), strict=True):
                    with naming_the_motor(reading):
                        logs += parts_of(reading, law, path, source, self._flags, self._dump)
        except BadInput:
            raise
        except (ArithmeticError, LookupError, MemoryError, OSError, ValueError) as error:
            raise BadInput(f"{path} cannot be read as a log: {error!r}. Check that it is whole.") from error
        return logs

    def _store(self, logs: list[NewLog], folder: LogFolder, path: Path) -> Taken:
        earlier = earlier_imports(logs, folder.logs, self._flags.name)
        same = [next((old for old in earlier if holds(old, log)), None) for log in logs]
        outdated = [old for old in earlier if old not in same]
        check_replaceable(outdated, logs, path)
        check_not_seen(logs, [old for old in folder.logs if old not in earlier], path)
        if rival := next((self._given[old.files.name] for old in outdated if old.files.name in self._given), None):
            raise BadInput(f"{path} is the same recording as {rival}, with other values. Import only the right one.")
        new, kept = folder.change([log for log, old in zip(logs, same, strict=True) if not old], outdated)
        fresh = iter(new)
        stored = [old or next(fresh) for old in same]
        self._given |= {log.files.name: path for log in stored}
        return Taken(stored, new, kept)
