"""A camera for the length of a command, real or simulated, and the recordings made with it."""

import contextlib
import datetime
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acquire.bench.wiring import simulation_seed
from acquire.camera.capture import CameraFailed
from acquire.camera.process import LOOK_EVERY_S, CameraProcess
from acquire.clock import Clock
from acquire.errors import Aborted, AcquireError, Finding, Refused, StopNotConfirmed
from acquire.evidence import naming
from acquire.evidence.record import Record
from acquire.evidence.recording import RESERVE_BYTES, STAMP_DTYPE, RecordingWriter
from acquire.evidence.writer import RunWriter
from acquire.plan.command_lines import recover_command
from acquire.plan.recording import RecordingRequest
from acquire.plan.station import Station
from acquire.safety.abort import Abort
from acquire.session import events
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts
from acquire.session.host.supervisor import PeriodicTask
from acquire.sim.camera import SimCamera
from acquire.sim.faults import parse_injection

if TYPE_CHECKING:
    from acquire.sim.board import SimBoard

MARGIN_S = 0.5  # Filmed before a run, and after it.
_FROM_THE_RUN = ("can_id", "command_id", "planned", "order", "note", "options", "command_line", "software")


class Filming:
    """As a context, it gives the camera back and seals the recordings, which takes seconds a minute."""

    def __init__(
        self,
        request: RecordingRequest,
        clock: Clock,
        observer: Observer,
        *,
        dry_run: bool,
        inject: Sequence[str],
        stations: Sequence[Station] = (),
    ) -> None:
        self._request = request
        self._clock = clock
        self._observer = observer
        self._writers: list[RecordingWriter] = []
        injections = list(map(parse_injection, inject))
        self._simulated = SimCamera(request, stations, clock, injections, simulation_seed()) if dry_run else None
        self.camera = CameraProcess(request, clock, self._simulated.plug_in if self._simulated else None)

    def __enter__(self) -> "Filming":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.camera.close()
        unsealed = []
        for writer in self._writers:
            with contextlib.closing(writer.journal), contextlib.suppress(OSError):
                # Nothing may hold up the warning to cut the power.
                if not isinstance(error, StopNotConfirmed) and writer.record["status"] != "running":
                    self._observer(events.Sealing(writer.files.npz))
                    writer.seal()
                    continue
            unsealed.append(writer.files)
        if unsealed:
            words = f"{unsealed[0].name} is not finished. Its frames are kept: {recover_command(unsealed[0].folder)}"
            if error is None:
                raise Aborted(words)
            error.add_note(words)

    def watch(self, board: "SimBoard") -> None:
        if self._simulated:
            self._simulated.shafts.watch(board)

    def bytes_for(self, duration_s: float) -> float:
        return duration_s * self._request.fps * self._request.frame_bytes + RESERVE_BYTES

    def findings(self, interrupts: Interrupts) -> Sequence[Finding]:
        """Waits until the camera is ready, or is known not to be."""
        try:
            self.camera.await_ready(interrupts.check)
        except Refused as refused:
            return refused.findings
        return ()

    def start(self, folder: Path, stem: str, record: Record, *, count_up: bool = False) -> RecordingWriter:
        started = datetime.datetime.fromtimestamp(self._clock.wall()).astimezone().isoformat(timespec="milliseconds")
        record = record | self.camera.facts | {"simulated": self._simulated is not None, "started": started}
        if self._simulated:
            self._simulated.note_recording()
        try:
            with contextlib.ExitStack() as undo:
                ((files, journal),) = naming.reserve(folder, stem, [""], STAMP_DTYPE, count_up=count_up)
                writer = RecordingWriter(files, journal, record)
                undo.callback(writer.discard)
                self.camera.start(writer)
                undo.pop_all()
        except OSError as error:
            raise naming.cannot_store(folder, error) from error
        self._writers.append(writer)
        return writer

    def await_end(self, due_s: float, between_looks: Callable[[], None] = lambda: None) -> CameraFailed | None:
        try:
            self.camera.look()
            while self.camera.recording:
                self.camera.wait(due_s)
                between_looks()
        except CameraFailed as failed:
            return failed
        return None

    def end(self, writer: RecordingWriter, reason: str | None = None, detail: str = "") -> None:
        with contextlib.suppress(OSError):  # Sealing writes it again, and reports it if that fails too.
            writer.end(reason, detail)
            self._observer(events.RecordingEnded(writer.files.json))

    @contextlib.contextmanager
    def beside(self, run: RunWriter, interrupts: Interrupts) -> Iterator[PeriodicTask]:
        """Film from before a run until after it. The task aborts the run if the camera fails."""
        record = {"kind": "record", "run": run.files.json.name} | {key: run.record[key] for key in _FROM_THE_RUN}
        writer = self.start(run.files.folder, run.files.camera.name, record)
        try:
            self._lead_in(writer, interrupts)
            run.record["camera"] = writer.files.json.name
            yield PeriodicTask(self._check, LOOK_EVERY_S, None)
        except StopNotConfirmed:
            raise
        except AcquireError:
            self._lead_out(writer, run)
            raise
        if failed := self._lead_out(writer, run):
            raise Aborted(f"{run.files.name} ran, and STOP was confirmed. Its recording was cut short: {failed}.")

    def _lead_in(self, writer: RecordingWriter, interrupts: Interrupts) -> None:
        due_s = self._clock.now() + MARGIN_S
        with contextlib.suppress(CameraFailed):
            while self._clock.now() < due_s or not len(writer.journal.rows()):
                self.camera.wait(due_s)
                interrupts.check()
        self.camera.await_ready(interrupts.check)

    def _lead_out(self, writer: RecordingWriter, run: RunWriter) -> CameraFailed | None:
        moved = run.record["status"] != "planned"
        failed = self.await_end(self.camera.stop_in(MARGIN_S if moved else 0.0))
        if moved:
            self.end(writer, failed.reason if failed else None, str(failed))
        else:
            run.record["camera"] = None
            self._writers.remove(writer)
            writer.discard()
        return failed

    def _check(self) -> None:
        try:
            self.camera.look()
        except CameraFailed as failed:
            raise Abort("camera", f"the camera failed: {failed}") from failed
