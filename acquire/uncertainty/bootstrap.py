"""Block bootstraps. Errors here last for many rows, so rows are resampled in blocks, and always the same way."""

import functools
import math

import numpy as np

from acquire.plan.tape import Floats

RESAMPLES = 400


@functools.lru_cache(64)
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


def window_blocks(blocks: int) -> int:
    """Friction wanders for a second or so, and a window must be several times longer than that."""
    return int(np.clip(blocks // 8, 1, 6))


def moving_sums(values: Floats) -> Floats:
    """Over every window of blocks. Their squares add up to the variance that a moving-block bootstrap would find."""
    length = window_blocks(len(values))
    totals = np.cumsum(np.pad(values, ((length, length - 1), (0, 0))), axis=0)
    sums: Floats = (totals[length:] - totals[:-length]) / math.sqrt(length)
    return sums


def lowest_of_parabola(costs: Floats) -> Floats:
    """Where each row of costs is least, between the places at which it was tried."""
    place = np.clip(costs.argmin(axis=-1), 1, costs.shape[-1] - 2)
    before, at, after = (np.take_along_axis(costs, (place + step)[..., None], -1)[..., 0] for step in (-1, 0, 1))
    shift = (before - after) / np.maximum(2 * (before - 2 * at + after), 1e-300)
    lowest: Floats = place + np.clip(shift, -1, 1)
    return lowest
