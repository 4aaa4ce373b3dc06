"""Block bootstraps. Errors here last for many rows, so rows are resampled in blocks, and always the same way."""

import math

import numpy as np

from acquire.plan.tape import Floats

RESAMPLES = 400


def block_counts(blocks: int) -> Floats:
    """How often each resample draws each block. The first row is the data as it is."""
    drawn = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    return np.vstack([np.ones(blocks), drawn])


def block_sums(values: Floats, block_rows: float) -> Floats:
    """Along the first axis, in blocks of about this length."""
    starts = np.linspace(0, len(values), max(1, round(len(values) / block_rows)), endpoint=False).astype(int)
    return np.add.reduceat(values, starts)


def effective_blocks(information: Floats) -> float:
    """How many blocks really count, where a few hold most of what there is to know."""
    return float(information.sum() ** 2 / max((information**2).sum(), 1e-300))


def residual_resamples(influence: Floats, residuals: Floats, block_rows: int, fitted: int) -> tuple[Floats, float]:
    """How far each resample moves each coefficient of a linear fit, and the degrees of freedom.

    The design stays, and the residuals are drawn in circular blocks. `influence` maps them to the coefficients.
    `fitted` counts the coefficients that are slow enough to have taken up part of the errors.
    """
    rng, rows = np.random.default_rng(0), len(residuals)
    blocks, centred = rows / block_rows, residuals - residuals.mean()
    moves = np.empty((RESAMPLES, len(influence)))
    for index in range(RESAMPLES):
        starts = rng.integers(rows, size=math.ceil(blocks) + 1)
        drawn = (starts[:, None] + np.arange(block_rows)).ravel()[rng.integers(block_rows) :][:rows]
        moves[index] = influence @ centred.take(drawn, mode="wrap")
    dof = blocks - fitted
    return moves * math.sqrt(blocks / max(dof, 1.0)), dof


def lowest_of_parabola(costs: Floats) -> Floats:
    """Where each row of costs is least, between the places at which it was tried."""
    place = np.clip(costs.argmin(axis=-1), 1, costs.shape[-1] - 2)
    before, at, after = (np.take_along_axis(costs, (place + step)[..., None], -1)[..., 0] for step in (-1, 0, 1))
    shift = (before - after) / np.maximum(2 * (before - 2 * at + after), 1e-300)
    lowest: Floats = place + np.clip(shift, -1, 1)
    return lowest
