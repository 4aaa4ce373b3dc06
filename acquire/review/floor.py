"""The measurement floor: how far a run differs from its own repeat. No twin can be shown to do better."""

import itertools
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from acquire.evidence.run import Run, conversion_of
from acquire.plan.tape import Floats
from acquire.review.ledger import Entry, repeats
from acquire.review.sittings import sittings

FULL_REPEATS = 3
_STARTS_APART = 2.0
_MOST_POINTS = 50_000
_MOST_CYCLES = 30


@dataclass(frozen=True)
class Repeat:
    """One tape's share in a floor."""

    kind: str
    tape_sha256: str
    runs: list[str]
    pairs: int
    floor_mrad: float


@dataclass(frozen=True)
class Floor:
    floor_mrad: float | None
    stand_in: bool  # From two repeats, or from the cycles of a sine, which share whatever differs from run to run.
    n: int  # Runs, or those cycles.
    pairs: int
    tapes: list[Repeat]


def station_floor(entries: Iterable[Entry]) -> Floor:
    """From repeats within a sitting, so that a motor that has changed cannot raise it."""
    usable = [entry for entry in entries if not entry.left_out_because]
    repeated = [group for sitting in sittings(usable) for group in repeats(sitting) if len(group) > 1]
    repeated = [group for group in repeated if len(group) >= FULL_REPEATS] or repeated
    groups = [(group, [by_tape_row(entry.load()) for entry in group]) for group in repeated]
    groups = groups or [([entry], _cycles(entry.load())) for entry in usable if entry.record["kind"] == "sine"]
    tapes, every_mrad, count = [], [], 0
    for group, curves in groups:
        if pairs_mrad := pairwise_mrad(curves):
            record, labels = group[0].record, [entry.label for entry in group]
            median_mrad = statistics.median(pairs_mrad)
            tapes.append(Repeat(record["kind"], record["tape"]["sha256"], labels, len(pairs_mrad), median_mrad))
            every_mrad += pairs_mrad
            count += len(curves)
    if not tapes:
        return Floor(None, False, 0, 0, [])
    return Floor(statistics.median(every_mrad), len(tapes[0].runs) < FULL_REPEATS, count, len(every_mrad), tapes)


def pairwise_mrad(curves: Sequence[Floats]) -> list[float]:
    every = max(1, len(curves[0]) // _MOST_POINTS) if curves else 1
    differences = (
        _difference_rad(first[::every], second[::every]) for first, second in itertools.combinations(curves, 2)
    )
    return [1e3 * math.sqrt(np.nanmean(each**2)) for each in differences if np.isfinite(each).any()]


def _difference_rad(first: Floats, second: Floats) -> Floats:
    """Friction leaves each shaft somewhere else before a run. That is no noise, and lasts until both have moved off."""
    difference_rad = first - second
    if len(known := np.flatnonzero(np.isfinite(difference_rad))):
        start = known[0]
        moved_rad = np.minimum(np.abs(first - first[start]), np.abs(second - second[start]))
        has_left = moved_rad > _STARTS_APART * abs(difference_rad[start])
        until = has_left.argmax() if has_left.any() else len(has_left)
        difference_rad[:until] = np.minimum(
            np.abs(difference_rad[:until] - difference_rad[start]), np.abs(difference_rad[:until])
        )
    return difference_rad


def by_tape_row(run: Run) -> Floats:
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


def _cycles(run: Run) -> list[Floats]:
    """A cycle need not be a whole number of rows, so each is read at the same phases."""
    angles_rad = by_tape_row(run)
    known = np.flatnonzero(np.isfinite(angles_rad))
    cycles = [segment for segment in run.record["segments"] if segment["label"].startswith("cycle ")]
    period_rows = run.record["rate_hz"] / run.record["options"]["freq_hz"]
    phases = cycles[0]["first_tape_row"] + np.arange(int(period_rows))
    numbers = np.unique(np.linspace(0, len(cycles) - 1, _MOST_CYCLES).round())
    return [np.interp(phases + number * period_rows, known, angles_rad[known]) for number in numbers]
