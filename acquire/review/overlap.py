"""Which recordings show which runs."""

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from acquire.review.ledger import Entry


def wall_span(entry: "Entry") -> tuple[float, float]:
    timing = entry.record["timing"]
    first = timing.get("first_wall") or datetime.datetime.fromisoformat(entry.record["started"]).timestamp()
    return first, first + (timing["duration_s"] or 0.0)


def mark_filmed(entries: Sequence["Entry"]) -> None:
    whole = [entry for entry in entries if entry.has_data and not entry.copy_of]
    runs = [entry for entry in whole if entry.is_run]
    starts, ends = np.reshape([wall_span(run) for run in runs], (-1, 2)).T
    for recording in (entry for entry in whole if not entry.is_run and entry.record["timing"]["frames"]):
        first, last = wall_span(recording)
        for index in np.flatnonzero((starts < last) & (ends > first)):
            if _can_show(recording, runs[index]):
                runs[index].filmed_by.append(recording)


def _can_show(recording: "Entry", run: "Entry") -> bool:
    """A simulated camera sees only its own command's shafts, and virtual time makes commands overlap."""
    if not recording.record["simulated"]:
        return True
    own = not recording.record["run"] or recording.record["command_id"] == run.record["command_id"]
    return own and bool(run.record["simulated"])
