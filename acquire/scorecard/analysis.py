"""One way through for every motor: from its dataset to its fit, its export and its scores."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from acquire.backends.held_joints import in_limb
from acquire.data.dataset import Dataset
from acquire.data.imported import notes_on_imports
from acquire.data.log import Log
from acquire.data.split import in_role
from acquire.data.zeros import notes_on_zeros
from acquire.export.on_bench import OnBench, stiffest_law
from acquire.identify.all_terms import all_terms
from acquire.identify.fit import Fit, FreshFit
from acquire.judge.delayed_command import DELAYED_COMMAND, delayed_command, no_better_than
from acquire.judge.gate import HeldOut, Summary
from acquire.judge.ladder import MUJOCO, Model, cad_model, ladder
from acquire.model.terms.backlash import Backlash
from acquire.scorecard import notes, stages
from acquire.scorecard.checks.frame import wrong_ratio
from acquire.scorecard.fitting import Pooled, pooled_fit
from acquire.scorecard.result import TwinInertia
from acquire.twin.measurement import Measurement, Objection
from acquire.twin.reduced import Law, Reduced, Stepping
from acquire.twin.schema import Ranges, Variation
from acquire.twin.spreads import as_reported

_CHOSEN_BECAUSE = {
    "refused": "it was refused, so this is the value that predicts best",
    "not_run": "nothing measured it, so this is what the gains suit",
}


@dataclass(frozen=True)
class Analysis:
    dataset: Dataset
    stem: str  # Of its files.
    filmed: stages.Filmed
    pooled: Pooled
    terms: dict[str, Measurement]
    on_bench: OnBench | None
    variation: Variation
    held_out: HeldOut
    scores: stages.Scores
    summary: Summary
    inertia: TwinInertia
    notes: list[str]

    @functools.cached_property
    def shown_to_hold(self) -> Ranges | None:
        classes = self.held_out.classes(self.scores.errors_mrad)
        return self.held_out.shown_to_hold(classes, self.pooled.fit.torque_scale.value)


def analysed(dataset: Dataset, stem: str, earlier: Sequence[FreshFit], tell: stages.Tell) -> Analysis:
    def during(first: float, last: float) -> stages.Tell:
        """Between a stage's usual shares of the time."""
        return lambda words, share: tell(words, first + share * (last - first))

    limb, filmed, station = in_limb(dataset), stages.Filmed(), dataset.station
    if station:
        runs = [entry for entry in dataset.usable if entry.filmed_by]
        filmed = stages.filmed(runs, station.can_id, tell=during(0.0, 0.0))
    fit, _, logs, apart = pooled = _fitted(dataset, limb.logs, filmed, earlier, during(0.0, 0.7))
    training, tests = ([log for log in logs.values() if log.role == role] for role in ("train", "held_out"))
    rival = cad_model(fit.actuator, station, dataset.folder, tests) if station else delayed_command(training or tests)
    objection = wrong_ratio(filmed.terms, dataset) or _objection(fit, list(logs.values()), rival)
    held_out = HeldOut.of(dataset, logs, bool(apart), objection)
    terms, arm = all_terms(dataset, fit, filmed.terms, limb.links_kg_m2, held_out.objection)
    on_bench, variation, inertia = None, Variation(), TwinInertia(None, None)
    if twin := fit.actuator:
        plain = OnBench(twin, arm, _law(dataset, logs), Stepping(), Reduced.of(twin, arm, Stepping()))
        reduced, variation = stages.exported(
            plain, as_reported(twin, fit.covariance, terms), training, tell=during(0.7, 0.8)
        )
        on_bench = dataclasses.replace(plain, reduced=reduced)
        inertia = TwinInertia(twin.exported().inertia_kg_m2, _CHOSEN_BECAUSE.get(terms["inertia"].status))
    export = Model(MUJOCO, f"as acquire apply exports it, at {Stepping().timestep_s * 1e3:g} ms", "export", on_bench)
    models = {model.name: model for model in ladder(twin, fit.terms, export, rival)}
    chirps = [entry for entry in dataset.entries if entry.label in logs and entry.record.get("kind") == "chirp"]
    floor_mrad, limits = (
        held_out.floor.floor_mrad,
        (station.limits.cap_nm, dataset.winding_limit_c) if station else None,
    )
    scores = stages.scored(
        stem, models, logs, apart, floor_mrad, arm, chirps, filmed.curves, limits, tell=during(0.8, 1.0)
    )
    said = [
        *notes.on_objection(held_out.objection),
        *notes.on_drift(pooled),
        *notes_on_zeros(dataset.logs, dataset.zero_shifts_rad),
        *notes.on_judging(dataset, held_out, scores.errors_mrad),
        *notes.on_models(dataset, models, scores.models),
        *(() if station else notes_on_imports(dataset.usable, dataset.logs)),
        *notes.on_terms(fit, terms, inertia),
        *dataset.notes,
        *limb.notes,
    ]
    summary = held_out.summary(scores.errors_mrad)
    return Analysis(dataset, stem, filmed, pooled, terms, on_bench, variation, held_out, scores, summary, inertia, said)


def _objection(fit: Fit, logs: Sequence[Log], rival: Model) -> Objection | None:
    if fit.objection or not (fit.actuator and fit.trained_on):
        return fit.objection
    if rival.name != DELAYED_COMMAND:
        return stages.changed_load(fit.actuator, logs)
    # Nothing tells in which order two files were taken, or that they had the same load.
    files = itertools.groupby(sorted(logs, key=lambda log: log.name), lambda log: log.zero_set_by or log.name)
    changes = (stages.changed_load(fit.actuator, list(parts)) for _, parts in files)
    tests = [log for log in logs if log.role == "held_out"]
    return next(filter(None, changes), None) or no_better_than(rival, fit.actuator, tests or logs)


def _fitted(
    dataset: Dataset, logs: Mapping[str, Log], filmed: stages.Filmed, earlier: Sequence[FreshFit], tell: stages.Tell
) -> Pooled:
    play, tests = filmed.terms.get("backlash"), in_role(dataset.entries, "held_out")
    is_held_out = any(entry.filmed_by and entry.record["kind"] == "staircase" for entry in tests)
    known = [Backlash(play.measured)] if play and play.measured and not is_held_out else []
    station = dataset.station and dataclasses.replace(dataset.station, datasheet=None, cad=None)
    fitted = functools.partial(stages.fitted, tell=tell, earlier=earlier)
    return pooled_fit(dataset, logs, known, lambda training, setting: fitted(training, setting, known, station))


def _law(dataset: Dataset, logs: Mapping[str, Log]) -> Law:
    """The station's gains as the newest run had them, which are the board's own if it gives none."""
    for gains in (entry.record["gains"] for entry in reversed(dataset.usable) if entry.is_run):
        if dataset.station and None not in (gains["kp_nm_rad"], gains["kd_nm_s_rad"]):
            return Law(gains["kp_nm_rad"], gains["kd_nm_s_rad"], dataset.station.limits.cap_nm)
    return stiffest_law(list(logs.values()))
