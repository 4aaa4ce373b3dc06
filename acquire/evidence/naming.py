"""Choosing names for runs, such that no run that moved is ever overwritten."""

import contextlib
import datetime
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from acquire.errors import BadInput, Finding, Refused
from acquire.evidence.files import RunFiles
from acquire.evidence.journal import Journal
from acquire.evidence.leftovers import is_leftover, record_beside
from acquire.plan.command_lines import recover_command

DEFAULT_ROOT = Path("evidence")
_NAME = re.compile(r"\w[\w .+@,=()-]*")
_LONGEST_NAME_BYTES = 150
_SPARE_BYTES = 5_000_000


def default_folder() -> Path:
    return DEFAULT_ROOT / datetime.date.today().isoformat()


def check_name(name: str, what: str = "--name") -> None:
    if "/" in name or "\\" in name:
        raise BadInput(f"{what} {name} holds a path. Give the folder with --out, and a plain name here.")
    if not _NAME.fullmatch(name) or len(os.fsencode(name)) > _LONGEST_NAME_BYTES:
        raise BadInput(f"{what} {name!r}: use up to 150 letters, digits, spaces and _.+-, starting with no mark.")
    if name.endswith((".camera", ".json", ".npz", ".csv", ".journal", ".frames")):
        raise BadInput(f"{what} {name}: leave out the ending, which acquire adds itself.")


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))


def check_writable(folder: Path) -> None:
    """Try it, since permission bits do not tell of read-only mounts. This leaves nothing behind."""
    try:
        tempfile.TemporaryFile(dir=_nearest_existing(folder)).close()
    except OSError as error:
        raise BadInput(f"--out {folder} cannot be written: {error.strerror}. Choose another folder.") from error


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(_nearest_existing(folder)).free


def lack_of_room(folder: Path, needed_bytes: float) -> list[Finding]:
    needed_bytes += _SPARE_BYTES
    if (free := free_bytes(folder)) >= needed_bytes:
        return []
    message = f"{folder} has {free / 1e6:.0f} MB free, and this needs {needed_bytes / 1e6:.0f} MB."
    return [Finding("disk", message, "Make room, or choose another --out.")]


def cannot_store(folder: Path, error: OSError) -> Refused:
    message = f"Nothing can be written to {folder}: {error.strerror}."
    return Refused(Finding("disk", message, "Make room, or choose another --out."))


def is_taken(files: RunFiles) -> bool:
    return os.path.lexists(files.journal) or _holds_data(files)


def _holds_data(files: RunFiles) -> bool:
    if any(map(os.path.lexists, (files.npz, files.frames, files.camera.json, files.camera.journal))):
        return True
    if not os.path.lexists(files.json):
        return os.path.lexists(files.tape)
    try:
        return bool(record_beside(files)["status"] != "skipped")
    except BadInput:
        return True


def name_taken(files: RunFiles) -> BadInput:
    remedy = f"Run: {recover_command(files.folder)}" if is_leftover(files.journal) else "Choose another --name."
    return BadInput(f"--name: {files.folder} already has a run called {files.name}. {remedy}")


def suffixed(folder: Path, stem: str, suffixes: Sequence[str]) -> list[RunFiles]:
    return [RunFiles(folder, f"{stem}_{suffix}" if suffix else stem) for suffix in suffixes]


def reserve(
    folder: Path, stem: str, suffixes: Sequence[str], dtype: np.dtype[np.void], *, count_up: bool
) -> list[tuple[RunFiles, Journal]]:
    """Take a name for each suffix, all under one stem, by creating their journals."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        reserved = []
        with contextlib.ExitStack() as undo:
            for files in suffixed(folder, stem if number == 1 else f"{stem}_{number}", suffixes):
                with contextlib.suppress(FileExistsError):
                    journal = Journal(files.journal, dtype)
                    undo.callback(journal.remove)
                    if not _holds_data(files):
                        reserved.append((files, journal))
                        continue
                break
            else:
                undo.pop_all()
                return reserved
        if not count_up:
            raise name_taken(files)
    raise AssertionError("unreachable")
