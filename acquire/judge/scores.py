"""Real minus twin, over the rows that came from the tape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

from acquire.backends.replay import Replayed
from acquire.data.log import Log
from acquire.plan.tape import Floats
from acquire.twin.schema import SizeOrInfinity
from acquire.uncertainty.bootstrap import RESAMPLES, block_counts, block_sums

_BLOCK_S = 1.0
_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 400


class ErrorFigures(TypedDict):
    rms: SizeOrInfinity
    low: SizeOrInfinity
    high: SizeOrInfinity
    max: SizeOrInfinity
    mae: SizeOrInfinity


@dataclass(frozen=True, eq=False)
class Error:
    """Infinite where the twin blew up."""

    resampled_rms: Floats  # The first is of the data as it is.
    max: float
    mae: float

    @property
    def rms(self) -> float:
        return float(self.resampled_rms[0])

    def figures(self) -> ErrorFigures:
        low, high = np.quantile(self.resampled_rms[1:], [0.025, 0.975], method="nearest")
        return {"rms": self.rms, "low": low, "high": high, "max": self.max, "mae": self.mae}


@dataclass(frozen=True)
class Score:
    angle_rad: Error
    torque_nm: Error


def score(log: Log, replayed: Replayed, torque_scale: float) -> Score:
    rows, count = log.scored, int(log.scored.sum())
    block_rows = np.clip(_BLOCK_S * log.rate_hz, count / _MOST_BLOCKS, count / _FEWEST_BLOCKS)
    return Score(
        _error((log.position_rad - replayed.position_rad)[rows], block_rows),
        _error((log.torque_nm - replayed.torque_nm)[rows] * torque_scale, block_rows),
    )


def _error(differences: Floats, block_rows: float) -> Error:
    if not np.isfinite(differences).all():
        return Error(np.full(1 + RESAMPLES, math.inf), math.inf, math.inf)
    sums = block_sums(np.column_stack([differences**2, np.ones(len(differences))]), max(1.0, block_rows))
    squares, counts = (block_counts(len(sums)) @ sums).T
    return Error(np.sqrt(squares / counts), float(np.abs(differences).max()), float(np.abs(differences).mean()))


def median_score(scores: Sequence[Score]) -> Score | None:
    """Over runs. The maximum is the largest of them all."""

    def median(errors: Sequence[Error]) -> Error:
        rms, mae = (np.median([getattr(error, name) for error in errors], axis=0) for name in ("resampled_rms", "mae"))
        return Error(rms, max(error.max for error in errors), float(mae))

    if not scores:
        return None
    return Score(median([run.angle_rad for run in scores]), median([run.torque_nm for run in scores]))
