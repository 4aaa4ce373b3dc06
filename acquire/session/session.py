"""One locked bus, from countdown to evidence."""

import contextlib
import dataclasses
import datetime
import math
import signal
import statistics
from collections.abc import Callable, Sequence

from acquire.bus.exchange import Exchanger
from acquire.bus.link import LinkDown
from acquire.errors import Aborted, AcquireError, Finding, Interrupted, Refused, StopNotConfirmed
from acquire.evidence.naming import cannot_store
from acquire.evidence.writer import RunWriter
from acquire.plan.command_lines import recover_command
from acquire.plan.station import Station
from acquire.plan.tape import Tape
from acquire.protocol.frames import WATCHDOG_S
from acquire.session.bounds import effective_gains
from acquire.session.interrupts import Interrupts
from acquire.session.lookout import Lookout
from acquire.session.loop import Ending, Loop
from acquire.session.observer import Observer, Progress
from acquire.session.preflight import Cleared, heat_findings, look, recheck, refuse_on_failure, stands_still
from acquire.session.recorder import SAVE_EVERY_S, Recorder
from acquire.session.supervision import Chore, LoopProcess, doing
from acquire.session.waiting import count_down, pause

_SHOW_EVERY_S = 0.1
_COOL_WITHIN_S = 1800.0
_IDLE_S = 5.0
_SETTLE_WITHIN_S = 3.0
_LOOKS_WHILE_COOLING = 15


