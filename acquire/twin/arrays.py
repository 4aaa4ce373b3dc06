"""What a batched twin needs of numpy, torch and jax."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from acquire.errors import BadInput
from acquire.twin.program import Phase

Backend = Literal["numpy", "torch", "jax"]
Arrays = dict[str, Any]
_FUNCTIONS = "abs", "copysign", "cos", "exp", "floor", "log1p", "maximum", "minimum", "negative", "sin", "sqrt", "where"


class Numpy:
    module = "numpy"

    def __init__(self, dtype: str, device: Any) -> None:
        self.xp: Any = importlib.import_module(self.module)
        self.dtype, self.device = getattr(self.xp, dtype), device

    def array(self, values: Any) -> Any:
        """A copy, on the device."""
        return self.xp.asarray(np.array(values, float), dtype=self.dtype, device=self.device)

    def like(self, zeros: Any, values: Any) -> Any:
        return zeros + self.xp.asarray(values, dtype=self.dtype)

    def take(self, table: Any, index: Any) -> Any:
        """An environment that has blown up must not end the others."""
        return self.xp.take(table, self.xp.where(index == index, index, 0).astype("int32"), mode="clip")

    def repeated(self, step: Callable[[Arrays], Arrays], count: int, state: Arrays) -> Arrays:
        for _ in range(count):
            state = step(state)
        return state

    def function(self, phase: Phase) -> Callable[[list[Any]], list[Any]]:
        names = {name: getattr(self.xp, name) for name in _FUNCTIONS} | {"take": self.take}
        constants = [f"constants[{at}]" for at in range(len(phase.constants))]
        lines = phase.lines(constants, [f"read[{at}]" for at in range(len(phase.reads))])
        exec("\n    ".join(["def phase(constants, read):", *lines, f"return [{', '.join(phase.results)}]"]), names)
        return functools.partial(names["phase"], [self.array(constant) for constant in phase.constants])


class Jax(Numpy):
    module = "jax.numpy"

    def repeated(self, step: Callable[[Arrays], Arrays], count: int, state: Arrays) -> Arrays:
        import jax

        ended: Arrays = jax.lax.fori_loop(0, count, lambda _, now: step(now), state)
        return ended


class Torch(Numpy):
    module = "torch"

    def like(self, zeros: Any, values: Any) -> Any:
        return zeros + (values.to(self.dtype) if isinstance(values, self.xp.Tensor) else values)

    def take(self, table: Any, index: Any) -> Any:
        return table[self.xp.where(index == index, index, 0).long()]


def library(backend: str, dtype: str, device: Any) -> Numpy:
    kinds = {"numpy": Numpy, "torch": Torch, "jax": Jax}
    if backend not in kinds or dtype not in ("float32", "float64"):
        raise BadInput(f"backend = {backend!r}, dtype = {dtype!r}: give numpy, torch or jax, and float32 or float64.")
    try:
        return kinds[backend](dtype, device)
    except ModuleNotFoundError as error:
        raise BadInput(f"{error.name} is not installed. Install it, or choose another backend.") from error
