"""Running steps under one lock. A single command is a job of one step; a campaign has many."""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from acquire.bench.briefing import briefing, limp_neighbours
from acquire.bench.clearance import clearance_findings
from acquire.bench.filming import MARGIN_S, Filming
from acquire.bench.flags import JobFlags
from acquire.bench.provenance import command_record, leftover_findings
from acquire.bench.resume import resumed_origin
from acquire.bench.step_records import step_records
from acquire.bench.steps import Step, check_count, smaller_plan
from acquire.bench.wiring import Connection, chosen_clock, connected
from acquire.bus.link import LinkDown
from acquire.bus.socketcan import queue_findings
from acquire.errors import Aborted, AcquireError, Finding, Refused
from acquire.evidence import naming
from acquire.evidence.record import TUNING, Record
from acquire.evidence.rows import ROW_DTYPE
from acquire.evidence.writer import BYTES_PER_ROW, RunWriter
from acquire.plan.rack import Rack
from acquire.plan.recording import RecordingRequest
from acquire.session import events
from acquire.session.checks.link import group_findings
from acquire.session.checks.origin import Origin
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts
from acquire.session.preflight import Preflight, group_tick_s, preflight, refuse_on_failure
from acquire.session.session import AxisRun, Session


class Job:
    """`run` does it all. Whatever adapts calls `play` again and again within `opened`."""

    _connection: Connection
    _session: Session

    def __init__(
        self, flags: JobFlags, rack: Rack, observer: Observer, earlier_runs: Mapping[int, Record] | None = None
    ) -> None:
        """`earlier_runs` has, for each station whose origin is to be kept, its last run."""
        self._earlier_runs = earlier_runs or {}
        self._flags = flags
        self._rack = rack
        self._observer = observer
        self._folder = flags.out or naming.default_folder()
        self._writers: list[RunWriter] = []
        self._filming: Filming | None = None
        self._origins: dict[int, Origin] = {}
        self._last_moved: list[Preflight] = []
        self._warned: set[Finding] = set()

    def run(self, steps: Sequence[Step], interrupts: Interrupts) -> list[Path]:
        with self.opened(steps, interrupts):
            return self.play(steps)

    @property
    def paths(self) -> list[Path]:
        """The JSON of every run so far. Any error that is raised carries them too."""
        return [writer.files.json for writer in self._writers if "status" in writer.record]

    def amend(self, path: Path, **facts: object) -> None:
        """Add to the record of a run that has ended."""
        try:
            next(writer for writer in self._writers if writer.files.json == path).update(**facts)
        except OSError as error:
            raise naming.cannot_store(self._folder, error) from error

    def now_s(self) -> float:
        return self._session.clock.now()

    def count_down_again(self) -> None:
        """Before the next run, however soon that comes."""
        self._session.forget_countdown()

    def tell(self, event: events.Event) -> None:
        self._observer(event)

    @contextlib.contextmanager
    def opened(self, steps: Sequence[Step], interrupts: Interrupts) -> Iterator[None]:
        """Hold the bus for these steps, or for others on their stations."""
        try:
            self._check_destination(steps)
            interrupts.check()
            with self._connected(steps, interrupts) as self._connection:
                clock, own_process = self._connection.bus.clock, self._connection.own_process
                self._session = Session(clock, interrupts, self._observer, own_process, self._flags.countdown)
                try:
                    yield
                finally:
                    self._skip_the_rest()
            interrupts.check()
        except AcquireError as error:
            error.runs = self.paths
            raise

    @contextlib.contextmanager
    def _connected(self, steps: Sequence[Step], interrupts: Interrupts) -> Iterator[Connection]:
        """The bus is let go before the recordings are sealed, and before a frozen screen is waited for."""
        flags, clock = self._flags, chosen_clock(fast=self._flags.fast)
        stations = list({it.station.can_id: it.station for step in steps for it in step.axes}.values())
        with contextlib.ExitStack() as stack:
            self._observer = stack.enter_context(contextlib.closing(events.Relay(self._observer, interrupts)))
            if flags.camera:
                request = RecordingRequest(serial=flags.camera_serial, exposure_us=flags.camera_exposure_us)
                self._filming = stack.enter_context(
                    Filming(
                        request, clock, self._observer, dry_run=flags.dry_run, inject=flags.inject, stations=stations
                    )
                )
            watch = self._filming.watch if self._filming else None
            yield stack.enter_context(connected(flags, interrupts, stations, flags.inject, clock=clock, watch=watch))

    def _check_destination(self, steps: Sequence[Step]) -> None:
        check_count(sum(len(step.runs) for step in steps))
        naming.check_writable(self._folder)
        for axis in (axis for step in steps for axis in step.axes):
            for files in naming.suffixed(self._folder, axis.stem, list(axis.runs)):
                if axis.name_was_given and naming.is_taken(files):
                    raise naming.name_taken(files)
        for finding in leftover_findings(self._folder):
            self._observer(events.Notice(finding))

    def play(self, steps: Sequence[Step], *, briefed: bool = False) -> list[Path]:
        """Check, store and play these steps. Returns the JSON of each of their runs."""
        self.settle()
        stations, planned = self.check(steps), self._write_plans(steps)
        if steps[0].campaign and not briefed:
            seconds = [sum(tape.duration_s for tape in step.runs.values()) for step in steps]
            self.tell(events.Overview([(step.kind, step.station, s) for step, s in zip(steps, seconds, strict=True)]))
        for index, (step, writers) in enumerate(zip(steps, planned, strict=True)):
            self.settle()
            group = [self._cooled(axis, stations[axis.station.can_id], steps[index:]) for axis in step.axes]
            if not briefed:
                self.brief(step, {each.station.can_id: each for each in group})
            self._session.countdown(events.Lineup.of([(axis.station, axis.is_held) for axis in step.axes]))
            self._play_runs(group, step, writers)
        return [writer.files.json for writers in planned for run in writers for writer in run]

    def _cooled(self, axis: Step, checked: Preflight, remaining: Sequence[Step]) -> Preflight:
        if axis.cool_to_c is None:
            return checked
        self._session.cool(checked, axis.cool_to_c)
        try:
            return self._preflight([axis], self._own_findings(remaining), checked.origin)
        except Refused as refused:
            if not remaining[0].partners:
                raise
            raise Refused(*(finding.of_board(axis.station.can_id) for finding in refused.findings)) from refused

    def check(self, all_steps: Sequence[Step]) -> dict[int, Preflight]:
        """Every station is checked, and gets its origin, before the first moves. No campaign fails an hour in."""
        others = self._own_findings(all_steps)
        stations: dict[int, Preflight] = {}
        failures: dict[Finding, None] = {}
        axes = [(axis, len(step.axes)) for step in all_steps for axis in step.axes]
        for can_id in dict.fromkeys(axis.station.can_id for axis, _ in axes):
            steps, sizes = zip(*(each for each in axes if each[0].station.can_id == can_id), strict=True)
            origin, earlier = self._origins.get(can_id), self._earlier_runs.get(can_id)
            if earlier and not origin:
                origin = resumed_origin(earlier, self._session.clock)
            try:
                stations[can_id] = self._preflight(steps, others, origin, will_cool=bool(steps[0].campaign))
                self._origins[can_id] = stations[can_id].origin
            except Refused as refused:
                for finding in refused.findings:
                    is_named = (steps[0].campaign or max(sizes) > 1) and finding not in others
                    failures[finding.of_board(can_id) if is_named else finding] = None
            self._session.interrupts.check()
        if failures:
            raise Refused(*failures)
        refuse_on_failure(list(_rate_findings(all_steps, stations)))
        refuse_on_failure(clearances := clearance_findings(all_steps, stations, self._rack))
        for finding in (finding for finding in clearances if finding not in self._warned):
            self._warned.add(finding)
            self._observer(events.Notice(finding))
        return stations

    def _own_findings(self, remaining: Sequence[Step]) -> list[Finding]:
        tapes = [tape for step in remaining for tape in step.runs.values()]
        rows = sum(
            len(step.axes) * max(len(it.runs[suffix]) for it in step.axes) for step in remaining for suffix in step.runs
        )
        needed_bytes: float = rows * BYTES_PER_ROW
        findings, adapter = list(self._connection.findings), self._connection.adapter
        if adapter["interface"] == "socketcan":
            findings += queue_findings(adapter["name"], max(len(step.axes) for step in remaining))
        if self._filming:
            needed_bytes += self._filming.bytes_for(sum(tape.duration_s + 4 * MARGIN_S for tape in tapes))
            findings += self._filming.findings(self._session.interrupts)
        return findings + naming.lack_of_room(self._folder, needed_bytes)

    def _preflight(
        self,
        steps: Sequence[Step],
        others: Sequence[Finding],
        origin: Origin | None,
        *,
        will_cool: bool = False,
    ) -> Preflight:
        return preflight(
            self._connection.bus.behind(steps[0].station.can_prefix),
            steps[0].station,
            [tape for step in steps for tape in step.distinct_tapes],
            others,
            origin=origin,
            shrink=functools.partial(smaller_plan, steps),
            example=self._rack.is_example,
            will_cool=will_cool,
            is_tuning=steps[0].purpose == TUNING,
        )

    def _write_plans(self, steps: Sequence[Step]) -> list[list[tuple[RunWriter, ...]]]:
        """By step, then by run, then by axis."""
        shared = command_record(self._folder) | {"adapter": self._connection.adapter}
        planned = []
        try:
            for step in steps:
                planned.append(by_run := list(zip(*map(self._reserve, step.axes), strict=True)))
                for suffix, writers in zip(step.runs, by_run, strict=True):
                    records = step_records(step, suffix, [it.files.name for it in writers], dry_run=self._flags.dry_run)
                    for writer, axis, record in zip(writers, step.axes, records, strict=True):
                        writer.record = record | shared
                        writer.plan(axis.runs[suffix])
        except OSError as error:
            raise naming.cannot_store(self._folder, error) from error
        return planned

    def _reserve(self, axis: Step) -> list[RunWriter]:
        count_up = not axis.name_was_given
        reserved = naming.reserve(self._folder, axis.stem, list(axis.runs), ROW_DTYPE, count_up=count_up)
        writers = [RunWriter(files, journal, {}) for files, journal in reserved]
        self._writers += writers
        return writers

    def brief(self, step: Step, checked: Mapping[int, Preflight], outline: Mapping[str, str] | None = None) -> None:
        """With an `outline`, the step stands for runs that are not planned yet, and that go no further."""
        group = [checked[axis.station.can_id] for axis in step.axes]
        self._observer(briefing(step, group, self._folder, outline))
        for each in group:
            for finding in each.findings:
                is_own = step.partners and finding not in self._connection.findings
                self._observer(events.Notice(finding.of_board(each.station.can_id) if is_own else finding))
        for finding in limp_neighbours(step):
            self._observer(events.Notice(finding))

    def _play_runs(self, group: list[Preflight], step: Step, by_run: Sequence[Sequence[RunWriter]]) -> None:
        session = self._session
        for number, (suffix, writers) in enumerate(zip(step.runs, by_run, strict=True)):
            self.settle()
            axes = zip(group, step.axes, writers, strict=True)
            runs = [
                AxisRun(checked, it.runs[suffix], writer, it.is_held, it.is_escorted) for checked, it, writer in axes
            ]
            with _aborting_if(number > 0), contextlib.ExitStack() as stack:
                filming = self._filming
                tasks = [stack.enter_context(filming.beside(writers[0], session.interrupts))] if filming else []
                session.play(runs, after_a_run=number > 0, when_orphaned=self._skip_the_rest, more_tasks=tasks)
            self._last_moved = group
            session.interrupts.check()

    def settle(self) -> float:
        """Wait for any shafts that have just moved. Returns where the first rests, in rad from its origin."""
        group, self._last_moved = self._last_moved, []
        rests_rad = [
            (self._session.settle(each) - each.origin.position_rev) * each.station.conversion.rad_per_rev
            for each in group
        ]
        return next(iter(rests_rad), math.nan)

    def _skip_the_rest(self) -> None:
        for writer in self._writers:
            writer.skip()


def _rate_findings(steps: Sequence[Step], stations: Mapping[int, Preflight]) -> Iterator[Finding]:
    rates_hz: dict[frozenset[int], int] = {}
    for step in (each for each in steps if each.partners):
        can_ids = frozenset(axis.station.can_id for axis in step.axes)
        rates_hz[can_ids] = max(rates_hz.get(can_ids, 0), *(tape.rate_hz for tape in step.distinct_tapes))
    for can_ids, rate_hz in rates_hz.items():
        yield from group_findings(group_tick_s([stations[each] for each in can_ids]), len(can_ids), rate_hz)


@contextlib.contextmanager
def _aborting_if(has_moved: bool) -> Iterator[None]:
    """A refusal promises that the step moved nothing, so once it has moved, one counts as an abort."""
    try:
        yield
    except (Refused, LinkDown) as error:
        if not has_moved:
            raise
        raise Aborted(f"The last run's STOP was confirmed, and the rest were not started: {error}") from error
