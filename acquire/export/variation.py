"""How much a motor varies from run to run, from how far its training runs lie from its twin."""

import dataclasses
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy

from acquire.backends.replay import replay_all
from acquire.data.log import Log
from acquire.export.on_bench import newest_training
from acquire.model.actuator import Actuator
from acquire.model.rollout import POSITION
from acquire.plan.tape import Floats
from acquire.twin.draws import draws
from acquire.twin.schema import ParameterCovariance, Variation
from acquire.workers import cores

_DRAWS, _BRACKETED = 20, 0.91  # So many draws are made to bracket this share of the training samples.
_FIRST_SD, _MOST_SD, _TRIALS = 0.06, 0.5, 2


def variation_of(twin: Actuator, covariance: ParameterCovariance, training: Sequence[Log]) -> Variation:
    """The readings' noise is what is quick in the twin's error. Friction varies by as much as explains the rest."""
    logs = newest_training(training)
    own_rad = _angles_rad([twin], logs)[0]
    misses_rad = np.hstack([[], *(log.position_rad[log.scored] for log in logs)]) - own_rad
    if not (logs and np.isfinite(misses_rad).all()):
        return Variation()
    reading_sd_rad = scipy.stats.median_abs_deviation(np.diff(misses_rad, 2), scale="normal") / math.sqrt(6)
    variation = Variation(_FIRST_SD, float(reading_sd_rad))
    for _ in range(_TRIALS):
        drawn = draws(twin, covariance, variation, _DRAWS, seed=0)
        apart_rad = _angles_rad([draw.twin for draw in drawn], logs) - own_rad
        noises_rad = np.array([draw.noise_rad(variation, len(own_rad)) for draw in drawn])
        factor = _bracketing_factor(np.nan_to_num(apart_rad), noises_rad - misses_rad)
        variation = dataclasses.replace(variation, friction_sd=min(_MOST_SD, variation.friction_sd * factor))
    return variation


def _angles_rad(twins: Sequence[Actuator], logs: Sequence[Log]) -> Floats:
    with ThreadPoolExecutor(cores()) as threads:
        by_log = threads.map(lambda log: replay_all(twins, log)[:, POSITION, log.scored], logs)
        return np.hstack([np.zeros((len(twins), 0)), *by_log])


def _bracketing_factor(apart_rad: Floats, offsets_rad: Floats) -> float:
    """By how much the draws must be spread, for enough samples to lie between the lowest and the highest."""
    every = max(1, apart_rad.shape[1] // 10_000)
    for factor in np.geomspace(0.1, 10, 60):
        beyond_rad = factor * apart_rad[:, ::every] + offsets_rad[:, ::every]
        if np.mean((beyond_rad.min(axis=0) <= 0) & (beyond_rad.max(axis=0) >= 0)) >= _BRACKETED:
            break
    return float(factor)
