"""The stretches of training runs in which the shaft slid at a steady commanded speed."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acquire.analysis.fit.signals import OTHER_WINDOWS, Signals
from acquire.plan.tape import Floats

SETTLING_S = 0.5
_SHORTEST_S = 0.3
_MOST_ROWS = 120_000
_STANDING_SHARE = 0.1  # Of the commanded speed.
_SEEN_RAD = 0.001  # Standing is judged over the time that this much travel should take.
_STICK_SLIP_SHARE = 0.25  # Of the time.


@dataclass(frozen=True, eq=False)
class Plateau:
    run: int
    signals: Signals
    cmd_rad_s: float
    standing: NDArray[np.bool_]

    @property
    def sticks_and_slips(self) -> bool:
        return bool(self.standing.mean() > _STICK_SLIP_SHARE or not self.weights(max(OTHER_WINDOWS)).any())

    def weights(self, stretch: float) -> Floats:
        """The time of each row. While the shaft stands, friction is whatever it needs to be, so those rows get none."""
        spoiled = self.signals.near(self.standing | ~self.signals.sound, 1.0)
        edge = math.ceil(3 * self.signals.window_rows(stretch))
        spoiled[:edge] = spoiled[-edge:] = True
        return np.where(spoiled, 0.0, self.signals.step_s)


def travel_rad(plateaus: Sequence[Plateau]) -> float:
    return float(np.ptp(np.concatenate([each.signals.angle_rad for each in plateaus])))


def find_plateaus(runs: Sequence[Signals]) -> list[Plateau]:
    found = [(index, rows) for index, signals in enumerate(runs) for rows in _steady_rows(signals)]
    # Hours of data would not fit the memory, so then each plateau gives only its start.
    share = min(1.0, _MOST_ROWS / max(1, sum(rows.stop - rows.start for _, rows in found)))
    plateaus = []
    for index, rows in found:
        whole = runs[index]
        length = rows.stop - rows.start
        kept = slice(rows.start, rows.start + min(length, max(round(share * length), round(SETTLING_S / whole.step_s))))
        signals = whole.part(kept)
        cmd_rad_s = float(signals.cmd_rad_s[0])
        stretch = max(1.5, _SEEN_RAD / abs(cmd_rad_s) / whole.step_s / signals.window_rows(1.0))
        plateaus.append(Plateau(index, signals, cmd_rad_s, signals.speed_rad_s(stretch) / cmd_rad_s < _STANDING_SHARE))
    return plateaus


def _steady_rows(signals: Signals) -> Iterator[slice]:
    changes = np.flatnonzero(np.abs(np.diff(signals.cmd_rad_s)) > 1e-7) + 1
    for start, stop in itertools.pairwise([0, *changes, len(signals)]):
        start += math.ceil(SETTLING_S / signals.step_s)
        if (stop - start) * signals.step_s >= _SHORTEST_S and signals.cmd_rad_s[start]:
            yield slice(int(start), int(stop))
