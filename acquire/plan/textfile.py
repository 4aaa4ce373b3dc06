"""Reading files that people type or save: any usual encoding, and errors that name the file."""

import difflib
import logging
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from acquire.errors import BadInput


def decoded(content: bytes) -> str:
    """With LF line ends and no byte-order mark."""
    from bs4 import UnicodeDammit  # It is slow to import, and STOP does not need it.

    logging.getLogger("bs4.dammit").disabled = True  # It warns of an empty file.
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup
    return (text or "").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, *, may_be_torn: bool = False) -> str:
    """A file that was being written when the power failed `may_be_torn`: NULs then end its last line."""
    try:
        text = decoded(path.read_bytes())
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if may_be_torn and text.endswith("\0"):
        text = text[: text.rfind("\n") + 1] or text
    if "\0" in text:
        raise BadInput(f"{path} is not a text file. Save it as UTF-8 text.")
    return text


def read_lines(path: Path, *, may_be_torn: bool = False) -> Iterator[str]:
    return (line[0] for line in re.finditer(".*\n|.+", read_text(path, may_be_torn=may_be_torn)))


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
