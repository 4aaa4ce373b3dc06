"""The rows of a table as the knots of a smooth curve."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.errors import BadInput
from acquire.plan.tape import Floats


@dataclass(frozen=True)
class Knots:
    path: Path
    lines: list[int]
    t_s: Floats  # From 0.
    position_rad: Floats
    velocity_rad_s: Floats | None
    feedforward_nm: Floats

    def refusal(self, row: int | np.integer, words: str) -> BadInput:
        return BadInput(f"{self.path}, line {self.lines[row]}: {words}")

    def at(self, t_s: Floats, *, periodic: bool = False) -> tuple[Floats, Floats]:
        """The position and the velocity."""
        return through(self.t_s, self.position_rad, self._slopes(periodic), t_s)

    def _slopes(self, periodic: bool) -> Floats:
        """The file's own velocities, or else slopes that overshoot no row, and start and end at rest or wrap round."""
        steps_s = np.diff(self.t_s)
        secants = np.diff(self.position_rad) / steps_s
        if (given := self.velocity_rad_s) is not None:
            off = np.abs((given[1:] + given[:-1]) / 2 - secants)
            if given.any() and off.max() > 0.25 * max(np.abs(secants).max(), np.abs(given).max()) + 1e-3:
                raise self.refusal(
                    off.argmax() + 1,
                    "the velocity disagrees with the positions. "
                    "Check its unit, or remove the column and it will be derived.",
                )
            return given
        if periodic:
            steps_s, secants = np.pad(steps_s, 1, "wrap"), np.pad(secants, 1, "wrap")
        before, after = secants[:-1], secants[1:]
        weighted = (before * steps_s[1:] + after * steps_s[:-1]) / (steps_s[1:] + steps_s[:-1])
        most = 3.0 * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
        return np.pad(np.clip(weighted, -most, most), 0 if periodic else 1)


def through(knots_s: Floats, knots_rad: Floats, slopes: Floats, t_s: Floats) -> tuple[Floats, Floats]:
    """The cubic Hermite curve through the knots, and its slope."""
    left = np.clip(np.searchsorted(knots_s, t_s, side="right") - 1, 0, len(knots_s) - 2)
    step_s = knots_s[left + 1] - knots_s[left]
    secant = (knots_rad[left + 1] - knots_rad[left]) / step_s
    start, end = slopes[left], slopes[left + 1]
    square, cube = 3 * secant - 2 * start - end, start + end - 2 * secant
    share = (t_s - knots_s[left]) / step_s
    position = knots_rad[left] + step_s * share * (start + share * (square + share * cube))
    return position, start + share * (2 * square + 3 * share * cube)
