"""The model's own source, compiled. Its objects become records, and every known term gets a switch in one plant."""

import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from acquire.model.compilable import COMPILABLE
from acquire.model.controllers.plain import PlainLoop, roll_out_plain
from acquire.model.controllers.position_loop import PositionLoop
from acquire.model.joint import Joint, begin_step, end_step
from acquire.model.plant import Plant, turn
from acquire.model.rollout import Rows, roll_out
from acquire.model.term import Term
from acquire.model.terms import known_terms
from acquire.plan.tape import Floats

# NaN has a meaning in the model, so the optimiser may not assume it away.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "arcp", "nsz", "reassoc"}}
_STEPPING = {name: term for name, term in known_terms().items() if term.step is not Term.step}
_Step = Callable[[Any, float], None]
_INLINED: Any = _OPTIONS | {"forceinline": True}
_inlined = register_jitable(**_INLINED)


def roll_out_compiled(
    loop: PositionLoop | PlainLoop, plant: Plant, rows: Rows, most_s: float, clock_rate: float, replies: Floats
) -> None:
    """As the loop's own roll-out, but that it leaves the loop and the plant as they were."""
    kernel_of(loop)(compiled_state(loop, plant)[0], rows, most_s, clock_rate, replies)


def compiled_state(loop: PositionLoop | PlainLoop, plant: Plant) -> NDArray[np.void]:
    """One record, which the loop's kernel takes first, and carries on from."""
    state = np.zeros(1, np.dtype([("loop", _record_type(loop)), ("plant", _plant_type())]))
    state["loop"], state["plant"]["joint"] = _values(loop), _values(plant.joint)
    for term in plant.terms:
        if term.name in _STEPPING:
            state["plant"][term.name] = 1.0, _values(term)
    return state


def kernel_of(loop: PositionLoop | PlainLoop) -> Callable[..., None]:
    return _kernels()[type(loop)]


def _attributes(thing: object) -> dict[str, Any]:
    """A tuple may have any length, so it is for `start` to read and not for `step`."""
    return {name: value for name, value in sorted(vars(thing).items()) if not isinstance(value, tuple)}


def _values(thing: object) -> tuple[Any, ...]:
    return tuple(_values(value) if hasattr(value, "__dict__") else value for value in _attributes(thing).values())


def _record_type(thing: object) -> np.dtype[np.void]:
    return np.dtype(
        [
            (name, _record_type(value)) if hasattr(value, "__dict__") else (name, float, np.shape(value))
            for name, value in _attributes(thing).items()
        ]
    )


@functools.cache
def _plant_type() -> np.dtype[np.void]:
    plant = Plant([term() for term in known_terms().values()], _some_joint())
    switched = [
        (term.name, [("on", float), ("term", _record_type(term))]) for term in plant.terms if term.name in _STEPPING
    ]
    return np.dtype([("joint", _record_type(plant.joint)), *switched])


def _some_joint() -> Joint:
    joint = Joint(0.0, 1.0)
    joint.inertia_kg_m2 = 1.0
    return joint


def _then(earlier: _Step, name: str) -> _Step:
    step = _inlined(_STEPPING[name].step)

    def both(plant: Any, step_s: float) -> None:
        earlier(plant, step_s)
        if plant[name].on:
            step(plant[name].term, plant.joint, step_s)

    compiled: _Step = _inlined(both)
    return compiled


@functools.cache
def _kernels() -> dict[type, Callable[..., None]]:
    """Each is compiled when it is first called."""
    for function in COMPILABLE:
        _inlined(function)
    every_term: _Step = functools.reduce(_then, _STEPPING, _inlined(lambda plant, step_s: None))

    def unrolled(plant: Any, motor_nm: Any, step_s: Any) -> None:
        begin_step(plant.joint, motor_nm)
        every_term(plant, step_s)
        end_step(plant.joint, step_s)

    def implementation(plant: Any, motor_nm: Any, step_s: Any) -> Callable[..., None]:
        return unrolled

    overload(turn, jit_options=_INLINED)(implementation)
    source_sha256 = _source_sha256()

    def kernel(state: Any, rows: Rows, most_s: float, clock_rate: float, replies: Floats) -> str:
        roll_out(state.loop, state.plant, rows, most_s, clock_rate, replies)
        return source_sha256  # numba's cache watches this file and the values that it closes over, and nothing else.

    def plain_kernel(state: Any, rows: Rows, most_s: float, clock_rate: float, replies: Floats) -> str:
        roll_out_plain(state.loop, state.plant, rows, most_s, clock_rate, replies)
        return source_sha256

    return {PositionLoop: compiled(kernel), PlainLoop: compiled(plain_kernel)}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Once for each installation, and without Python's lock, so that threads can share the work."""
    result: Callable[..., Any] = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    return result


def _source_sha256() -> str:
    modules = sorted({function.__module__ for function in (*COMPILABLE, *_STEPPING.values())})
    return hashlib.sha256(b"".join(Path(sys.modules[name].__file__ or "").read_bytes() for name in modules)).hexdigest()
