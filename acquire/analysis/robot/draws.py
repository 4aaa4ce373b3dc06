"""Twins drawn at random: from the doubt about the terms, and from how the motor varies from run to run."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from acquire.analysis.robot.on_bench import newest_within
from acquire.analysis.twin.replay import replay
from acquire.logs.log import Log
from acquire.model.actuator import Actuator
from acquire.model.terms.gravity import Gravity
from acquire.model.terms.wander import Wander
from acquire.model.terms.weight import Weight
from acquire.plan.tape import Floats

_DRAWS, _BRACKETED = 20, 0.91  # So many draws are made to bracket this share of the training samples.
_FIRST_SD, _MOST_SD, _TRIALS = 0.06, 0.5, 2
_MOST_TRAINING_S = 240.0
_STEADY_SHARE = 0.25  # Of the variance of friction, what lasts for a whole run. This is chosen.


@dataclass(frozen=True)
class Variation:
    friction_sd: float = 0.0  # As a share of it.
    reading_sd_rad: float = 0.0


class Draw(NamedTuple):
    twin: Actuator
    seed: int  # Of its readings' noise.

    def noise_rad(self, variation: Variation, count: int) -> Floats:
        return np.random.default_rng(self.seed).normal(0.0, variation.reading_sd_rad, count)


def draws(
    twin: Actuator, covariance: Mapping[str, Any], variation: Variation, count: int, seed: int | None
) -> list[Draw]:
    """A Latin hypercube, so that even a few draws span each spread."""
    rng, names = np.random.default_rng(seed), covariance["parameters"]
    normals = stats.norm.ppf(stats.qmc.LatinHypercube(1 + len(names), seed=rng).random(count))
    matrix = np.nan_to_num(np.array(covariance["matrix"], float).reshape(len(names), len(names)))
    sds = np.sqrt(np.diag(matrix)) + np.finfo(float).tiny  # The parameters' sizes are orders of magnitude apart.
    variances, directions = np.linalg.eigh(matrix / sds / sds[:, None])
    changes = normals[:, 1:] * np.sqrt(np.maximum(variances, 0.0)) @ directions.T * sds
    steady_sd, wandering_sd = (variation.friction_sd * math.sqrt(each) for each in (_STEADY_SHARE, 1 - _STEADY_SHARE))
    drawn = []
    for change, normal, own_seed in zip(changes, normals[:, 0], rng.integers(1, 2**30, count).tolist(), strict=True):
        changed = _changed(twin, covariance, change.tolist(), math.exp(steady_sd * normal))
        drawn.append(Draw(changed.with_terms(Wander(wandering_sd, seed=own_seed)), own_seed))
    return drawn


def _changed(twin: Actuator, covariance: Mapping[str, Any], changes: list[float], friction_factor: float) -> Actuator:
    counted = drawn = twin.as_counted()
    for name, (low, high), change in zip(covariance["parameters"], covariance["bounds"], changes, strict=True):
        term, field = drawn.by_name[name.partition(".")[0]], name.partition(".")[2]
        low, high = -math.inf if low is None else low, math.inf if high is None else high  # JSON has no infinity.
        value = min(max(getattr(term, field) + change, low), high)
        drawn = drawn.with_terms(dataclasses.replace(term, **{field: value}))
    rubbing = (drawn.by_name[name] for name in drawn.in_groups("friction", "capture"))
    drawn = drawn.with_terms(*(term.with_torques_times(friction_factor) for term in rubbing))
    if "torque_scale" not in twin.by_name:
        return drawn
    # The scale comes from a known weight, so that weight's true pull is the same in every draw.
    return drawn.in_true_torque(twin.torque_scale * _known_pull(counted) / _known_pull(drawn))


def _known_pull(twin: Actuator) -> float:
    term = twin.by_name.get(Weight.name) or twin.by_name[Gravity.name]
    return term.quantities[0].value(term)


def variation_of(twin: Actuator, covariance: Mapping[str, Any], training: Sequence[Log]) -> Variation:
    """The readings' noise is what is quick in the twin's error. Friction varies by as much as explains the rest."""
    logs = newest_within(training, _MOST_TRAINING_S)
    own_rad = _angles_rad(twin, logs)
    misses_rad = np.hstack([[], *(log.position_rad[log.scored] for log in logs)]) - own_rad
    if not (logs and np.isfinite(misses_rad).all()):
        return Variation()
    reading_sd_rad = stats.median_abs_deviation(np.diff(misses_rad, 2), scale="normal") / math.sqrt(6)
    variation = Variation(_FIRST_SD, float(reading_sd_rad))
    for _ in range(_TRIALS):
        drawn = draws(twin, covariance, variation, _DRAWS, seed=0)
        with ThreadPoolExecutor() as threads:
            apart_rad = np.array(list(threads.map(lambda each: _angles_rad(each.twin, logs), drawn))) - own_rad
        noises_rad = np.array([each.noise_rad(variation, len(own_rad)) for each in drawn])
        factor = _bracketing_factor(np.nan_to_num(apart_rad), noises_rad - misses_rad)
        variation = dataclasses.replace(variation, friction_sd=min(_MOST_SD, variation.friction_sd * factor))
    return variation


def _angles_rad(twin: Actuator, logs: Sequence[Log]) -> Floats:
    return np.hstack([[], *(replay(twin, log).position_rad[log.scored] for log in logs)])


def _bracketing_factor(apart_rad: Floats, offsets_rad: Floats) -> float:
    """By how much the draws must be spread, for enough samples to lie between the lowest and the highest."""
    every = max(1, apart_rad.shape[1] // 10_000)
    for factor in np.geomspace(0.1, 10, 60):
        beyond_rad = factor * apart_rad[:, ::every] + offsets_rad[:, ::every]
        if np.mean((beyond_rad.min(axis=0) <= 0) & (beyond_rad.max(axis=0) >= 0)) >= _BRACKETED:
            break
    return float(factor)
