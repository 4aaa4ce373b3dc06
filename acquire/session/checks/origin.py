"""A station's origin, and the proof that it still means the same place: one board, one boot, and no hand on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from acquire.bus.board import Watch
from acquire.errors import Finding
from acquire.plan.station import Station
from acquire.protocol.board import Board
from acquire.safety.limits import resolution_of

_UNTOUCHED_WITHIN_RAD = 0.02
_CLOCK_ERROR_SHARE, _CLOCK_SLACK_S = 0.02, 0.5
_COUNTER_PERIOD_S = 2**32 / 1000


@dataclass
class Origin:
    """It is taken once, and serves every run of a command, and of the commands that resume it."""

    position_rev: float
    serial: str
    home_state: int
    rested_within_rev: float  # How far from here the shaft was last left.
    board_ms: int | None  # The board's clock when it was last seen, if it is known.
    seen_s: float

    def note_rest(self, watch: Watch) -> None:
        self.rested_within_rev = abs(watch.median("position_rev") - self.position_rev)

    def findings(self, station: Station, board: Board, watch: Watch) -> Iterator[Finding]:
        afresh = "Check where the shaft stands, and start afresh: --resume cannot go on from another origin."
        if board.serial != self.serial:
            yield Finding("serial", f"The origin was taken on board {self.serial}, and this is {board.serial}.", afresh)
        elif not self._is_same_boot(watch):
            message = "The board has restarted since its origin was taken, and may have lost its zero."
            yield Finding("rebooted", message, f"Check its power. {afresh}")
        elif board.home_state != self.home_state:
            yield Finding("rezeroed", "The board's zero was set since its origin was taken.", afresh)
        else:
            self.board_ms, self.seen_s = watch.samples[-1].board_ms, watch.ended_s
            rad_per_rev = station.conversion.rad_per_rev
            slack_rev = max(_UNTOUCHED_WITHIN_RAD / rad_per_rev, resolution_of(station, board).still_band_rev)
            # A load may go on sinking toward where it hung.
            if abs(watch.median("position_rev") - self.position_rev) > self.rested_within_rev + slack_rev:
                yield self.moved(station, watch)

    def moved(self, station: Station, watch: Watch) -> Finding:
        off_rad = (watch.median("position_rev") - self.position_rev) * station.conversion.rad_per_rev
        message = f"The shaft has moved, and is {off_rad:+.3f} rad from its origin."
        return Finding("moved", message, f"Turn it back by {-off_rad:+.3f} rad, keep clear of it, and start again.")

    def _is_same_boot(self, watch: Watch) -> bool:
        if self.board_ms is None:
            return True
        waited_s = watch.ended_s - self.seen_s
        counted_s = (watch.samples[-1].board_ms - self.board_ms) / 1000
        lost_s = math.remainder(waited_s - counted_s, _COUNTER_PERIOD_S)
        return abs(lost_s) <= _CLOCK_ERROR_SHARE * waited_s + _CLOCK_SLACK_S


def origin_here(board: Board, watch: Watch) -> Origin:
    at_rev, board_ms = watch.median("position_rev"), watch.samples[-1].board_ms
    return Origin(at_rev, board.serial, board.home_state, 0.0, board_ms, watch.ended_s)
