"""One run's evidence from plan to end: planned, running, and then complete, aborted or skipped."""

import contextlib
import dataclasses
import hashlib
import shutil
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from acquire.evidence.figures import limiter_counts, timing_figures, tracking_figures
from acquire.evidence.files import RunFiles, atomically, file_sha256
from acquire.evidence.journal import Journal
from acquire.evidence.record import FORMAT, Record, write_record
from acquire.evidence.rows import Rows
from acquire.plan.tape import Tape
from acquire.plan.tape_text import tape_chunks

# What a row costs at the worst moment: in the tape, the journal and the npz at once.
BYTES_PER_ROW = 300


class RunWriter:
    def __init__(self, files: RunFiles, journal: Journal, record: Record) -> None:
        self.files = files
        self.journal = journal
        self.record = record
        self._tape: Tape | None = None

    def plan(self, tape: Tape) -> None:
        """Put the tape and its hash on the disk, before anything moves."""
        self._tape, digest = tape, hashlib.sha256()
        with atomically(self.files.tape) as file:
            for chunk in tape_chunks(tape):
                digest.update(chunk)
                file.write(chunk)
        self.record = {"format": FORMAT, "type": "run", "name": self.files.name} | self.record
        self.update(
            status="planned",
            abort=None,
            stop_confirmed=None,
            tape={"file": self.files.tape.name, "sha256": digest.hexdigest(), "rows": len(tape)},
            npz_sha256=None,
            journal=dataclasses.asdict(self.journal.layout),
            rate_hz=tape.rate_hz,
            origin_rev=None,
            segments=[
                {
                    "label": span.label,
                    "first_tape_row": span.start,
                    "tape_rows": span.stop - span.start,
                    "anchor": span.anchor,
                    "until": span.until,
                    "required": span.required,
                    "anchor_rev": None,
                }
                for span in tape.spans
            ],
        )

    def update(self, **facts: Any) -> None:
        if facts.get("status") == "running":
            self.journal.open()  # Before anything moves, and before the loop's process is forked.
        write_record(self.files.json, self.record | facts)
        self.record |= facts

    def skip(self) -> None:
        """Close a run that never moved. Does nothing to one that did."""
        if self.record.get("status", "planned") == "planned":
            with contextlib.suppress(OSError):
                if "status" in self.record:
                    self.update(status="skipped")
                self.journal.remove()
        self.journal.close()

    def finish(self, rows: Rows, abort: Record | None, **facts: Any) -> None:
        """Write the npz and the final JSON. Where the folder cannot take them, `files` moves to one that can."""
        self.record |= facts | {"status": "aborted" if abort else "complete", "abort": abort}
        add_figures(self.record, rows)
        try:
            self._write(self.files, rows)
        except OSError as error:
            self._rescue(rows, error)
        else:
            self.journal.remove()

    def _write(self, files: RunFiles, rows: Rows) -> None:
        with atomically(files.npz) as file:
            save_npz(file, rows)
        self.record["npz_sha256"] = file_sha256(files.npz)
        write_record(files.json, self.record)

    def _rescue(self, rows: Rows, error: OSError) -> None:
        """The journal stays behind, so that the run can still be recovered in its own folder."""
        self.record["rescued_from"] = {"folder": self.files.folder.absolute(), "error": error.strerror}
        for parent in (Path(tempfile.gettempdir()), Path.home(), Path("/dev/shm")):
            with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
                spare = RunFiles(Path(tempfile.mkdtemp(prefix="acquire-rescued-", dir=parent)), self.files.name)
                undo.callback(shutil.rmtree, spare.folder, ignore_errors=True)
                self._write(spare, rows)
                undo.pop_all()
                with contextlib.suppress(OSError):
                    spare.tape.write_bytes(
                        b"".join(tape_chunks(self._tape)) if self._tape else self.files.tape.read_bytes()
                    )
                self.files = spare
                return
        raise error


def save_npz(file: BinaryIO, rows: Rows) -> None:
    columns: dict[str, Any] = {name: rows[name] for name in rows.dtype.names or () if name != "anchor_rev"}
    np.savez(file, **columns)


def add_figures(record: Record, rows: Rows) -> None:
    on_tape = np.flatnonzero(rows["tape_row"] >= 0)
    played, first = np.unique(rows["segment"][on_tape], return_index=True)
    for index, row in zip(played, on_tape[first], strict=True):
        record["segments"][index]["anchor_rev"] = float(rows["anchor_rev"][row])
    record |= {
        "rows": len(rows),
        "timing": timing_figures(rows, record["rate_hz"]),
        "tracking": tracking_figures(rows, record),
        "limiter_counts": limiter_counts(rows),
    }
