"""What becomes of the logs in a folder when their recording is imported again."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.data.importing.folder import NewLog, StoredLog
from acquire.errors import BadInput
from acquire.evidence.imported import read_imported, same_recording, share_rows
from acquire.evidence.integrity import damaged_files
from acquire.evidence.record import Record
from acquire.evidence.same_motion import share_motion

_DECIDED = ("role", "controller", "load", "output_per_rotor", "moved_with", "fault")
_GIVEN_BY = {"load": "--mass-kg and --arm-m, or --bare-shaft", "output_per_rotor": "--gear-ratio or --config"}
_ROUNDING = 1e-6  # Relative. As when a table is saved again.


def earlier_imports(new: Sequence[NewLog], there: Sequence[StoredLog], name: str) -> list[StoredLog]:
    """Of the same recording, in any unit. One called plain `name` may hold the rows of several motors as one."""
    sha256 = new[0].record["source"]["sha256"]
    return [
        old
        for old in there
        if (old.record["motor"], old.record["source"]["sha256"]) == (name, sha256)
        or any(same_recording(old.record, log.record) or _is_on_another_clock(old, log) for log in new)
    ]


def holds(old: StoredLog, log: NewLog) -> bool:
    """Whether it is whole, and says all that the new one does."""
    if not share_rows(old.record, log.record) or not all(_agree(old.record[key], log.record[key]) for key in _DECIDED):
        return False
    channels = _channels(old)
    return channels.keys() == log.channels.keys() and all(
        _close(channels[name], log.channels[name]) for name in channels
    )


def check_replaceable(outdated: Sequence[StoredLog], new: Sequence[NewLog], path: Path) -> None:
    """A correction keeps the roles, or the twin would be tested on what it was taught. And it is no mere excerpt."""
    are_split = len({old.record["role"] for old in outdated}) == len({log.record["role"] for log in new}) == 2
    for old in outdated:
        sharing = [log.record for log in new if share_rows(old.record, log.record)]
        source, its_source = old.record["source"], new[0].record["source"]
        if not are_split and any(record["role"] != old.record["role"] for record in sharing):
            cause = "with another role"
        elif lost := [flags for key, flags in _GIVEN_BY.items() if old.record[key] and _is_lost(key, sharing)]:
            cause = f"with {lost[0]}. Give that again"
        elif all(source[key] != its_source[key] for key in ("sha256", "file")) and all(
            log.record["rows"] != old.record["rows"] for log in new
        ):
            cause = f"from {source['file']}, which has other rows"
        else:
            continue
        raise BadInput(
            f"{path} was imported before as {old.files.json}, {cause}. "
            "To replace it, move that file and its .npz elsewhere first."
        )


def check_not_seen(new: Sequence[NewLog], others: Sequence[StoredLog], path: Path) -> None:
    """A copy that was rounded, cut or thinned is still what the twin was taught."""
    for log, old in itertools.product(new, others):
        is_rival = old.record["motor"] == log.record["motor"] and old.record["role"] != log.record["role"]
        if is_rival and (channels := _channels(old)) and share_motion(channels, log.channels):
            raise BadInput(
                f"{path} holds the same motion as {old.files.json}, which has another role. A twin cannot be tested "
                "on what it was taught, so give another recording."
            )


def _is_lost(key: str, records: Sequence[Record]) -> bool:
    """A flag that was forgotten is no correction."""
    return any(not record[key] for record in records)


def _is_on_another_clock(old: StoredLog, log: NewLog) -> bool:
    """As when the unit in the heading of the time was put right."""
    if any(old.record[key] != log.record[key] for key in ("motor", "rows")):
        return False
    shorter_s, longer_s = sorted(record["timing"]["duration_s"] for record in (old.record, log.record))
    if not math.isclose(longer_s, 1000 * shorter_s, rel_tol=1e-3):
        return False
    return _close(_channels(old).get("position_rad", np.zeros(0)), log.channels["position_rad"])


def _channels(old: StoredLog) -> dict[str, NDArray[Any]]:
    return {} if damaged_files(*old) else dict(read_imported(*old).raw)


def _close(one: NDArray[Any], other: NDArray[Any]) -> bool:
    if one.shape != other.shape:
        return False
    return bool(np.allclose(one, other, 0, _ROUNDING * np.abs(np.nan_to_num(other)).max(), equal_nan=True))


def _agree(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_agree(one[key], other[key]) for key in one)
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=_ROUNDING)
    return bool(one == other)
