"""Going on with a campaign: what its last attempt left to do, and the origins that it took."""

import collections
import contextlib
import dataclasses
import datetime
import functools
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
from acquire.evidence.order import seconds
from acquire.evidence.record import TUNING, Record, read_record
from acquire.evidence.run import conversion_of
from acquire.evidence.verdict import USABLE, judge
from acquire.plan.tape_text import tape_sha256
from acquire.session.checks.origin import Origin

# The step and the suffix of a run, and the station and the tape of each of its axes.
RunKey = tuple[int, str, tuple[tuple[int, str], ...]]


class Remainder(NamedTuple):
    steps: list[Step]
    last_runs: dict[int, Record]  # Of each station that has moved.
    attempt: list[Record]
    done: set[RunKey]  # What need not be played again.


def latest_folder(steps: list[Step], *, dry_run: bool) -> Path:
    """Where a campaign last left evidence by default: it may have been another day."""
    for folder in sorted(naming.DEFAULT_ROOT.glob("*/"), reverse=True):
        if _attempts(steps, folder, dry_run):
            return folder
    return naming.DEFAULT_ROOT


def _records(folder: Path) -> dict[Path, Record]:
    records = {}
    for path in filter(Path.is_file, folder.glob("*.json")):
        with contextlib.suppress(BadInput):
            records[path] = read_record(path)
    return records


def _attempts(steps: list[Step], folder: Path, dry_run: bool) -> dict[Path, Record]:
    """The folder's runs of this campaign on these stations. A rehearsal is no attempt at the real thing."""
    wanted = {((step.campaign or {})["name"], it.station.can_id, dry_run) for step in steps for it in step.axes}
    return {
        path: record
        for path, record in _records(folder).items()
        if record.get("campaign")
        and (record["campaign"]["name"], record["can_id"], bool(record["adapter"]["simulation"])) in wanted
    }


def _tuning(steps: list[Step], folder: Path, dry_run: bool) -> list[Record]:
    wanted = {(step.station.can_id, dry_run) for step in steps}
    tuning = (record for record in _records(folder).values() if record.get("purpose") == TUNING)
    return [record for record in tuning if (record["can_id"], bool(record["adapter"]["simulation"])) in wanted]


def remainder(steps: list[Step], folder: Path, *, dry_run: bool, tunes: bool = False) -> Remainder:
    """Leave out the runs that the latest attempt in this folder left whole and usable, with the very same tape.

    An attempt that `tunes` first may have ended there. Then it has left nothing done, but has taken an origin.
    """
    records, tuning = _attempts(steps, folder, dry_run), _tuning(steps, folder, dry_run) if tunes else []
    if not records and not tuning:
        raise BadInput(
            f"--resume: {folder} holds no run of the campaign {(steps[0].campaign or {})['name']} on these stations. "
            "Check --out, --can-id and --dry-run."
        )
    began = max((record["campaign"]["began"] for record in records.values()), default=0.0)
    records = {path: record for path, record in records.items() if record["campaign"]["began"] == began}
    usable = [it for path, it in records.items() if judge(it, damaged_files(RunFiles.beside(path), it)).name == USABLE]
    members = collections.Counter(record.get("group_id") for record in usable)
    done = {
        (it["campaign"]["step"], it["campaign"]["run"], _axes_of(it))
        for it in usable
        if not it.get("group") or members[it["group_id"]] == len(it["group"])
    }
    remaining = []
    for step in steps:
        campaign = (step.campaign or {}) | {"began": began}
        if left := what_is_left(step, done):  # The aborted run keeps its name, so its second attempt counts up.
            again = functools.partial(dataclasses.replace, name_was_given=False, campaign=campaign)
            remaining.append(left.on_every_axis(again))
    tuning = [record for record in tuning if seconds(record["planned"]) >= began]
    moved = [
        record
        for runs in (tuning, records.values())
        for record in sorted((run for run in runs if "board" in run), key=_started_wall)
    ]
    return Remainder(remaining, {record["can_id"]: record for record in moved}, list(records.values()), done)


def _axes_of(record: Record) -> tuple[tuple[int, str], ...]:
    members = tuple((each["can_id"], each["tape_sha256"]) for each in record.get("group") or ())
    return members or ((record["can_id"], record["tape"]["sha256"]),)


def what_is_left(step: Step, done: Container[RunKey]) -> Step | None:
    """A group is played again whole, if any of its axes must be."""

    def key(suffix: str) -> RunKey:
        tapes = tuple((axis.station.can_id, tape_sha256(axis.runs[suffix])) for axis in step.axes)
        return (step.campaign or {})["step"], suffix, tapes

    if not (suffixes := [suffix for suffix in step.runs if key(suffix) not in done]):
        return None
    return step.on_every_axis(lambda axis: dataclasses.replace(axis, runs={it: axis.runs[it] for it in suffixes}))


def played_s(record: Record) -> float:
    """A run that was killed, and is not recovered yet, is taken to have played its whole tape."""
    if "timing" not in record:
        return float(record["tape"]["rows"] / record["rate_hz"])
    return record["timing"]["duration_s"] or 0.0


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
