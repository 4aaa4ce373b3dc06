"""Sittings: runs that were taken together, so that the motor can be assumed to be the same in all of them."""

from collections.abc import Iterable

from acquire.data.repeats import repeats
from acquire.evidence.order import seconds
from acquire.evidence.record import wall_span
from acquire.review.ledger import Entry

_LONGEST_PAUSE_S = 3600.0


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    """A ledger has runs in order already, and imported logs by name."""
    return sorted(entries, key=lambda entry: seconds(entry.began) if entry.is_imported else 0)


def sittings(entries: Iterable[Entry], *, strict: bool = False) -> list[list[Entry]]:
    """Of one motor's usable logs, oldest first. If `strict`, a command that brings a motion again begins one."""
    found: list[list[Entry]] = []
    for entry in in_order(entries):
        if not found or _begins_another(entry, found[-1], strict):
            found.append([])
        found[-1].append(entry)
    return found


def _begins_another(entry: Entry, sitting: list[Entry], strict: bool) -> bool:
    """A long pause or another folder does, and so does doing again what has been done: a campaign, or repeats."""
    record, last = entry.record, sitting[-1]
    if entry.is_imported:
        if entry.files.folder != last.files.folder:
            return True
        is_later = strict and entry.began != last.began
        return is_later and any(entry in group[1:] for group in repeats([*sitting, entry]))
    if record["command_id"] == last.record["command_id"]:
        return False
    if entry.files.folder != last.files.folder or wall_span(record)[0] - wall_span(last.record)[1] > _LONGEST_PAUSE_S:
        return True
    if campaign := record["campaign"]:
        earlier = [run.record["campaign"] for run in sitting if run.record["campaign"]]
        return any(other["name"] == campaign["name"] and other["began"] != campaign["began"] for other in earlier)
    same = [run.record for run in sitting if run.record["tape"]["sha256"] == record["tape"]["sha256"]]
    return bool(same) and (strict or all(run["options"]["repeat"] > 1 for run in (record, *same)))
