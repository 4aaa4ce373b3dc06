"""A motor's analysis as its entry in `scorecard.json`."""

from typing import Any

import numpy as np

from acquire.data.run_names import run_names
from acquire.data.sittings import in_order
from acquire.data.split import role_of
from acquire.judge.delayed_command import DELAYED_COMMAND
from acquire.judge.drift import mean_friction_nm
from acquire.judge.gate import HeldOut
from acquire.judge.ladder import FULL
from acquire.judge.scoring import ModelResult
from acquire.scorecard.analysis import Analysis
from acquire.scorecard.board_facts import board_facts
from acquire.scorecard.datasheet import compared_with_datasheet
from acquire.scorecard.result import Findings, ListedRun

_HOW_IMPORTED = "role", "source", "rows", "left_out", "controller", "assumptions"


def findings(analysis: Analysis, **more: Any) -> Findings:
    dataset, station, held_out, models = (
        analysis.dataset,
        analysis.dataset.station,
        analysis.held_out,
        analysis.scores.models,
    )
    board, ratio, sittings = board_facts(dataset), analysis.terms.get("camera_ratio"), analysis.pooled.sittings
    classes = held_out.classes(analysis.scores.errors_mrad)
    return Findings(
        **dict(dataset.identity) | dict(analysis.summary) | more,
        notes=analysis.notes,
        stem=analysis.stem,
        twin_mae_mrad=_mean_error_mrad(held_out, models[FULL]),
        delayed_command_mae_mrad=_mean_error_mrad(held_out, models.get(DELAYED_COMMAND)),
        floor_mrad=held_out.floor.floor_mrad,
        floor_stand_in=held_out.floor.stand_in,
        classes=classes,
        classes_not_tested=held_out.not_tested,
        shown_to_hold=analysis.shown_to_hold,
        drift={"sittings": sittings} if held_out.drifted else None,
        objection=held_out.objection,
        frame_by_camera=ratio.details.get("verdict") if ratio else None,
        part=dataset.part,
        board=board,
        datasheet=list(compared_with_datasheet(station, analysis.terms, board["kt_nm_a"] if board else None)),
        sittings=sittings,
        floor=held_out.floor,
        twin_inertia=analysis.inertia,
        logs={
            entry.label: {key: entry.record[key] for key in _HOW_IMPORTED}
            for entry in dataset.entries
            if entry.is_imported
        },
        models=models,
        runs=_listed_runs(analysis),
    )


def _mean_error_mrad(held_out: HeldOut, model: ModelResult | None) -> float | None:
    """The mean absolute error over all the held-out rows."""
    if not (model and model.held_out):
        return None
    rows = {name: log.scored.sum() for name, log in held_out.logs.items()}
    return 1e3 * float(np.average([model.runs[name]["angle_rad"]["mae"] for name in rows], weights=[*rows.values()]))


def _listed_runs(analysis: Analysis) -> list[ListedRun]:
    entries, scores = in_order(analysis.dataset.entries), analysis.scores
    test_of, names = {label: test for test in analysis.held_out.tests for label in test.runs}, run_names(entries)
    logs = analysis.pooled.apart | analysis.pooled.logs
    return [
        {
            "name": entry.label,
            "test": names[entry.label],
            "role": role_of(entry),
            "class": test.in_class if (test := test_of.get(entry.label)) else None,
            "started": entry.record.get("started"),
            "note": " ".join(filter(None, [entry.record.get("note"), *entry.record.get("assumptions", ())])),
            "error_mrad": scores.errors_mrad.get(entry.label),
            "floor_mrad": test.floor_mrad if test else None,
            "friction_nm": mean_friction_nm(logs[entry.label]) if entry.label in logs else None,
            "replayed": entry.label in scores.drawn,
            "drifted": entry.label in analysis.pooled.apart,
            "left_out": entry.left_out_because,
        }
        for entry in entries
    ]
