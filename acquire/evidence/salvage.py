"""Reading a journal that may be damaged: its sound rows, and words for the rest."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acquire.evidence import version1
from acquire.evidence.files import RunFiles, set_aside
from acquire.evidence.layout import ANY_MAGIC, LONGEST_HEADER_BYTES, MAGIC_1, Layout, holds_no_rows
from acquire.evidence.record import Damaged, NewerFormat, Record
from acquire.evidence.rows import Rows

KILLED = "acquire died; recovered from its journal"


@dataclass(frozen=True)
class Salvage:
    rows: Rows  # The sound ones, with the columns that the journal has.
    numbers: NDArray[np.intp]  # Their places in the journal.
    lost_rows: int
    damage: list[str]


def salvage(files: RunFiles, content: memoryview, record: Record) -> Salvage:
    """Raises BadInput for a journal that is another run's, or a later release's."""
    head = bytes(content[:LONGEST_HEADER_BYTES])
    layout = Layout(record["journal"]["id"], record["journal"]["columns"]) if "journal" in record else None
    if holds_no_rows(head):
        content = memoryview(layout.header if layout else MAGIC_1)
    elif not layout or not (found := _checked(layout, content)).rows.size:
        _refuse_anothers(files, content, layout)
    else:
        return found
    if layout and content[: len(MAGIC_1)] != MAGIC_1:
        return _checked(layout, content)
    is_run, body = record["type"] == "run", content[len(MAGIC_1) :]
    dtype = version1.ROW_DTYPE if is_run else version1.STAMP_DTYPE
    rows = np.frombuffer(body, dtype, len(body) // dtype.itemsize)
    sound = version1.plausible_rows(rows, files, record) if is_run else version1.plausible_stamps(rows)
    return _salvaged(content, MAGIC_1, dtype.itemsize, rows, sound)


def _checked(layout: Layout, content: memoryview) -> Salvage:
    return _salvaged(content, layout.header, layout.stride_bytes, layout.rows(content), layout.sound(content))


def _refuse_anothers(files: RunFiles, content: memoryview, layout: Layout | None) -> None:
    head = bytes(content[:LONGEST_HEADER_BYTES])
    if (magic := ANY_MAGIC.match(head)) and magic[1] not in (b"1", b"2"):
        raise NewerFormat(f"it is a journal of version {magic[1].decode()}. Upgrade acquire.")
    with contextlib.suppress(ValueError, TypeError):  # A garbled header may name a column twice.
        if (own := Layout.parse(head)) and own != layout and own.sound(content).any():
            raise Damaged(f"it is of another run than {files.json.name}. Put each with its own files.")


def _salvaged(content: memoryview, header: bytes, stride_bytes: int, rows: Rows, sound: NDArray[np.bool_]) -> Salvage:
    damage = []
    if not header.startswith(content[: len(header)]):
        damage.append("the journal's header is damaged")
    if len(bad := np.flatnonzero(~sound)):
        damage.append(f"{len(bad)} of the journal's {len(rows)} rows are damaged, from row {bad[0]} to row {bad[-1]}")
    if max(0, len(content) - len(header)) % stride_bytes:
        damage.append("the journal's last row is cut short")
    return Salvage(rows[sound], np.flatnonzero(sound), len(bad), damage)


@dataclass
class Recovered:
    json: Path
    damage: list[str]
    kept: list[Path]  # What was set aside, with its bytes unchanged.

    def dispose_of(self, journal: Path, *, all_sealed: bool) -> None:
        """The last step, so that a recovery that is interrupted can be done again."""
        if all_sealed:
            journal.unlink()
        else:
            self.kept.append(set_aside(journal))


def ending(record: Record, damage: list[str], t_s: float, unfinished_because: str = KILLED) -> Record:
    """The keys of a recovered JSON. Whatever has lost data counts as aborted, so that it is never usable."""
    abort = record["abort"]
    if record["status"] not in ("complete", "aborted"):
        abort = {"reason": "killed", "detail": "; ".join([unfinished_because, *damage]), "t_s": t_s}
    elif damage and abort:
        abort = abort | {"detail": "; ".join([abort["detail"], *damage])}
    elif damage:
        abort = {"reason": "damaged", "detail": "; ".join(["recovered in part", *damage]), "t_s": t_s}
    return {"status": "aborted" if abort else "complete", "abort": abort, "recovered": True, "damage": damage}
