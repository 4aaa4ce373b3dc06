"""A motor's terms from every source: the fit, the camera, a hard stop, and logs that have no command."""

import dataclasses
from collections.abc import Mapping

from acquire.data.dataset import Dataset
from acquire.data.split import in_role
from acquire.identify.arm import actuator_inertia, arm_of
from acquire.identify.direct.terms import direct_terms
from acquire.identify.fit import Fit
from acquire.identify.hard_stop import stop_terms
from acquire.review.ledger import Entry
from acquire.twin.measurement import Measurement, Objection, contradicting_ratio, is_torque
from acquire.twin.reduced import Arm

_FIRST = "inertia", "actuator_inertia", "gravity", "gravity_bottom", "spring", "coulomb", "viscous", "ripple"
_NOT_ITS_OWN = (
    "Other joints moved with it, so this is not the motor's own",
    "log it with the others held, or give the whole robot to acquire calibrate.",
)
_IN_VOLTS = "With no known load, this is in volts and not in N·m", "import logs that carry a mass."


def all_terms(
    dataset: Dataset,
    fit: Fit,
    filmed: Mapping[str, Measurement],
    links_kg_m2: float | None,
    objection: Objection | None,
) -> tuple[dict[str, Measurement], Arm]:
    station, training = dataset.station, in_role(dataset.entries, "train")
    terms = {name: term for name, term in fit.terms.items() if name != "weight"}  # In true torque, that is 1.
    uncommanded = [entry.load_imported() for entry in training if entry.is_imported and not entry.record["controller"]]
    for name, term in direct_terms(uncommanded).items():
        if name not in terms or terms[name].status == "not_run" or (term.measured and not terms[name].measured):
            terms[name] = term.in_torque_times(fit.torque_scale.value)
    terms = _despite(objection, terms)
    if station:
        touches = [entry.load() for entry in in_role(dataset.entries, "stop") if entry.record["kind"] == "hardstop"]
        of_the_ratio = objection if contradicting_ratio(filmed) else None
        terms |= _despite(of_the_ratio, stop_terms(touches, station, fit.torque_scale))
    in_twin = fit.actuator.by_name if fit.actuator else {}
    terms |= {name: term for name, term in filmed.items() if term.measured or name not in in_twin}
    moved_with_others = any(entry.record.get("moved_with") for entry in training)
    in_volts = fit.actuator and fit.actuator.controller.torque_unit != "N·m" and not terms["torque_scale"].measured
    for name, term in terms.items():
        is_found = term.status != "not_run" and not term.details.get("absent")
        if is_found and (moved_with_others or (in_volts and is_torque(term.unit))):
            terms[name] = term.refused(*_NOT_ITS_OWN if moved_with_others else _IN_VOLTS)
    arm = arm_of(dataset, terms, links_kg_m2)
    terms["actuator_inertia"] = actuator_inertia(terms, arm, station.load if station else None)
    order = dict.fromkeys(name for name in (*_FIRST, *terms) if name in terms)
    return {name: _addressed(terms[name], dataset.entries[-1]) for name in order}, arm


def _despite(objection: Objection | None, terms: Mapping[str, Measurement]) -> dict[str, Measurement]:
    return {
        name: term.refused(objection.finding, "") if objection and term.value is not None else term
        for name, term in terms.items()
    }


def _addressed(term: Measurement, entry: Entry) -> Measurement:
    """With its commands ready to paste."""
    reason, advice = (words and entry.addressed(words) for words in (term.reason, term.advice))
    remedy = term.details.get("remedy")
    more = {"remedy": remedy | {"command": entry.addressed(remedy["command"])}} if remedy else {}
    return dataclasses.replace(term, reason=reason, advice=advice, details=term.details | more)
