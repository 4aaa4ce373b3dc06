"""The measurement floor: how far a run differs from its own repeat. No twin can be shown to do better."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acquire.data.repeats import curves_rad, cycles_rad, motion_sha256, repeats
from acquire.data.sittings import sittings
from acquire.plan.tape import Floats
from acquire.review.ledger import Entry

FULL_REPEATS = 3
_STARTS_APART = 2.0
_MOST_POINTS = 50_000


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


NO_FLOOR = Floor(None, False, 0, 0, [])


def floor_of(usable: Sequence[Entry]) -> Floor:
    """From repeats within a sitting, so that a motor that has changed cannot raise it."""
    repeated = [group for sitting in sittings(usable) for group in repeats(sitting) if len(group) > 1]
    repeated = [group for group in repeated if len(group) >= FULL_REPEATS] or repeated
    groups = [(group, curves_rad(group)) for group in repeated]
    groups = groups or [([entry], cycles_rad(entry.load())) for entry in usable if entry.record.get("kind") == "sine"]
    tapes, every_mrad, count = [], [], 0
    for group, curves in groups:
        if pairs_mrad := pairwise_mrad(curves):
            kind, labels = group[0].record.get("kind", "imported"), [entry.label for entry in group]
            tapes.append(Repeat(kind, motion_sha256(group[0]), labels, len(pairs_mrad), statistics.median(pairs_mrad)))
            every_mrad += pairs_mrad
            count += len(curves)
    if not tapes:
        return NO_FLOOR
    return Floor(statistics.median(every_mrad), len(tapes[0].runs) < FULL_REPEATS, count, len(every_mrad), tapes)


def pairwise_mrad(curves: Sequence[Floats]) -> list[float]:
    every = max(1, len(curves[0]) // _MOST_POINTS) if curves else 1
    differences = (
        _difference_rad(first[::every], second[::every]) for first, second in itertools.combinations(curves, 2)
    )
    return [1e3 * math.sqrt(np.nanmean(apart**2)) for apart in differences if np.isfinite(apart).any()]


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
