"""Learned maps: straight lines between a few evenly spaced weights, which fall to zero beyond the outermost."""

import statistics
from collections.abc import Sequence

from acquire.model.term import Parameter


def weights(field: str, count: int, spread: float) -> dict[str, Parameter]:
    """Those of one field share a spread, which the fit learns from how large they come out."""
    return {f"{field}[{index}]": Parameter(0.0, spread, -20 * spread, 20 * spread, off=0.0) for index in range(count)}


def table_of(values: Sequence[float], count: int) -> list[float]:
    """With a zero at either end. No values are as many zeros."""
    if values and len(values) != count:
        raise ValueError(f"a map needs {count} values, and has {len(values)}")
    return [0.0, *(values or [0.0] * count), 0.0]


def spread_of(table: Sequence[float]) -> float:
    """The RMS of its own values about their mean, which some physical term could as well have."""
    return statistics.pstdev(table[1:-1])
