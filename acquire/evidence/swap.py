"""Changing several files of a folder as one step, which survives a kill and a second writer.

A plan names the files, and each is staged beside its place. Renaming the plan decides the swap. Whoever next locks the
folder undoes a swap that was not decided, and finishes one that was.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from acquire.evidence.files import file_sha256, sync_folder

Content = bytes | memoryview
_PLANNED, _DECIDED = ".acquire-staging", ".acquire-swap"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """It waits for other writers, so hold it briefly. The lock is on the folder itself, and leaves no file."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        _settle(folder)
        yield
    finally:
        os.close(descriptor)


def settle_for_reading(folder: Path) -> None:
    """A reader that may not write here goes on all the same: each file is whole."""
    with contextlib.suppress(OSError):
        if (folder / _DECIDED).exists():
            with locked(folder):
                pass


def digest_of(path: Path) -> str | None:
    """None unless it is a plain file."""
    return file_sha256(path) if path.is_file() and not path.is_symlink() else None


def is_inside(name: str) -> bool:
    return bool(Path(name).name) and not Path(name).is_absolute() and ".." not in Path(name).parts


def swap(folder: Path, contents: Mapping[str, Content | None]) -> None:
    """Under the folder's lock. None removes a file."""
    plan = {name: {"was": digest_of(folder / name), "goes": content is None} for name, content in contents.items()}
    try:
        _create(folder / _PLANNED, json.dumps(plan).encode())
        for name, content in contents.items():
            (staged := _staged(folder / name)).unlink(missing_ok=True)
            if content is not None:
                staged.parent.mkdir(parents=True, exist_ok=True)
                _create(staged, content)
        _sync(folder, plan)
        (folder / _PLANNED).replace(folder / _DECIDED)
        sync_folder(folder)
        _settle(folder)
    except BaseException:
        with contextlib.suppress(OSError):
            _settle(folder)
        raise


def _create(path: Path, content: Content) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _settle(folder: Path) -> None:
    if (folder / _PLANNED).exists():
        for name in _read_plan(folder / _PLANNED):
            with contextlib.suppress(OSError):
                _staged(folder / name).unlink()
                for made in Path(name).parents[:-1]:
                    (folder / made).rmdir()
        (folder / _PLANNED).unlink()
    if (folder / _DECIDED).exists():
        for name, step in (plan := _read_plan(folder / _DECIDED)).items():
            path = folder / name
            if os.path.lexists(path) and (not step["was"] or digest_of(path) != step["was"]):
                _staged(path).unlink(missing_ok=True)  # It is done already, or somebody has written here since.
            elif step["goes"]:
                path.unlink(missing_ok=True)
            elif _staged(path).exists():
                _staged(path).replace(path)
        _sync(folder, plan)
        (folder / _DECIDED).unlink()


def _read_plan(path: Path) -> dict[str, dict[str, object]]:
    with contextlib.suppress(ValueError):  # It was cut short, so nothing is staged yet.
        return {name: step for name, step in json.loads(path.read_bytes()).items() if is_inside(name)}
    return {}


def _staged(path: Path) -> Path:
    return path.with_name(f".{path.name}.new")


def _sync(folder: Path, plan: Mapping[str, object]) -> None:
    for parent in filter(Path.is_dir, {folder / parent for name in plan for parent in Path(name).parents}):
        sync_folder(parent)
