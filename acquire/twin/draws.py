"""Twins drawn at random: from the uncertainty of the terms, and from how motors vary between runs and each other."""

import collections
import dataclasses
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acquire.model.actuator import Actuator
from acquire.model.term import Term
from acquire.model.terms.ripple import Ripple
from acquire.model.terms.wander import Wander
from acquire.plan.tape import Floats
from acquire.twin.schema import ParameterCovariance, Variation
from acquire.twin.spreads import RIPPLE, SCALE

_STEADY_SHARE = 0.25  # Of the variance of friction, what lasts for a whole run. This is chosen.
_TWIST, _MOST_TWIST_FACTOR = "gear_stiffness.twist_rad_per_nm", 1.5
_BEYOND = 0.5  # A few motors do not show the extremes. So a draw may lie this share of their distance beyond them.


class Draw(NamedTuple):
    twin: Actuator
    seed: int  # Of its readings' noise.

    def noise_rad(self, variation: Variation, count: int) -> Floats:
        return np.random.default_rng(self.seed).normal(0.0, variation.reading_sd_rad, count)


def draws(
    twin: Actuator,
    covariance: ParameterCovariance,
    variation: Variation,
    count: int,
    seed: int | None,
    others: Sequence[Actuator] = (),
) -> list[Draw]:
    """A Latin hypercube, so that even a few draws span each spread. The `others` are more motors of the same part."""
    rng, names = np.random.default_rng(seed), covariance.parameters
    shares = (
        rng.permuted(np.tile(np.arange(count), (2 + len(names), 1)), axis=1).T + rng.random((count, 2 + len(names)))
    ) / count
    normals = np.vectorize(statistics.NormalDist().inv_cdf)(shares.clip(1e-9))
    matrix = covariance.array
    sds = np.sqrt(np.diag(matrix)) + np.finfo(float).tiny  # The parameters' sizes are orders of magnitude apart.
    variances, directions = np.linalg.eigh(matrix / sds / sds[:, None])
    root = directions * np.sqrt(np.maximum(variances, 0.0)) @ directions.T
    values = (own := _figures(twin, names)) + normals[:, 2:] @ root * sds
    toward = (1 + 2 * _BEYOND) * shares[:, 1] - _BEYOND  # Of the way to another motor.
    if others:
        apart = np.nan_to_num(np.array([_figures(other, names) for other in others]) - own)
        values += toward[:, None] * apart[np.arange(count) % len(others)]
    lows, highs = np.array(covariance.bounds, float).reshape(-1, 2).T  # JSON has no infinity, and null becomes NaN.
    if _TWIST in names:  # Its doubt is often larger than itself, and spans gears that no robot could stand on.
        at = names.index(_TWIST)
        lows[at], highs[at] = own[at] / _MOST_TWIST_FACTOR, own[at] * _MOST_TWIST_FACTOR
    steady_sd, wandering_sd = (variation.friction_sd * math.sqrt(share) for share in (_STEADY_SHARE, 1 - _STEADY_SHARE))
    counted, drawn = twin.without(Ripple.name).as_counted(), []
    rows, seeds = np.fmin(np.fmax(values, lows), highs).tolist(), rng.integers(1, 2**30, count).tolist()
    for at, (row, normal, own_seed) in enumerate(zip(rows, normals[:, 0], seeds, strict=True)):
        changed = _changed(twin, counted, dict(zip(names, row, strict=True)), math.exp(steady_sd * normal))
        if others:
            changed = _toward(changed, twin, others, others[at % len(others)], float(toward[at]))
        drawn.append(Draw(changed.with_terms(Wander(wandering_sd, seed=own_seed)), own_seed))
    return drawn


def _toward(drawn: Actuator, own: Actuator, others: Sequence[Actuator], other: Actuator, share: float) -> Actuator:
    """A friction that only one of the two has fades in, or out. Every draw has the terms of all the motors."""
    kinds = {name: term for motor in (*others, drawn) for name, term in motor.by_name.items() if _rubs(term)}
    terms = []
    for name, term in kinds.items():
        is_own, is_others = name in own.by_name, name in other.by_name
        if term.torque_powers and not (is_own and is_others):
            size = max(0.0, 1.0 - share if is_own else share * is_others)
            terms.append((term if is_own else other.by_name.get(name, term)).with_torques_times(size))
    return drawn.with_terms(*terms)


def _rubs(term: Term) -> bool:
    return term.group in ("friction", "capture") and not term.is_learned


def _figures(twin: Actuator, names: Sequence[str]) -> Floats:
    """As the board counts torque, and NaN where it lacks the term."""
    terms, figures = twin.as_counted().by_name, {SCALE: twin.torque_scale}
    if isinstance(ripple := twin.by_name.get(Ripple.name), Ripple):
        figures[RIPPLE] = ripple.size_nm
    parts = ((name, *name.split(".", 1)) for name in names if name not in (SCALE, RIPPLE))
    figures |= {name: terms[term].value_of(field) for name, term, field in parts if term in terms}
    return np.array([figures.get(name, math.nan) for name in names])


def _changed(twin: Actuator, counted: Actuator, values: dict[str, float], friction_factor: float) -> Actuator:
    scale, ripple_nm = values.pop(SCALE, twin.torque_scale), values.pop(RIPPLE, None)
    drawn = dataclasses.replace(counted, terms=tuple(_terms(counted, values, friction_factor)))
    drawn = drawn.in_true_torque(scale) if "torque_scale" in twin.by_name else drawn
    if isinstance(ripple := twin.by_name.get(Ripple.name), Ripple):
        return drawn.with_terms(
            ripple.with_values({"factor": 1.0 if ripple_nm is None else ripple_nm / ripple.size_nm})
        )
    return drawn


def _terms(counted: Actuator, values: Mapping[str, float], friction_factor: float) -> Iterator[Term]:
    by_term: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for name, value in values.items():
        by_term[name.partition(".")[0]][name.partition(".")[2]] = value
    for term in (term.with_values(by_term[term.name]) for term in counted.terms):
        yield term.with_torques_times(friction_factor) if _rubs(term) else term
