"""Finishing the evidence that a kill, a power cut or a copy made in mid-run left unfinished.

Nothing is destroyed. A file that is damaged, or in the way, is set aside with its bytes unchanged.
"""

import os
from pathlib import Path

from acquire.evidence.files import RunFiles
from acquire.evidence.layout import LONGEST_HEADER_BYTES, holds_no_rows
from acquire.evidence.leftovers import adopted, record_beside
from acquire.evidence.recover_recording import recover_recording
from acquire.evidence.recover_run import recover_run
from acquire.evidence.salvage import Recovered, salvage


def recover(journal_path: Path) -> Recovered | None:
    """None if the run died before it had a JSON or a row. Whatever is raised, the journal is still there."""
    files = RunFiles.beside(journal_path)
    with adopted(journal_path) as content:
        alone = not any(map(os.path.lexists, (files.json, files.frames)))
        if alone and holds_no_rows(bytes(content[:LONGEST_HEADER_BYTES])):
            journal_path.unlink()
            return None
        record = record_beside(files)
        finish = recover_run if record["type"] == "run" else recover_recording
        return finish(files, record, salvage(files, content, record))
