"""Which recordings show which runs."""

from collections.abc import Iterator, Sequence

import numpy as np

from acquire.evidence.record import Record, wall_span


def overlaps(runs: Sequence[Record], recordings: Sequence[Record]) -> Iterator[tuple[int, int]]:
    """The places of each run and recording that go together."""
    starts, ends = np.reshape([wall_span(run) for run in runs], (-1, 2)).T
    for place, recording in enumerate(recordings):
        first, last = wall_span(recording)
        for index in np.flatnonzero((starts < last) & (ends > first)).tolist():
            if _can_show(recording, runs[index]):
                yield index, place


def _can_show(recording: Record, run: Record) -> bool:
    """A simulated camera sees only its own command's shafts, and virtual time makes commands overlap."""
    if not recording["simulated"]:
        return True
    return bool(run["simulated"]) and (not recording["run"] or recording["command_id"] == run["command_id"])
