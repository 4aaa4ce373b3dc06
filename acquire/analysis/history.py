"""The rounds by which a motor's twin came to be. Each keeps its own file, so that it can be gone back to."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acquire.analysis.card import Card
from acquire.analysis.fit.identify import Fit
from acquire.analysis.former import Former, round_files, twin_sha256
from acquire.analysis.results import Results, stamped
from acquire.errors import BadInput
from acquire.evidence.record import encoded

_HISTORY = re.compile(r"can(\d+)(_simulated)?_history\.json")
_UNREADABLE = OSError, ValueError, LookupError, TypeError


class Round(NamedTuple):
    entry: dict[str, Any]
    content: bytes | None  # Of its file, unless that is lost.

    @property
    def sha256(self) -> str:
        return str(self.entry["twin_sha256"])


def history_file(stem: str) -> str:
    return f"rounds/{stem}_history.json"


def round_file(stem: str, sha256: str) -> str:
    return f"rounds/{stem}_{sha256[:12]}.json"


def read_histories(folder: Path) -> dict[tuple[int, bool], list[Round]]:
    """By CAN id and whether it is simulated. Each round's own file tells that: a name may have served both."""
    histories: dict[tuple[int, bool], list[Round]] = {}
    for path in sorted(folder.glob("rounds/can*_history.json")):
        if not (named := _HISTORY.fullmatch(path.name)):
            continue
        try:
            entries = json.loads(path.read_bytes())["history"]
            for simulated, found in _sorted_out(entries, round_files(folder, entries), simulated=bool(named[2])):
                histories.setdefault((int(named[1]), simulated), []).append(found)
        except _UNREADABLE as error:
            raise BadInput(
                f"{path} or one of its rounds cannot be read, or was changed. Restore it, or choose another --out."
            ) from error
    return histories


def _sorted_out(
    entries: Sequence[dict[str, Any]], files: Mapping[str, bytes], *, simulated: bool
) -> list[tuple[bool, Round]]:
    """Each round, and whether it is simulated. One whose file is lost is taken to be like the next."""
    found = []
    for entry in (entry for entry in reversed(entries) if entry["twin_sha256"]):
        if content := files.get(entry["file"]):
            simulated = bool(json.loads(content)["simulated"])
        found.append((simulated, Round(entry, content)))
    return found[::-1]


def write_rounds(stem: str, rounds: Iterable[Round], results: Results) -> list[dict[str, Any]]:
    """Returns the history."""
    history = []
    for number, each in enumerate({each.sha256: each for each in rounds}.values(), 1):
        if each.content:
            results.write(round_file(stem, each.sha256), each.content)
        history.append(each.entry | {"file": round_file(stem, each.sha256) if each.content else None, "round": number})
    results.write_json(history_file(stem), {"history": history})
    return history


def continued(
    card: Card, kept: Sequence[Round], formers: Sequence[Former], earlier: Sequence[Fit], digest: str
) -> list[Round]:
    """The `kept` and the `formers` have the errors that they had then. The `earlier` fits meet today's tests."""
    rounds = {each.sha256: each for each in kept}
    for each in (each for former in formers for each in _former_rounds(card, former)):
        rounds.setdefault(each.sha256, each)
    for fit in (*(each for each in earlier if each is not card.fit), card.fit):
        if fit.actuator:
            runs = [each for each in card.subject.entries if each.label in (fit.trained_on or card.logs)]
            facts = {"date": runs[-1].record["started"], "training_runs": len(fit.trained_on)}
            new = _round(card.identified(fit) | {"split_digest": digest}, card.summary_of(fit.actuator) | facts)
            rounds.pop(new.sha256, None)
            rounds[new.sha256] = new
    return list(rounds.values())


def _round(identified: dict[str, Any], facts: dict[str, Any]) -> Round:
    return Round({"twin_sha256": twin_sha256(identified["twin"]), "file": None} | facts, encoded(stamped(identified)))


def _former_rounds(card: Card, former: Former) -> list[Round]:
    if "history" in former.headline:
        found = _sorted_out(former.headline["history"], former.rounds, simulated=card.subject.simulated)
        return [each for simulated, each in found if simulated == card.subject.simulated]
    if not (twin := former.twin(card.fit.actuator.controller) if card.fit.actuator else None):
        return []
    facts = {key: former.headline.get(key) for key in card.summary_of(None)}
    facts |= {"date": None, "training_runs": len(former.identified["runs"])}
    return [_round(former.identified | {"twin": former.identified.get("twin") or twin.as_json()}, facts)]
