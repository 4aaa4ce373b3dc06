"""Twins drawn at random: from the uncertainty of the terms, and from how the motor varies from run to run."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from acquire.model.actuator import Actuator
from acquire.model.terms.gravity import Gravity
from acquire.model.terms.wander import Wander
from acquire.model.terms.weight import Weight
from acquire.plan.tape import Floats
from acquire.twin.schema import ParameterCovariance, Variation

_STEADY_SHARE = 0.25  # Of the variance of friction, what lasts for a whole run. This is chosen.


class Draw(NamedTuple):
    twin: Actuator
    seed: int  # Of its readings' noise.

    def noise_rad(self, variation: Variation, count: int) -> Floats:
        return np.random.default_rng(self.seed).normal(0.0, variation.reading_sd_rad, count)


def draws(
    twin: Actuator, covariance: ParameterCovariance, variation: Variation, count: int, seed: int | None
) -> list[Draw]:
    """A Latin hypercube, so that even a few draws span each spread."""
    rng, names = np.random.default_rng(seed), covariance.parameters
    normals = scipy.stats.norm.ppf(scipy.stats.qmc.LatinHypercube(1 + len(names), seed=rng).random(count))
    matrix = np.nan_to_num(np.array(covariance.matrix, float).reshape(len(names), len(names)))
    sds = np.sqrt(np.diag(matrix)) + np.finfo(float).tiny  # The parameters' sizes are orders of magnitude apart.
    variances, directions = np.linalg.eigh(matrix / sds / sds[:, None])
    changes = normals[:, 1:] * np.sqrt(np.maximum(variances, 0.0)) @ directions.T * sds
    steady_sd, wandering_sd = (variation.friction_sd * math.sqrt(share) for share in (_STEADY_SHARE, 1 - _STEADY_SHARE))
    drawn = []
    for change, normal, own_seed in zip(changes, normals[:, 0], rng.integers(1, 2**30, count).tolist(), strict=True):
        changed = _changed(twin, covariance, change.tolist(), math.exp(steady_sd * normal))
        drawn.append(Draw(changed.with_terms(Wander(wandering_sd, seed=own_seed)), own_seed))
    return drawn


def _changed(twin: Actuator, covariance: ParameterCovariance, changes: list[float], friction_factor: float) -> Actuator:
    counted = drawn = twin.as_counted()
    for name, (low, high), change in zip(covariance.parameters, covariance.bounds, changes, strict=True):
        term, field = drawn.by_name[name.partition(".")[0]], name.partition(".")[2]
        low, high = -math.inf if low is None else low, math.inf if high is None else high  # JSON has no infinity.
        value = min(max(term.value_of(field) + change, low), high)
        drawn = drawn.with_terms(term.with_values({field: value}))
    rubbing = (term for term in drawn.terms if term.group in ("friction", "capture") and not term.is_learned)
    drawn = drawn.with_terms(*(term.with_torques_times(friction_factor) for term in rubbing))
    if "torque_scale" not in twin.by_name:
        return drawn
    # The scale comes from a known weight, so that weight's true pull is the same in every draw.
    return drawn.in_true_torque(twin.torque_scale * _known_pull(counted) / _known_pull(drawn))


def _known_pull(twin: Actuator) -> float:
    term = twin.by_name.get(Weight.name) or twin.by_name[Gravity.name]
    return term.quantities[0].value(term)
