"""Bounded least squares on the replay error."""

import contextlib
import itertools
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import scipy

from acquire.identify.prior import Prior
from acquire.identify.problem import Linearisation, Problem
from acquire.model.terms import known_terms
from acquire.plan.tape import Floats

_SMALL_GAIN = 1e-3  # Of the cost. A step that gains less ends the search.
_FIRST_STEP = 5.0
_INSIDE = 0.003  # The solver crawls away from a bound that it starts on.


class _OutOfSteps(Exception):
    """The solver limits only its tries, and it is the slopes that take the time."""


def best_tries(problem: Problem, scaled: Floats, names: Collection[str], tried: Collection[str]) -> Floats:
    """Move each of the `tried` terms to the best of its grid, and then each parameter to the best of its tries."""
    space = problem.space
    grids = [space.grid(name) for name in sorted(tried)]
    grids += [
        {index: dimension.parameter.tries}
        for index, dimension in enumerate(space.dimensions)
        if dimension.term in tried
    ]
    for grid in grids:
        mixes = list(
            itertools.product(*(map(space.dimensions[index].scaled, values) for index, values in grid.items()))
        )
        if grid and mixes:
            points = np.tile(scaled, (1 + len(mixes), 1))
            points[1:, list(grid)] = mixes
            scaled = points[problem.costs(list(points), names).sum(axis=0).argmin()]
    return scaled


class Solved(NamedTuple):
    scaled_parameters: Floats
    linear: Linearisation  # It may be a step behind.
    prior: Prior  # As these data weigh it.


def is_map(name: str) -> bool:
    return name == "ripple" or known_terms()[name].is_learned


def solve(
    problem: Problem,
    scaled: Floats,
    names: Collection[str],
    prior: Prior,
    most_steps: int,
    *,
    only: Collection[str] | None = None,
    impacts: bool = False,
) -> Solved:
    """It moves `only` these terms, if they are given. With `impacts`, the error is too rough for tiny steps.

    The solver needs only the products of the residual and its slopes. So it is given their Cholesky factor, in which
    the residual is its own length and then zeros.
    """
    free = problem.space.indices(names if only is None else only)
    low, high = (bound[free] for bound in problem.space.bounds())
    start = np.clip(scaled[free], low + _INSIDE, high - _INSIDE)
    # The solver's first step may be as long as the vector that it starts from, so it is given one of a useful length.
    first = np.full(len(free), _FIRST_STEP / np.sqrt(len(free)))

    def whole(given: Floats) -> Floats:
        result = scaled.copy()
        result[free] = given - first + start
        return result

    linear = problem.around(whole(first), names, free, impacts=impacts)
    prior = prior.updated(linear, problem.space)
    reached = [linear.scaled_parameters]

    def residual(given: Floats) -> Floats:
        cost = linear.gram[0, 0] if np.array_equal(given, first) else problem.cost(whole(given), names)
        return np.pad([np.sqrt(cost + prior.weights[free] @ whole(given)[free] ** 2)], (0, len(free)))

    def slopes(given: Floats) -> Floats:
        """The solver asks for them at each point that it accepts."""
        nonlocal linear
        if not np.array_equal(given, first):
            reached.append(whole(given))
            if len(reached) > most_steps:
                raise _OutOfSteps
            linear = problem.around(reached[-1], names, free, impacts=impacts)
        gram = linear.gram + prior.gram(linear)
        factor: Floats = scipy.linalg.cholesky(gram + np.diag(1e-10 * np.diag(gram) + 1e-12))
        return factor[:, 1:]

    bounds = low - start + first, high - start + first
    with contextlib.suppress(_OutOfSteps):
        scipy.optimize.least_squares(residual, first, slopes, bounds, ftol=_SMALL_GAIN, max_nfev=2 * most_steps + 2)
    return Solved(reached[-1], linear, prior)
