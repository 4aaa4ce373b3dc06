"""The rounds by which a motor's twin came to be. Each keeps its own file, so that it can be gone back to."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from acquire.errors import BadInput
from acquire.evidence.record import encoded
from acquire.judge.gate import Summary
from acquire.review.results import MALFORMED, stamped
from acquire.scorecard.names import history_file, round_file
from acquire.scorecard.result import RoundEntry
from acquire.twin.schema import Json, MotorKey, SavedTwin

_HISTORY = re.compile(r"(?:can(\d+)(_simulated)?|imported_(.+))_history\.json")


class Round(NamedTuple):
    entry: RoundEntry
    content: bytes | None  # Of its file, unless that is lost.

    @classmethod
    def of(cls, saved: SavedTwin, summary: Summary, date: str | None, training_runs: int) -> Self:
        assert saved.twin
        entry = RoundEntry(**dict(summary), twin_sha256=saved.twin.sha256, date=date, training_runs=training_runs)
        return cls(entry, encoded(stamped(saved.model_dump(exclude={"gate", "export"}))))


def read_histories(folder: Path) -> dict[MotorKey, list[Round]]:
    """Each round's own file tells whether it is simulated: one name may have served both."""
    histories: dict[MotorKey, list[Round]] = {}
    for path in sorted(folder.glob("rounds/*_history.json")):
        if not (named := _HISTORY.fullmatch(path.name)):
            continue
        try:
            for simulated, found in read_rounds(folder, json.loads(path.read_bytes())["history"], bool(named[2])):
                histories.setdefault((named[3] or int(named[1]), simulated), []).append(found)
        except (OSError, *MALFORMED) as error:
            raise BadInput(
                f"{path} or one of its rounds cannot be read, or was changed. Restore it, or choose another --out."
            ) from error
    return histories


def read_rounds(folder: Path, history: Sequence[Json], simulated: bool) -> list[tuple[bool, Round]]:
    """Each, and whether it is simulated. One whose file is lost is taken to be like the next."""
    found = []
    for entry in (RoundEntry.model_validate(stored) for stored in reversed(history) if stored["twin_sha256"]):
        path = folder / "rounds" / Path(entry.file or "").name
        if content := path.read_bytes() if path.is_file() else None:
            simulated = bool(json.loads(content)["simulated"])
        found.append((simulated, Round(entry, content)))
    return found[::-1]


def continued(earlier: Iterable[Round], today: Iterable[Round]) -> list[Round]:
    """The `earlier` keep the errors that they had then, unless their twin was fitted again today."""
    rounds: dict[str, Round] = {}
    for old in earlier:
        rounds.setdefault(old.entry.twin_sha256, old)
    for new in today:
        rounds.pop(new.entry.twin_sha256, None)
        rounds[new.entry.twin_sha256] = new
    return list(rounds.values())


def saved_history(stem: str, rounds: Iterable[Round]) -> tuple[list[RoundEntry], dict[str, bytes]]:
    """And its files, by name."""
    history, files = [], dict[str, bytes]()
    for number, (entry, content) in enumerate(rounds, 1):
        name = round_file(stem, entry.twin_sha256)
        files |= {name: content} if content else {}
        history.append(entry.model_copy(update={"file": name if content else None, "round": number}))
    return history, files | {
        history_file(stem): encoded(stamped({"history": [entry.model_dump() for entry in history]}))
    }
