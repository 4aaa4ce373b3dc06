"""Running steps under one lock. A single command is a job of one step; a campaign has many."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from acquire.bench.filming import MARGIN_S, Filming
from acquire.bench.flags import JobFlags
from acquire.bench.provenance import command_record, leftover_findings
from acquire.bench.resume import resumed_origin
from acquire.bench.steps import Step, check_count, smaller_plan
from acquire.bench.wiring import Connection, chosen_clock, connected
from acquire.bus.link import LinkDown
from acquire.errors import Aborted, AcquireError, Finding, Refused
from acquire.evidence import naming
from acquire.evidence.record import Record
from acquire.evidence.rows import ROW_DTYPE
from acquire.evidence.writer import BYTES_PER_ROW, RunWriter
from acquire.plan.rack import Rack
from acquire.plan.recording import RecordingRequest
from acquire.safety.limits import effective_gains
from acquire.session import events
from acquire.session.checks.origin import Origin
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts
from acquire.session.preflight import Preflight, preflight
from acquire.session.session import Session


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
        self._last_moved: Preflight | None = None

    def run(self, steps: Sequence[Step], interrupts: Interrupts) -> list[Path]:
        with self.opened(steps, interrupts):
            return self.play(steps)

    @property
    def paths(self) -> list[Path]:
        """The JSON of every run so far. Any error that is raised carries them too."""
        return [writer.files.json for writer in self._writers if "status" in writer.record]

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
        stations = list({step.station.can_id: step.station for step in steps}.values())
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
        for step in steps:
            for files in naming.suffixed(self._folder, step.stem, list(step.runs)):
                if step.name_was_given and naming.is_taken(files):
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
            checked = stations[step.station.can_id]
            if step.cool_to_c is not None:
                self._session.cool(checked, step.cool_to_c)
                checked = self._preflight([step], self._own_findings(steps[index:]), checked.origin)
            if not briefed:
                self.brief(step, checked)
            self._session.countdown(step.station)
            self._play_runs(checked, step, writers)
        return [writer.files.json for writers in planned for writer in writers]

    def check(self, all_steps: Sequence[Step]) -> dict[int, Preflight]:
        """Every station is checked, and gets its origin, before the first moves. No campaign fails an hour in."""
        others = self._own_findings(all_steps)
        stations: dict[int, Preflight] = {}
        failures: dict[Finding, None] = {}
        for can_id in dict.fromkeys(step.station.can_id for step in all_steps):
            steps = [step for step in all_steps if step.station.can_id == can_id]
            origin, earlier = self._origins.get(can_id), self._earlier_runs.get(can_id)
            if earlier and not origin:
                origin = resumed_origin(earlier, self._session.clock)
            try:
                stations[can_id] = self._preflight(steps, others, origin, will_cool=bool(steps[0].campaign))
                self._origins[can_id] = stations[can_id].origin
            except Refused as refused:
                for finding in refused.findings:
                    named = dataclasses.replace(finding, message=f"CAN {can_id}: {finding.message}")
                    failures[named if steps[0].campaign and finding not in others else finding] = None
            self._session.interrupts.check()
        if failures:
            raise Refused(*failures)
        return stations

    def _own_findings(self, remaining: Sequence[Step]) -> list[Finding]:
        tapes = [tape for step in remaining for tape in step.runs.values()]
        needed_bytes: float = sum(map(len, tapes)) * BYTES_PER_ROW
        findings = list(self._connection.findings)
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
        )

    def _write_plans(self, steps: Sequence[Step]) -> list[list[RunWriter]]:
        shared = command_record(self._folder) | {"adapter": self._connection.adapter}
        planned = []
        try:
            for step in steps:
                count_up = not step.name_was_given
                reserved = naming.reserve(self._folder, step.stem, list(step.runs), ROW_DTYPE, count_up=count_up)
                writers = [RunWriter(files, journal, {}) for files, journal in reserved]
                self._writers += writers
                planned.append(writers)
                for writer, (suffix, tape) in zip(writers, step.runs.items(), strict=True):
                    writer.record = _step_record(step, suffix, self._flags.dry_run) | shared
                    writer.plan(tape)
        except OSError as error:
            raise naming.cannot_store(self._folder, error) from error
        return planned

    def brief(self, step: Step, checked: Preflight, outline: Mapping[str, str] | None = None) -> None:
        """With an `outline`, the step stands for runs that are not planned yet, and that go no further."""
        board, tapes = checked.board, list(step.runs.values())
        gains = effective_gains(step.station, board)
        off_rad = (
            checked.watch.median("position_rev") - checked.origin.position_rev
        ) * step.station.conversion.rad_per_rev
        self._observer(
            events.Briefing(
                step.kind, step.station, board.serial, board.simulated, gains, tapes, self._folder, off_rad, outline
            )
        )
        for finding in checked.findings:
            self._observer(events.Notice(finding))

    def _play_runs(self, checked: Preflight, step: Step, writers: list[RunWriter]) -> None:
        session = self._session
        for number, (tape, writer) in enumerate(zip(step.runs.values(), writers, strict=True)):
            self.settle()
            with _aborting_if(number > 0), contextlib.ExitStack() as stack:
                filming = self._filming
                tasks = [stack.enter_context(filming.beside(writer, session.interrupts))] if filming else []
                session.play(
                    checked, tape, writer, after_a_run=number > 0, when_orphaned=self._skip_the_rest, more_tasks=tasks
                )
            self._last_moved = checked
            session.interrupts.check()

    def settle(self) -> float:
        """Wait for the shaft that has just moved, if one has. Returns where it rests, in rad from its origin."""
        checked, self._last_moved = self._last_moved, None
        if checked is None:
            return math.nan
        return (self._session.settle(checked) - checked.origin.position_rev) * checked.station.conversion.rad_per_rev

    def _skip_the_rest(self) -> None:
        for writer in self._writers:
            writer.skip()


@contextlib.contextmanager
def _aborting_if(has_moved: bool) -> Iterator[None]:
    """A refusal promises that the step moved nothing, so once it has moved, one counts as an abort."""
    try:
        yield
    except (Refused, LinkDown) as error:
        if not has_moved:
            raise
        raise Aborted(f"The last run's STOP was confirmed, and the rest were not started: {error}") from error


def _step_record(step: Step, suffix: str, dry_run: bool) -> Record:
    station = dataclasses.asdict(step.station)
    del station["sim"]  # Whatever analyses evidence must not be able to look up the answers.
    return {
        "kind": step.kind,
        "can_id": step.station.can_id,
        "note": step.options["note"],
        "simulated": dry_run or None,
        "options": step.options,
        "purpose": step.purpose,
        "role": None if step.purpose else step.role,
        "campaign": step.campaign and step.campaign | {"run": suffix},
        "camera": None,
        "station": station,
    }
