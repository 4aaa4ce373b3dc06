"""The slow steps from a motor's logs to its result. Each is cached, and is told nothing that it does not need."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from acquire.data.log import Log
from acquire.data.split import hashes_of
from acquire.evidence.record import jsonable
from acquire.export.on_bench import OnBench
from acquire.export.variation import variation_of
from acquire.identify.fit import Fit, FreshFit, identify
from acquire.identify.setting import Setting
from acquire.judge.ladder import FULL, Model, Modelled, Staged
from acquire.judge.load_change import load_change
from acquire.judge.scoring import ModelResult, Scoring
from acquire.model.actuator import Actuator
from acquire.model.term import Term
from acquire.plan.station import Station
from acquire.planner.remedies import with_remedies
from acquire.review.ledger import Entry
from acquire.review.results import stamped
from acquire.scorecard.cache import stage
from acquire.scorecard.curves.friction import friction_curves
from acquire.scorecard.curves.learned import learned_curves
from acquire.scorecard.curves.limits import limit_curves
from acquire.scorecard.curves.physics import response_curves, tag_curves
from acquire.scorecard.curves.traces import traces
from acquire.tags.terms import motor_terms, mounts
from acquire.tags.witness import witness
from acquire.twin.measurement import Measurement, Objection
from acquire.twin.reduced import Arm, Reduced
from acquire.twin.schema import Json, ParameterCovariance, RunHashes, Variation

Tell = Callable[[str, float], None]  # What is being done, and the share of the work that is behind.


@dataclass(frozen=True)
class Filmed:
    terms: dict[str, Measurement] = dataclasses.field(default_factory=dict)
    recordings: list[RunHashes] = dataclasses.field(default_factory=list)
    curves: Json = dataclasses.field(default_factory=dict)


@dataclass(frozen=True)
class Scores:
    models: dict[str, ModelResult]
    errors_mrad: dict[str, float]  # Of the full twin, by log, with those from before a drift.
    drawn: list[str]  # The logs that have curves.
    scenes: dict[str, str]  # By file.
    curves: str


@stage
def filmed(runs: Sequence[Entry], can_id: int, *, tell: Tell) -> Filmed:
    sightings = witness(runs, lambda words: tell(words, 0.0))
    terms, seen = motor_terms(sightings, can_id), mounts(sightings)
    if not seen:
        return Filmed(terms)
    recordings = dict.fromkeys(sighting.recording for sighting, _ in seen[0].seen)
    return Filmed(terms, [RunHashes(**hashes_of(entry)) for entry in recordings], tag_curves(seen[0]))


@stage
def fitted(
    logs: Sequence[Log],
    setting: Setting,
    known: Sequence[Term],
    station: Station | None,
    *,
    tell: Tell,
    earlier: Sequence[FreshFit],
) -> Fit:
    """With the remedies that the station allows. An `earlier` fit to the very same logs is used again."""
    same = [fit for fit in earlier if not known and fit.trained_on == tuple(log.name for log in logs)]
    fit = same[-1] if same else identify(logs, setting, known, tell)
    tell("planning the remedies", 1.0)
    return dataclasses.replace(fit, terms=with_remedies(fit, station)) if station else fit


@stage
def changed_load(twin: Actuator, logs: Sequence[Log]) -> Objection | None:
    return load_change(twin, logs)


@stage
def exported(
    plain: OnBench, covariance: ParameterCovariance, training: Sequence[Log], *, tell: Tell
) -> tuple[Reduced, Variation]:
    tell("reducing the twin for plain MuJoCo", 0.0)
    return plain.refitted(training).reduced, variation_of(plain.twin, covariance, training)


@stage
def scored(
    stem: str,
    models: Mapping[str, Model],
    logs: Mapping[str, Log],
    apart: Mapping[str, Log],
    floor_mrad: float | None,
    arm: Arm,
    chirps: Sequence[Entry],
    tag: Json,
    limits: tuple[float, float | None] | None,  # A station's cap, and its winding's limit in °C.
    *,
    tell: Tell,
) -> Scores:
    full = models[FULL].twin
    twin, scoring = (
        full.actuator if isinstance(full, Modelled) else None,
        Scoring(stem, models, logs, floor_mrad, apart),
    )
    scale = twin.torque_scale if twin else 1.0
    scoring.replay_all(scale, tell)
    results, replays = {name: scoring.result_of(model) for name, model in models.items()}, scoring.replays
    physics = (friction_curves(twin, logs, replays) | response_curves(chirps, replays) if twin else {}) | tag
    physics |= learned_curves(twin) if twin else {}
    physics |= limit_curves(twin, list(logs.values()), *limits) if twin and limits else {}
    return Scores(
        results,
        {name: scoring.drawn[name].rms_miss_mrad(replayed.position_rad) for name, replayed in replays.items()},
        list(scoring.misses_rad),
        {
            str(results[name].scene): model.twin.scene(stem.removesuffix("_simulated"), arm).text
            for name, model in models.items()
            if isinstance(model.twin, Staged)
        },
        json.dumps(jsonable(stamped({"traces": traces(scoring, scale), "physics": physics})), separators=(",", ":")),
    )
