"""Reading the scorecard of an earlier day, whichever release wrote it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from acquire.data.dataset import Dataset
from acquire.errors import BadInput
from acquire.evidence.swap import settle_for_reading
from acquire.judge.gate import Summary
from acquire.model.actuator import Actuator
from acquire.review.results import MALFORMED, read_json
from acquire.scorecard.history import Round, read_rounds
from acquire.scorecard.holdings import key_of
from acquire.scorecard.names import INDEX
from acquire.twin.migration import migrated
from acquire.twin.schema import Json, MotorKey, SavedTwin


@dataclass(frozen=True)
class SavedScorecard:
    """Of one motor."""

    path: Path
    twin: SavedTwin
    actuator: Actuator | None
    rounds: list[Round]


def read_scorecard(path: Path, datasets: Mapping[MotorKey, Dataset]) -> dict[MotorKey, SavedScorecard]:
    """From a scorecard's folder, its index, or one motor's or one round's file."""
    file = path / INDEX if path.is_dir() else path
    settle_for_reading(file.parent)
    try:
        found = [_opened(*motor, datasets) for motor in _motors(file)]
    except OSError as error:
        raise BadInput(f"{error.filename} cannot be read: {error.strerror}. Give the folder of a scorecard.") from error
    except MALFORMED as error:
        raise BadInput(f"{path} is not a scorecard, or was changed. Give the folder of one, or restore it.") from error
    return {saved.twin.key: saved for saved in found}


def _motors(file: Path) -> Iterator[tuple[Path, Json, Json]]:
    """Where each is from, its twin's file, and its listing in the index. A file given by itself has no listing."""
    if "terms" in (content := read_json(file)):
        yield file, content, {}
        return
    listings = {key_of(listing): listing for listing in (*content["stations"], *content.get("kept", ()))}
    for stored in (read_json(file.parent / name) for name in content["files"] if name.startswith("identified/")):
        yield file.parent, stored, listings[key_of(stored)]


def _opened(path: Path, stored: Json, listing: Json, datasets: Mapping[MotorKey, Dataset]) -> SavedScorecard:
    controller = conditions = None
    if dataset := datasets.get(key_of(stored)):
        hashes = {run["json_sha256"] for run in stored["runs"]}
        conditions = dataset.conditions([run for run in dataset.entries if run.record.get("json_sha256") in hashes])
        controller = dataset.controller
    saved = migrated(stored, listing, controller, conditions)
    rounds = [
        found
        for simulated, found in read_rounds(path, listing.get("history", ()), saved.simulated)
        if simulated == saved.simulated
    ]
    if saved.twin and not listing.get("history"):
        summary = Summary(**{key: listing.get(key) for key in Summary.model_fields})
        rounds = [Round.of(saved, summary, None, len(saved.runs))]
    return SavedScorecard(path, saved, saved.twin.actuator if saved.twin else None, rounds)
