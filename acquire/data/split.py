"""Which runs may teach the twin, and which may only judge it. It is decided before any data is looked at."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, Literal

from acquire.evidence.record import default_role, moves_together
from acquire.review.ledger import Entry, Ledger

Role = Literal["train", "held_out", "stop", "backlash", "limb", "left_out"]


def role_of(entry: Entry) -> Role:
    """A twin has no stop to touch, so a run that seeks one cannot be replayed. A filmed staircase gives a term."""
    if entry.left_out_because:
        return "left_out"
    if entry.is_imported:
        return "train" if entry.record["role"] == "train" else "held_out"
    if any(segment["until"] == "contact" for segment in entry.record["segments"]):
        return "stop"
    if moves_together(entry.record):  # It is held out too, but only the whole limb can replay it.
        return "limb"
    if entry.record["kind"] == "staircase" and entry.filmed_by and not entry.record["options"].get("role"):
        return "backlash"
    return "train" if (entry.record.get("role") or default_role(entry.record["kind"])) == "train" else "held_out"


def in_role(entries: Sequence[Entry], role: Role) -> list[Entry]:
    return [entry for entry in entries if role_of(entry) == role]


def hashes_of(entry: Entry) -> dict[str, Any]:
    hashes = {key: entry.record.get(key) for key in ("json_sha256", "npz_sha256")}
    return {"name": entry.label, **hashes, "tape_sha256": entry.record.get("tape", {}).get("sha256")}


def declared_split(ledger: Ledger) -> dict[str, Any]:
    """A file too damaged to say what it is counts as a run. The digest is of `runs`, as compact and sorted JSON."""
    runs = [
        hashes_of(entry)
        | {key: entry.record.get(key) for key in ("can_id", "simulated", "kind")}
        | ({"imported": True, "motor": entry.record["motor"]} if entry.is_imported else {})
        | ({"group_id": entry.record["group_id"]} if entry.record.get("group_id") else {})
        | {"role": role_of(entry).replace("limb", "held_out"), "reason": entry.left_out_because}
        for entry in sorted(ledger.everything, key=lambda entry: entry.label)
        if entry.is_run or entry.is_imported or not entry.record
    ]
    canonical = json.dumps(runs, sort_keys=True, separators=(",", ":"))
    return {"digest": hashlib.sha256(canonical.encode()).hexdigest(), "runs": runs}
