"""The rounds by which a motor's twin came to be. Each keeps its own file, so that it can be gone back to."""

import json
from collections.abc import Sequence
from typing import Any

from acquire.analysis.card import Card
from acquire.analysis.fit.identify import Fit
from acquire.analysis.former import Former, twin_sha256
from acquire.analysis.results import Results
from acquire.errors import BadInput

Round = dict[str, Any]


def keep_rounds(results: Results) -> dict[str, list[Round]]:
    """Nothing in `rounds` is ever lost, whichever motors are scored. Returns each history, by its motor's stem."""
    histories = {}
    for path in sorted(results.folder.glob("rounds/can*.json")):
        try:
            results.write(f"rounds/{path.name}", content := path.read_bytes())
            if path.stem.endswith("_history"):
                rounds = json.loads(content)["history"]
                histories[path.stem.removesuffix("_history")] = [each for each in rounds if each["twin_sha256"]]
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise BadInput(f"{path} cannot be read, or was changed. Restore it, or choose another --out.") from error
    return histories


def write_history(
    card: Card, kept: Sequence[Round], formers: Sequence[Former], earlier: Sequence[Fit], digest: str, results: Results
) -> list[Round]:
    """The `kept` and the `formers` have the errors that they had then. The `earlier` fits meet today's tests."""
    rounds = {each["twin_sha256"]: each for each in kept}
    for each in (each for former in formers for each in _former_rounds(card, former, results)):
        rounds.setdefault(each["twin_sha256"], each)
    for fit in (*(each for each in earlier if each is not card.fit), card.fit):
        if fit.actuator:
            runs = [each for each in card.subject.entries if each.label in (fit.trained_on or card.logs)]
            entry = _saved(card, card.identified(fit) | {"split_digest": digest}, results) | card.summary_of(
                fit.actuator
            )
            rounds.pop(entry["twin_sha256"], None)
            rounds[entry["twin_sha256"]] = entry | {
                "date": runs[-1].record["started"],
                "training_runs": len(fit.trained_on),
            }
    history = [each | {"round": number} for number, each in enumerate(rounds.values(), 1)]
    results.write_json(f"rounds/{card.subject.stem}_history.json", {"history": history})
    return history


def _saved(card: Card, identified: dict[str, Any], results: Results) -> Round:
    sha256 = twin_sha256(identified["twin"])
    name = f"rounds/{card.subject.stem}_{sha256[:12]}.json"
    results.write_json(name, identified)
    return {"twin_sha256": sha256, "file": name}


def _former_rounds(card: Card, former: Former, results: Results) -> list[Round]:
    if "history" in former.headline:
        for name, content in former.rounds.items():
            results.write(name, content)
        return [
            each | {"file": each["file"] if each["file"] in former.rounds else None}
            for each in former.headline["history"]
        ]
    if not (twin := former.twin(card.fit.actuator.controller) if card.fit.actuator else None):
        return []
    entry = _saved(card, former.identified | {"twin": former.identified.get("twin") or twin.as_json()}, results)
    entry |= {key: former.headline.get(key) for key in card.summary_of(None)}
    return [entry | {"date": None, "training_runs": len(former.identified["runs"])}]