@dataclasses.dataclass
class Session:
    exchanger: Exchanger
    interrupts: Interrupts
    observer: Observer
    own_process: bool  # Whether the loop gets one. In virtual time it is a plain call.
    countdown_s: float = 0.0
    _warned: tuple[int, float] = (0, -math.inf)  # The station that last moved or was counted down for, and when.

    def _needs_countdown(self, station: Station) -> bool:
        """After any pause, whether for cooling, the disk or a frozen screen, people may have come close again."""
        can_id, at_s = self._warned
        return bool(self.countdown_s) and (can_id != station.can_id or self.exchanger.clock.now() - at_s > _IDLE_S)

    def warn(self, station: Station) -> None:
        """Count down, unless this very motor has just moved."""

        def show(seconds_left: int) -> None:
            self._warned = station.can_id, self.exchanger.clock.now()
            self.observer.countdown(station, seconds_left)

        if self._needs_countdown(station):
            count_down(self.exchanger.clock, self.interrupts, self.countdown_s, show)

    def cool(self, cleared: Cleared, until_c: float) -> None:
        """Wait for the board to reach this temperature, and for the motor to be as far under its own limit."""
        station, board, exchanger = cleared.station, cleared.board, self.exchanger
        exchanger.prefix = station.can_prefix
        deadline_s = exchanger.clock.now() + _COOL_WITHIN_S
        while True:
            watch = look(exchanger, board, _LOOKS_WHILE_COOLING)
            refuse_on_failure(list(cleared.origin.findings(station, board, watch)))
            hot = next(heat_findings(station, board, watch, station.limits.max_temperature_c - until_c), None)
            if hot is None:
                return
            if exchanger.clock.now() > deadline_s:
                message = f"CAN {station.can_id} has not cooled in half an hour. {hot.message}"
                raise Refused(Finding("temperature", message, "Cool it, or raise cool_to_c; then use --resume."))
            self.observer.cooling(station, watch.median("temperature_c"), until_c)
            pause(exchanger.clock, self.interrupts, 1.0)

    def settle(self, cleared: Cleared) -> None:
        """After a run, note where the shaft comes to rest. Whatever is amiss is found before the next."""
        deadline_s = self.exchanger.clock.now() + _SETTLE_WITHIN_S
        with contextlib.suppress(Refused, LinkDown):
            while True:
                watch = look(self.exchanger, cleared.board)
                if stands_still(cleared.station, cleared.board, watch) or watch.ended_s > deadline_s:
                    break
                self.interrupts.check()
            cleared.origin.note_rest(watch)

    def play(
        self,
        cleared: Cleared,
        tape: Tape,
        writer: RunWriter,
        *,
        after_a_run: bool,
        when_orphaned: Callable[[], None],
        more_chores: Sequence[Chore] = (),
    ) -> None:
        """One run. Returns if it completed and STOP was confirmed; raises otherwise, with its evidence written."""
        start = None
        while start is None or self._needs_countdown(cleared.station):
            self.warn(cleared.station)
            start = recheck(self.exchanger, cleared, tape, after_a_run=after_a_run)
        loop = Loop(self.exchanger, cleared.station, cleared.board, cleared.origin.position_rev, tape, start)
        self.interrupts.check()
        self._mark_running(writer, cleared, loop)
        recorder = Recorder(loop.ring, writer)

        def show() -> None:
            rows = loop.ring.latest(math.ceil(_SHOW_EVERY_S * tape.rate_hz))
            self.observer.progress(
                Progress(writer.files.name, cleared.station, tape, cleared.origin.position_rev, rows)
            )

        def finish_alone(ending: Ending) -> None:
            try:
                if not ending.stop_confirmed:
                    self.observer.unconfirmed()
                recorder.finish(ending)
                when_orphaned()
            finally:
                self.observer.orphaned(writer.files.json, ending.stop_confirmed)

        chores = [Chore(recorder.save, SAVE_EVERY_S, None), Chore(show, _SHOW_EVERY_S, 0.2), *more_chores]
        with contextlib.ExitStack() as stack:
            lookout = stack.enter_context(contextlib.closing(Lookout(self.interrupts)))
            if self.own_process:
                process = LoopProcess(loop, lookout, finish_alone)
                stack.callback(process.end)
                ending = process.wait(self.exchanger, chores)
            else:
                with doing(chores, lookout):
                    ending = loop.run(lookout)
            self._warned = cleared.station.can_id, self.exchanger.clock.now()
            self._conclude(ending, recorder, writer)

    def _mark_running(self, writer: RunWriter, cleared: Cleared, loop: Loop) -> None:
        started = datetime.datetime.fromtimestamp(self.exchanger.clock.wall()).astimezone()
        try:
            writer.update(
                status="running",
                started=started.isoformat(timespec="milliseconds"),
                origin_rev=cleared.origin.position_rev,
                simulated=cleared.board.simulated,
                board=dataclasses.asdict(cleared.board),
                gains=dataclasses.asdict(effective_gains(cleared.station, cleared.board)),
                sent={
                    "watchdog_s": WATCHDOG_S,
                    "velocity_limit": loop.template.limit,
                    "accel_limit": loop.template.limit,
                    "ilimit_scale": loop.template.ilimit_scale,
                },
                preflight={
                    "board_ms": cleared.origin.board_ms,
                    "voltage_v": cleared.watch.median("voltage_v"),
                    "temperature_c": cleared.watch.median("temperature_c"),
                    "round_trip_median_s": statistics.median(cleared.watch.round_trips_s),
                    "findings": [dataclasses.asdict(finding) for finding in cleared.findings],
                },
            )
        except OSError as error:
            raise cannot_store(writer.files.folder, error) from error

    def _conclude(self, ending: Ending, recorder: Recorder, writer: RunWriter) -> None:
        """Whatever else goes wrong here, an unconfirmed STOP is what gets reported."""
        self.interrupts.received = ending.signals or self.interrupts.received
        folder, failure = writer.files.folder, _failure(ending, writer)
        if not ending.stop_confirmed:
            self.observer.unconfirmed()
        try:
            recorder.finish(ending)
        except Exception as error:
            lost = f"The evidence could not be finished ({error}). The samples are in {writer.files.journal}: "
            lost += f"mend the cause, then run: {recover_command(folder)}"
            failure = _adding(failure, Aborted if isinstance(error, OSError) else AcquireError, lost)
        else:
            if writer.files.folder != folder:
                moved = f"{folder} could not take the evidence. It is in {writer.files.folder}: move it somewhere safe."
                failure = _adding(failure, Aborted, moved)
        try:
            self.observer.run_ended(writer.files.json)
        finally:
            if failure:
                raise failure


def _failure(ending: Ending, writer: RunWriter) -> AcquireError | None:
    abort = ending.abort
    if abort is None:
        return None
    story = f"{writer.files.name} was aborted at {abort['t_s']:.2f} s ({abort['reason']}): {abort['detail']}."
    if not ending.stop_confirmed:
        unconfirmed = StopNotConfirmed(f"Board {writer.record['can_id']} did not confirm STOP. {story}")
        unconfirmed.can_id = writer.record["can_id"]
        return unconfirmed
    if abort["reason"] == "signal":
        return Interrupted(ending.signals[0] if ending.signals else signal.SIGTERM)
    return (AcquireError if abort["reason"] == "error" else Aborted)(f"{story} STOP was confirmed.")


def _adding(failure: AcquireError | None, otherwise: type[AcquireError], more: str) -> AcquireError:
    if failure is None:
        return otherwise(f"STOP was confirmed. {more}")
    failure.add_note(more)
    return failure
