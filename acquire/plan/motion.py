"""Building a run from smooth pieces."""

import math
from typing import Any, Self

import numpy as np

from acquire.plan.options import Common
from acquire.plan.tape import Floats, Plan, Segment, check_length

REST_S = 0.5
TICKS_PER_CYCLE = 10  # The fewest that still make a sine.


def raised_cosine(t_s: Floats, duration_s: float) -> tuple[Floats, Floats]:
    """A smooth rise from 0 to 1 over the duration, flat outside it, and its slope."""
    phase = np.pi * np.clip(t_s / duration_s, 0.0, 1.0)
    return (1.0 - np.cos(phase)) / 2.0, np.pi / (2.0 * duration_s) * np.sin(phase)


def trapezoid(t_s: Floats, cruise_s: float, ramp_s: float) -> tuple[Floats, Floats]:
    """A rise from 0 to 1 in `cruise_s + ramp_s`, at a steady slope between two ramps, and that slope."""
    starting, stopping = np.minimum(t_s, ramp_s), np.clip(t_s - cruise_s, 0, ramp_s)
    covered_s = np.clip(t_s, ramp_s, cruise_s + ramp_s) - ramp_s + (starting**2 - stopping**2) / (2 * ramp_s)
    return covered_s / cruise_s, (starting - stopping) / ramp_s / cruise_s


def fade(t_s: Floats, duration_s: float, fade_s: float) -> tuple[Floats, Floats]:
    """An envelope that rises over the first `fade_s` and falls over the last, and its slope."""
    rise, rise_slope = raised_cosine(t_s, fade_s)
    fall, fall_slope = raised_cosine(t_s - (duration_s - fade_s), fade_s)
    return rise - fall, rise_slope - fall_slope


def move_duration_s(distance_rad: float, peak_rad_s: float, shortest_s: float = REST_S) -> float:
    """How long a raised-cosine move takes if it is to stay under a speed."""
    return max(shortest_s, math.pi / 2.0 * abs(distance_rad) / peak_rad_s)


def wave(phase_rad: Floats, phase_rad_s: Floats | float, size: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """A sine whose size varies, given as its value and its slope. Return position and velocity."""
    return size[0] * np.sin(phase_rad), size[1] * np.sin(phase_rad) + size[0] * phase_rad_s * np.cos(phase_rad)


class Motion:
    """A run under construction, starting at the origin. Extra keywords are those of `Segment`."""

    def __init__(self, common: Common) -> None:
        self.segments: list[Segment] = []
        self._rate_hz = common.rate_hz
        self._position_rad = 0.0
        self._planned_s = 0.0

    def times(self, duration_s: float) -> Floats:
        """The ticks of a piece of this duration, from 0."""
        check_length(self._planned_s + duration_s, self._rate_hz)
        return np.arange(max(1, round(duration_s * self._rate_hz))) / self._rate_hz

    def add(self, segment: Segment, ends_rad: float | None = None) -> Self:
        """Append a segment of your own. If it ends elsewhere than it began, say where, for `hold` and `move`."""
        if ends_rad is not None:
            self._position_rad = ends_rad
        self.segments.append(segment)
        self._planned_s += (
            np.broadcast(segment.position_rad, segment.velocity_rad_s, segment.feedforward_nm).size / self._rate_hz
        )
        return self

    def hold(self, label: str, duration_s: float = REST_S, **more: Any) -> Self:
        return self.add(Segment(label, np.full_like(self.times(duration_s), self._position_rad), **more))

    def move(self, label: str, to_rad: float, duration_s: float, **more: Any) -> Self:
        """A raised cosine, from rest to rest."""
        t_s = self.times(duration_s)
        rise, slope = raised_cosine(t_s, len(t_s) / self._rate_hz)
        distance_rad = to_rad - self._position_rad
        position_rad = self._position_rad + distance_rad * rise
        return self.add(Segment(label, position_rad, distance_rad * slope, **more), to_rad)

    def go(self, label: str, to_rad: float, peak_rad_s: float, **more: Any) -> Self:
        """A `move` that takes as long as it needs to stay under a speed, and nothing if there is no way to go."""
        if to_rad == self._position_rad:
            return self
        return self.move(label, to_rad, move_duration_s(to_rad - self._position_rad, peak_rad_s), **more)

    def plan(self) -> Plan:
        """A plan of this one run."""
        return Plan({"": self.segments})
