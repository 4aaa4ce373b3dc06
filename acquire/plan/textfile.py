"""Reading files that people type or save: any usual encoding, and errors that name the file."""

import codecs
import difflib
import io
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from acquire.errors import BadInput

_AS_WINDOWS = "acquire.cp1252"


def _as_windows(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def read_lines(path: Path) -> Iterator[str]:
    """The file's lines, with LF line ends and no byte-order mark."""
    try:
        with path.open("rb") as file:
            is_wide = file.peek().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            for line in io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", _AS_WINDOWS):
                if "\0" in line:
                    raise BadInput(f"{path} is not a text file. Save it as UTF-8 text.")
                yield line
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


def toml_text(path: Path) -> str:
    return read_text(path).replace("\xa0", " ")  # Pasted from a web page.


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(toml_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"{path} is not valid TOML: {error}. Write key = value, with text in straight quotes "
            "and a point as the decimal mark."
        ) from error


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    known = sorted(choices)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    nearest = nearest or [choice for choice in known if choice.startswith(word.lower())]
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(known)}."
