"""What the first Ctrl-C does with a raised load: it sinks if damping can bring it down, and is lowered if not."""

from acquire.plan.station import Station
from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.limits import RunLimits
from acquire.session.sources import easing
from acquire.session.sources.meeting import Meeting
from acquire.session.sources.sinking import Sinking


class WayDown:
    """Once down, an axis stays there until the others are down too."""

    def __init__(
        self,
        last: Setpoint,
        tick: int,
        sample: Sample,
        station: Station,
        limits: RunLimits,
        all_down: Meeting,
        *,
        may_sink: bool,
    ) -> None:
        self._station, self._limits, self._all_down, self._began_tick = station, limits, all_down, tick
        self._down = easing.at_the_origin(last, limits)
        self._lowering = easing.lowering(easing.held(last, sample, limits), tick, station, limits)
        sinking = Sinking(last, tick, sample, limits)
        self._sinking = sinking if may_sink and sinking.can_begin else None

    @property
    def sinks(self) -> bool:
        return self._sinking is not None

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        if tick >= self._all_down.over_at_tick:
            return None
        if self._sinking and self._sinking.has_lost_it(sample):
            left_s = easing.LOWER_WITHIN_S - (tick - self._began_tick) * self._limits.period_s
            self._lowering = easing.lowering(
                self._sinking.taking_hold(sample), tick, self._station, self._limits, left_s
            )
            self._sinking = None
        if self._sinking:
            setpoint, is_down = self._sinking.next(tick, sample), self._sinking.rests
        else:
            lowering = self._lowering.next(tick, sample)
            setpoint, is_down = lowering or self._down, lowering is None
        if is_down:
            self._all_down.arrive(self, tick)
        else:
            self._all_down.leave(self)
        return setpoint
