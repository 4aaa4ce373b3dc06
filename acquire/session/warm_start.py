"""A motor may still be warm from the command before."""

import contextlib
from pathlib import Path

from acquire.clock import Clock
from acquire.errors import BadInput
from acquire.evidence.record import read_record, wall_span
from acquire.model.heat import COLD_AFTER_S
from acquire.safety.winding import Winding
from acquire.session.preflight import Preflight


def winding_as_left(checked: Preflight, folder: Path, clock: Clock) -> Winding:
    """By the folder's newest run on this very board. Each dry run had a motor of its own."""
    winding = Winding(checked.station, checked.board)
    with contextlib.suppress(OSError):
        changed = {path: path.stat().st_mtime for path in folder.glob("*.json") if path.is_file()}
        recent = (path for path in changed if clock.wall() - changed[path] < COLD_AFTER_S)
        for path in sorted(recent, key=changed.__getitem__, reverse=True):
            with contextlib.suppress(BadInput, KeyError):  # It is no finished run of this release.
                record = read_record(path)
                if record["board"]["serial"] == checked.board.serial and not record["adapter"]["simulation"]:
                    winding.go_on_from(record["winding"], clock.now() - max(0.0, clock.wall() - wall_span(record)[1]))
                    break
    return winding
