"""What it means that a shaft stands still: for preflight, the guards, the segments that wait, and verdicts."""

import math

STILL_WITHIN_RAD = 0.004
_FLICKER_COUNTS = 1.5  # A shaft that rests on the edge of a count reads as either, and the filter overshoots.


def still_band_rad(encoder_step_rad: float) -> float:
    return max(STILL_WITHIN_RAD, _FLICKER_COUNTS * encoder_step_rad)


class Stillness:
    """A shaft stands for as long as it stays within a band around the place where it came to stand."""

    def __init__(self, band: float) -> None:
        self._band = band
        self.stood_at = math.nan
        self.since = 0.0
        self.direction = 0.0  # Of its last movement, or 0 if none was seen.

    def has_moved(self, position: float, now: float) -> bool:
        """Whether a new stand begins with this position. Any units will do, if the band's are the position's."""
        moved = position - self.stood_at
        if -self._band <= moved <= self._band:
            return False
        self.direction = math.copysign(1.0, moved) if moved == moved else 0.0
        self.stood_at, self.since = position, now
        return True

    def forget(self) -> None:
        self.stood_at = math.nan
