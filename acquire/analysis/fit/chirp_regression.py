"""The fit to the chirps: delayed torque = inertia × acceleration + friction + gravity + ripple."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acquire.analysis.bootstrap import block_counts, effective_blocks
from acquire.analysis.fit.signals import Signals
from acquire.analysis.fit.sliding import waves
from acquire.analysis.terms import Estimate

DELAYS_S = np.linspace(-0.025, 0.025, 101)
_BLOCK_S = 0.5
_MOST_BLOCKS = 200


class ShakingFit(NamedTuple):
    inertia: Estimate
    delay_s: float


def fit_chirp_regression(
    chirps: Sequence[Signals], cycles_per_turn: Sequence[float], stretch: float = 1.0
) -> ShakingFit:
    """Each resample finds its own delay. Rows count by their speed squared, since at rest friction is unknown."""
    grams, moments, powers = [], [], []
    block_s = max(_BLOCK_S, sum(len(each) * each.step_s for each in chirps) / _MOST_BLOCKS)
    for signals in chirps:
        speed_rad_s = signals.speed_rad_s(stretch)
        rough = np.column_stack([np.sign(signals.speed_rad_s(0.5)), waves(signals.angle_rad, (1, *cycles_per_turn))])
        columns = np.column_stack([signals.accel_rad_s2(stretch), speed_rad_s, signals.smooth(rough, stretch)])
        weights = np.where(signals.near(~signals.sound, stretch), 0.0, speed_rad_s**2 * signals.step_s)
        t_s, torque_nm = np.arange(len(signals)) * signals.step_s, signals.smooth(signals.torque_nm, stretch)
        edges = np.linspace(0, len(signals), max(1, round(t_s[-1] / block_s)) + 1).astype(int)
        for rows in itertools.starmap(slice, itertools.pairwise(edges)):
            delayed_nm, weighted = (
                np.interp(t_s[rows, None] - DELAYS_S, t_s, torque_nm),
                columns[rows].T * weights[rows],
            )
            grams.append(weighted @ columns[rows])
            moments.append(weighted @ delayed_nm)
            powers.append(weights[rows] @ delayed_nm**2)
    counts = block_counts(len(grams))
    gram, moment, power = (np.tensordot(counts, np.array(each), 1) for each in (grams, moments, powers))
    scale = 1 / np.sqrt(np.maximum(np.diagonal(gram, axis1=1, axis2=2), 1e-300))[..., None]
    values = scale * (np.linalg.pinv(gram * scale * scale.mT, rcond=1e-10, hermitian=True) @ (scale * moment))
    best = (1 - (values * moment).sum(axis=1) / power).argmin(axis=1)
    inertias = values[np.arange(len(best)), 0, best]
    dof = effective_blocks(np.array(grams)[:, 0, 0]) - 1
    return ShakingFit(Estimate(float(inertias[0]), float(inertias[1:].std()), dof), float(DELAYS_S[best[0]]))
