"""Letting a raised load down under damping alone, which cannot drive the shaft."""

import math

from acquire.plan.stillness import Stillness
from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.limits import RunLimits
from acquire.session.sources.easing import held
from acquire.session.sources.meeting import Meeting

_CLOSING_S = 0.4  # The wanted speed would cover what is left of the way in this time, so the load lands softly.
_SPEED_SHARE = 0.5  # Of the limit.
_TIGHTENS_PER_S, _EASES_PER_S = 15.0, 3.0  # Rates of the damping's logarithm.
_LEAST_SHARE = 0.02  # Of the run's own damping.
_RESTS_FOR_S, _CREEP_RAD_S = 0.4, 0.05


class Sinking:
    """A fixed damping would drop a heavy load, and leave a light one up when the time is over. So it is adapted.

    It exceeds the run's own, which is known to be stable, only to keep the load under the speed limit.
    """

    def __init__(self, last: Setpoint, tick: int, sample: Sample, limits: RunLimits, all_down: Meeting) -> None:
        self._limits, self._tick, self._all_down = limits, tick, all_down
        self._damping = last._replace(velocity_rev_s=0.0, feedforward_nm=0.0, kp_scale=0.0)
        self._top_rev_s = _SPEED_SHARE * limits.max_speed_rev_s
        pull_nm = last.kp_scale * limits.board_kp_nm_rev * (sample.control_position_rev - sample.position_rev)
        needed_scale = abs(pull_nm + last.feedforward_nm) / self._top_rev_s / limits.board_kd_nm_s_rev
        self._kd_scale = min(max(last.kd_scale, needed_scale), limits.max_kd_scale)
        self._stillness = Stillness(band_rev := limits.resolution.still_band_rev)
        self._rests_for_s = max(_RESTS_FOR_S, band_rev * limits.rad_per_rev / _CREEP_RAD_S)

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        if tick >= self._all_down.over_at_tick:
            return None
        limits, own_scale = self._limits, self._damping.kd_scale
        passed_s, self._tick = (tick - self._tick) * limits.period_s, tick
        way_rev, speed_rev_s = limits.origin_rev - sample.position_rev, abs(sample.velocity_rev_s)
        wanted_rev_s = abs(way_rev) / _CLOSING_S if way_rev * sample.velocity_rev_s > 0.0 else 0.0
        if speed_rev_s > self._top_rev_s:
            rate_per_s, most_scale = _TIGHTENS_PER_S, limits.max_kd_scale
        elif speed_rev_s > wanted_rev_s + _CREEP_RAD_S / limits.rad_per_rev and self._kd_scale <= own_scale:
            rate_per_s, most_scale = _TIGHTENS_PER_S, own_scale
        else:
            rate_per_s, most_scale = -_EASES_PER_S, self._kd_scale
        adapted_scale = self._kd_scale * math.exp(rate_per_s * passed_s)
        self._kd_scale = min(max(adapted_scale, _LEAST_SHARE * own_scale), most_scale)
        self._stillness.has_moved(sample.position_rev, now_s := tick * limits.period_s)
        if now_s - self._stillness.since >= self._rests_for_s:
            self._all_down.arrive(self, tick)
        return held(self._damping._replace(kd_scale=self._kd_scale), sample, limits)
