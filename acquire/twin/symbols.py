"""Numbers that record what is done to them, and the model's own functions made to work on those.

What is known beforehand is worked out at once: a plain number, or a `known` array with a value for each environment.
"""

import functools
import math
import types
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from acquire.model import compilable, plant
from acquire.plan.tape import Floats

_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "bitwise_and": "&", "bitwise_or": "|"}
_COMPARISONS = {
    "less": "<",
    "greater": ">",
    "less_equal": "<=",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
INFIX = _OPERATORS | _COMPARISONS  # Every operation has the name that numpy gives it.
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "bitwise_and": True, "bitwise_or": False}
_NEUTRAL |= {"minimum": math.inf, "maximum": -math.inf}  # type: ignore[dict-item]
_ABSORBING = {"multiply": 0.0, "bitwise_and": False, "bitwise_or": True}


def _operator(name: str, *, swapped: bool = False) -> Callable[[Any, Any], Any]:
    return lambda own, other: applied(name, other, own) if swapped else applied(name, own, other)


class Symbol:
    __array_ufunc__ = None  # So numpy's numbers leave an operation to us.

    def __init__(self, operation: str, *operands: Any, known: Floats | None = None) -> None:
        self.operation, self.operands, self.known = operation, operands, known

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __lt__, __gt__, __le__, __ge__, __eq__, __ne__ = map(_operator, _COMPARISONS)

    def __neg__(self) -> Any:
        return applied("negative", self)

    def __abs__(self) -> Any:
        return applied("abs", self)

    def __floordiv__(self, other: Any) -> Any:
        return applied("floor", self / other)

    def __pow__(self, power: int) -> Self:
        return math.prod([self] * power)  # type: ignore[return-value]

    def __bool__(self) -> bool:
        raise TypeError("A step may test only anywhere(...) or a switch. Use where.")


class Table(NamedTuple):
    """The tables of all environments, end to end, and where each one's starts."""

    entries: Floats
    start: Any


def known(values: Any) -> Any:
    """One number, if all environments have the same."""
    values = np.asarray(values)
    is_uniform = np.array_equal(values, np.broadcast_to(values.flat[0], values.shape), equal_nan=True)
    return values.flat[0].item() if is_uniform else Symbol("known", known=values)


def is_known(value: Any) -> bool:
    return not isinstance(value, Symbol) or value.known is not None


def value_of(value: Any) -> Any:
    return value.known if isinstance(value, Symbol) else value


def applied(operation: str, *operands: Any) -> Any:
    if all(map(is_known, operands)):
        with np.errstate(all="ignore"):
            return known(getattr(np, operation)(*map(value_of, operands)))
    if len(operands) == 2 and (shortcut := _shortcut(operation, *operands)) is not None:
        return shortcut
    return Symbol(operation, *operands)


def _shortcut(operation: str, first: Any, second: Any) -> Any:
    """Only a constant is ever NaN, where it stands for a setting that is off."""
    if first is second and operation in ("equal", "not_equal"):
        return operation == "equal"
    if operation == "divide" and is_known(second):
        return first * applied("divide", 1.0, second)
    is_second_plain = not isinstance(second, Symbol)
    plain, other = (second, first) if is_second_plain else (first, second)
    if isinstance(plain, Symbol):
        return None
    if operation in _COMPARISONS and math.isnan(plain):
        return operation == "not_equal"
    if plain == _ABSORBING.get(operation):
        return plain
    is_neutral = plain == _NEUTRAL.get(operation) and (is_second_plain or operation not in ("subtract", "divide"))
    return other if is_neutral else None


def _where(holds: Any, then: Any, otherwise: Any) -> Any:
    if not isinstance(holds, Symbol) or then is otherwise:
        return then if then is otherwise or holds else otherwise
    return applied("where", holds, then, otherwise)


def _limited(value: Any, most: Any) -> Any:
    is_off = not isinstance(most, Symbol) and math.isnan(most)
    return value if is_off else applied("minimum", applied("maximum", value, -most), most)


def _turn(turned: plant.Plant, motor_nm: Any, step_s: float) -> None:
    symbolic(plant.begin_step)(turned.joint, motor_nm)  # type: ignore[attr-defined]
    for term in turned.terms:
        symbolic(type(term).step)(term, turned.joint, step_s)
    symbolic(plant.end_step)(turned.joint, step_s)  # type: ignore[attr-defined]


_FUNCTIONS = {
    name: functools.partial(applied, name) for name in ("sin", "cos", "exp", "log1p", "sqrt", "floor", "copysign")
}
_REPLACED: dict[Any, Any] = {
    math: types.SimpleNamespace(**vars(math) | _FUNCTIONS),
    compilable.where: _where,
    compilable.limited: _limited,
    compilable.anywhere: lambda holds: not is_known(holds) or np.any(value_of(holds)),
    compilable.entry: lambda table, index: Symbol("take", table.entries, table.start + index),
    plant.turn: _turn,
}


@functools.cache
def symbolic(function: Any) -> Callable[..., Any]:
    """The same code, among other globals."""
    names = {"min": functools.partial(applied, "minimum"), "max": functools.partial(applied, "maximum")}
    for name, value in function.__globals__.items():
        if isinstance(value, types.ModuleType | types.FunctionType | types.BuiltinFunctionType) and value in _REPLACED:
            value = _REPLACED[value]
        elif isinstance(value, types.FunctionType) and value.__module__.startswith("acquire.model."):
            value = functools.partial(lambda called, *given: symbolic(called)(*given), value)
        names[name] = value
    return types.FunctionType(function.__code__, names, closure=function.__closure__)
