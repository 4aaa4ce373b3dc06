"""Which terms enter the twin: those that help on training data that is left out in turn."""

from collections.abc import Collection, Mapping

import numpy as np
import scipy
from numpy.typing import NDArray

from acquire.identify.covariance import Covariance
from acquire.identify.prior import Prior
from acquire.identify.problem import Linearisation, Problem
from acquire.identify.space import Space
from acquire.model.term import Term
from acquire.model.terms import known_terms
from acquire.model.terms.residual_load import ResidualLoad
from acquire.plan.tape import Floats

_SURE_GAIN = 0.05  # Of the error on what is left out.
_LEAST_CHI_SQUARE = 5.0
_MOST_COST = 1.3
_WORTH_FITTING = 0.05
_BESIDE_ITS_RIVAL = 30.0  # Two pulls that nearly cancel can draw any curve, and are unlikely to be there.
_CLEAR_CHI_SQUARE = 9.0  # With its rival free to take its place.


class LeftOut:
    """The error on each fold, when the terms' amounts are fitted to all the others.

    Each such fit is one linear step from the fit to them all. That would not be true enough for the terms' shapes,
    so those are fitted to every fold.
    """

    def __init__(self, linear: Linearisation, prior: Prior, space: Space, *, with_ripple: bool) -> None:
        self._linear, self._space = linear, space
        self._own = linear.free[linear.free < len(space.dimensions)]
        count, whole = len(self._own) + 1, linear.gram + prior.gram(linear)

        def without_waves(fitted: Floats, judged: Floats) -> tuple[Floats, Floats]:
            """The ripple has no bounds, so it is solved for once, as a function of the rest."""
            follows = np.eye(len(fitted), count)
            if with_ripple:
                follows[count:] = -np.linalg.solve(fitted[count:, count:], fitted[count:, :count])
            else:
                follows[count:, 0] = -linear.scaled_parameters[linear.free][count - 1 :]
            return follows.T @ fitted @ follows, follows.T @ judged @ follows

        self._whole = without_waves(whole, whole)[0]
        self._folds = [without_waves(whole - gram, gram) for gram in linear.grams]

    def errors(self, names: Collection[str]) -> Floats:
        space, scaled = self._space, self._linear.scaled_parameters[self._own]
        is_in, is_amount = (np.isin(self._own, some) for some in (space.indices(names), space.amounts(known_terms())))
        low, high = (bound[self._own] - scaled for bound in space.bounds())

        def best(gram: Floats, step: Floats, is_free: NDArray[np.bool_]) -> Floats:
            step, rows = step.copy(), np.flatnonzero(is_free) + 1
            step[rows] = 0.0
            step[rows] = least_within(gram[np.ix_(rows, rows)], gram[rows] @ step, low[is_free], high[is_free])
            return step

        shaped = best(self._whole, np.r_[1.0, np.where(is_amount & ~is_in, -scaled, 0.0)], is_in)
        is_free = is_in & (is_amount | np.isin(self._own, space.indices({"inertia"})))
        steps = [best(others, shaped, is_free) for others, _ in self._folds]
        return np.array([step @ own @ step for step, (_, own) in zip(steps, self._folds, strict=True)])


def least_within(curvature: Floats, slope: Floats, low: Floats, high: Floats) -> Floats:
    factor = scipy.linalg.cholesky(curvature + np.diag(1e-9 * np.diag(curvature)), check_finite=False)
    wanted = -scipy.linalg.solve_triangular(factor, slope, trans="T")
    least: Floats = scipy.optimize.lsq_linear(factor, wanted, (low, high), "bvls").x
    return least


def helpful_terms(
    problem: Problem, linear: Linearisation, prior: Prior, names: set[str], kept: Collection[str]
) -> set[str]:
    """Drop the least helpful term, again and again. Those that are `kept` stay whatever they do."""
    if len(linear.grams) < 2:  # Nothing can be left out, so nothing can show a gain.
        return set(kept)
    space, terms = problem.space, known_terms()
    chosen, left_out = set(names), LeftOut(linear, prior, space, with_ripple=True)
    # A linear step can overrate a term. It cannot be worth more than is lost by simply switching it off.
    optional, point = sorted(names - {"ripple", *kept}), linear.scaled_parameters
    costs_without = problem.costs([point, *(space.without(point, {name}) for name in optional)], names).sum(axis=0)
    at_most = dict(zip(optional, costs_without[1:] / costs_without[0] - 1, strict=True))
    chosen -= _idle_pairs(problem, linear, prior, names, at_most)
    while True:
        covariance = Covariance(linear, prior, space.indices(chosen), absent=space.amounts(names - chosen))
        optional = sorted(chosen - {"ripple", *kept})
        errors = left_out.errors(chosen)
        gains = {name: _gain(errors, left_out.errors(chosen - {name})) for name in optional}
        failing = [
            name
            for name in optional
            if not _helps(terms[name], gains[name], at_most[name], covariance.chi_square(space.amounts({name})), chosen)
        ]
        for name in (name for name in optional if terms[name].rival in kept):
            if covariance.chi_square(space.amounts({terms[name].rival or name})) < _CLEAR_CHI_SQUARE:
                failing.append(name)  # It has only taken the place of the term that the station declares.
        # To a linear step, a share of the friction can replace the friction itself. So each loss is also replayed.
        costs = (
            (name, reduced(problem, linear, prior, chosen - {name})[1])
            for name in sorted(failing, key=gains.__getitem__)
        )
        if not (dropped := next((name for name, cost in costs if cost < _MOST_COST * linear.gram[0, 0]), None)):
            break
        chosen.remove(dropped)
    for name in sorted(chosen.intersection(optional)):
        if terms[name].least_gain > Term.least_gain:  # It can stand in for much, so no linear step is trusted.
            with_it, without = (reduced(problem, linear, prior, some)[1] for some in (chosen, chosen - {name}))
            chosen -= {name} if without < (1 + terms[name].least_gain) * with_it else set()
    if "ripple" not in chosen:
        return chosen
    flat = space.without(point, {"ripple"})
    gain = _gain(left_out.errors(chosen), LeftOut(linear, prior, space, with_ripple=False).errors(chosen))
    # Its slopes are only modelled, so a linear step can underrate it. No map of noise gains this much.
    is_plain = problem.cost(flat, names) > (1 + 2 * _SURE_GAIN) * linear.gram[0, 0]
    return chosen if is_plain or gain >= terms["ripple"].least_gain else chosen - {"ripple"}


