"""Finding the files of runs and recordings under the paths that a user names."""

import contextlib
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from acquire.errors import BadInput
from acquire.evidence import frames
from acquire.evidence.files import ENDINGS, RunFiles
from acquire.evidence.layout import ANY_MAGIC, LONGEST_HEADER_BYTES, holds_no_rows
from acquire.plan.tape_text import HEADER

_OUR_COLUMNS = {"cmd_position_rev.npy", "timestamp_domain.npy", "left_out.npy"}


@dataclass
class Found:
    """Each run by its label: its path from the folder that was named, behind that folder's name if several were."""

    runs: dict[str, RunFiles] = field(default_factory=dict)
    unreadable: dict[Path, str] = field(default_factory=dict)


def discover(paths: Sequence[Path]) -> Found:
    """A path is a folder, any file of a run, or a run's bare name. Each run is found once, however it is reached."""
    for path in paths:
        if not (os.path.exists(path) or os.path.exists(RunFiles.beside(path).json)):  # noqa: PTH110 - never raises.
            raise BadInput(f"There is no {path}. Name a folder of evidence, or a run's JSON file.")
    found, seen = Found(), set()
    roots = [path if path.is_dir() else path.parent for path in paths]
    prefixes = _distinct_names(roots)
    for path, root in zip(paths, roots, strict=True):
        for folder, names in _listings(path, set(), found) if path.is_dir() else [(root, [path.name])]:
            real_folder, stem = folder.resolve(), Path(prefixes[root], folder.relative_to(root))
            for files in (RunFiles.beside(folder / name) for name in names):
                if (real_folder, files.name) not in seen:
                    seen.add((real_folder, files.name))
                    label = (stem / files.name).as_posix()
                    found.runs[str(files.folder.absolute() / files.name) if label in found.runs else label] = files
    return found


def _distinct_names(roots: Sequence[Path]) -> dict[Path, str]:
    """The shortest ends of their paths that tell the roots apart. A lone root needs none."""
    parts = {root: Path(os.path.normpath(root.absolute())).parts[1:] for root in roots}
    distinct, depth = set(parts.values()), 1
    while len({each[-depth:] for each in distinct}) < len(distinct):
        depth += 1
    return {root: "/".join(each[-depth:]) if len(distinct) > 1 else "" for root, each in parts.items()}


def _listings(folder: Path, visited: set[Path], found: Found) -> Iterator[tuple[Path, list[str]]]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        items = sorted((item for item in os.scandir(folder) if item.name[0] != "."), key=lambda item: item.name)
    except OSError as error:
        found.unreadable[folder] = f"{folder} cannot be read: {error.strerror}. Check its permissions."
        return
    folders = {item.name for item in items if os.path.isdir(item)}  # noqa: PTH112 - never raises.
    yield folder, [item.name for item in items if item.name.endswith(ENDINGS) and item.name not in folders]
    for name in sorted(folders):
        yield from _listings(folder / name, visited, found)


def holds_our_data(files: RunFiles) -> bool:
    """Whether the npz, the tape or the journal is ours, whatever became of the JSON."""
    with contextlib.suppress(OSError, ValueError, zipfile.BadZipFile):
        if files.npz.is_file():
            with zipfile.ZipFile(files.npz) as archive:
                return bool(_OUR_COLUMNS & set(archive.namelist())) or _start_of(files.tape).startswith(HEADER.encode())
    with contextlib.suppress(OSError):
        if frames.starts_as_sealed(files.npz):
            return True
    journal = b"" if files.journal.is_symlink() else _start_of(files.journal)
    has_rows = bool(ANY_MAGIC.match(journal)) and not holds_no_rows(journal)
    return has_rows or _start_of(files.tape).startswith(HEADER.encode())


def _start_of(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(LONGEST_HEADER_BYTES)
    return b""
