"""A recording by itself: no station, no bus and no lock."""

import math
import signal
from pathlib import Path
from typing import Any

from acquire.bench.filming import Filming
from acquire.bench.flags import RecordFlags
from acquire.bench.provenance import command_record, leftover_findings
from acquire.bench.wiring import chosen_clock
from acquire.errors import Aborted, AcquireError, BadInput, Interrupted, Refused
from acquire.evidence import naming
from acquire.evidence.files import RunFiles
from acquire.evidence.recording import RecordingWriter
from acquire.plan.recording import RecordingRequest
from acquire.session import events
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts, count_down

_LEAST_OPEN_ENDED_S = 10.0  # With no duration, the disk must have room for this much.


def record(
    kind: str,
    request: RecordingRequest,
    flags: RecordFlags,
    options: dict[str, Any],
    observer: Observer,
    interrupts: Interrupts,
) -> list[Path]:
    folder, clock = flags.out or naming.default_folder(), chosen_clock(fast=flags.fast)
    _check_input(request, flags, folder)
    for finding in leftover_findings(folder):
        observer(events.Notice(finding))
    paths: list[Path] = []
    try:
        with Filming(request, clock, observer, dry_run=flags.dry_run, inject=flags.inject) as filming:
            room = naming.lack_of_room(folder, filming.bytes_for(request.duration_s or _LEAST_OPEN_ENDED_S))
            if findings := [*filming.findings(interrupts), *room]:
                raise Refused(*findings)
            count_down(clock, interrupts, flags.countdown, lambda seconds: observer(events.Countdown(None, seconds)))
            facts = {"kind": kind, "run": None, "can_id": None, "note": flags.note, "options": options}
            writer = filming.start(folder, flags.name or kind, facts | command_record(), count_up=not flags.name)
            paths.append(writer.files.json)
            _film(filming, writer, request, observer, interrupts)
    except AcquireError as error:
        error.runs = paths
        raise
    return paths


def _check_input(request: RecordingRequest, flags: RecordFlags, folder: Path) -> None:
    if flags.fast and not request.duration_s:
        raise BadInput("--fast needs --duration-s, or it would fill the disk.")
    naming.check_writable(folder)
    if flags.name is not None:
        naming.check_name(flags.name)
        if naming.is_taken(files := RunFiles(folder, flags.name)):
            raise naming.name_taken(files)


def _film(
    filming: Filming, writer: RecordingWriter, request: RecordingRequest, observer: Observer, interrupts: Interrupts
) -> None:
    def between_looks() -> None:
        interrupts.check()
        observer(events.RecordingProgress(writer.files.name, request, writer.journal.rows()))

    due_s = filming.camera.stop_in(request.duration_s) if request.duration_s else math.inf
    interrupted = None
    try:
        failed = filming.await_end(due_s, between_looks)
    except Interrupted as error:
        failed = filming.await_end(filming.camera.stop_in(0.0))
        interrupted = error if request.duration_s or error.signal_number != signal.SIGINT else None
    if failed:
        filming.end(writer, failed.reason, str(failed))
        raise Aborted(f"{writer.files.name} was cut short: {failed}. The frames so far are kept.")
    if interrupted:
        filming.end(writer, "signal", signal.Signals(interrupted.signal_number).name)
        raise interrupted
    filming.end(writer)
