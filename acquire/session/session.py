"""One locked bus, from countdown to evidence."""

import contextlib
import dataclasses
import datetime
import functools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from acquire.bus.board import Watch
from acquire.bus.link import LinkDown
from acquire.clock import Clock
from acquire.errors import Finding, Refused
from acquire.evidence.naming import cannot_store
from acquire.evidence.writer import RunWriter
from acquire.plan.tape import Tape
from acquire.protocol.frames import WATCHDOG_S
from acquire.safety.limits import effective_gains
from acquire.safety.winding import Winding
from acquire.session import events
from acquire.session.axis import Axis
from acquire.session.checks.heat import heat_findings, winding_findings
from acquire.session.checks.link import usual_round_trip_s
from acquire.session.conclusion import finish_evidence
from acquire.session.events import Observer
from acquire.session.host.abort_signals import AbortSignals
from acquire.session.host.row_saver import SAVE_EVERY_S, RowSaver
from acquire.session.host.signals import Interrupts, count_down, pause
from acquire.session.host.supervisor import LoopProcess, PeriodicTask, run_periodically
from acquire.session.loop import Loop, LoopReport
from acquire.session.preflight import (
    Preflight,
    energised_neighbours,
    look,
    recheck,
    refuse_on_failure,
    stands_still,
)
from acquire.session.warm_start import winding_as_left

_SHOW_EVERY_S = 0.1
_COOL_WITHIN_S = 1800.0
_IDLE_S = 5.0
_SETTLE_WITHIN_S = 3.0
_LOOKS_WHILE_COOLING = 15


class AxisRun(NamedTuple):
    checked: Preflight
    tape: Tape
    writer: RunWriter
    is_held: bool = False
    is_escorted: bool = False


