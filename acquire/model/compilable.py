"""The functions that run as Python in the simulator, and that the analysis also compiles.

Each may use only numbers, arrays, `math`, other such functions, and the numeric attributes of its arguments.
It may call no method, since to the compiler an object is a plain record of its attributes.
"""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

COMPILABLE: list[Callable[..., Any]] = []


def compilable(function: _Function) -> _Function:
    COMPILABLE.append(function)
    return function
