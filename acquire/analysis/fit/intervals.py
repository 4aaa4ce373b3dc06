"""How sure the fit is: from how its result would move if blocks, or whole runs, were drawn again."""

from collections.abc import Callable

import numpy as np

from acquire.analysis.bootstrap import effective_blocks, moving_sums, window_blocks
from acquire.analysis.fit.belief import Belief
from acquire.analysis.fit.problem import Local
from acquire.analysis.fit.space import Indices
from acquire.analysis.terms import Estimate
from acquire.plan.tape import Floats

_SMALL_STEP = 1e-5


class Doubt:
    """With the axes `among` all free to trade against each other. It is linear, so no resample needs a new fit."""

    def __init__(self, local: Local, belief: Belief, among: Indices, absent: Indices | None = None) -> None:
        """The `absent` axes are taken to 0."""
        at = np.flatnonzero(np.isin(local.free, among))
        self.axes, self.local = local.free[at], local
        weights = belief.weights[self.axes]
        self._within, self._belief = np.ix_(at + 1, at + 1), belief
        inverse = self._inverted(local.gram[self._within])
        self._inverse = inverse
        self.freed = local.places.copy()  # The best fit with all of these axes free, and no bounds.
        self.freed[[] if absent is None else absent] = 0.0
        slopes = local.gram[at + 1] @ np.r_[1.0, (self.freed - local.places)[local.free]]
        self.freed[self.axes] -= inverse @ (slopes + weights * local.places[self.axes])
        scores = local.scores[:, at]
        moves = (scores - scores.mean(axis=0)) @ inverse
        self._by_window = moving_sums(moves)
        self._by_log = np.array([moves[local.logs == log].sum(axis=0) for log in np.unique(local.logs)])
        self.by_belief = self._by_belief(inverse)

    def _inverted(self, curvature: Floats) -> Floats:
        return np.linalg.inv(curvature + np.diag(self._belief.weights[self.axes])).astype(np.float64)

    def _by_belief(self, inverse: Floats) -> Floats:
        """How far the fit is off for each thing that it has had to assume."""
        weights, spreads, unseen = (
            each[self.axes] for each in (self._belief.weights, self._belief.spreads, self._belief.unseen)
        )
        return np.vstack(
            [(weights * spreads)[:, None] * inverse, ((unseen / np.diag(inverse))[:, None] * inverse)[unseen > 0]]
        )

    def with_more(self, gram: Floats) -> Callable[[Floats], float]:
        """For a quantity's slope, the share of its variance that would be left with more data of these products.

        The new data are taken to be as noisy as the old have been for that quantity.
        """
        before, after = self.local.gram[self._within], (self.local.gram + gram)[self._within]
        inverse = self._inverted(after)
        by_belief = self._by_belief(inverse)

        def share_left(slope: Floats) -> float:
            variance, was, will = self.estimate(0.0, slope).sd ** 2, self._inverse @ slope, inverse @ slope
            resampled = (
                (variance - np.sum((self.by_belief @ slope) ** 2))
                * (will @ after @ will)
                / max(float(was @ before @ was), 1e-300)
            )
            return min(1.0, float((resampled + np.sum((by_belief @ slope) ** 2)) / max(variance, 1e-300)))

        return share_left

    def chi_square(self, axes: Indices) -> float:
        """How far these are from 0."""
        at = np.searchsorted(self.axes, axes)
        moves = np.vstack([self._by_window[:, at], self.by_belief[:, at]])
        return float(self.freed[axes] @ np.linalg.solve(moves.T @ moves, self.freed[axes]))

    def covariance(self) -> Floats:
        moves = np.vstack([self._by_window, self.by_belief])
        covariance: Floats = moves.T @ moves
        return covariance

    def slope(self, quantity: Callable[[Floats], float], places: Floats, along: Indices) -> Floats:
        slope, value = np.zeros(len(self.axes)), quantity(places)
        for at in np.flatnonzero(np.isin(self.axes, along)):
            other = places.copy()
            other[self.axes[at]] += _SMALL_STEP
            slope[at] = (quantity(other) - value) / _SMALL_STEP
        return slope

    def estimate(self, value: float, slope: Floats) -> Estimate:
        """The wider of the two resamplings. Runs that disagree show what the model lacks."""
        by_window, by_log = (self._by_window @ slope) ** 2, (self._by_log @ slope) ** 2
        believed = float(np.sum((self.by_belief @ slope) ** 2))
        # Gaussian squares scatter so that a third of their number seems to count.
        windows = min(3 * effective_blocks(by_window), len(self.local.scores)) / window_blocks(len(self.local.scores))
        measured = max(by_window.sum(), by_log.sum()) * (1 + 1 / max(windows - 1, 1.0))
        variance = measured + believed
        dof = max(windows, 2.0) * (variance / max(measured, 1e-300 + 1e-6 * variance)) ** 2
        return Estimate(value, float(np.sqrt(variance)), max(dof, 2.0))