@dataclasses.dataclass
class Session:
    clock: Clock
    interrupts: Interrupts
    observer: Observer
    own_process: bool  # Whether the loop gets one. In virtual time it is a plain call.
    countdown_s: float = 0.0
    _announced: events.Lineup | None = None  # The stations that last moved or were counted down for.
    _announced_s: float = -math.inf
    _windings: dict[int, Winding] = dataclasses.field(default_factory=dict)  # By CAN id.

    def _needs_countdown(self, lineup: events.Lineup) -> bool:
        """After any pause, whether for cooling, the disk or a frozen screen, people may have come close again."""
        is_the_same = self._announced is not None and self._announced.ids == lineup.ids
        return bool(self.countdown_s) and (not is_the_same or self.clock.now() - self._announced_s > _IDLE_S)

    def _announce(self, lineup: events.Lineup) -> None:
        self._announced, self._announced_s = lineup, self.clock.now()

    def forget_countdown(self) -> None:
        self._announced = None

    def countdown(self, lineup: events.Lineup) -> None:
        """Count down, unless these very motors have just moved, with these very ones held."""

        def show(seconds_left: int) -> None:
            self._announce(lineup)
            self.observer(
                events.Countdown(lineup.moving[0], seconds_left, events.Lineup(lineup.moving[1:], lineup.held))
            )

        if self._needs_countdown(lineup):
            count_down(self.clock, self.interrupts, self.countdown_s, show)

    def cool(self, checked: Preflight, until_c: float) -> None:
        """Wait for the board to reach this temperature, and for the motor to be as far under its own limit."""
        headroom_c = checked.station.limits.max_temperature_c - until_c
        remedy = "Cool it, or raise cool_to_c; then use --resume."
        self._wait(
            checked, until_c, lambda watch: heat_findings(checked.station, checked.board, watch, headroom_c), remedy
        )

    def _rest_winding(self, run: AxisRun) -> Winding:
        """A run waits for room to warm in."""
        checked, works_hard = run.checked, run.tape.works_hard
        if (can_id := checked.station.can_id) not in self._windings:
            self._windings[can_id] = winding_as_left(checked, run.writer.files.folder, self.clock)
        winding = self._windings[can_id]
        until_c = winding.ready_c(works_hard=works_hard)
        if winding.temperature_c(self.clock.now()) > until_c or (works_hard and winding.has_thermistor):
            self._wait(checked, until_c, lambda watch: winding_findings(winding, watch, until_c))
        return winding

    def _wait(
        self, checked: Preflight, until_c: float, too_hot: Callable[[Watch], Iterator[Finding]], remedy: str = ""
    ) -> None:
        station, board, exchanger = checked.station, checked.board, checked.exchanger
        deadline_s = exchanger.clock.now() + _COOL_WITHIN_S
        while True:
            watch = look(exchanger, board, _LOOKS_WHILE_COOLING)
            refuse_on_failure(list(checked.origin.findings(station, board, watch)))
            if (hot := next(too_hot(watch), None)) is None:
                return
            if exchanger.clock.now() > deadline_s:
                message = f"CAN {station.can_id} has not cooled in half an hour. {hot.message}"
                raise Refused(Finding("temperature", message, remedy or hot.remedy))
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
        runs: Sequence[AxisRun],
        *,
        after_a_run: bool,
        when_orphaned: Callable[[], None],
        more_tasks: Sequence[PeriodicTask] = (),
    ) -> None:
        """One run of each axis. Unless all complete and confirm STOP, it raises, with their evidence written."""
        lineup = events.Lineup.of([(run.checked.station, run.is_held) for run in runs])
        axes: list[Axis] = []
        windings = list(map(self._rest_winding, runs))
        while not axes or self._needs_countdown(lineup):
            self.countdown(lineup)
            energised = energised_neighbours([run.checked for run in runs])
            ready = functools.partial(_ready_axis, after_a_run=after_a_run, is_alone=len(runs) == 1)
            axes = list(map(ready, runs, windings))
        self.interrupts.check()
        started = datetime.datetime.fromtimestamp(self.clock.wall()).astimezone().isoformat(timespec="milliseconds")
        for run, axis in zip(runs, axes, strict=True):
            _mark_running(run, axis, started=started, energised=energised)
        loop = Loop(axes, max(usual_round_trip_s(run.checked.watch) for run in runs))
        savers = [RowSaver(axis.ring, run.writer) for run, axis in zip(runs, axes, strict=True)]

        def show() -> None:
            first, *others = map(_progress, runs, axes)
            self.observer(dataclasses.replace(first, partners=others))

        def finish_alone(report: LoopReport) -> None:
            is_confirmed = all(ending.stop_confirmed for ending in report.endings)
            try:
                if not is_confirmed:
                    self.observer(events.StopUnconfirmed())
                finish_evidence(report, savers)
                when_orphaned()
            finally:
                self.observer(events.Orphaned(runs[0].writer.files.json, is_confirmed))

        tasks = [PeriodicTask(saver.save, SAVE_EVERY_S, None) for saver in savers]
        tasks += [PeriodicTask(show, _SHOW_EVERY_S, 0.2), *more_tasks]
        with contextlib.ExitStack() as stack:
            abort_signals = stack.enter_context(contextlib.closing(AbortSignals(self.interrupts)))
            if self.own_process:
                process = LoopProcess(loop, abort_signals, finish_alone)
                stack.callback(process.end)
                report = process.wait(tasks)
            else:
                with run_periodically(tasks, abort_signals):
                    report = loop.run(abort_signals)
            self._announce(lineup)
            self._windings |= {axis.can_id: ending.winding for axis, ending in zip(axes, report.endings, strict=True)}
            self._conclude(report, savers)

    def _conclude(self, report: LoopReport, savers: Sequence[RowSaver]) -> None:
        """Whatever else goes wrong here, an unconfirmed STOP is what gets reported."""
        self.interrupts.received = report.signals or self.interrupts.received
        if not all(ending.stop_confirmed for ending in report.endings):
            self.observer(events.StopUnconfirmed())
        failure = finish_evidence(report, savers)
        try:
            for saver in savers:
                self.observer(events.RunEnded(saver.writer.files.json))
        finally:
            if failure:
                raise failure


def _ready_axis(run: AxisRun, winding: Winding, *, after_a_run: bool, is_alone: bool) -> Axis:
    checked = run.checked
    try:
        start = recheck(checked, run.tape, after_a_run=after_a_run)
    except Refused as refused:
        if is_alone:
            raise
        raise Refused(*(finding.of_board(checked.station.can_id) for finding in refused.findings)) from refused
    origin_rev, roles = checked.origin.position_rev, {"is_held": run.is_held, "is_escorted": run.is_escorted}
    return Axis(
        checked.exchanger, checked.station, checked.board, origin_rev, run.tape, start, winding=winding, **roles
    )


def _progress(run: AxisRun, axis: Axis) -> events.Progress:
    checked, rows = run.checked, axis.ring.latest(math.ceil(_SHOW_EVERY_S * run.tape.rate_hz))
    return events.Progress(run.writer.files.name, checked.station, run.tape, checked.origin.position_rev, rows)


def _mark_running(run: AxisRun, axis: Axis, **shared: object) -> None:
    checked = run.checked
    try:
        run.writer.update(
            status="running",
            **shared,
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
        raise cannot_store(run.writer.files.folder, error) from error
