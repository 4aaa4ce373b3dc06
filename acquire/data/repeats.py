"""What makes two logs repeats, and the curves by which they are compared."""

from collections.abc import Iterable, Sequence

import numpy as np

from acquire.evidence.imported import ImportedLog
from acquire.evidence.run import Run, conversion_of
from acquire.plan.tape import Floats
from acquire.review.ledger import Entry, runs_by_tape

_ALIKE = 0.01  # Of the command's travel, of the duration, and of each figure of the controller.
_MOST_CYCLES = 30


def repeats(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Runs of one tape, or imported logs whose commands are alike."""
    entries, groups = list(entries), list[tuple[ImportedLog, list[Entry]]]()
    for entry in (entry for entry in entries if entry.is_imported and entry.record["controller"]):
        log = entry.load_imported()
        if not (group := next((alike for first, alike in groups if _is_repeat(first, log)), None)):
            groups.append((log, group := []))
        group.append(entry)
    return [*runs_by_tape(entry for entry in entries if entry.is_run), *(group for _, group in groups)]


def motion_sha256(entry: Entry) -> str:
    return str(entry.record["source" if entry.is_imported else "tape"]["sha256"])


def curves_rad(group: Sequence[Entry]) -> list[Floats]:
    """Of repeats, at the same moments of their motion."""
    if group[0].is_run:
        return [_by_tape_row(entry.load()) for entry in group]
    logs = [entry.load_imported() for entry in group]
    # Less the command, so that a difference between the clocks is none between the runs.
    return [_as_often_as(logs[0], log, log.position_rad - log.cmd_position_rad) for log in logs]


def _by_tape_row(run: Run) -> Floats:
    """The angle from its segment's anchor, at each row's own tick, so that a late sample is no difference."""
    answered = np.isfinite(run.position_rad)
    rows, rate_hz = np.flatnonzero(answered & (run.raw["tape_row"] >= 0)), run.record["rate_hz"]
    ticks_s = np.round(run.t_s[rows] * rate_hz) / rate_hz
    angles_rad = np.full(run.record["tape"]["rows"], np.nan)
    anchors_rev = np.array([segment["anchor_rev"] for segment in run.record["segments"]], np.float64)
    anchors_rad = anchors_rev[run.raw["segment"][rows]] * conversion_of(run.record).rad_per_rev
    angles_rad[run.raw["tape_row"][rows]] = (
        np.interp(ticks_s, run.t_s[answered], run.position_rad[answered]) - anchors_rad
    )
    return angles_rad


def cycles_rad(run: Run) -> list[Floats]:
    """Of a sine. A cycle need not be a whole number of rows, so each is read at the same phases."""
    angles_rad = _by_tape_row(run)
    known = np.flatnonzero(np.isfinite(angles_rad))
    cycles = [segment for segment in run.record["segments"] if segment["label"].startswith("cycle ")]
    period_rows = run.record["rate_hz"] / run.record["options"]["freq_hz"]
    phases = cycles[0]["first_tape_row"] + np.arange(int(period_rows))
    numbers = np.unique(np.linspace(0, len(cycles) - 1, _MOST_CYCLES).round())
    return [np.interp(phases + number * period_rows, known, angles_rad[known]) for number in numbers]


def _as_often_as(first: ImportedLog, log: ImportedLog, values: Floats) -> Floats:
    return np.interp(first.t_s, log.t_s, np.where(log.raw["left_out"], np.nan, values), right=np.nan)


def _is_repeat(first: ImportedLog, log: ImportedLog) -> bool:
    figures = [
        [side.t_s[-1], *(value for value in side.record["controller"].values() if isinstance(value, float))]
        for side in (first, log)
    ]
    is_same_setup = first.record["load"] == log.record["load"] and len(figures[0]) == len(figures[1])
    if not (is_same_setup and np.allclose(figures[0], figures[1], _ALIKE)):
        return False
    wanted_rad = first.cmd_position_rad
    apart_rad = np.abs(_as_often_as(first, log, log.cmd_position_rad) - wanted_rad)
    travel_rad = np.nanmax(wanted_rad) - np.nanmin(wanted_rad)
    return bool(np.isfinite(apart_rad).any() and np.nanmean(apart_rad) < _ALIKE * travel_rad)
