"""Finishing the evidence of runs whose processes were all killed."""

import contextlib
from pathlib import Path

from acquire.evidence.files import RunFiles
from acquire.evidence.journal import Journal, is_leftover
from acquire.evidence.record import read_record
from acquire.evidence.recording import STAMP_DTYPE, RecordingWriter
from acquire.evidence.rows import ROW_DTYPE, Rows
from acquire.evidence.writer import RunWriter
from acquire.protocol import modes

_KILLED = "acquire died; recovered from its journal"


def leftover_journals(folder: Path, pattern: str = "**/*.journal") -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if is_leftover(path))


def recover(journal_path: Path) -> Path | None:
    """Return the JSON of the run, or None if it died before it had one."""
    files = RunFiles.beside(journal_path)
    if files.json.exists() and (record := read_record(files.json))["type"] == "recording":
        return _recover_recording(RecordingWriter(files, Journal.adopt(journal_path, STAMP_DTYPE), record))
    journal = Journal.adopt(journal_path, ROW_DTYPE)
    try:
        if not files.json.exists() and not len(journal.rows()):
            journal.remove()
            return None
        writer = RunWriter(files, journal, read_record(files.json))
        if writer.record["status"] == "running":
            rows = journal.rows()
            t_s = float(rows["t_s"][-1]) if len(rows) else 0.0
            abort = {"reason": "killed", "detail": _KILLED, "t_s": t_s}
            writer.finish(rows, abort, stop_confirmed=_shows_confirmed_stop(rows), recovered=True)
        else:
            writer.skip()
            journal.remove()
        return writer.files.json
    finally:
        journal.close()


def _recover_recording(writer: RecordingWriter) -> Path:
    with contextlib.closing(writer.journal):
        if writer.record["status"] == "running":
            writer.record["recovered"] = True
            writer.end("killed", "it was left unfinished; recovered from its journal")
        writer.seal()
    return writer.files.json


def _shows_confirmed_stop(rows: Rows) -> bool:
    if len(rows) < 2:
        return False
    return bool(rows["cmd_mode"][-2] == modes.STOPPED and rows["mode"][-1] == modes.STOPPED)
