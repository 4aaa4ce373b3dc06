"""The floor of imported logs. They have no tapes, so repeats are logs whose commands are alike."""

import statistics
from collections.abc import Iterable

import numpy as np

from acquire.evidence.imported import ImportedLog
from acquire.plan.tape import Floats
from acquire.review.floor import FULL_REPEATS, Floor, Repeat, pairwise_mrad
from acquire.review.ledger import Entry

_ALIKE = 0.01  # Of the command's travel, of the duration, and of each figure of the controller.


def imported_floor(entries: Iterable[Entry]) -> Floor:
    groups: list[list[tuple[str, ImportedLog]]] = []
    for entry in (each for each in entries if not each.left_out_because and each.record["controller"]):
        log = entry.load_imported()
        if not (group := next((each for each in groups if _is_repeat(each[0][1], log)), None)):
            groups.append(group := [])
        group.append((entry.label, log))
    repeated = [group for group in groups if len(group) >= FULL_REPEATS] or [it for it in groups if len(it) > 1]
    tapes, every_mrad = [], []
    for group in repeated:
        first, labels = group[0][1], [label for label, _ in group]
        # Less the command, so that a difference between the clocks is none between the runs.
        errors_rad = [_as_often_as(first, log, log.position_rad - log.cmd_position_rad) for _, log in group]
        if pairs_mrad := pairwise_mrad(errors_rad):
            source_sha256 = first.record["source"]["sha256"]
            tapes.append(Repeat("imported", source_sha256, labels, len(pairs_mrad), statistics.median(pairs_mrad)))
            every_mrad += pairs_mrad
    if not tapes:
        return Floor(None, False, 0, 0, [])
    count = sum(len(tape.runs) for tape in tapes)
    return Floor(statistics.median(every_mrad), len(tapes[0].runs) < FULL_REPEATS, count, len(every_mrad), tapes)


def _as_often_as(first: ImportedLog, log: ImportedLog, values: Floats) -> Floats:
    return np.interp(first.t_s, log.t_s, np.where(log.raw["left_out"], np.nan, values), right=np.nan)


def _is_repeat(first: ImportedLog, log: ImportedLog) -> bool:
    figures = [
        [each.t_s[-1], *(value for value in each.record["controller"].values() if isinstance(value, float))]
        for each in (first, log)
    ]
    is_same_setup = first.record["load"] == log.record["load"] and len(figures[0]) == len(figures[1])
    if not (is_same_setup and np.allclose(figures[0], figures[1], _ALIKE)):
        return False
    wanted_rad = first.cmd_position_rad
    apart_rad = np.abs(_as_often_as(first, log, log.cmd_position_rad) - wanted_rad)
    travel_rad = np.nanmax(wanted_rad) - np.nanmin(wanted_rad)
    return bool(np.isfinite(apart_rad).any() and np.nanmean(apart_rad) < _ALIKE * travel_rad)
