"""Seeing a shaft with an unknown load to the end of its tape, for the runs of `tune` and `move`.

Friction leaves a shaft short of its command, and an arm that stands upright may topple from there once it is limp.
"""

import math

import numpy as np

from acquire.plan.station import Station
from acquire.plan.stillness import Stillness
from acquire.plan.tape import Tape
from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.abort import Abort
from acquire.safety.gate import STALE_S
from acquire.safety.limits import RunLimits
from acquire.session.sources import easing
from acquire.session.sources.source import Chain, Source
from acquire.session.sources.tape import TapeSource

_OVERSHOOT_SHARE, _OVERSHOOT_RAD = 0.35, 0.02  # Past the tape's reach by both, the shaft is being pulled by its load.
_LEFT_OUT_SHARE = 0.6  # Of the reach. Friction alone leaves a shaft half of the way out at most.
_STIFFENS_IN_S = 0.15
_CAUGHT = (
    "the shaft ran past its tape or stayed out, so it was pulled back with stiffer gains. "
    "A load or cogging may pull it outward harder than its gains can hold, or it may lack damping"
)
_LEAST_NEAR_RAD = 0.0003
_LEAST_CREEP_RAD_S, _CLOSES_IN_S, _WINDS_UP_IN_S = 0.02, 0.3, 2.0
_LAG_SHARE = 0.9  # Of the following error.
_CREEPS_FOR_S, _STANDS_FOR_S, _SETTLES_WITHIN_S = 5.0, 0.3, 3.0


class Escort:
    """A shaft that runs away or stays out is caught and taken back to the origin. Only then is the run aborted."""

    def __init__(self, played: TapeSource, tape: Tape, station: Station, limits: RunLimits, start: Sample) -> None:
        self._station, self._limits, self._last, self._tick = station, limits, played.off_tape(0), 0
        self._source: Source = Chain(played, ClosingIn(played.off_tape(len(tape) - 1), station, limits))
        self._caught: tuple[Setpoint, int] | None = None  # The last command before that, and its tick.
        start_rev, band_rev = start.position_rev - limits.origin_rev, limits.resolution.still_band_rev
        low_rev, high_rev = (float(edge(tape.position_rad)) / limits.rad_per_rev for edge in (np.min, np.max))
        room_rev = _OVERSHOOT_SHARE * (high_rev - low_rev) + _OVERSHOOT_RAD / limits.rad_per_rev + band_rev
        self._low_rev, self._high_rev = min(low_rev, start_rev) - room_rev, max(high_rev, start_rev) + room_rev
        left_out_rev = max(_LEFT_OUT_SHARE * (high_rev - low_rev), abs(start_rev)) + band_rev
        self._left_out_rev = math.inf if tape.position_rad[-1] else left_out_rev

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        if not self._caught:
            setpoint, at_rev = self._source.next(tick, sample), sample.position_rev - self._limits.origin_rev
            if self._low_rev <= at_rev <= self._high_rev and (setpoint or abs(at_rev) <= self._left_out_rev):
                self._last, self._tick = setpoint or self._last, tick
                return setpoint
            self._caught = self._last, tick
            self._source = self._way_home(sample)
        if not (setpoint := self._source.next(tick, sample)):
            raise Abort("travel", _CAUGHT)
        # A step in the pull would look to the stall guard like a shaft that is blocked.
        before, caught_tick = self._caught
        share = min(1.0, (tick - caught_tick) * self._limits.period_s / _STIFFENS_IN_S)
        return setpoint._replace(kp_scale=before.kp_scale + share * (setpoint.kp_scale - before.kp_scale))

    def _way_home(self, sample: Sample) -> Source:
        """With all the stiffness and torque that the gate allows, and the damping that goes with that."""
        station, limits = self._station, self._limits
        firm = easing.held(self._last, sample, limits)._replace(
            kp_scale=limits.max_kp_scale,
            kd_scale=limits.max_kd_scale / 2,
            max_torque_nm=station.limits.cap_nm / limits.output_nm_per_nm,
        )
        home = easing.at_the_origin(firm, limits)
        return Chain(easing.lowering(firm, self._tick, station, limits), ClosingIn(home, station, limits))


