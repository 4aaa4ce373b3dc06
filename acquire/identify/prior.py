"""The prior of the parameters, and how much it weighs against the data."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from acquire.identify.problem import Linearisation, Problem
from acquire.identify.ripple_map import shrunk_spreads
from acquire.identify.space import Indices, Space
from acquire.plan.tape import Floats
from acquire.uncertainty.bootstrap import moving_sums

_OVERFITTED = 2.0  # A few hundred waves take up much of the noise that they meet, so their scores understate it.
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

    def narrowed(self, dimensions: Indices, share: float) -> Self:
        spreads = self.spreads.copy()
        spreads[dimensions] *= share
        return replace(self, spreads=spreads)

    def updated(self, linear: Linearisation, space: Space) -> Self:
        """Errors last for many rows, so each noise is taken from how a score varies from block to block."""
        free, gram = linear.free, linear.gram
        information, is_wave = np.diag(gram)[1:], free >= len(space.dimensions)
        variances = (moving_sums(linear.scores - linear.scores.mean(axis=0)) ** 2).sum(axis=0)
        is_seen = variances > 0
        own = np.full(len(free), 1.0)
        own[is_seen] = variances[is_seen] / information[is_seen]
        own = np.maximum(own, 1e-4)
        own[is_wave] = np.repeat(own[is_wave].reshape(-1, 2).mean(axis=1), 2) * _OVERFITTED
        noises, spreads = self.noises.copy(), self.spreads.copy()
        noises[free] = own
        if is_wave.any():
            pull = gram[1:, 1:] @ linear.scaled_parameters[free] - gram[0, 1:]
            spreads[free] = shrunk_spreads(gram[1:, 1:], pull, own, spreads[free], slice(is_wave.argmax(), None))
        return replace(self, spreads=spreads, noises=noises)
