"""The moves that no tape can hold, since they start from a place that is known only at run time."""

import math

from acquire.plan.station import Station
from acquire.protocol import modes
from acquire.protocol.frames import NOT_FROM_TAPE, Sample, Setpoint
from acquire.safety.limits import RunLimits
from acquire.session.sources.source import Chain, Source

LOWER_WITHIN_S = 3.0
_GENTLE_BRAKING_S = 0.1
_SHORTEST_EASE_S = 0.2


class StartUp:
    """Hold the shaft where it stands, until the board has started."""

    def __init__(self, setpoint: Setpoint) -> None:
        self._setpoint = setpoint

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        return None if sample.mode == modes.POSITION else self._setpoint


class Braking:
    """From the setpoint last sent, and its tick, to rest: gently if there is room, and always inside the travel."""

    def __init__(self, start: Setpoint, tick: int, limits: RunLimits, gently_s: float = 0.0) -> None:
        speed_rev_s = abs(start.velocity_rev_s)
        room_rev = (
            limits.high_rev - start.position_rev if start.velocity_rev_s > 0 else start.position_rev - limits.low_rev
        )
        in_room_s = room_rev / speed_rev_s if speed_rev_s else 0.0
        self._start, self._tick, self._period_s = start, tick, limits.period_s
        self.duration_s = max(speed_rev_s / limits.max_accel_rev_s2, min(gently_s, in_room_s))
        self.end = self._at(1.0)
        self._has_ended = not speed_rev_s

    def _at(self, share: float) -> Setpoint:
        position_rev, velocity_rev_s = self._start[:2]
        return self._start._replace(
            position_rev=position_rev + velocity_rev_s * self.duration_s * share * (1.0 - share / 2.0),
            velocity_rev_s=velocity_rev_s * (1.0 - share),
        )

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        if self._has_ended:
            return None
        share = min(1.0, (tick - self._tick) * self._period_s / self.duration_s)
        self._has_ended = share == 1.0
        return self._at(share)


class Easing:
    """A raised cosine from rest to rest, with the gains and the cap of its end."""

    def __init__(self, start: Setpoint, end: Setpoint, duration_s: float, period_s: float) -> None:
        self._start, self._end = start, end
        self._duration_s, self._period_s = duration_s, period_s
        self._first_tick: int | None = None
        self._has_ended = False

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        if self._has_ended:
            return None
        self._first_tick = tick if self._first_tick is None else self._first_tick
        share = min(1.0, (tick - self._first_tick) * self._period_s / self._duration_s)
        self._has_ended = share == 1.0
        start, end = self._start, self._end
        half_rev = (end.position_rev - start.position_rev) / 2.0
        feedforward_nm = start.feedforward_nm + (end.feedforward_nm - start.feedforward_nm) * share
        return end._replace(
            position_rev=end.position_rev - half_rev * (1.0 + math.cos(math.pi * share)),
            velocity_rev_s=0.0
            if self._has_ended
            else half_rev * math.pi / self._duration_s * math.sin(math.pi * share),
            feedforward_nm=feedforward_nm,
            max_torque_nm=max(end.max_torque_nm, abs(feedforward_nm)),
        )


def ease_duration_s(distance_rev: float, peak_rev_s: float, limits: RunLimits) -> float:
    by_accel_s = math.pi * math.sqrt(abs(distance_rev) / limits.max_accel_rev_s2)  # At half of the limit.
    return max(_SHORTEST_EASE_S, math.pi / 2.0 * abs(distance_rev) / peak_rev_s, by_accel_s)


def held(last: Setpoint, sample: Sample, limits: RunLimits) -> Setpoint:
    """The last setpoint, off the tape and with a position: where the shaft is pulled to, or where it is if free."""
    position_rev = sample.control_position_rev if math.isnan(last.position_rev) else last.position_rev
    position_rev = position_rev if last.kp_scale else sample.position_rev
    inside_rev = min(max(position_rev, limits.low_rev), limits.high_rev)  # A coarse encoder may read a count outside.
    return last._replace(position_rev=inside_rev, segment=NOT_FROM_TAPE, row=NOT_FROM_TAPE)


def bridge(last: Setpoint, last_tick: int, end: Setpoint, peak_rev_s: float, limits: RunLimits) -> Source:
    """From a held setpoint to the start of a segment."""
    braking = Braking(last, last_tick, limits)
    duration_s = ease_duration_s(end.position_rev - braking.end.position_rev, peak_rev_s, limits)
    return Chain(braking, Easing(braking.end, end, duration_s, limits.period_s))


def at_the_origin(last: Setpoint, limits: RunLimits) -> Setpoint:
    resting = last._replace(position_rev=limits.origin_rev, velocity_rev_s=0.0, feedforward_nm=0.0)
    return resting._replace(segment=NOT_FROM_TAPE, row=NOT_FROM_TAPE)


def lowering(
    last: Setpoint, last_tick: int, station: Station, limits: RunLimits, within_s: float = LOWER_WITHIN_S
) -> Source:
    """From a held setpoint back to the origin: at an easy speed if there is time, and never over a plan's."""
    braking, down = Braking(last, last_tick, limits, _GENTLE_BRAKING_S), at_the_origin(last, limits)
    gently_s, quickly_s = (
        ease_duration_s(limits.origin_rev - braking.end.position_rev, speed_rad_s / limits.rad_per_rev, limits)
        for speed_rad_s in (station.easy_speed_rad_s, station.planned_speed_rad_s)
    )
    duration_s = max(min(gently_s, within_s - braking.duration_s - 2 * _SHORTEST_EASE_S), quickly_s)
    catching_up = Easing(down, down, _SHORTEST_EASE_S, limits.period_s)
    return Chain(braking, Easing(braking.end, down, duration_s, limits.period_s), catching_up)
