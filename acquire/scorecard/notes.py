"""What a reader must know before trusting a motor's figures."""

import math
from collections.abc import Iterator, Mapping

from acquire.data.dataset import Dataset
from acquire.data.split import in_role
from acquire.identify.fit import Fit
from acquire.judge.classes import in_words
from acquire.judge.gate import HeldOut
from acquire.judge.ladder import FULL, Model
from acquire.judge.scoring import ModelResult
from acquire.planner.for_a_class import how_to_run, how_to_start
from acquire.scorecard.fitting import Pooled
from acquire.scorecard.result import TwinInertia
from acquire.twin.measurement import Measurement, Objection


def on_objection(objection: Objection | None) -> Iterator[str]:
    if objection:
        yield f"{objection.finding}. So the twin fails, and its terms are refused. {objection.remedy}"


def on_drift(pooled: Pooled) -> Iterator[str]:
    for sitting in (sitting for sitting in pooled.sittings if not sitting.pooled):
        then, now = (f"{end.when} ({end.runs[0]})" for end in (sitting, pooled.sittings[-1]))
        figures = [f"friction is {sitting.friction_change:+.0%}"] if sitting.friction_change is not None else []
        figures += [f"repeats are {sitting.floor_multiple:.1f} floors apart"] if sitting.floor_multiple else []
        yield (
            f"The motor drifted from the sitting of {then} to that of {now}: {' and '.join(figures)}. "
            "They are not pooled. Once the cause is known, score the newest by itself."
        )
    if set(pooled.fit.trained_on) - set(pooled.logs):
        yield "No training run was made since the drift, so the twin is from before it."


def on_judging(dataset: Dataset, held_out: HeldOut, errors_mrad: Mapping[str, float]) -> Iterator[str]:
    if not errors_mrad:
        yield f"No log can be replayed to train on, so there is no twin. {how_to_start(dataset, 'train')}"
        return
    if not held_out.logs:
        yield f"No run is held out, so the twin is not judged. {how_to_start(dataset, 'held_out')}"
        return
    for name, result in held_out.classes(errors_mrad).items():
        if not result.floor_mrad or result.floor_stand_in:
            lack = "only a stand-in floor" if result.floor_mrad else "no floor, and so no gate"
            remedy = how_to_run(dataset, name, "measure")
            yield f"With under three repeats, the class {in_words(name)} has {lack}. {remedy}"
    for name in held_out.not_tested:
        yield f"The class {in_words(name)} was not tested. {how_to_run(dataset, name, 'test')}"
    tapes = {entry.label: entry.record["tape"]["sha256"] for entry in dataset.usable if entry.is_run}
    trained_on = {tapes[entry.label] for entry in in_role(dataset.entries, "train") if entry.is_run}
    if seen := [label for label in held_out.logs if tapes.get(label) in trained_on]:
        yield f"{seen[0]} is held out, but a training run played the same tape. Test with another --seed or kind."


def on_models(dataset: Dataset, models: Mapping[str, Model], results: Mapping[str, ModelResult]) -> Iterator[str]:
    if (full := results[FULL].held_out) and math.isinf(full["angle_rad"]["max"]):
        yield "The full twin blew up: its inertia is too small for the gains. Measure that with a chirp."
    if dataset.station and dataset.station.cad and (reason := models["cad"].reason):
        yield f"The cad model was not scored. {reason}"
    yield from (note for model in models.values() for note in model.notes)


def on_terms(fit: Fit, terms: Mapping[str, Measurement], inertia: TwinInertia) -> Iterator[str]:
    if inertia.chosen_because:
        yield f"The twin's inertia is chosen: {inertia.chosen_because}."
    in_twin = fit.actuator.by_name if fit.actuator else {}
    if in_twin and "coulomb" not in in_twin:
        yield "The twin has no friction, since none was measured."
    if refused := [
        name
        for name, term in in_twin.items()
        if name != "inertia" and not term.is_learned and name in terms and not terms[name].measured
    ]:
        yield f"These are refused, and yet in the twin, since it predicts better with them: {', '.join(refused)}."
    yield from fit.notes
    if terms["backlash"].measured and terms["backlash"].details.get("lower_bound"):
        yield "The twin's backlash is only a lower bound."
    if terms["torque_scale"].status == "refused" and terms["torque_scale"].value is not None:
        yield f"The torque scale was refused. {terms['torque_scale'].reason}"
    if not terms["torque_scale"].measured:
        yield "Torques are as the controller counts them, and that error is outside the intervals."
