"""One locked bus, from countdown to evidence."""

import contextlib
import dataclasses
import datetime
import math
import signal
import statistics
from collections.abc import Callable, Sequence

from acquire.bus.link import LinkDown
from acquire.clock import Clock
from acquire.errors import Aborted, AcquireError, Finding, Interrupted, Refused, StopNotConfirmed
from acquire.evidence.naming import cannot_store
from acquire.evidence.writer import RunWriter
from acquire.plan.command_lines import recover_command
from acquire.plan.station import Station
from acquire.plan.tape import Tape
from acquire.protocol.frames import WATCHDOG_S
from acquire.safety.limits import effective_gains
from acquire.session import events
from acquire.session.axis import Axis
from acquire.session.events import Observer
from acquire.session.host.abort_signals import AbortSignals
from acquire.session.host.row_saver import SAVE_EVERY_S, RowSaver
from acquire.session.host.signals import Interrupts, count_down, pause
from acquire.session.host.supervisor import LoopProcess, PeriodicTask, run_periodically
from acquire.session.loop import Loop, LoopReport
from acquire.session.preflight import Preflight, heat_findings, look, recheck, refuse_on_failure, stands_still

_SHOW_EVERY_S = 0.1
_COOL_WITHIN_S = 1800.0
_IDLE_S = 5.0
_SETTLE_WITHIN_S = 3.0
_LOOKS_WHILE_COOLING = 15


