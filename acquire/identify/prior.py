"""The prior of the parameters, and how much it weighs against the data."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from acquire.identify.problem import Linearisation, Problem
from acquire.identify.space import Indices, Space
from acquire.plan.tape import Floats
from acquire.uncertainty.bootstrap import moving_sums

_OVERFITTED = 2.0  # A few hundred waves take up much of the noise that they meet, so their scores understate it.
_TAIL_DOF = 3.0  # Most harmonics are small and a few are large, as in Student's t.
_SHRINKING_ROUNDS = 12
_NEAR_ORDERS = 14  # The usual size of a harmonic is that of its neighbours.
_FRESH_SPREAD = 0.5
_LEAST_MAP_SPREAD = 0.05  # A map that has shrunk to nothing could never grow again.
_SLOW_CYCLES, _MOST_SLOW_ORDERS = 2.0, 2  # Within the travel. An eccentric rotor gives the first two orders.


@dataclass(frozen=True, eq=False)
class Prior:
    """For each dimension of a space. `noises` are what a change of one standard error adds to the cost."""

    spreads: Floats
    noises: Floats
    unseen: Floats  # The uncertainty that no data takes away.

    @classmethod
    def first(cls, space: Space) -> Self:
        return cls(
            np.ones(len(space)),
            np.ones(len(space)),
            np.pad([dimension.parameter.unseen_share for dimension in space.dimensions], (0, space.waves)),
        )

    @property
    def weights(self) -> Floats:
        """Of each scaled parameter's square, in the cost."""
        return self.noises / self.spreads**2

    def gram(self, linear: Linearisation) -> Floats:
        """Its share in the cost around this point, in the form of `Linearisation.gram`."""
        table = np.column_stack([linear.scaled_parameters[linear.free], np.eye(len(linear.free))])
        gram: Floats = (table.T * self.weights[linear.free]) @ table
        return gram

    def open_to_slow_waves(self, problem: Problem) -> Self:
        """The ripple's slowest waves may be as large as its others, and only look small since gravity took them."""
        spreads, (low_rad, high_rad) = self.spreads.copy(), problem.rotor_span_rad
        waves = spreads[problem.space.ripple]
        slow = slice(2 * min(_MOST_SLOW_ORDERS, int(_SLOW_CYCLES * math.tau / max(high_rad - low_rad, 1e-9))))
        waves[slow] = np.maximum(waves[slow], waves.max(initial=0.0))
        return replace(self, spreads=spreads)

    def with_ripple_afresh(self, space: Space) -> Self:
        spreads = self.spreads.copy()
        spreads[space.ripple] = np.maximum(spreads[space.ripple], _FRESH_SPREAD)
        return replace(self, spreads=spreads)

    def narrowed(self, dimensions: Indices, share: float) -> Self:
        spreads = self.spreads.copy()
        spreads[dimensions] *= share
        return replace(self, spreads=spreads)

    def updated(self, linear: Linearisation, space: Space) -> Self:
        """Errors last for many rows, so each noise is taken from how a score varies from block to block."""
        free, gram = linear.free, linear.gram
        information, is_wave = np.diag(gram)[1:], free >= len(space.dimensions)
        # A wave that is not fitted yet raises the scores of just the blocks that show it, and that is no noise.
        shares = np.where(is_wave, linear.squares / (linear.squares.sum(axis=0) + 1e-300), 1 / len(linear.scores))
        variances = (moving_sums(linear.scores - shares * linear.scores.sum(axis=0)) ** 2).sum(axis=0)
        is_seen = variances > 0
        own = np.full(len(free), 1.0)
        own[is_seen] = variances[is_seen] / information[is_seen]
        own = np.maximum(own, 1e-4)
        own[is_wave] = np.repeat(own[is_wave].reshape(-1, 2).mean(axis=1), 2) * _OVERFITTED
        maps = [at for weights in space.maps if len(at := np.flatnonzero(np.isin(free, weights)))]
        for at in maps:
            own[at] = np.average(own[at], weights=information[at] + 1e-300)
        noises, spreads = self.noises.copy(), self.spreads.copy()
        noises[free] = own
        if is_wave.any() or maps:
            pull = gram[1:, 1:] @ linear.scaled_parameters[free] - gram[0, 1:]
            spreads[free] = _shrunk_spreads(gram[1:, 1:], pull, own, spreads[free], np.flatnonzero(is_wave), maps)
        return replace(self, spreads=spreads, noises=noises)


def _shrunk_spreads(
    curvature: Floats, pull: Floats, noises: Floats, spreads: Floats, waves: Indices, maps: list[Indices]
) -> Floats:
    """The prior size of each harmonic and of each learned map, from how large they come out. This is MacKay's update.

    With no prior, the fit would be `curvature⁻¹ pull`.
    """
    spreads = spreads.copy()
    variances = spreads[waves[::2]] ** 2
    floor = np.full_like(variances, np.median(variances) if len(waves) else 0.0)
    for _ in range(_SHRINKING_ROUNDS):
        weights = noises / spreads**2
        inverse = np.linalg.inv(curvature + np.diag(weights))
        squares, seen = (inverse @ pull) ** 2, (1.0 - np.diag(inverse) * weights).clip(1e-9)
        for at in maps:
            spreads[at] = max(_LEAST_MAP_SPREAD, math.sqrt(squares[at].sum() / seen[at].sum()))
        if len(waves):
            sizes, known = (line[waves].reshape(-1, 2).sum(axis=1) for line in (squares, seen))
            near = scipy.ndimage.gaussian_filter1d(np.array([floor / variances * sizes, known]), _NEAR_ORDERS)
            floor = (near[0] / near[1]).clip(1e-5, 1.0)
            variances = ((_TAIL_DOF * floor + sizes) / (_TAIL_DOF + known)).clip(max=1e4)
            spreads[waves] = np.repeat(np.sqrt(variances), 2)
    return spreads
