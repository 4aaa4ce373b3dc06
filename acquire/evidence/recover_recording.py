"""Finishing a recording from its journal and from whatever there is of its pictures."""

import math
import os
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acquire.evidence import frames
from acquire.evidence.files import RunFiles, atomically, copy_aside, file_sha256, set_aside
from acquire.evidence.frames import Picture
from acquire.evidence.integrity import mismatch
from acquire.evidence.record import Damaged, Record, write_record
from acquire.evidence.recording import STAMP_COLUMNS, STAMP_DTYPE, add_timing, picture_shape, seal_frames
from acquire.evidence.rows import Rows
from acquire.evidence.salvage import Recovered, Salvage, ending

_UNFINISHED = "it was left unfinished; recovered from its journal"
_NO_STAMP = (np.nan, np.nan, np.nan, -1, "lost", 0)
_DISK_BLOCK_BYTES = 4096


def recover_recording(files: RunFiles, record: Record, journal: Salvage) -> Recovered:
    recovered = Recovered(files.json, list(journal.damage), [])
    stamps = np.zeros(len(journal.rows), STAMP_DTYPE)
    stamps[STAMP_COLUMNS] = journal.rows[STAMP_COLUMNS]
    if files.npz.is_file() and zipfile.is_zipfile(files.npz):
        sealed = _adopt(files, record, stamps, recovered)
    else:
        sealed = _rebuild(files, record, journal, stamps, recovered)
    all_sealed = bool(np.isin(stamps["arrival_wall"], sealed["arrival_wall"]).all())
    recovered.dispose_of(files.journal, all_sealed=all_sealed and not journal.damage)
    return recovered


def _adopt(files: RunFiles, record: Record, stamps: Rows, recovered: Recovered) -> Rows:
    """An npz that has its end. It stays as it is."""
    if record["npz_sha256"] and (problem := mismatch(files.npz, record["npz_sha256"])):
        raise Damaged(problem)
    try:
        with np.load(files.npz) as npz:
            if not record["npz_sha256"] and npz.zip.testzip():
                raise Damaged(f"{files.npz} is damaged. Restore it from a copy.")
            sealed = np.zeros(len(npz["wall"]), STAMP_DTYPE)
            for name in STAMP_COLUMNS:
                sealed[name] = npz[name]
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise _in_the_way(files) from error
    held = np.isin(stamps["arrival_wall"], sealed["arrival_wall"])
    if len(stamps) and len(sealed) and not held.any() and not record["npz_sha256"]:
        raise _in_the_way(files)
    if not held.all():
        recovered.damage.append(f"{np.count_nonzero(~held)} of the journal's frames are not in {files.npz.name}")
    if os.path.lexists(files.frames):
        recovered.kept.append(set_aside(files.frames))
    if not record["npz_sha256"]:
        _write_json(files, record, sealed, _shortfall(record, sealed))
    return sealed


def _in_the_way(files: RunFiles) -> Damaged:
    return Damaged(f"{files.npz} is not this recording's, and is in the way. Move it elsewhere.")


def _rebuild(files: RunFiles, record: Record, journal: Salvage, stamps: Rows, recovered: Recovered) -> Rows:
    copies = _copies(files, math.prod(picture_shape(record)), len(stamps))
    pictures = _best_pictures(list(copies.values()), journal)
    timed, untimed = _sound_frames(pictures, journal)
    if len(untimed) == 1 and untimed[0] == len(pictures) - 1 and not journal.damage:
        untimed = untimed[:0]  # A kill may part the last frame from its time.
    elif len(untimed):
        recovered.damage.append(f"{len(untimed)} frames have lost their times")
    if spoilt := np.count_nonzero(~timed):
        recovered.damage.append(f"{spoilt} pictures are missing or damaged")
    sealed = np.append(stamps[timed], np.array([_NO_STAMP] * len(untimed), STAMP_DTYPE))
    recovered.damage += _shortfall(record, sealed)
    lost = list(recovered.damage)
    chosen = [pictures[place] for place in (*journal.numbers[timed], *untimed)]
    _line_up(files, copies.get(files.frames), chosen, recovered)
    seal_frames(files, record, sealed)
    if record["npz_sha256"] and not mismatch(files.npz, record["npz_sha256"]):
        return sealed
    if record["npz_sha256"]:
        recovered.kept.append(copy_aside(files.json))  # It can still vouch for a copy of its npz.
    _write_json(files, record, sealed, lost)
    return sealed


