"""Things drawn with characters: large digits, bars and a small plot."""

from typing import TYPE_CHECKING, Any

from rich.align import Align
from rich.panel import Panel
from rich.text import Text

if TYPE_CHECKING:
    from numpy.typing import NDArray

_DIGITS = {
    "0": "111 101 101 101 111",
    "1": "010 110 010 010 111",
    "2": "111 001 111 100 111",
    "3": "111 001 111 001 111",
    "4": "101 101 111 001 001",
    "5": "111 100 111 001 111",
    "6": "111 100 111 101 111",
    "7": "111 001 001 001 001",
    "8": "111 101 111 101 111",
    "9": "111 101 111 001 111",
}
_BRAILLE_BITS = ((1, 8), (2, 16), (4, 32), (64, 128))


def large_number(number: int, *, ascii_only: bool) -> str:
    """Ten lines high, to be read from across the bench."""
    ink = ("#" if ascii_only else "█") * 5
    rows = zip(*(_DIGITS[digit].split() for digit in str(number)), strict=True)
    lines = ["0".join(row).replace("0", " " * 5).replace("1", ink) for row in rows]
    return "\n".join(line for line in lines for _ in range(2))


def power_warning() -> Panel:
    words = Text("STOP NOT CONFIRMED\n\nCUT THE POWER\a", justify="center")
    return Panel(Align.center(words), style="bold white on red", padding=(1, 2))


def bar(share: float, width: int, style: str) -> Text:
    filled = round(width * min(1.0, max(0.0, share)))
    return Text.assemble(("#" * filled, style), ("." * (width - filled), "dim"))


def gauge(marks: list[tuple[float, str, str]], width: int) -> Text:
    """Each mark is a place from 0 to 1, its character and its style. Later ones cover earlier ones."""
    cells = [("-", "dim")] * width
    for share, character, style in marks:
        if share == share:
            cells[round((width - 1) * min(1.0, max(0.0, share)))] = (character, style)
    return Text.assemble(*cells)


def small_plot(t_s: "NDArray[Any]", curves: "list[tuple[NDArray[Any], str]]", width: int, height: int = 6) -> Text:
    """Curves in rad against time, in Braille dots. Where they meet, the last one's style shows."""
    import numpy as np

    finite = [np.isfinite(values) for values, _ in curves]
    every = np.concatenate([values[known] for (values, _), known in zip(curves, finite, strict=True)])
    if len(t_s) < 2 or not len(every):
        return Text()
    low, high = float(every.min()), float(every.max())
    dots, owners = np.zeros((height, width), int), np.zeros((height, width), int)
    for index, ((values, _), known) in enumerate(zip(curves, finite, strict=True)):
        x = np.round((t_s[known] - t_s[0]) / (t_s[-1] - t_s[0]) * (2 * width - 1)).astype(int)
        y = np.round((high - values[known]) / (high - low or 1.0) * (4 * height - 1)).astype(int)
        np.bitwise_or.at(dots, (y // 4, x // 2), np.array(_BRAILLE_BITS)[y % 4, x % 2])
        owners[y // 4, x // 2] = index
    text = Text()
    for row in range(height):
        label = {0: f"{high:+.3f} rad", height - 1: f"{low:+.3f} rad"}.get(row, "")
        text.append(f"{label:>13} │", "dim")
        for column in range(width):
            text.append(chr(0x2800 + dots[row, column]) if dots[row, column] else " ", curves[owners[row, column]][1])
        text.append("\n")
    return text.append(f"{'0 s':>17}{f'{t_s[-1] - t_s[0]:.1f} s':>{width - 2}}", "dim")
