"""Old against new: the old twin on the new held-out runs, and what has changed since."""

import math
from collections.abc import Mapping
from typing import Any

from acquire.analysis.card import Card
from acquire.analysis.former import Former
from acquire.analysis.terms import is_torque
from acquire.evidence.record import jsonable
from acquire.review.ledger import conditions

_OF_THE_RUNS = ("lag", "camera_latency")  # They say nothing of the motor.
_FIGURES = ("value", "low", "high", "status")


def against(card: Card, former: Former) -> dict[str, Any]:
    old, new = former.identified["terms"], {name: term.as_json() for name, term in card.terms.items()}
    compared = [name for name in new if name in old and name not in _OF_THE_RUNS and _are_known(old[name], new[name])]
    changed = [name for name in compared if _has_moved(name, old, new)]
    twin = former.twin(card.fit.actuator.controller) if card.fit.actuator else None
    return {
        "scorecard": former.path,
        **card.summary_of(twin),
        "compared": compared,
        "changed": changed,
        "terms": {
            name: {when: {key: terms[name][key] for key in _FIGURES} for when, terms in (("was", old), ("now", new))}
            for name in changed
        },
        "conditions_changed": _conditions_changed(card, former),
    }


def _are_known(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """One that is refused still bounds the effect, so a term that appears or vanishes counts too."""
    return "measured" in (old["status"], new["status"]) and None not in (old["low"], new["low"])


def _has_moved(name: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    # Where only one of them knew the true torque, both are compared as the board counts it.
    scales = [each["torque_scale"] for each in (old, new)]
    converts = is_torque(new[name]["unit"]) and scales[0]["status"] != scales[1]["status"]
    units = [scale["value"] if converts and scale["status"] == "measured" else 1.0 for scale in scales]
    (was_low, was_high), (low, high) = (
        (it[name]["low"] / unit, it[name]["high"] / unit) for it, unit in zip((old, new), units, strict=True)
    )
    apart = (low + high - was_low - was_high) / 2
    if name == "gravity_bottom":
        apart = math.remainder(apart, math.tau)
    return bool(abs(apart) > (high - low + was_high - was_low) / 2)


def _conditions_changed(card: Card, former: Former) -> dict[str, Any] | None:
    """None where they are not known: the first release did not save them, and its runs may not be at hand."""
    hashes = {run["json_sha256"] for run in former.identified["runs"]}
    found = [conditions(each.record) for each in card.subject.entries if each.record.get("json_sha256") in hashes]
    was, now = former.identified.get("conditions") or jsonable(found[-1] if found else None), jsonable(card.conditions)
    if not (was and now):
        return None
    return {key: {"was": was[key], "now": now[key]} for key in now if was.get(key, now[key]) != now[key]}
