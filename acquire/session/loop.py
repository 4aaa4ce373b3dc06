"""The loop: each axis once a tick, on absolute deadlines, with one frame in flight.

However `Loop.run` ends, it has sent STOP to every axis, and says whether each board confirmed it.
"""

import contextlib
import gc
import math
import signal
from collections.abc import Sequence
from dataclasses import dataclass

from acquire.bus.link import LinkDown
from acquire.protocol import frames
from acquire.safety.abort import Abort, internal_error
from acquire.session.axis import Axis, Ending
from acquire.session.host.abort_signals import AbortSignals, signal_abort
from acquire.session.sources.easing import LOWER_WITHIN_S

_HEALTH_EVERY_S = 0.1


@dataclass
class LoopReport:
    endings: list[Ending]  # One for each axis.
    signals: list[int]
    realtime_priority: bool = False


class Loop:
    """The axes share one rate and one clock. Whatever ends one of them, its source's end too, ends them all."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = axes
        self._clock = axes[0].exchanger.clock
        self._period_s = axes[0].limits.period_s
        self._lowering_until_s = math.inf

    def run(self, abort_signals: AbortSignals) -> LoopReport:
        collecting = gc.isenabled()
        gc.disable()
        abort = None
        try:
            self._tick(abort_signals)
        except Abort as raised:
            abort = raised
        except LinkDown as error:
            abort = Abort("link", str(error))
        except BaseException as error:
            abort = internal_error(error)
        finally:
            report = self.stop(abort)
            if collecting:
                gc.enable()
        report.signals = abort_signals.interrupts.received
        if self._lowering_until_s < math.inf:
            lowered = Abort("signal", "SIGINT; the load was lowered first")
            for axis, ending in zip(self.axes, report.endings, strict=True):
                ending.abort = ending.abort or axis.stamped(lowered, self._clock.now())
        return report

    def stop(self, abort: Abort | None) -> LoopReport:
        """Also what the supervisor calls, when the loop's process has died."""
        ended_s = self._clock.now()
        for axis in self.axes[1:]:  # So that a silent board delays no other's STOP.
            with contextlib.suppress(Exception):
                axis.exchanger.tell(axis.can_id, frames.STOP)
        return LoopReport([axis.stop(abort, ended_s) for axis in self.axes], [])

    def _tick(self, abort_signals: AbortSignals) -> None:
        now, wait, descriptors = self._clock.now, self._clock.wait, abort_signals.descriptors
        axes, period_s = self.axes, self._period_s
        start_s = due_s = health_s = now()
        for axis in axes:
            axis.begin(start_s)
        tick, retrying = -1, 0
        while True:
            # After a lost reply, ask at once: only a reply can tell whether the board is still ours.
            while readable := wait(0.0 if retrying else due_s, descriptors):
                self._on_signal(abort_signals.read(readable))
            now_s = now()
            if now_s >= health_s:
                health_s = self._check_health(abort_signals, now_s)
            # A retry is no tick, and uses none up.
            is_tick = not retrying or (retrying < len(axes) and now_s >= due_s)
            if is_tick:
                # The nearest, so that a late frame is followed by the next no sooner than half a period on.
                tick = max(tick + 1, int((now_s - start_s) / period_s + 0.5))
                due_s = start_s + (tick + 1) * period_s
            retrying = 0
            for axis in axes:
                if (is_tick or axis.unanswered) and not axis.exchange(tick):
                    return
                retrying += axis.unanswered > 0

    def _check_health(self, abort_signals: AbortSignals, now_s: float) -> float:
        """Return when to come again."""
        abort_signals.check_supervisor()
        if any(axis.ring.nearly_full for axis in self.axes):
            raise Abort("storage", "the disk has fallen too far behind the samples")
        if now_s >= self._lowering_until_s:
            raise Abort("signal", "SIGINT; lowering ran out of time")
        return min(now_s + _HEALTH_EVERY_S, self._lowering_until_s)

    def _on_signal(self, signals: list[int]) -> None:
        is_first_ctrl_c = signals == [signal.SIGINT]
        if not signals or (is_first_ctrl_c and self._lowering_until_s < math.inf):
            return
        if not (is_first_ctrl_c and all(axis.can_be_lowered for axis in self.axes)):
            raise signal_abort(signals[0])
        for axis in self.axes:
            axis.lower()
        self._lowering_until_s = self._clock.now() + LOWER_WITHIN_S - self._period_s
