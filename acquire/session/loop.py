"""The loop: each axis once a tick, on absolute deadlines.

However `Loop.run` ends, it has sent STOP to every axis, and says whether each board confirmed it.
"""

import gc
import math
import signal
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from acquire.bus.exchange import most_in_flight
from acquire.bus.link import LinkDown
from acquire.safety.abort import Abort, internal_error
from acquire.session.axis import LONGEST_ROUND_TRIP_S, Axis, Ending
from acquire.session.host.abort_signals import AbortSignals, signal_abort
from acquire.session.sources.easing import LOWER_WITHIN_S
from acquire.session.sources.meeting import Meeting
from acquire.session.stop import RETRY_S, stop_boards

_HEALTH_EVERY_S = 0.1
_SLACK_S = 0.001
_STOP_EARLY_WITHIN_S = 0.03


@dataclass
class LoopReport:
    endings: list[Ending]  # One for each axis.
    signals: list[int]
    realtime_priority: bool = False


class Loop:
    """The axes share one rate and one clock. Their tapes begin on one tick, and whatever ends one ends them all."""

    def __init__(self, axes: Sequence[Axis], round_trip_s: float = LONGEST_ROUND_TRIP_S) -> None:
        self.axes = self._serving = axes
        self._brief_s = min(LONGEST_ROUND_TRIP_S, _SLACK_S + 2 * round_trip_s) if len(axes) > 1 else RETRY_S
        self._clock = axes[0].exchanger.clock
        self._period_s = axes[0].limits.period_s
        self._start_s, self._last_tick, self._lowering_until_s = 0.0, -1, math.inf
        self._interrupted_s = math.nan
        self._served, self._most_in_flight = axes[0], most_in_flight([axis.exchanger for axis in axes])
        if len(axes) > 1:
            beginning, ending = Meeting(len(axes)), Meeting(len(axes))
            for axis in axes:
                axis.keep_step(beginning, ending)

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
            self._note_ways_down(report)
        return report

    def _note_ways_down(self, report: LoopReport) -> None:
        """Each axis's evidence says what Ctrl-C did with that axis, unless something worse then ended the run."""
        for axis, ending in zip(self.axes, report.endings, strict=True):
            if axis in self._serving:
                came_down = Abort("signal", f"SIGINT; {axis.came_down}")
                ending.abort = ending.abort or axis.stamped(came_down, self._clock.now())
            elif not ending.abort or ending.abort["reason"] == "signal":
                ending.abort = axis.stamped(signal_abort(signal.SIGINT), self._interrupted_s)

    def stop(self, abort: Abort | None) -> LoopReport:
        """Also what the supervisor calls, when the loop's process has died."""
        ended_s = self._clock.now()
        stoppings, cause = {axis: axis.stopping() for axis in self.axes}, abort.can_id if abort else None
        # A board that someone stopped may be starting again, so the cause goes first. Silent boards go last.
        in_order = sorted(self.axes, key=lambda axis: (axis.unanswered > 1, axis.can_id != cause))
        stop_boards([stoppings[axis] for axis in in_order], self._brief_s)
        return LoopReport([axis.ending(each.state, abort, ended_s) for axis, each in stoppings.items()], [])

    def _tick(self, abort_signals: AbortSignals) -> None:
        now, wait, descriptors = self._clock.now, self._clock.wait, abort_signals.descriptors
        axes, period_s = self.axes, self._period_s
        self._start_s = start_s = health_s = now()
        for axis in axes:
            axis.begin(start_s)
        retrying: int | None = 0
        serve = self._serve if len(axes) > 1 else self._serve_alone
        while retrying is not None:
            due_s = start_s + (self._last_tick + 1) * period_s
            # After a lost reply, ask at once: only a reply can tell whether the board is still ours.
            while readable := wait(0.0 if retrying else due_s, descriptors):
                self._on_signal(abort_signals.read(readable))
            now_s = now()
            if now_s >= health_s:
                health_s = self._check_health(abort_signals, now_s)
            # A retry is no tick, and uses none up.
            is_tick = not retrying or (retrying < len(self._serving) and now_s >= due_s)
            if is_tick:
                # The nearest, so that a late frame is followed by the next no sooner than half a period on.
                self._last_tick = max(self._last_tick + 1, int((now_s - start_s) / period_s + 0.5))
            retrying = serve(is_tick)

    def _serve_alone(self, is_tick: bool) -> int | None:
        (axis,) = self.axes
        if not axis.send(self._last_tick):
            return None
        axis.receive()
        return axis.unanswered > 0

    def _serve(self, is_tick: bool) -> int | None:
        """Give each axis its turn. Return how many are left unanswered, or None at the end."""
        waiting = deque(axis for axis in self._serving if is_tick or axis.unanswered)
        flying: dict[int, Axis] = {}  # By the id of its reply, oldest first.
        # Once a reply is lost, the bus may be cut, and the adapter's queue must keep room for STOP.
        most = 1 if any(axis.unanswered for axis in self._serving) else self._most_in_flight
        try:
            while waiting or flying:
                if waiting and len(flying) < most:
                    if not self._send(waiting.popleft(), flying):
                        return None
                elif (axis := self._receive(flying)).unanswered:
                    most = 1
                    if axis.unanswered == 1:  # Its first query waits for nobody's turn.
                        self._send(axis, flying)
                    if is_tick:  # Those that are still waiting skip the ticks that have passed.
                        passed = int((self._clock.now() - self._start_s) / self._period_s)
                        self._last_tick = max(self._last_tick, passed)
        except Abort as abort:
            raise self._with_its_cause(abort) from None
        finally:
            for axis in flying.values():
                axis.give_up()
        return sum(axis.unanswered > 0 for axis in self._serving)

    def _send(self, axis: Axis, flying: dict[int, Axis]) -> bool:
        self._served = axis
        if has_sent := axis.send(self._last_tick):
            flying[axis.reply_id] = axis
        return has_sent

    def _receive(self, flying: dict[int, Axis]) -> Axis:
        """Each reply is judged as it comes, so that a silent board holds up no other's guards."""
        oldest = next(iter(flying.values()))
        self._served = axis = flying.pop(oldest.exchanger.first_answered(oldest.reply_due_s) or oldest.reply_id)
        axis.receive()
        return axis

    def _with_its_cause(self, abort: Abort) -> Abort:
        silent = [str(each.can_id) for each in self.axes if each.unanswered]
        if abort.reason != "host_stall":
            abort.can_id = self._served.can_id
        elif len(silent) > 1:  # The time went in waiting for them.
            return Abort("link", f"no reply from CAN {', '.join(silent)}")
        return abort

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
        if not (is_first_ctrl_c and any(axis.comes_down for axis in self.axes)):
            raise signal_abort(signals[0])
        self._interrupted_s = self._clock.now()
        self._lowering_until_s = self._interrupted_s + LOWER_WITHIN_S - self._period_s
        # A held axis may carry those that come down, so it holds on until they have.
        is_needed = any(axis.comes_down and not axis.is_held for axis in self.axes)
        staying = [axis for axis in self.axes if axis.comes_down or (is_needed and axis.steadies_others)]
        self._stop_early([axis for axis in self.axes if axis not in staying])
        self._serving, all_down = staying, Meeting(len(staying))
        for axis in staying:
            axis.come_down(all_down, others_come_down=is_needed)

    def _stop_early(self, axes: Sequence[Axis]) -> None:
        """The others cannot wait for long, so a STOP that is not confirmed at once ends the run for all."""
        stoppings = [axis.stopping(_STOP_EARLY_WITHIN_S) for axis in axes]
        stop_boards(stoppings, self._brief_s)
        if not all(each.state.confirmed for each in stoppings):
            raise signal_abort(signal.SIGINT)
