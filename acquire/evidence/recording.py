"""One recording's evidence: running, then complete or aborted, and then sealed with its hash."""

import dataclasses
import math
import os
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from acquire.evidence import frames
from acquire.evidence.files import RunFiles, file_sha256, sync_folder
from acquire.evidence.journal import Journal
from acquire.evidence.record import FORMAT, Damaged, Record, write_record
from acquire.evidence.rows import Rows
from acquire.plan.command_lines import recover_command

# A frame's row is written after its pixels, so every row has its frame.
STAMP_DTYPE = np.dtype(
    [
        ("wall", "<f8"),
        ("arrival_wall", "<f8"),
        ("timestamp_ms", "<f8"),
        ("frame_number", "<i8"),
        ("timestamp_domain", "<U14"),
        ("picture_crc32", "<u4"),  # Only in the journal.
    ]
)
STAMP_COLUMNS = [name for name in STAMP_DTYPE.names or () if name != "picture_crc32"]
RESERVE_BYTES = 200_000_000  # Left free on the disk, for everything else that must still be written.
_JITTER_FRAMES = 0.5
_CATCH_UP_FRAMES = 15
_CLOCK_JUMP_S = 0.1
_MOST_GAPS_LISTED = 1000


class RecordingWriter:
    def __init__(self, files: RunFiles, journal: Journal, record: Record) -> None:
        self.files = files
        self.journal = journal
        self.record = record

    def begin(self) -> int:
        """Return a descriptor to write the frames to."""
        head = {"format": FORMAT, "type": "recording", "name": self.files.name}
        self.record = head | self.record | {"status": "running", "abort": None, "npz_sha256": None}
        self.record["journal"] = dataclasses.asdict(self.journal.layout)
        self.journal.open()
        write_record(self.files.json, self.record)
        return os.open(self.files.frames, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)

    def discard(self) -> None:
        for path in (self.files.frames, self.files.json):
            path.unlink(missing_ok=True)
        self.journal.remove()

    def end(self, reason: str | None = None, detail: str = "") -> None:
        """Quick, unlike `seal`. Nothing may be writing frames any more."""
        if reason and "asked_wall" in self.record:
            self.record["asked_wall"][1] = None  # What follows an abort was not dropped.
        timing = add_timing(self.record, self.journal.rows())
        abort = {"reason": reason, "detail": detail, "t_s": timing["duration_s"]} if reason else None
        self.record |= {"status": "aborted" if abort else "complete", "abort": abort}
        self.journal.put_down()  # Hundreds may wait to be sealed.
        write_record(self.files.json, self.record)

    def seal(self) -> None:
        files, stamps = self.files, self.journal.rows()
        if os.path.lexists(files.npz):
            raise Damaged(f"{files.npz} is not this recording's, and is in the way. Move it elsewhere.")
        frame_bytes = math.prod(picture_shape(self.record))
        if not files.frames.exists() or frames.whole_frames(files.frames, frame_bytes) < len(stamps):
            raise Damaged(f"{files.frames} is missing or cut short. Run: {recover_command(files.folder)}")
        add_timing(self.record, stamps)
        seal_frames(files, self.record, stamps)
        self.record["npz_sha256"] = file_sha256(files.npz)
        write_record(files.json, self.record)
        self.journal.remove()


def picture_shape(record: Record) -> tuple[int, int, int]:
    return record["stream"]["height"], record["stream"]["width"], 3


def seal_frames(files: RunFiles, record: Record, stamps: Rows) -> None:
    """The frames file becomes the npz, with a frame for each stamp."""
    frames.seal(files.frames, (len(stamps), *picture_shape(record)), {name: stamps[name] for name in STAMP_COLUMNS})
    files.frames.rename(files.npz)
    sync_folder(files.folder)


def add_timing(record: Record, stamps: Rows) -> Record:
    record["timing"] = timing = recording_figures(stamps, record["stream"]["fps"], *record.get("asked_wall", ()))
    return timing


def recording_figures(
    stamps: Rows, fps: float, from_wall: float | None = None, until_wall: float | None = None
) -> Record:
    arrival_s = stamps["arrival_wall"]
    duration_s = float(arrival_s[-1] - arrival_s[0]) if len(stamps) else 0.0
    dropped = np.zeros(0, np.int64)
    if len(stamps):
        ends_s = np.array([arrival_s[0] - (from_wall or np.inf), (until_wall or 0.0) - arrival_s[-1]])
        before, after = np.maximum(ends_s * fps - _JITTER_FRAMES, 0).astype(np.int64)
        dropped = np.concatenate([[before], dropped_frames(stamps, fps), [after]])
    domains, counts = np.unique(stamps["timestamp_domain"], return_counts=True)
    return {
        "frames": len(stamps),
        "first_wall": float(arrival_s[0]) if len(stamps) else None,
        "duration_s": duration_s,
        "achieved_rate_hz": (len(stamps) - 1) / duration_s if duration_s else None,
        "dropped_frames": int(dropped.sum()),
        "gaps": [{"after_frame": at - 1, "dropped": dropped[at]} for at in np.flatnonzero(dropped)[:_MOST_GAPS_LISTED]],
        "untimed_frames": 0,
        "doubtful_stamps": int(np.count_nonzero(doubtful_stamps(stamps["wall"], arrival_s))),
        "timestamp_domains": dict(zip(domains, counts, strict=True)),
    }


def dropped_frames(stamps: Rows, fps: float) -> NDArray[np.int64]:
    """How many are missing after each frame. A host-side counter misses some, so the times are asked too."""
    if len(stamps) < 2:
        return np.zeros(0, np.int64)
    by_number = np.diff(stamps["frame_number"]) - 1
    # A clock that jumps shows in only one of the two.
    by_time = np.minimum(*(_missed_periods(stamps[name], fps) for name in ("wall", "arrival_wall")))
    dropped: NDArray[np.int64] = np.maximum(np.maximum(by_number, by_time), 0)
    return dropped


def _missed_periods(times_s: NDArray[Any], fps: float) -> NDArray[np.int64]:
    """A frame that is only late is followed by others that catch up. A lost one leaves them all behind."""
    behind = (times_s - times_s[0]) * fps - np.arange(len(times_s))
    lasting = sliding_window_view(np.pad(behind, (0, _CATCH_UP_FRAMES), "edge"), _CATCH_UP_FRAMES + 1).min(axis=1)
    missed: NDArray[np.int64] = np.round(np.diff(lasting)).astype(np.int64)
    return missed


def doubtful_stamps(wall: NDArray[Any], arrival_wall: NDArray[Any]) -> NDArray[np.bool_]:
    """Frames whose time has jumped away from their arrival, or has not moved on since the frame before."""
    delay_s = arrival_wall - wall
    usual_s = np.nanmedian(delay_s) if np.isfinite(delay_s).any() else 0.0
    doubtful: NDArray[np.bool_] = (np.abs(delay_s - usual_s) > _CLOCK_JUMP_S) | (np.diff(wall, prepend=0.0) <= 0)
    return doubtful
