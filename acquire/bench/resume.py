"""Going on with a campaign: what its last attempt left to do, and the origins that it took."""

import contextlib
import dataclasses
import datetime
import math
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from acquire.bench.steps import Step
from acquire.clock import Clock
from acquire.errors import BadInput
from acquire.evidence import naming
from acquire.evidence.files import RunFiles
from acquire.evidence.integrity import damaged_files
from acquire.evidence.record import Record, read_record
from acquire.evidence.run import conversion_of
from acquire.evidence.verdict import USABLE, judge
from acquire.plan.tape import Tape
from acquire.plan.tape_text import tape_sha256
from acquire.session.checks.origin import Origin


class Remainder(NamedTuple):
    steps: list[Step]
    last_runs: dict[int, Record]  # Of each station that has moved.
    attempt: list[Record]
    done: set[
        tuple[int, int, str, str]
    ]  # The step, station, suffix and tape of each run that need not be played again.


def latest_folder(steps: list[Step], *, dry_run: bool) -> Path:
    """Where a campaign last left evidence by default: it may have been another day."""
    for folder in sorted(naming.DEFAULT_ROOT.glob("*/"), reverse=True):
        if _attempts(steps, folder, dry_run):
            return folder
    return naming.DEFAULT_ROOT


def _attempts(steps: list[Step], folder: Path, dry_run: bool) -> dict[Path, Record]:
    """The folder's runs of this campaign on these stations. A rehearsal is no attempt at the real thing."""
    records = {}
    for path in filter(Path.is_file, folder.glob("*.json")):
        with contextlib.suppress(BadInput):
            records[path] = read_record(path)
    wanted = {((step.campaign or {})["name"], step.station.can_id, dry_run) for step in steps}
    return {
        path: record
        for path, record in records.items()
        if record.get("campaign")
        and (record["campaign"]["name"], record["can_id"], bool(record["adapter"]["simulation"])) in wanted
    }


def remainder(steps: list[Step], folder: Path, *, dry_run: bool) -> Remainder:
    """Leave out the runs that the latest attempt in this folder left whole and usable, with the very same tape."""
    records = _attempts(steps, folder, dry_run)
    if not records:
        raise BadInput(
            f"--resume: {folder} holds no run of the campaign {(steps[0].campaign or {})['name']} on these stations. "
            "Check --out, --can-id and --dry-run."
        )
    began = max(record["campaign"]["began"] for record in records.values())
    records = {path: record for path, record in records.items() if record["campaign"]["began"] == began}
    done = {
        (record["campaign"]["step"], record["can_id"], record["campaign"]["run"], record["tape"]["sha256"])
        for path, record in records.items()
        if judge(record, damaged_files(RunFiles.beside(path), record)).name == USABLE
    }
    remaining = []
    for step in steps:
        campaign = (step.campaign or {}) | {"began": began}
        if runs := runs_left(step, done):  # The aborted run keeps its name, so its second attempt counts up.
            remaining.append(dataclasses.replace(step, runs=runs, name_was_given=False, campaign=campaign))
    moved = sorted((record for record in records.values() if "board" in record), key=_started_wall)
    return Remainder(remaining, {record["can_id"]: record for record in moved}, list(records.values()), done)


def runs_left(step: Step, done: Container[tuple[int, int, str, str]]) -> dict[str, Tape]:
    key = (step.campaign or {})["step"], step.station.can_id
    return {suffix: tape for suffix, tape in step.runs.items() if (*key, suffix, tape_sha256(tape)) not in done}


def _started_wall(record: Record) -> float:
    return datetime.datetime.fromisoformat(record["started"]).timestamp()


def resumed_origin(record: Record, clock: Clock) -> Origin:
    """An abort leaves the shaft anywhere in its travel, if its boot is known. A whole run leaves it by the origin."""
    board, board_ms = record["board"], record["preflight"].get("board_ms")
    lag_rev = (record.get("tracking", {}).get("error_max_rad") or 0.0) / conversion_of(record).rad_per_rev
    may_be_anywhere = record["status"] != "complete" and board_ms is not None
    return Origin(
        position_rev=record["origin_rev"],
        serial=board["serial"],
        home_state=board["home_state"],
        rested_within_rev=math.inf if may_be_anywhere else lag_rev,
        board_ms=None if record["adapter"]["simulation"] else board_ms,  # Each dry run boots a board of its own.
        seen_s=clock.now() - (clock.wall() - _started_wall(record)),
    )
