"""Finishing a run from its journal and from whatever there is of its npz."""

import io
import os
import zipfile
import zlib

import numpy as np
from numpy.typing import NDArray

from acquire.evidence import inference, version1
from acquire.evidence.files import RunFiles, atomically, copy_aside, file_sha256, set_aside
from acquire.evidence.integrity import mismatch
from acquire.evidence.record import Damaged, Record, write_record
from acquire.evidence.rows import ROW_DTYPE, Rows
from acquire.evidence.salvage import KILLED, Recovered, Salvage, ending
from acquire.evidence.writer import add_figures, save_npz
from acquire.protocol import modes

_ENDING_LOST = "its final JSON was lost, so how it ended is unknown; the npz is whole"


def recover_run(files: RunFiles, record: Record, journal: Salvage) -> Recovered:
    recovered, rows = Recovered(files.json, list(journal.damage), []), journal.rows
    if record["status"] in ("planned", "skipped") and not len(rows):
        if not os.path.lexists(files.npz) and not journal.lost_rows:
            write_record(files.json, record | {"status": "skipped"})
            recovered.dispose_of(files.journal, all_sealed=not journal.damage)
            return recovered
        if _read_npz(files) is None:
            raise Damaged("it has no sound row. Restore it from a copy, or move the run's files elsewhere.")
    verified = bool(record["npz_sha256"]) and not mismatch(files.npz, record["npz_sha256"])
    final = bool(record["npz_sha256"]) and not record.get("recovered")
    stored = _read_npz(files) if verified or not final else None
    if stored is not None and not (verified and final) and len(rows) > len(stored) and _among(stored, rows).all():
        stored = None  # An earlier recovery made it, from less of the journal.
    if stored is None:
        _rebuild(files, record, rows, recovered)
    elif not verified:
        _adopt(files, record, rows, stored, recovered)
    sealed = _read_npz(files)
    if sealed is None:
        raise Damaged(f"{files.npz} cannot be read back. Check the disk.")
    if missing := np.count_nonzero(~_among(rows, sealed)):
        recovered.damage.append(f"{missing} of the journal's rows are not in {files.npz.name}")
    recovered.dispose_of(files.journal, all_sealed=not missing and not journal.damage)
    return recovered


def _rebuild(files: RunFiles, record: Record, rows: Rows, recovered: Recovered) -> None:
    """The npz, from the journal."""
    lost = list(recovered.damage)
    if os.path.lexists(files.npz):
        recovered.damage.append(f"{files.npz.name} was not whole, and was made again from the journal")
        recovered.kept.append(set_aside(files.npz))
    if record["npz_sha256"] and not record.get("recovered") and not lost and len(rows) == record["rows"]:
        _seal_again(files, record, rows, recovered)
        return
    if record["npz_sha256"]:
        recovered.kept.append(copy_aside(files.json))  # It can still vouch for a copy of its npz.
        if len(rows) < record["rows"]:
            lost.append(f"only {len(rows)} of its {record['rows']} rows are left")
            recovered.damage.append(lost[-1])
    rows = _with_todays_columns(rows)
    record = _finished(files, record, rows, lost, KILLED)
    with atomically(files.npz) as file:
        save_npz(file, rows)
    write_record(files.json, record | {"npz_sha256": file_sha256(files.npz)})


def _seal_again(files: RunFiles, record: Record, rows: Rows, recovered: Recovered) -> None:
    """Every row is there, so what the JSON says holds, except the hash where another Python wrote the zip."""
    with atomically(files.npz) as file:
        save_npz(file, rows)
    if (sha256 := file_sha256(files.npz)) != record["npz_sha256"]:
        recovered.kept.append(copy_aside(files.json))
        write_record(files.json, record | ending(record, [], 0.0) | {"npz_sha256": sha256})


def _adopt(files: RunFiles, record: Record, journal_rows: Rows, stored: Rows, recovered: Recovered) -> None:
    """A whole npz that is newer than the JSON. It stays as it is."""
    foreign = Damaged(f"{files.npz} is not this run's, and is in the way. Move it elsewhere.")
    rows = _with_todays_columns(stored)
    if (rows["tape_row"] >= record["tape"]["rows"]).any():
        raise foreign
    inference.fill_in_anchors(rows, files, record)
    if len(journal_rows):
        belongs = _among(journal_rows, stored).any()
    else:
        belongs = 2 * np.count_nonzero(version1.plausible_rows(rows, files, record)) >= len(rows)
    if not belongs:
        raise foreign
    if record["npz_sha256"]:
        recovered.kept.append(copy_aside(files.json))
    record = _finished(files, record, rows, [], _ENDING_LOST if _shows_confirmed_stop(rows) else KILLED)
    write_record(files.json, record | {"npz_sha256": file_sha256(files.npz)})


def _finished(files: RunFiles, record: Record, rows: Rows, damage: list[str], unfinished_because: str) -> Record:
    if record.get("recovered") and record["abort"] and record["abort"]["reason"] == "killed":
        record = record | {"status": "running"}  # What an earlier recovery made of fewer rows no longer holds.
    if "started" not in record and len(rows):
        record = record | inference.start_facts(rows, files, record)
    if record["status"] not in ("complete", "aborted"):
        record = record | {"stop_confirmed": _shows_confirmed_stop(rows)}
    record = record | ending(record, damage, float(rows["t_s"][-1]) if len(rows) else 0.0, unfinished_because)
    add_figures(record, rows)
    return record


def _read_npz(files: RunFiles) -> Rows | None:
    """None unless it is a run's, and every column passes the zip file's own checksum."""
    if not files.npz.is_file():
        return None
    try:
        with zipfile.ZipFile(files.npz) as archive:
            members = {member.removesuffix(".npy"): archive.read(member) for member in archive.namelist()}
        columns = {name: np.load(io.BytesIO(members[name])) for name in (*members, *version1.ORIGINAL_COLUMNS)}
        rows = np.empty(len(columns["t_s"]), [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            rows[name] = column
    except PermissionError:
        raise
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return None
    return rows


def _among(rows: Rows, others: Rows) -> NDArray[np.bool_]:
    """Compared as bytes, so that NaN equals NaN."""
    names = list(version1.ORIGINAL_COLUMNS)
    dtype = np.dtype([(name, ROW_DTYPE[name]) for name in names])
    ours, theirs = (each[names].astype(dtype).view(f"V{dtype.itemsize}") for each in (rows, others))
    if np.array_equal(ours, theirs[: len(ours)]):
        return np.ones(len(ours), np.bool_)
    return np.isin(ours, theirs)


def _with_todays_columns(rows: Rows) -> Rows:
    """One that the release which wrote the rows did not have is NaN, or -1. One that only it had is kept."""
    theirs = rows.dtype.names or ()
    types = {name: ROW_DTYPE[name] for name in ROW_DTYPE.names or ()} | {name: rows.dtype[name] for name in theirs}
    widened = np.empty(len(rows), list(types.items()))
    for name, dtype in types.items():
        widened[name] = rows[name] if name in theirs else {"f": np.nan, "i": -1}.get(dtype.kind, 0)
    return widened


def _shows_confirmed_stop(rows: Rows) -> bool:
    if len(rows) < 2:
        return False
    return bool(rows["cmd_mode"][-2] == modes.STOPPED and rows["mode"][-1] == modes.STOPPED)
