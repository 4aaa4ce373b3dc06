"""The guards of one run, in the order in which they are asked. The first that objects names the reason."""

from acquire.plan.tape import Tape
from acquire.protocol.frames import Sample
from acquire.safety import guards
from acquire.safety.limits import RunLimits
from acquire.safety.segment_guard import SegmentGuard
from acquire.safety.tracking_guards import OscillationGuard, StallGuard


class Guards:
    def __init__(self, limits: RunLimits, tape: Tape, start: Sample, now_s: float) -> None:
        self.mode, self.speed = guards.ModeGuard(), guards.SpeedGuard(limits)
        contact_segments = {index for index, span in enumerate(tape.spans) if span.until == "contact"}
        self.in_order: list[guards.Guard] = [
            guards.RebootGuard(start.board_ms, now_s),
            self.mode,
            guards.FiniteGuard(),
            OscillationGuard(limits),
            self.speed,
            guards.StrideGuard(limits),
            guards.TravelGuard(limits),
            guards.HeatGuard(limits.max_temperature_c),
            StallGuard(limits, contact_segments),
        ]
        if limits.max_motor_temperature_c is not None:
            self.in_order.append(guards.HeatGuard(limits.max_motor_temperature_c, of_motor=True))
        if any(span.until in ("contact", "still") for span in tape.spans):
            self.in_order.append(SegmentGuard(tape, limits))
