"""The functions that run as Python in the simulator, and are compiled for the analysis and traced for training.

Each may use only numbers, `math`, the functions below, other such functions, and the numeric attributes of its
arguments. It may call no method, since to the compiler an object is a plain record of its attributes.

Once compiled or traced, a number stands for one value of each twin, so `where` takes the place of `if`. An `if`
may test only `anywhere(...)`, or an attribute that is a bool: that is a switch, and is the same for all the twins.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from acquire.plan.tape import Floats

_Function = TypeVar("_Function", bound=Callable[..., Any])

COMPILABLE: list[Callable[..., Any]] = []
anywhere = operator.truth  # Whether it holds for any twin. It spares work that the others must then pass over.


def compilable(function: _Function) -> _Function:
    COMPILABLE.append(function)
    return function


def where(holds: bool, then: float, otherwise: float) -> float:
    return then if holds else otherwise


def limited(value: float, most: float) -> float:
    """To ± `most`."""
    return -most if value < -most else most if value > most else value


def entry(table: Sequence[float], index: float) -> float:
    return table[int(index)]


def read(lines: Floats, line: int, row: int) -> float:
    """The array's first axis is that of the twins."""
    return float(lines[0, line, row])


def write(lines: Floats, line: int, row: int, value: float) -> None:
    lines[0, line, row] = value


@compilable
def interpolated(table: Sequence[float], place: float, last: float) -> tuple[float, float]:
    """The value between two entries, and the rise from one to the next. It holds still beyond 0 and `last`."""
    within = min(last, max(0.0, place))
    index = min(math.floor(within), last - 1.0)
    before = entry(table, index)
    rise = entry(table, index + 1.0) - before
    return before + rise * (within - index), where(within == place, rise, 0.0)
