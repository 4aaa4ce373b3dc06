"""Segments that end on contact or on stillness: when they have arrived, and the guard on those that never do."""

import math

from acquire.plan.stillness import Stillness
from acquire.plan.tape import Span, Tape
from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.abort import Abort
from acquire.safety.limits import STOP_SIDE_TOLERANCE_RAD, RunLimits
from acquire.safety.tape_checks import spans_at_stop

_STANDS_FOR_S = {"contact": 0.1, "still": 0.5}
_LEAST_CREEP_RAD = 0.01  # Friction that the creep cannot overcome feels just like a stop.


class Arrival:
    """One segment's wait for its `until`."""

    def __init__(self, span: Span, limits: RunLimits) -> None:
        self._span = span
        self._limits = limits
        self._stillness = Stillness(limits.resolution.still_band_rev)
        self._start_rev = math.nan
        self.has_crept = False

    def stands(self, sample: Sample, sent: Setpoint) -> bool:
        """For long enough; and at a contact, against the whole cap."""
        limits, position_rev = self._limits, sample.position_rev
        self._start_rev = position_rev if math.isnan(self._start_rev) else self._start_rev
        self.has_crept = abs(position_rev - self._start_rev) * limits.rad_per_rev >= _LEAST_CREEP_RAD
        self._stillness.has_moved(position_rev, now_s := sent.row * limits.period_s)
        if now_s - self._stillness.since < _STANDS_FOR_S[self._span.until]:
            return False
        pull_nm = abs(sent.position_rev - position_rev) * sent.kp_scale * limits.board_kp_nm_rev
        return self._span.until == "still" or pull_nm >= sent.max_torque_nm

    def has_arrived(self, sample: Sample, sent: Setpoint) -> bool:
        return self.stands(sample, sent) and (self._span.until == "still" or self.has_crept)


class SegmentGuard:
    """A source never leaves a required segment until it has arrived. It stays on the last row, which ends the run."""

    def __init__(self, tape: Tape, limits: RunLimits) -> None:
        self._spans = tape.spans
        self._limits = limits
        self._pressing = {span for span in spans_at_stop(tape) if span.until == "end"}
        self._creeps = {span: Arrival(span, limits) for span in tape.spans if span.until == "contact"}

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        if sent.segment < 0:
            return None
        span = self._spans[sent.segment]
        if span in self._pressing:
            moved_rev = abs(sample.position_rev - sent.anchor_rev) - self._limits.resolution.coarse_step_rev
            if moved_rev * self._limits.rad_per_rev > STOP_SIDE_TOLERANCE_RAD:
                return Abort("no_contact", "what was taken for the stop gave way: it may have been friction")
        if (creep := self._creeps.get(span)) and creep.stands(sample, sent) and not creep.has_crept:
            remedy = "park it clear of the stop, and set stop.creep_cap_nm above its friction"
            return Abort("no_contact", f"the shaft never crept in segment {span.label!r}: {remedy}")
        if not span.required or sent.row < span.stop - 1:
            return None
        if span.until == "contact":
            return Abort(
                "no_contact", f"segment {span.label!r} found no stop within stop.within_rad, less the shaft's lag"
            )
        return Abort("not_still", f"segment {span.label!r} ran out before the shaft came to rest")
