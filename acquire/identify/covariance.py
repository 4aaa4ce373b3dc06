"""How sure the fit is: from how its result would move if blocks, or whole runs, were drawn again."""

from collections.abc import Callable

import numpy as np

from acquire.identify.prior import Prior
from acquire.identify.problem import Linearisation
from acquire.identify.space import Indices
from acquire.plan.tape import Floats
from acquire.uncertainty.bootstrap import effective_blocks, moving_sums, window_blocks
from acquire.uncertainty.estimate import Estimate

_SMALL_STEP = 1e-5


class Covariance:
    """With the dimensions `among` all free to trade against each other. It is linear, so a resample needs no fit."""

    def __init__(self, linear: Linearisation, prior: Prior, among: Indices, absent: Indices | None = None) -> None:
        """The `absent` dimensions are taken to 0."""
        at = np.flatnonzero(np.isin(linear.free, among))
        self.dimensions, self.linear = linear.free[at], linear
        weights = prior.weights[self.dimensions]
        self._within, self._prior = np.ix_(at + 1, at + 1), prior
        inverse = self._inverted(linear.gram[self._within])
        self._inverse = inverse
        self.freed = linear.scaled_parameters.copy()  # The best fit with all of these free, and no bounds.
        self.freed[[] if absent is None else absent] = 0.0
        slopes = linear.gram[at + 1] @ np.r_[1.0, (self.freed - linear.scaled_parameters)[linear.free]]
        self.freed[self.dimensions] -= inverse @ (slopes + weights * linear.scaled_parameters[self.dimensions])
        scores = linear.scores[:, at]
        moves = (scores - scores.mean(axis=0)) @ inverse
        self._by_window = moving_sums(moves)
        self._by_log = np.array([moves[linear.logs == log].sum(axis=0) for log in np.unique(linear.logs)])
        self.by_prior = self._by_prior(inverse)

    def _inverted(self, curvature: Floats) -> Floats:
        return np.linalg.inv(curvature + np.diag(self._prior.weights[self.dimensions])).astype(np.float64)

    def _by_prior(self, inverse: Floats) -> Floats:
        """How far the fit is off for each thing that it has had to assume."""
        weights, spreads, unseen = (
            vector[self.dimensions] for vector in (self._prior.weights, self._prior.spreads, self._prior.unseen)
        )
        return np.vstack(
            [(weights * spreads)[:, None] * inverse, ((unseen / np.diag(inverse))[:, None] * inverse)[unseen > 0]]
        )

    def with_more(self, gram: Floats) -> Callable[[Floats], float]:
        """For a quantity's slope, the share of its variance that would be left with more data of these products.

        The new data are taken to be as noisy as the old have been for that quantity.
        """
        before, after = self.linear.gram[self._within], (self.linear.gram + gram)[self._within]
        inverse = self._inverted(after)
        by_prior = self._by_prior(inverse)

        def share_left(slope: Floats) -> float:
            variance, was, will = self.estimate(0.0, slope).sd ** 2, self._inverse @ slope, inverse @ slope
            resampled = (
                (variance - np.sum((self.by_prior @ slope) ** 2))
                * (will @ after @ will)
                / max(float(was @ before @ was), 1e-300)
            )
            return min(1.0, float((resampled + np.sum((by_prior @ slope) ** 2)) / max(variance, 1e-300)))

        return share_left

    def chi_square(self, dimensions: Indices) -> float:
        """How far these are from 0."""
        at = np.searchsorted(self.dimensions, dimensions)
        moves = np.vstack([self._by_window[:, at], self.by_prior[:, at]])
        return float(self.freed[dimensions] @ np.linalg.solve(moves.T @ moves, self.freed[dimensions]))

    def matrix(self) -> Floats:
        moves = np.vstack([self._by_window, self.by_prior])
        return np.asarray(moves.T @ moves)

    def slope(self, quantity: Callable[[Floats], float], scaled: Floats, along: Indices) -> Floats:
        slope, value = np.zeros(len(self.dimensions)), quantity(scaled)
        for at in np.flatnonzero(np.isin(self.dimensions, along)):
            other = scaled.copy()
            other[self.dimensions[at]] += _SMALL_STEP
            slope[at] = (quantity(other) - value) / _SMALL_STEP
        return slope

    def estimate(self, value: float, slope: Floats) -> Estimate:
        """The wider of the two resamplings. Runs that disagree show what the model lacks."""
        by_window, by_log = (self._by_window @ slope) ** 2, (self._by_log @ slope) ** 2
        from_prior = float(np.sum((self.by_prior @ slope) ** 2))
        # Gaussian squares scatter so that a third of their number seems to count.
        windows = min(3 * effective_blocks(by_window), len(self.linear.scores)) / window_blocks(len(self.linear.scores))
        measured = max(by_window.sum(), by_log.sum()) * (1 + 1 / max(windows - 1, 1.0))
        variance = measured + from_prior
        dof = max(windows, 2.0) * (variance / max(measured, 1e-300 + 1e-6 * variance)) ** 2
        return Estimate(value, float(np.sqrt(variance)), max(dof, 2.0))
