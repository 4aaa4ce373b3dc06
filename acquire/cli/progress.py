"""One line that says what a long command is doing, and how long it will take."""

import contextlib
import time
from collections.abc import Iterator
from typing import Protocol

from acquire.cli.output import Output, printable

_SURE_FROM = 0.05  # Of the work. Before that, the time left would be a guess.


class OnProgress(Protocol):
    def __call__(self, words: str, share: float | None = None, /) -> None: ...


@contextlib.contextmanager
def progress(output: Output) -> Iterator[OnProgress]:
    """It is drawn only when told to, since a spinner's thread would not go with forking."""
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def show(words: str, share: float | None = None) -> None:
        row, text = Table.grid(padding=(0, 1)), Text(printable(words), "dim", no_wrap=True, overflow="ellipsis")
        if share is not None:
            row.add_row(ProgressBar(1.0, share, 20), _left(time.monotonic() - began_s, share), text)
        line.update(text if share is None else row, refresh=True)

    began_s = time.monotonic()
    with Live(console=output.errors, auto_refresh=False, transient=True, redirect_stdout=False) as line:
        yield show


def _left(spent_s: float, share: float) -> str:
    if share < _SURE_FROM:
        return f"{share:4.0%}"
    minutes, seconds = divmod(round(spent_s * (1 - share) / share), 60)
    return f"{share:4.0%}, {minutes}:{seconds:02} left"