def _idle_pairs(
    problem: Problem, linear: Linearisation, prior: Prior, names: set[str], at_most: Mapping[str, float]
) -> set[str]:
    """Two pulls that cancel each other only draw a curve, which a slow wave of the ripple may draw as well."""
    idle, point = set[str](), linear.scaled_parameters
    for pair in {frozenset((name, rival)) for name in at_most if (rival := known_terms()[name].rival or "") in at_most}:
        with_both, with_neither = problem.costs([point, problem.space.without(point, pair)], names).sum(axis=0)
        do_cancel = with_neither / with_both - 1 < min(at_most[name] for name in pair)
        if do_cancel and reduced(problem, linear, prior, names - pair)[1] < (1 + _SURE_GAIN) * with_both:
            idle |= pair
    return idle


def may_help(space: Space, linear: Linearisation, prior: Prior, names: set[str], learned: set[str]) -> bool:
    """Whether the `learned` terms are worth fitting. One linear step underrates them, since other terms stand in."""
    errors = LeftOut(linear, prior, space, with_ripple=True).errors
    return len(linear.grams) > 1 and _gain(errors(names | learned), errors(names)) >= _WORTH_FITTING


def _gain(errors: Floats, lacking: Floats) -> float:
    """The share of the error that a term takes away: in all, or in most folds if one of them runs wild."""
    return float(max(lacking.sum() / errors.sum(), np.median(lacking / np.maximum(errors, 1e-300))) - 1)


def _helps(term: type[Term], gain: float, at_most: float, chi_square: float, chosen: set[str]) -> bool:
    if term.rival:
        # The ripple can take over a smooth pull with no loss, but only with amplitudes that its prior rules out.
        return (
            chi_square >= (_BESIDE_ITS_RIVAL if term.rival in chosen else _CLEAR_CHI_SQUARE)
            and gain > -term.least_gain
            and at_most >= _SURE_GAIN
        )
    # Friction wanders, so a small gain may be luck. The term must then stand out of the noise as well.
    is_worth_it = gain >= term.least_gain and at_most >= term.least_gain
    return is_worth_it and (gain >= _SURE_GAIN or chi_square >= _LEAST_CHI_SQUARE)


def confused_rivals(
    problem: Problem, linear: Linearisation, prior: Prior, chosen: set[str], declared: Collection[str]
) -> set[str]:
    """The pairs of which one is needed, where either would do. Two that cancel each other are no clearer."""
    space, covariance, confused = problem.space, Covariance(linear, prior, linear.free), set()
    for pair in ({name, rival} for name in chosen if (rival := known_terms()[name].rival)):
        if pair <= chosen and ResidualLoad.name in chosen:  # That can draw whatever tells them apart.
            confused |= pair
        if not pair.isdisjoint(declared) or not np.isin(space.indices(pair), linear.free).all():
            continue
        is_clear = any(covariance.chi_square(space.amounts({name})) >= _CLEAR_CHI_SQUARE for name in pair & chosen)
        if pair <= chosen:
            with_one = min(problem.cost(linear.scaled_parameters, chosen - {name}) for name in pair)
            is_clear = is_clear and with_one < problem.cost(linear.scaled_parameters, chosen - pair)
        confused |= set() if is_clear else pair
    return confused


def reduced(problem: Problem, linear: Linearisation, prior: Prior, names: Collection[str]) -> tuple[Floats, float]:
    """The best parameters for these terms without the others, and the cost there."""
    plain = problem.space.without(linear.scaled_parameters, known_terms().keys() - set(names))
    tried = [
        (point, problem.cost(point, names)) for point in (plain, _refitted(linear, prior, problem.space, plain, names))
    ]
    return min(tried, key=lambda pair: pair[1])


def _refitted(linear: Linearisation, prior: Prior, space: Space, scaled: Floats, names: Collection[str]) -> Floats:
    """In one linear step."""
    scaled, gram = scaled.copy(), linear.gram + prior.gram(linear)
    free = space.indices(names)
    at = np.searchsorted(linear.free, free) + 1
    slope = gram[at] @ np.r_[1.0, (scaled - linear.scaled_parameters)[linear.free]]
    scaled[free] += least_within(gram[np.ix_(at, at)], slope, *((bound - scaled)[free] for bound in space.bounds()))
    return scaled