class ClosingIn:
    """The command creeps on past its end until the shaft is there, and then comes back. Friction keeps the shaft.

    It keeps to the station's amplitude and side. The pull comes from the position, so the stall guard sees all of it.
    """

    def __init__(self, end: Setpoint, station: Station, limits: RunLimits) -> None:
        self._end = self._last = end
        self._limits, self._top_rev_s = limits, station.easy_speed_rad_s / limits.rad_per_rev
        low_rad, high_rad = station.span_rad(station.limits.amplitude_rad)
        self._low_rev = max(limits.origin_rev + low_rad / limits.rad_per_rev, limits.low_rev)
        self._high_rev = min(limits.origin_rev + high_rad / limits.rad_per_rev, limits.high_rev)
        self._near_rev = max(0.4 * limits.resolution.position_rev, _LEAST_NEAR_RAD / limits.rad_per_rev)
        self._way, self._began_tick, self._tick = 0.0, 0, 0
        self._returning: Source | None = None

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        short_rev = self._end.position_rev - sample.position_rev
        if not self._way:
            if abs(short_rev) <= 2 * self._near_rev:
                return None
            self._way, self._began_tick, self._tick = math.copysign(1.0, short_rev), tick, tick - 1
        if not self._returning:
            if self._way * short_rev > self._near_rev and self._may_go_on(tick, sample):
                self._last, self._tick = self._crept(tick, abs(short_rev)), tick
                return self._last
            if self._last is self._end:
                return None
            back = easing.bridge(self._last, self._tick, self._end, self._top_rev_s, self._limits)
            self._returning = Chain(back, _Settling(self._end, self._limits))
        return self._returning.next(tick, sample)

    def _may_go_on(self, tick: int, sample: Sample) -> bool:
        limits, at_rev, speed_rev_s = self._limits, self._last.position_rev, abs(self._last.velocity_rev_s)
        room_rev = self._high_rev - at_rev if self._way > 0.0 else at_rev - self._low_rev
        lag_rev = abs(at_rev - sample.position_rev)
        return (
            room_rev > self._near_rev + speed_rev_s * (STALE_S + speed_rev_s / limits.max_accel_rev_s2)
            and lag_rev < _LAG_SHARE * limits.following_error_rev
            and lag_rev * self._end.kp_scale * limits.board_kp_nm_rev < self._end.max_torque_nm
            and (tick - self._began_tick) * limits.period_s < _CREEPS_FOR_S
        )

    def _crept(self, tick: int, short_rev: float) -> Setpoint:
        limits, last, passed_s = self._limits, self._last, (tick - self._tick) * self._limits.period_s
        wound_rev, was_rev_s = abs(last.position_rev - self._end.position_rev), abs(last.velocity_rev_s)
        wanted_rev_s = max(
            short_rev / _CLOSES_IN_S, wound_rev / _WINDS_UP_IN_S, _LEAST_CREEP_RAD_S / limits.rad_per_rev
        )
        step_rev_s = limits.max_accel_rev_s2 / 2 * limits.period_s
        speed_rev_s = min(max(min(wanted_rev_s, self._top_rev_s), was_rev_s - step_rev_s), was_rev_s + step_rev_s)
        position_rev = last.position_rev + self._way * (was_rev_s + speed_rev_s) / 2 * passed_s
        return last._replace(position_rev=position_rev, velocity_rev_s=self._way * speed_rev_s)


class _Settling:
    """A flywheel that was let go while it still swings would coast on, under no guard."""

    def __init__(self, setpoint: Setpoint, limits: RunLimits) -> None:
        self._setpoint, self._period_s = setpoint, limits.period_s
        self._stillness, self._until_s = Stillness(limits.resolution.still_band_rev), math.inf

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        self._stillness.has_moved(sample.position_rev, now_s := tick * self._period_s)
        self._until_s = min(self._until_s, now_s + _SETTLES_WITHIN_S)
        return self._setpoint if now_s < min(self._stillness.since + _STANDS_FOR_S, self._until_s) else None
