"""Replacing one set of files by another, in a folder that holds the user's own as well."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from acquire.evidence.files import atomically, sync_folder


def replace_files(former: Iterable[Path], contents: Mapping[Path, bytes]) -> None:
    """On any exception the old set is back. It leaves before the new one comes, so even a kill cannot mix the two."""
    new = {path: path.with_name(f".{path.name}.new") for path in contents}
    old = {path: path.with_name(f".{path.name}.old") for path in (*former, *contents) if path.is_file()}
    # Each step's undoing is noted before the step, since a signal may come between any two lines.
    with contextlib.ExitStack() as undo:
        for path, content in contents.items():
            if not path.parent.is_dir():
                undo.callback(_attempt, path.parent.rmdir)
                path.parent.mkdir(parents=True)
            undo.callback(_attempt, new[path].unlink)
            with atomically(new[path]) as file:
                file.write(content)
        for path, aside in old.items():
            aside.unlink(missing_ok=True)
            undo.callback(_attempt, aside.replace, path)
            path.replace(aside)
        for path, staged in new.items():
            undo.callback(_attempt, path.unlink)
            staged.replace(path)
        for folder in {path.parent for path in contents}:
            sync_folder(folder)
        undo.pop_all()
    for aside in old.values():
        _attempt(aside.unlink)


def _attempt(step: Callable[..., object], *arguments: Path) -> None:
    with contextlib.suppress(OSError):
        step(*arguments)
