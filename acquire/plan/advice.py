"""Finding the value nearest to a refused one that would pass."""

import math
from collections.abc import Callable

_STEPS_PER_DECADE = 900  # The numbers of three significant digits.
_FURTHEST_STEPS = 8 * _STEPS_PER_DECADE


def _number(index: int) -> float:
    decade, step = divmod(index, _STEPS_PER_DECADE)
    return float(f"{100 + step}e{decade - 2}")


def _index(number: float) -> int:
    decade = math.floor(math.log10(number))
    return decade * _STEPS_PER_DECADE + round(number / 10.0 ** (decade - 2)) - 100


def nearest_passing(refused: float, passes: Callable[[float], bool], direction: int) -> float | None:
    """Search down (-1) or up (+1) from the refused value. What is returned has been tried."""
    start = failing = _index(min(max(refused, 1e-6), 1e6)) - direction
    distance = 60
    while not passes(_number(passing := start + direction * distance)):
        failing, distance = passing, min(2 * distance, distance + _STEPS_PER_DECADE // 2)
        if distance > _FURTHEST_STEPS:
            return None
    while abs(passing - failing) > 1:
        middle = (passing + failing) // 2
        passing, failing = (middle, failing) if passes(_number(middle)) else (passing, middle)
    return _number(passing)


def rounded_up(number: float) -> float:
    """The least number of three significant digits that is above this one."""
    index = _index(number)
    return _number(index) if _number(index) > number else _number(index + 1)


def rounded_down(number: float) -> float:
    """The greatest number of three significant digits that is under this one."""
    index = _index(number)
    return _number(index) if _number(index) < number else _number(index - 1)
