"""A number type for numba that holds one value for each of several twins, and so lets the processor step them at once.

It has the arithmetic, the `math` and the functions of `compilable` that the model uses. Comparing two gives a mask.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types, typing
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from acquire.model import compilable

FAST_MATH = ("contract", "arcp", "nsz", "reassoc")  # NaN has a meaning in the model, so it may not be assumed away.
_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(32)
_SINE = [(-1) ** order / math.factorial(2 * order + 1) for order in range(9)]  # To 1e-13, within a quarter turn.
_HALVINGS, _EXPONENTIAL = 7, [1 / math.factorial(order) for order in range(11)]  # To 1e-12, within ±25.


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None

    def unify(self, _: Any, other: Any) -> Any:
        return self if isinstance(other, types.Number) else None


class _Mask(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Mask({count})")


for _kind, _element in ((Lanes, _DOUBLE), (_Mask, ir.IntType(1))):
    register_model(_kind)(
        lambda manager, kind, element=_element: models.PrimitiveModel(manager, kind, ir.VectorType(element, kind.count))
    )


def _packed(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(_DOUBLE, len(values)), None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(lane))
    return vector


def _unpacked(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, _INDEX(lane)) for lane in range(vector.type.count)]


def _like(vector: Any, value: float) -> Any:
    return ir.Constant(vector.type, [value] * vector.type.count)


@lower_cast(types.Number, Lanes)  # type: ignore[untyped-decorator]
def _spread(context: Any, builder: Any, given: Any, wanted: Lanes, value: Any) -> Any:
    return _packed(builder, [context.cast(builder, value, given, types.float64)] * wanted.count)


def _define(function: Any, emit: Callable[..., Any], arguments: int, result: Any = Lanes) -> None:
    """For calls with lanes among their arguments. Plain numbers among them are spread over the lanes."""

    def typed(*kinds: Any) -> Any:
        counts = [kind.count for kind in kinds if isinstance(kind, Lanes | _Mask)]
        if not counts or not all(isinstance(kind, Lanes | _Mask | types.Number) for kind in kinds):
            return None
        given = (kind if isinstance(kind, _Mask) else Lanes(counts[0]) for kind in kinds)
        return typing.signature(result(counts[0]) if isinstance(result, type) else result, *given)

    typers: dict[int, Any] = {1: lambda a: typed(a), 2: lambda a, b: typed(a, b), 3: lambda a, b, c: typed(a, b, c)}
    type_callable(function)(lambda _: typers[arguments])
    for first in (Lanes, _Mask):
        rest = [first if arguments == 2 else Lanes] * (arguments - 1)
        lower_builtin(function, first, *rest)(lambda context, builder, signature, values: emit(builder, *values))


def _intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        signature = ir.FunctionType(kind, [kind] * len(values))
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f64"), values
        )

    return emit


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    total = _like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _intrinsic("fmuladd")(builder, total, x, _like(x, coefficient))
    return total


def _cos(builder: Any, x: Any, lag_turns: float = 0.0) -> Any:
    """The C library takes one value at a time, which would cost more than all the rest of a step."""
    turns = builder.fsub(builder.fmul(x, _like(x, 1 / math.tau)), _like(x, lag_turns))
    from_crest = _intrinsic("fabs")(builder, builder.fsub(turns, _intrinsic("rint")(builder, turns)))
    rad = builder.fmul(builder.fsub(_like(x, 0.25), from_crest), _like(x, math.tau))
    return builder.fmul(rad, _polynomial(builder, builder.fmul(rad, rad), _SINE))


def _exp(builder: Any, x: Any) -> Any:
    power = _polynomial(
        builder, builder.fmul(_max(builder, x, _like(x, -100.0)), _like(x, 0.5**_HALVINGS)), _EXPONENTIAL
    )
    for _ in range(_HALVINGS):
        power = builder.fmul(power, power)
    return power


def _log1p(builder: Any, x: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_DOUBLE, [_DOUBLE]), "log1p")
    return _packed(builder, [builder.call(function, [value]) for value in _unpacked(builder, x)])


def _max(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


def _min(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


def _anywhere(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(mask.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


for _name, _method in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_function, functools.partial(getattr(ir.IRBuilder, _method), flags=tuple(FAST_MATH)), 2)
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")):
    _define(getattr(operator, _name), lambda builder, a, b, sign=_sign: builder.fcmp_ordered(sign, a, b), 2, _Mask)
for _function, _name in ((abs, "fabs"), (math.sqrt, "sqrt"), (math.floor, "floor")):
    _define(_function, _intrinsic(_name), 1)
_define(operator.ne, lambda builder, a, b: builder.fcmp_unordered("!=", a, b), 2, _Mask)
_define(operator.and_, ir.IRBuilder.and_, 2, _Mask)
_define(operator.or_, ir.IRBuilder.or_, 2, _Mask)
_define(operator.neg, ir.IRBuilder.fneg, 1)
_define(operator.floordiv, lambda builder, a, b: _intrinsic("floor")(builder, builder.fdiv(a, b)), 2)
_define(max, _max, 2)
_define(min, _min, 2)
_define(math.copysign, _intrinsic("copysign"), 2)
_define(math.cos, _cos, 1)
_define(math.sin, lambda builder, x: _cos(builder, x, 0.25), 1)
_define(math.exp, _exp, 1)
_define(math.log1p, _log1p, 1)
_define(compilable.anywhere, _anywhere, 1, types.boolean)
_define(compilable.where, ir.IRBuilder.select, 3)
_define(compilable.limited, lambda builder, x, most: _min(builder, _max(builder, x, builder.fneg(most)), most), 2)


@type_callable(operator.pow)  # type: ignore[untyped-decorator]
def _type_power(_: Any) -> Callable[..., Any]:
    return lambda base, power: base if isinstance(base, Lanes) and isinstance(power, types.Integer) else None


@lower_builtin(operator.pow, Lanes, types.Integer)  # type: ignore[untyped-decorator]
def _power(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = values[0].type
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind, _INDEX]), f"llvm.powi.v{kind.count}f64.i32"
    )
    return builder.call(function, [values[0], context.cast(builder, values[1], signature.args[1], types.int32)])


def _item(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> Any:
    """Its address."""
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), indices)


@type_callable(compilable.entry)  # type: ignore[untyped-decorator]
def _type_entry(_: Any) -> Callable[..., Any]:
    return lambda table, index: index if isinstance(index, Lanes) else None


@lower_builtin(compilable.entry, types.NestedArray, Lanes)  # type: ignore[untyped-decorator]
def _entry(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The table has a row for each lane."""
    whole = cgutils.intp_t
    indices = _unpacked(builder, builder.fptosi(values[1], ir.VectorType(_INDEX, values[1].type.count)))
    places = ((whole(lane), builder.sext(index, whole)) for lane, index in enumerate(indices))
    return _packed(builder, [builder.load(_item(context, builder, signature.args[0], values[0], *at)) for at in places])


class ByLane(types.Array):  # type: ignore[misc]
    """An array whose first axis is that of the lanes."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(types.float64, 3, "C", name=f"ByLane({count})")

    @property
    def key(self) -> int:
        return self.count


register_model(ByLane)(models.ArrayModel)
type_callable(compilable.read)(lambda _: lambda lines, line, row: Lanes(lines.count))
type_callable(compilable.write)(
    lambda _: lambda lines, line, row, value: types.none(lines, line, row, Lanes(lines.count))
)


def _items(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    line, row = (context.cast(builder, values[at], signature.args[at], types.intp) for at in (1, 2))
    lanes = map(cgutils.intp_t, range(signature.args[0].count))
    return [_item(context, builder, signature.args[0], values[0], lane, line, row) for lane in lanes]


@lower_builtin(compilable.read, ByLane, types.Integer, types.Integer)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _packed(builder, list(map(builder.load, _items(context, builder, signature, values))))


@lower_builtin(compilable.write, ByLane, types.Integer, types.Integer, Lanes)  # type: ignore[untyped-decorator]
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    for value, item in zip(_unpacked(builder, values[3]), _items(context, builder, signature, values), strict=True):
        builder.store(value, item)
    return context.get_dummy_value()
