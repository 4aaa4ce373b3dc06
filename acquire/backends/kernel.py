"""The model's own source, compiled for one twin, or for several at once."""

import functools
import hashlib
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import intrinsic, overload, register_jitable

from acquire.backends.lanes import FAST_MATH, ByLane
from acquire.backends.layout import STEPPING, Layout
from acquire.model.compilable import COMPILABLE
from acquire.model.controllers.plain import PlainLoop, roll_out_plain
from acquire.model.controllers.position_loop import PositionLoop
from acquire.model.joint import begin_step, end_step
from acquire.model.plant import turn
from acquire.model.rollout import Rows, roll_out
from acquire.plan.tape import Floats

LANES = 8
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": set(FAST_MATH)}
_Step = Callable[[Any, float], None]
_INLINED: Any = _OPTIONS | {"forceinline": True}
_inlined = register_jitable(**_INLINED)
_KERNELS: dict[tuple[int, int], "Kernel"] = {}
_LOOPS = PositionLoop, PlainLoop
_LOCK = threading.Lock()


class Kernel:
    """`run` takes a state of its layout, and then the other arguments of `roll_out`. Its first call compiles it."""

    def __init__(self, loop: PositionLoop | PlainLoop, lanes: int) -> None:
        self.layout = Layout(loop, lanes)
        loop_number, source_sha256 = _LOOPS.index(type(loop)), _prepared()

        # numba's cache watches this file and the values that a kernel closes over, and nothing else. Hence the hash.
        def moteus(state: Floats, rows: Rows, most_s: float, clock_rate: float, replies: Floats) -> str:
            record, laned = _as_record(state, loop_number, lanes), _by_lane(rows.external_torque, lanes)
            laned_rows = Rows(rows.span_s, rows.powered, rows.commands, laned, rows.state_reset)
            roll_out(record.loop, record.plant, laned_rows, most_s, clock_rate, _by_lane(replies, lanes))
            return source_sha256

        def plain(state: Floats, rows: Rows, most_s: float, clock_rate: float, replies: Floats) -> str:
            record, laned = _as_record(state, loop_number, lanes), _by_lane(rows.external_torque, lanes)
            laned_rows = Rows(rows.span_s, rows.powered, rows.commands, laned, rows.state_reset)
            roll_out_plain(record.loop, record.plant, laned_rows, most_s, clock_rate, _by_lane(replies, lanes))
            return source_sha256

        self.run = compiled(moteus if isinstance(loop, PositionLoop) else plain)


def kernel_of(loop: PositionLoop | PlainLoop, lanes: int) -> Kernel:
    with _LOCK:
        if (key := (_LOOPS.index(type(loop)), lanes)) not in _KERNELS:
            _KERNELS[key] = Kernel(loop, lanes)
        return _KERNELS[key]


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _as_record(_: Any, state: Any, loop_number: Any, lanes: Any) -> Any:
    if not isinstance(lanes, numba.types.Literal):
        return None
    record_type = _KERNELS[loop_number.literal_value, lanes.literal_value].layout.record_type()

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(state)(context, builder, values[0]).data
        return builder.bitcast(first, context.get_value_type(record_type))

    return record_type(state, loop_number, lanes), emit


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _by_lane(_: Any, lines: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, lines, values[0])
        return values[0]

    return (ByLane(lanes.literal_value)(lines, lanes), emit) if isinstance(lanes, numba.types.Literal) else None


def _in_turn(names: Sequence[str]) -> _Step:
    """By halves, since each level is optimised by itself, and a chain would take several times as long to compile."""
    name, half = names[0], len(names) // 2
    if not half:
        step = _inlined(STEPPING[name].step)

        def one(plant: Any, step_s: float) -> None:
            if plant[name].on:
                step(plant[name].term, plant.joint, step_s)

        return cast(_Step, _inlined(one))
    earlier, later = _in_turn(names[:half]), _in_turn(names[half:])

    def both(plant: Any, step_s: float) -> None:
        earlier(plant, step_s)
        later(plant, step_s)

    return cast(_Step, _inlined(both))


@functools.cache
def _prepared() -> str:
    """Tells numba of the model's functions. Returns the hash of all their source."""
    for function in COMPILABLE:
        _inlined(function)
    every_term = _in_turn(list(STEPPING))

    def unrolled(plant: Any, motor_nm: Any, step_s: Any) -> None:
        begin_step(plant.joint, motor_nm)
        every_term(plant, step_s)
        end_step(plant.joint, step_s)

    overload(turn, jit_options=_INLINED, strict=False)(lambda plant, motor_nm, step_s: unrolled)
    modules = sorted({thing.__module__ for thing in (*COMPILABLE, *STEPPING.values(), Layout, ByLane)})
    return hashlib.sha256(b"".join(Path(sys.modules[name].__file__ or "").read_bytes() for name in modules)).hexdigest()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Once for each installation, and without Python's lock, so that threads can share the work."""
    result: Callable[..., Any] = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    return result
