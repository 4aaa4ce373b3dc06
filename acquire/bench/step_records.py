"""What the evidence says of a run before it moves."""

import dataclasses
import uuid
from collections.abc import Sequence

from acquire.bench.steps import Step
from acquire.evidence.record import Record
from acquire.plan.tape_text import tape_sha256


def step_records(step: Step, suffix: str, names: Sequence[str], *, dry_run: bool) -> list[Record]:
    """One for each axis. `names` are those of their files."""
    group: Record = {"group_id": None, "group": None}
    if step.partners:
        members = [
            {
                "can_id": axis.station.can_id,
                "name": name,
                "held": axis.is_held,
                "tape_sha256": tape_sha256(axis.runs[suffix]),
            }
            for axis, name in zip(step.axes, names, strict=True)
        ]
        group = {"group_id": uuid.uuid4().hex, "group": members}
    return [_record(axis, suffix, dry_run) | group for axis in step.axes]


def _record(step: Step, suffix: str, dry_run: bool) -> Record:
    station = dataclasses.asdict(step.station) | {"on_interrupt": step.station.first_ctrl_c}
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
