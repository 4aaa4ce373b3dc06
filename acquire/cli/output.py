"""Where a command's words go. A closed or broken terminal never raises: it must not end a run."""

import contextlib
import functools
import io
import os
import select
import sys
import termios
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from acquire.errors import Finding, pastes
from acquire.session.host.signals import Interrupts

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_NARROWEST_FOLD = 12  # A last column with less room than this is left for the terminal to wrap.
_STYLES = {"ok": "green", "warn": "yellow", "fail": "red"}


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):
            if (written := super().write(data)) is not None:
                return written
        return len(data)


def forgiving_stream(descriptor: int, like: TextIO | None) -> TextIO:
    raw = _Forgiving(descriptor, "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), like.encoding if like else "utf-8", "replace", line_buffering=True)


def occupy_standard_descriptors() -> None:
    """If one is closed, the adapter would get its number, and with it our messages."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def printable(text: object) -> str:
    """Names and notes come from files. They must not be able to steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in str(text))


class Output:
    def __init__(self, as_json: bool, interrupts: Interrupts, until_exit: contextlib.ExitStack) -> None:
        self.as_json = as_json
        self._interrupts = interrupts
        self._until_exit = until_exit
        self.result: dict[str, Any] = {}  # What --json prints, beside `format`, `exit` and `error`.

    def catch_signals(self) -> Interrupts:
        """From now on a signal is only noted, for the caller to act on."""
        self._until_exit.enter_context(self._interrupts.catching())
        return self._interrupts

    def confirm(self, question: str) -> bool:
        return self.ask(f"{question} [y/N]").lower() in ("y", "yes")

    def ask(self, question: str) -> str:
        """Ask on the terminal. With none, the answer is empty."""
        if not (sys.stdin and sys.stdin.isatty()):
            return ""
        interrupts = self.catch_signals()
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
        self.errors.print(f"{question} ", style="bold", end="")
        while sys.stdin not in select.select([sys.stdin, interrupts.descriptor], [], [])[0]:
            interrupts.check()
        return sys.stdin.readline().strip()

    @functools.cached_property
    def console(self) -> "Console":
        return self.errors if self.as_json else _console(sys.stdout)

    @functools.cached_property
    def errors(self) -> "Console":
        return _console(sys.stderr)

    def show(self, renderable: "RenderableType") -> None:
        self.console.print(renderable)

    def say(self, text: object, style: str = "") -> None:
        """Never wrapped by us, so that a path or a command can be pasted."""
        self.console.print(printable(text), style=style, soft_wrap=True)

    def complain(self, text: object, style: str = "red") -> None:
        self.errors.print(printable(text), style=style, soft_wrap=True)

    def findings(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            self.say(f"{finding.level:<4}  {finding}", _STYLES[finding.level])
        for paste in pastes(findings):
            self.say(paste)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]], styles: Iterable[str] = ()) -> None:
        """Plain columns, which stay quick at a thousand rows. A heading that starts with > is aligned right."""
        cells = [[heading.lstrip(">") for heading in headings]]
        cells += [["—" if cell is None else printable(cell).replace("\n", " ") for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        from rich.text import Text

        text, row_styles = Text(), iter(["bold", *styles])
        indent = sum(widths[:-1]) + 2 * len(widths[:-1])
        room = self.console.width - indent if self.console.is_terminal else 0
        for row in cells:
            if len(row[-1]) > room >= _NARROWEST_FOLD:
                row[-1] = ("\n" + " " * indent).join(textwrap.wrap(row[-1], room))
            aligned = zip(row, widths, headings, strict=True)
            line = "  ".join(
                cell.rjust(width) if name.startswith(">") else cell.ljust(width) for cell, width, name in aligned
            )
            text.append(line.rstrip() + "\n", next(row_styles, ""))
        self.console.print(text, soft_wrap=True, end="")


def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=stream, markup=False, highlight=False, emoji=False)
