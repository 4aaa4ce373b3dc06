"""Whether a run's or recording's files are the ones that its JSON was written for."""

import math
import os
import zipfile
from pathlib import Path

from acquire.evidence.files import RunFiles, file_sha256
from acquire.evidence.record import Record

QUICK_HASH_BYTES = 300_000_000  # About ten seconds of film, and a fifth of a second of hashing.


def damaged_files(files: RunFiles, record: Record, hash_up_to_bytes: float = math.inf) -> list[str]:
    """A sentence for each. A recording too large to be hashed is only checked for having its end."""
    if record["name"] != files.name:
        return [f"{files.json} was written as {record['name']}.json. Give the run's files that name again."]
    problems = []
    if record["type"] == "run":
        problems.append(mismatch(files.tape, record["tape"]["sha256"]))
    if record["npz_sha256"]:
        largest_bytes = hash_up_to_bytes if record["type"] == "recording" else math.inf
        problems.append(mismatch(files.npz, record["npz_sha256"], largest_bytes))
    elif os.path.lexists(files.npz) and not os.path.lexists(files.journal):
        problems.append(f"{files.npz} does not belong to {files.json.name}, which has no data. Restore both.")
    return [problem for problem in problems if problem]


def mismatch(path: Path, sha256: str, hash_up_to_bytes: float = math.inf) -> str | None:
    try:
        if not path.is_file():
            return f"{path} is missing. Restore it from a copy."
        if zipfile.is_zipfile(path) if path.stat().st_size > hash_up_to_bytes else file_sha256(path) == sha256:
            return None
    except OSError as error:
        return f"{path} cannot be read: {error.strerror}. Check its permissions, or restore it."
    return f"{path} does not match its hash: it was changed, cut short or swapped. Restore it from a copy."
