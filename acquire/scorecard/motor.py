"""A motor's result, and its files: the twin, its history, its scenes, its logs and its curves."""

import hashlib
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from acquire.data.dataset import Dataset
from acquire.data.saved_logs import packed
from acquire.data.split import hashes_of, role_of
from acquire.evidence.record import encoded
from acquire.export.targets import for_every_target
from acquire.identify.fit import Fit, FreshFit
from acquire.judge.ladder import FULL, MUJOCO
from acquire.review.results import stamped
from acquire.scorecard import stages
from acquire.scorecard.against import against
from acquire.scorecard.analysis import Analysis, analysed
from acquire.scorecard.checks import checked
from acquire.scorecard.findings import findings
from acquire.scorecard.history import Round, continued, saved_history
from acquire.scorecard.names import curves_file, identified_file, logs_file
from acquire.scorecard.result import MotorResult
from acquire.scorecard.saved import SavedScorecard
from acquire.twin.reduced import left_out
from acquire.twin.schema import FittedModel, RunHashes, SavedExport, SavedFile, SavedTwin


@dataclass(frozen=True)
class Past:
    rounds: Sequence[Round] = ()
    old: SavedScorecard | None = None  # To compare with.
    fits: Sequence[FreshFit] = ()  # Of the rounds that `identify` has just played.


class Scored(NamedTuple):
    result: MotorResult
    twin: SavedTwin
    files: dict[str, bytes]


def score_motor(dataset: Dataset, stem: str, split_digest: str, past: Past, tell: stages.Tell) -> Scored:
    analysis = analysed(dataset, stem, past.fits, tell)
    logs, own = packed(analysis.pooled.logs.values()), analysis.pooled.fit
    twin = _saved(dataset, own, split_digest, ("stop", "backlash") if dataset.station else ("train",)).model_copy(
        update={
            "terms": analysis.terms,
            "recordings": analysis.filmed.recordings,
            "notes": analysis.notes,
            "part": dataset.part,
            "gate": analysis.summary.gate,
            "shown_to_hold": analysis.shown_to_hold,
            "winding_limit_c": dataset.winding_limit_c,
            "export": _export(analysis, logs),
        }
    )
    rounds = [_round(analysis, _saved(dataset, fit, split_digest), fit) for fit in past.fits]
    rounds += [_round(analysis, twin, own)] if own.actuator else []
    history, files = saved_history(stem, continued(past.rounds, rounds))
    files |= {logs_file(stem): logs} if twin.export else {}
    files |= {name: text.encode() for name, text in analysis.scores.scenes.items()}
    files[identified_file(stem)] = encoded(stamped(twin.model_dump()))
    files[curves_file(stem)] = analysis.scores.curves.encode()
    compared = against(twin, analysis.held_out, past.old) if past.old else None
    return Scored(checked(findings(analysis, history=history, against=compared), twin, dataset), twin, files)


def _saved(dataset: Dataset, fit: Fit, split_digest: str, also_of_roles: Container[str] = ()) -> SavedTwin:
    runs = (entry for entry in dataset.entries if entry.label in fit.trained_on or role_of(entry) in also_of_roles)
    return SavedTwin(
        **dict(dataset.identity),
        terms=fit.terms,
        twin=FittedModel(**fit.actuator.as_json(), covariance=fit.covariance) if fit.actuator else None,
        conditions=dataset.conditions(dataset.usable),
        runs=[RunHashes(**hashes_of(entry)) for entry in runs],
        notes=list(fit.notes),
        split_digest=split_digest,
    )


def _export(analysis: Analysis, logs: bytes) -> SavedExport | None:
    if not (on_bench := analysis.on_bench):
        return None
    return SavedExport(
        gains=on_bench.law,
        arm=on_bench.arm,
        variation=analysis.variation,
        logs=SavedFile(file=logs_file(analysis.stem), sha256=hashlib.sha256(logs).hexdigest()),
        **vars(on_bench.stepping),
        mujoco=on_bench.reduced,
        error_mrad=analysis.scores.models[MUJOCO].error_mrad,
        full_error_mrad=analysis.scores.models[FULL].error_mrad,
        left_out=left_out(on_bench.twin),
        **for_every_target(on_bench.reduced, on_bench.law.times(on_bench.twin.torque_scale)),
    )


def _round(analysis: Analysis, saved: SavedTwin, fit: Fit) -> Round:
    """An earlier fit meets today's tests too."""
    held_out, pooled = analysis.held_out, analysis.pooled
    summary = analysis.summary if fit is pooled.fit else held_out.summary(held_out.errors_mrad(fit.actuator))
    runs = [entry for entry in analysis.dataset.entries if entry.label in (fit.trained_on or pooled.logs)]
    return Round.of(saved, summary, runs[-1].began, len(fit.trained_on))