@dataclasses.dataclass
class Session:
    clock: Clock
    interrupts: Interrupts
    observer: Observer
    own_process: bool  # Whether the loop gets one. In virtual time it is a plain call.
    countdown_s: float = 0.0
    _last_announced: tuple[int, float] = (
        0,
        -math.inf,
    )  # The station that last moved or was counted down for, and when.

    def _needs_countdown(self, station: Station) -> bool:
        """After any pause, whether for cooling, the disk or a frozen screen, people may have come close again."""
        can_id, at_s = self._last_announced
        return bool(self.countdown_s) and (can_id != station.can_id or self.clock.now() - at_s > _IDLE_S)

    def forget_countdown(self) -> None:
        self._last_announced = 0, -math.inf

    def countdown(self, station: Station) -> None:
        """Count down, unless this very motor has just moved."""

        def show(seconds_left: int) -> None:
            self._last_announced = station.can_id, self.clock.now()
            self.observer(events.Countdown(station, seconds_left))

        if self._needs_countdown(station):
            count_down(self.clock, self.interrupts, self.countdown_s, show)

    def cool(self, checked: Preflight, until_c: float) -> None:
        """Wait for the board to reach this temperature, and for the motor to be as far under its own limit."""
        station, board, exchanger = checked.station, checked.board, checked.exchanger
        deadline_s = exchanger.clock.now() + _COOL_WITHIN_S
        while True:
            watch = look(exchanger, board, _LOOKS_WHILE_COOLING)
            refuse_on_failure(list(checked.origin.findings(station, board, watch)))
            hot = next(heat_findings(station, board, watch, station.limits.max_temperature_c - until_c), None)
            if hot is None:
                return
            if exchanger.clock.now() > deadline_s:
                message = f"CAN {station.can_id} has not cooled in half an hour. {hot.message}"
                raise Refused(Finding("temperature", message, "Cool it, or raise cool_to_c; then use --resume."))
            self.observer(events.Cooling(station, until_c, hot.message))
            pause(exchanger.clock, self.interrupts, 1.0)

    def settle(self, checked: Preflight) -> float:
        """After a run, note where the shaft comes to rest, and return it in rev, or NaN.

        Whatever is amiss is found before the next run.
        """
        deadline_s = self.clock.now() + _SETTLE_WITHIN_S
        with contextlib.suppress(Refused, LinkDown):
            while True:
                watch = look(checked.exchanger, checked.board)
                if stands_still(checked.station, checked.board, watch) or watch.ended_s > deadline_s:
                    break
                self.interrupts.check()
            checked.origin.note_rest(watch)
            return watch.median("position_rev")
        return math.nan

    def play(
        self,
        checked: Preflight,
        tape: Tape,
        writer: RunWriter,
        *,
        after_a_run: bool,
        when_orphaned: Callable[[], None],
        more_tasks: Sequence[PeriodicTask] = (),
    ) -> None:
        """One run. Returns if it completed and STOP was confirmed; raises otherwise, with its evidence written."""
        start = None
        while start is None or self._needs_countdown(checked.station):
            self.countdown(checked.station)
            start = recheck(checked, tape, after_a_run=after_a_run)
        axis = Axis(checked.exchanger, checked.station, checked.board, checked.origin.position_rev, tape, start)
        self.interrupts.check()
        self._mark_running(writer, checked, axis)
        saver = RowSaver(axis.ring, writer)

        def show() -> None:
            rows = axis.ring.latest(math.ceil(_SHOW_EVERY_S * tape.rate_hz))
            self.observer(events.Progress(writer.files.name, checked.station, tape, checked.origin.position_rev, rows))

        def finish_alone(report: LoopReport) -> None:
            (ending,) = report.endings
            try:
                if not ending.stop_confirmed:
                    self.observer(events.StopUnconfirmed())
                saver.finish(ending, realtime_priority=report.realtime_priority)
                when_orphaned()
            finally:
                self.observer(events.Orphaned(writer.files.json, ending.stop_confirmed))

        tasks = [PeriodicTask(saver.save, SAVE_EVERY_S, None), PeriodicTask(show, _SHOW_EVERY_S, 0.2), *more_tasks]
        with contextlib.ExitStack() as stack:
            abort_signals = stack.enter_context(contextlib.closing(AbortSignals(self.interrupts)))
            if self.own_process:
                process = LoopProcess(Loop([axis]), abort_signals, finish_alone)
                stack.callback(process.end)
                report = process.wait(tasks)
            else:
                with run_periodically(tasks, abort_signals):
                    report = Loop([axis]).run(abort_signals)
            self._last_announced = checked.station.can_id, self.clock.now()
            self._conclude(report, saver, writer)

    def _mark_running(self, writer: RunWriter, checked: Preflight, axis: Axis) -> None:
        started = datetime.datetime.fromtimestamp(self.clock.wall()).astimezone()
        try:
            writer.update(
                status="running",
                started=started.isoformat(timespec="milliseconds"),
                origin_rev=checked.origin.position_rev,
                simulated=checked.board.simulated,
                board=dataclasses.asdict(checked.board),
                gains=dataclasses.asdict(effective_gains(checked.station, checked.board)),
                sent={
                    "watchdog_s": WATCHDOG_S,
                    "velocity_limit": axis.template.limit,
                    "accel_limit": axis.template.limit,
                    "ilimit_scale": axis.template.ilimit_scale,
                },
                preflight={
                    "board_ms": checked.origin.board_ms,
                    "voltage_v": checked.watch.median("voltage_v"),
                    "temperature_c": checked.watch.median("temperature_c"),
                    "round_trip_median_s": statistics.median(checked.watch.round_trips_s),
                    "findings": [dataclasses.asdict(finding) for finding in checked.findings],
                },
            )
        except OSError as error:
            raise cannot_store(writer.files.folder, error) from error

    def _conclude(self, report: LoopReport, saver: RowSaver, writer: RunWriter) -> None:
        """Whatever else goes wrong here, an unconfirmed STOP is what gets reported."""
        (ending,) = report.endings
        self.interrupts.received = report.signals or self.interrupts.received
        folder, failure = writer.files.folder, _failure(report, writer)
        if not ending.stop_confirmed:
            self.observer(events.StopUnconfirmed())
        try:
            saver.finish(ending, realtime_priority=report.realtime_priority)
        except Exception as error:
            lost = f"The evidence could not be finished ({error}). The samples are in {writer.files.journal}: "
            lost += f"mend the cause, then run: {recover_command(folder)}"
            failure = _adding(failure, Aborted if isinstance(error, OSError) else AcquireError, lost)
        else:
            if writer.files.folder != folder:
                moved = f"{folder} could not take the evidence. It is in {writer.files.folder}: move it somewhere safe."
                failure = _adding(failure, Aborted, moved)
        try:
            self.observer(events.RunEnded(writer.files.json))
        finally:
            if failure:
                raise failure


def _failure(report: LoopReport, writer: RunWriter) -> AcquireError | None:
    (ending,) = report.endings
    abort = ending.abort
    if abort is None:
        return None
    story = f"{writer.files.name} was aborted at {abort['t_s']:.2f} s ({abort['reason']}): {abort['detail']}."
    if not ending.stop_confirmed:
        unconfirmed = StopNotConfirmed(f"Board {writer.record['can_id']} did not confirm STOP. {story}")
        unconfirmed.can_id = writer.record["can_id"]
        return unconfirmed
    if abort["reason"] == "signal":
        return Interrupted(report.signals[0] if report.signals else signal.SIGTERM)
    return (AcquireError if abort["reason"] == "error" else Aborted)(f"{story} STOP was confirmed.")


def _adding(failure: AcquireError | None, otherwise: type[AcquireError], more: str) -> AcquireError:
    if failure is None:
        return otherwise(f"STOP was confirmed. {more}")
    failure.add_note(more)
    return failure
