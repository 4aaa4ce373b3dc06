"""The rounds by which a motor's twin came to be. Each keeps its own file, so that it can be gone back to."""

from collections.abc import Sequence
from typing import Any

from acquire.analysis.card import Card
from acquire.analysis.fit.identify import Fit
from acquire.analysis.former import Former, twin_sha256
from acquire.analysis.results import Results


def write_history(
    card: Card, formers: Sequence[Former], earlier: Sequence[Fit], split_digest: str, results: Results
) -> list[dict[str, Any]]:
    """Those of the `formers` keep the errors that they had then. The `earlier` fits meet today's tests."""
    rounds = {key: each for former in formers for key, each in _former_rounds(card, former, results).items()}
    for fit in (*(each for each in earlier if each is not card.fit), card.fit):
        if fit.actuator:
            identified = card.identified(fit) | {"split_digest": split_digest}
            runs = [each for each in card.subject.entries if each.label in (fit.trained_on or card.logs)]
            entry = _saved(card, identified, results) | card.summary_of(fit.actuator)
            rounds.pop(entry["twin_sha256"], None)
            rounds[entry["twin_sha256"]] = entry | {
                "date": runs[-1].record["started"],
                "training_runs": len(fit.trained_on),
            }
    return [each | {"round": number} for number, each in enumerate(rounds.values(), 1)]


def _saved(card: Card, identified: dict[str, Any], results: Results) -> dict[str, Any]:
    sha256 = twin_sha256(identified["twin"])
    name = f"rounds/{card.subject.stem}_{sha256[:12]}.json"
    results.write_json(name, identified)
    return {"twin_sha256": sha256, "file": name}


def _former_rounds(card: Card, former: Former, results: Results) -> dict[str, dict[str, Any]]:
    if "history" in former.headline:
        for name, content in former.rounds.items():
            results.write(name, content)
        return {
            each["twin_sha256"]: each | {"file": each["file"] if each["file"] in former.rounds else None}
            for each in former.headline["history"]
        }
    if not (twin := former.twin(card.fit.actuator.controller) if card.fit.actuator else None):
        return {}
    entry = _saved(
        card, {"twin": twin.as_json()} | {key: it for key, it in former.identified.items() if it is not None}, results
    )
    entry |= {key: former.headline.get(key) for key in card.summary_of(None)}
    return {entry["twin_sha256"]: entry | {"date": None, "training_runs": len(former.identified["runs"])}}
