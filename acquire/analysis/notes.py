"""What a reader must know before trusting a motor's figures."""

import functools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from acquire.analysis.classes import FAST, FAST_SHARE, in_words
from acquire.analysis.design.experiments import tests_of
from acquire.analysis.split import in_role
from acquire.analysis.subject import Subject
from acquire.analysis.twin.ladder import FULL

if TYPE_CHECKING:
    from acquire.analysis.card import Card

_FIRST_SEED = 500


def notes_on(card: "Card") -> list[str]:
    return [*drift_notes(card), *_on_judging(card), *_on_models(card), *_on_terms(card), *card.subject.notes]


def drift_notes(card: "Card") -> Iterator[str]:
    newest = card.sittings[-1] if card.sittings else None
    for sitting in (each for each in card.sittings if each.disagrees):
        assert newest
        figures = [f"friction is {sitting.friction_change:+.0%}"] if sitting.friction_change is not None else []
        figures += [f"repeats are {sitting.floor_multiple:.1f} floors apart"] if sitting.floor_multiple else []
        yield (
            f"The motor drifted from the sitting of {sitting.name} to that of {newest.name}: {' and '.join(figures)}. "
            "They are not pooled. Once the cause is known, score the newest by itself."
        )
    if set(card.fit.trained_on) - set(card.logs):
        yield "No training run was made since the drift, so the twin is from before it."


def how_to_run(subject: Subject, name: str, purpose: str) -> str:
    """A sentence with the command for a class of motion."""
    station, is_training = subject.station, purpose == "train on"
    for each in tests_of(name, _FIRST_SEED * (1 + is_training) + len(subject.entries)):
        tape, fast_rad_s = each.tape(station), FAST_SHARE * station.limits.max_speed_rad_s
        if tape and (name != FAST or tape.peak_speed_rad_s >= fast_rad_s):
            chosen = each.with_options(role="train") if is_training else each
            return subject.entries[-1].addressed(f"To {purpose} it: {chosen.command(station.can_id)}")
    return "No multisine within this station's limits reaches it. It would take more travel or more clearance."


def _on_judging(card: "Card") -> Iterator[str]:
    station, verdict = card.subject.station, card.verdict
    test = functools.partial(how_to_run, card.subject)
    if not card.held_out:
        remedy = card.subject.entries[-1].addressed(f"acquire campaign characterise --can-id {station.can_id}")
        yield f"No run is held out, so the twin is not judged. Run: {remedy}"
        return
    for name, result in verdict.classes.items():
        if not result.floor_mrad or result.floor_stand_in:
            lack = "only a stand-in floor" if result.floor_mrad else "no floor, and so no gate"
            yield f"With under three repeats, the class {in_words(name)} has {lack}. {test(name, 'measure')}"
    for name in verdict.not_tested:
        yield f"The class {in_words(name)} was not tested. {test(name, 'test')}"
    trained_on = {entry.record["tape"]["sha256"] for entry in in_role(card.subject.entries, "train")}
    if seen := [entry.label for entry in card.held_out if entry.record["tape"]["sha256"] in trained_on]:
        yield f"{seen[0]} is held out, but a training run played the same tape. Test with another --seed or kind."


def _on_models(card: "Card") -> Iterator[str]:
    if (full := card.scoring.medians[FULL]) and math.isinf(full.angle_rad.max):
        yield "The full twin blew up: its inertia is too small for the gains. Measure that with a chirp."
    if card.subject.station.cad and (reason := card.scoring.models["cad"].reason):
        yield f"The cad model was not scored. {reason}"
    yield from card.scoring.models["cad"].notes


def _on_terms(card: "Card") -> Iterator[str]:
    terms = card.terms
    if card.inertia.chosen_because:
        yield f"The twin's inertia is chosen: {card.inertia.chosen_because}."
    in_twin = card.fit.actuator.by_name if card.fit.actuator else {}
    if "coulomb" not in in_twin:
        yield "The twin has no friction, since none was measured."
    if card.fit.solution and (confused := sorted(card.fit.solution.confused)):
        yield f"The runs cannot tell {' from '.join(confused)}. Both are refused, and the twin keeps their sum."
    if refused := [name for name in in_twin if name != "inertia" and not terms[name].measured]:
        yield f"These are refused, and yet in the twin, since it predicts better with them: {', '.join(refused)}."
    yield from card.fit.notes
    if terms["backlash"].measured and terms["backlash"].details.get("lower_bound"):
        yield "The twin's backlash is only a lower bound."
    if terms["torque_scale"].status == "refused" and terms["torque_scale"].value is not None:
        yield f"The torque scale was refused. {terms['torque_scale'].reason}."
    if not terms["torque_scale"].measured:
        yield "Torques are the board's own estimate, and its error is outside the intervals."
