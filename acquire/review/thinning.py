"""Fewer points that look the same."""

import numpy as np
from numpy.typing import NDArray

from acquire.plan.tape import Floats


def extremes(values: Floats, most: int) -> NDArray[np.intp]:
    """The places of the lowest and highest value in each of many stretches, so that no spike is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    size = -(-2 * len(values) // most)
    stretches = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
    lowest = np.where(np.isnan(stretches), np.inf, stretches).argmin(axis=1)
    highest = np.where(np.isnan(stretches), -np.inf, stretches).argmax(axis=1)
    places: NDArray[np.intp] = np.unique(np.stack([lowest, highest]) + size * np.arange(len(stretches)))
    return places
