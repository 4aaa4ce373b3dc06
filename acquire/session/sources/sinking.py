"""Letting a raised load down under damping alone, which cannot drive the shaft."""

import math

from acquire.plan.stillness import Stillness
from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.limits import RunLimits
from acquire.session.sources.easing import held

_CLOSING_S = 0.4  # The wanted speed would cover what is left of the way in this time, so the load lands softly.
_SPEED_SHARE, _LOST_SPEED_SHARE = 0.5, 0.7  # Of the limit.
_TIGHTENS_PER_S, _EASES_PER_S = 15.0, 3.0  # Rates of the damping's logarithm.
_LEAST_SHARE = 0.02  # Of the run's own damping.
_RESTS_FOR_S, _CREEP_RAD_S = 0.4, 0.05
_COASTS_FOR_S, _STRAY_RAD = 0.15, 0.02


def _may_topple(last: Setpoint, sample: Sample, pull_nm: float, limits: RunLimits) -> bool:
    """A load that would sink is being held up, so one that is being pulled toward the origin may fall outward.

    But a shaft that lags on its way back may have met a hand, and is not driven on until it is seen to fall.
    """
    way_rev = limits.origin_rev - sample.position_rev
    wanted_rev_s, speed_rev_s = (math.copysign(1.0, way_rev) * it.velocity_rev_s for it in (last, sample))
    is_held_back = wanted_rev_s * limits.rad_per_rev > _CREEP_RAD_S and speed_rev_s < wanted_rev_s / 2
    return pull_nm * way_rev > 0.0 and abs(way_rev) * limits.rad_per_rev > _STRAY_RAD and not is_held_back


class Sinking:
    """A fixed damping would drop a heavy load, and leave a light one up when the time is over. So it is adapted.

    It exceeds the run's own, which is known to be stable, only to keep the load under the speed limit.
    """

    def __init__(self, last: Setpoint, tick: int, sample: Sample, limits: RunLimits) -> None:
        self._limits, self._tick = limits, tick
        self._own = last._replace(velocity_rev_s=0.0, feedforward_nm=0.0)
        self._top_rev_s = _SPEED_SHARE * limits.max_speed_rev_s
        pull_nm = last.kp_scale * limits.board_kp_nm_rev * (sample.control_position_rev - sample.position_rev)
        pull_nm += last.feedforward_nm
        needed_scale = abs(pull_nm) / self._top_rev_s / limits.board_kd_nm_s_rev
        self._kd_scale = max(last.kd_scale, needed_scale)
        self.can_begin = needed_scale <= limits.max_kd_scale and not _may_topple(last, sample, pull_nm, limits)
        self.rests = False
        self._stillness = Stillness(band_rev := limits.resolution.still_band_rev)
        self._rests_for_s = max(_RESTS_FOR_S, band_rev * limits.rad_per_rev / _CREEP_RAD_S)
        self._stray_rev, self._coasts_to_rev = _STRAY_RAD / limits.rad_per_rev + band_rev, math.inf

    def has_lost_it(self, sample: Sample) -> bool:
        """Whether the load makes away from the origin by more than it could coast, or outruns the most damping."""
        limits = self._limits
        away_rev, speed_rev_s = abs(sample.position_rev - limits.origin_rev), abs(sample.velocity_rev_s)
        self._coasts_to_rev = min(self._coasts_to_rev, away_rev + speed_rev_s * _COASTS_FOR_S)
        is_fast = speed_rev_s - limits.resolution.velocity_rev_s > _LOST_SPEED_SHARE * limits.max_speed_rev_s
        return away_rev > self._coasts_to_rev + self._stray_rev or (is_fast and self._kd_scale >= limits.max_kd_scale)

    def taking_hold(self, sample: Sample) -> Setpoint:
        """The run's own gains, already pulling with what the damping bore, so that the load does not sag."""
        limits = self._limits
        borne_nm = self._kd_scale * limits.board_kd_nm_s_rev * sample.velocity_rev_s
        most_rev = limits.following_error_rev / 2
        behind_rev = min(max(borne_nm / (self._own.kp_scale * limits.board_kp_nm_rev), -most_rev), most_rev)
        return held(self._own._replace(position_rev=sample.position_rev - behind_rev), sample, limits)

    def next(self, tick: int, sample: Sample) -> Setpoint:
        limits, own_scale = self._limits, self._own.kd_scale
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
        self.rests = now_s - self._stillness.since >= self._rests_for_s
        return held(self._own._replace(kp_scale=0.0, kd_scale=self._kd_scale), sample, limits)
