"""The JSON file of a run or recording, which carries a digest of itself."""

import datetime
import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acquire.errors import BadInput
from acquire.evidence.files import atomically

FORMAT = 1
Record = dict[str, Any]
IMPORTED = "imported"  # The `type` of a log that another program made.
# A run's `purpose`, where it is no measurement.
PARKING, TUNING, HOLDING, HOMING = "parking", "tuning", "holding", "homing"

_UNSEALED = b"0" * 64
_LARGEST_RECORD_BYTES = 50_000_000


class Foreign(BadInput):
    """A file that is not our evidence."""


class Damaged(BadInput):
    """Evidence that is not as it was written."""


class NewerFormat(BadInput):
    """Evidence from a later release."""


def default_role(kind: str) -> str:
    """Also the role of a run that has stored none, so it may never change."""
    return "train" if kind in ("gravity", "friction", "chirp", "heat") else "held_out"


def marks(record: Record) -> str:
    """What every result must carry."""
    assumed = record.get("station", {}).get("frame", {}).get("assumed")
    found = {"simulated": record.get("simulated"), "assumed frame": assumed, IMPORTED: record.get("type") == IMPORTED}
    return " ".join(f"[{words}]" for words, applies in found.items() if applies)


def partners_of(record: Record) -> list[Record]:
    """The other axes of a run's group."""
    return [member for member in record.get("group") or () if member["can_id"] != record["can_id"]]


def ended_by_another(record: Record) -> bool:
    return (record.get("abort") or {}).get("can_id") not in (None, record.get("can_id"))


def moves_together(record: Record) -> bool:
    return sum(not member["held"] for member in record.get("group") or ()) > 1


def wall_span(record: Record) -> tuple[float, float]:
    timing = record["timing"]
    first = timing.get("first_wall") or datetime.datetime.fromisoformat(record["started"]).timestamp()
    return first, first + (timing["duration_s"] or 0.0)


def jsonable(value: Any) -> Any:
    """Plain JSON values, with null for NaN."""
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if hasattr(value, "tolist"):
        return jsonable(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_json(path: Path, value: Any) -> None:
    with atomically(path) as file:
        file.write(encoded(value))


def encoded(value: Any) -> bytes:
    return (json.dumps(jsonable(value), indent=1, allow_nan=False) + "\n").encode()


def _with_digest(raw: bytes, old: bytes, new: bytes) -> bytes:
    return new.join(raw.rsplit(old, 1))


def write_record(path: Path, record: Record) -> None:
    """`json_sha256` comes last, and is the hash of the file with that value set to zeros."""
    fields = {key: value for key, value in record.items() if key != "json_sha256"}
    unsealed = encoded(fields | {"json_sha256": _UNSEALED.decode()})
    with atomically(path) as file:
        file.write(_with_digest(unsealed, _UNSEALED, hashlib.sha256(unsealed).hexdigest().encode()))


def read_record(path: Path) -> Record:
    try:
        with path.open("rb") as file:
            raw = file.read(_LARGEST_RECORD_BYTES)
    except OSError as error:
        raise Damaged(f"{path} cannot be read: {error.strerror}. Check the path, or restore it.") from error
    ours = b'"json_sha256"' in raw or b'"command_id"' in raw
    try:
        record = json.loads(raw)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        if ours or (record is None and path.with_suffix(".npz").exists()):
            raise Damaged(f"{path} is not valid JSON: it was cut short or changed. Restore it from a copy.")
        raise Foreign(f"{path} is not acquire evidence.")
    version = record.get("format")
    if (ours or record.get("type") in ("run", "recording")) and isinstance(version, int) and version > FORMAT:
        raise NewerFormat(f"{path} is evidence format {version}; this release reads up to {FORMAT}. Upgrade acquire.")
    if not ours or ("json_sha256" not in record and record.get("type") not in ("run", "recording")):
        raise Foreign(f"{path} is not acquire evidence.")
    digest = str(record.get("json_sha256")).encode(errors="replace")
    if not digest or hashlib.sha256(_with_digest(raw, digest, _UNSEALED)).hexdigest().encode() != digest:
        raise Damaged(f"{path} does not match its own hash: it was changed. Restore it from a copy.")
    return record
