"""Reading files that people type or save: any usual encoding, and errors that name the file."""

import codecs
import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from acquire.errors import BadInput


def read_text(path: Path) -> str:
    """The file's text, with LF line ends and no byte-order mark."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    if "\0" in text:
        raise BadInput(f"{path} is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