def _copies(files: RunFiles, frame_bytes: int, stamp_count: int) -> dict[Path, Picture]:
    """An npz that was cut short has its pictures in the same places as the file that it was made from."""
    if os.path.lexists(files.npz) and not frames.starts_as_sealed(files.npz):
        raise _in_the_way(files)
    if not stamp_count and not os.path.lexists(files.frames) and not files.npz.exists():
        files.frames.touch()
    copies = {path: frames.pictures(path, frame_bytes) for path in (files.frames, files.npz) if path.is_file()}
    if not copies:
        raise Damaged(f"{files.frames} is missing. Restore it from a copy.")
    return copies


def _checksums(journal: Salvage) -> dict[int, int] | None:
    """By each picture's place. A journal of version 1 has none."""
    if "picture_crc32" not in (journal.rows.dtype.names or ()):
        return None
    return dict(zip(journal.numbers.tolist(), journal.rows["picture_crc32"].tolist(), strict=True))


def _best_pictures(copies: list[Picture], journal: Salvage) -> list[Picture]:
    """Where a picture is there twice, the sound one; with no checksum to tell, one that does not end in zeros."""
    checksums, best = _checksums(journal) or {}, []
    for place in range(max(map(len, copies))):
        first, *others = (copy[place] for copy in copies if place < len(copy))
        if others and (zlib.crc32(first.data) != checksums[place] if place in checksums else _ends_in_zeros(first)):
            first = others[0]
        best.append(first)
    return best


def _ends_in_zeros(picture: Picture) -> bool:
    """As after a power cut."""
    return not picture[-_DISK_BLOCK_BYTES:].any()


def _sound_frames(pictures: list[Picture], journal: Salvage) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Which of the journal's rows have their picture, and the places of the pictures that have no row."""
    written = len(pictures)
    while written and _ends_in_zeros(pictures[written - 1]):
        written -= 1
    if checksums := _checksums(journal):
        sound = (at < len(pictures) and zlib.crc32(pictures[at].data) == crc for at, crc in checksums.items())
        timed = np.fromiter(sound, np.bool_)
    else:
        timed = journal.numbers < written
    return timed, np.setdiff1d(np.arange(written), journal.numbers)


def _line_up(files: RunFiles, there: Picture | None, chosen: list[Picture], recovered: Recovered) -> None:
    """Have the frames file start with the chosen pictures, and keep every byte that sealing would drop."""
    in_place = there is not None and len(there) >= len(chosen) and all(map(np.may_share_memory, there, chosen))
    if there is None or not in_place or files.frames.is_symlink():
        with atomically(files.frames) as file:
            for index, picture in enumerate(chosen):
                frames.write_frame(file.fileno(), index, picture)
            if os.path.lexists(files.frames):
                recovered.kept.append(set_aside(files.frames))
    elif files.frames.stat().st_size > (end := frames.frame_offset(len(chosen), there.shape[1])):
        recovered.kept.append(copy_aside(files.frames, end))
    if os.path.lexists(files.npz):
        recovered.damage.append(f"{files.npz.name} was not whole, and was made again")
        recovered.kept.append(set_aside(files.npz))


def _shortfall(record: Record, sealed: Rows) -> list[str]:
    counted = record.get("timing", {}).get("frames", 0)
    return [f"only {len(sealed)} of its {counted} frames are left"] if len(sealed) < counted else []


def _write_json(files: RunFiles, record: Record, sealed: Rows, damage: list[str]) -> None:
    timed = sealed[np.isfinite(sealed["arrival_wall"])]
    if record["status"] == "running" and "asked_wall" in record:
        record["asked_wall"][1] = None
    timing = add_timing(record, timed)
    timing["untimed_frames"] = len(sealed) - len(timed)
    record |= ending(record, damage, timing["duration_s"], _UNFINISHED)
    write_record(files.json, record | {"npz_sha256": file_sha256(files.npz)})
