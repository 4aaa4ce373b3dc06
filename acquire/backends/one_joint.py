"""A batched twin's program for a single joint, compiled. On so little, each of numpy's calls would cost far more."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

from acquire.plan.tape import Floats
from acquire.twin.program import Phase, Program

_FUNCTIONS = {name: getattr(math, name) for name in ("copysign", "cos", "exp", "log1p", "sin", "sqrt")}
_FUNCTIONS |= {name: getattr(np, name) for name in ("floor", "maximum", "minimum", "negative")}
# All tables lie end to end, and each is known by where it starts.
_TAKE = "take = lambda start, index: tables[int(start + index)] if index == index else index"


class OneJoint:
    """Its state and its constants lie in one array, so that all twins with the same terms share the code."""

    def __init__(self, program: Program, substeps: int, arguments: Sequence[str]) -> None:
        self.places = {path: at for at, path in enumerate([*arguments, *program.state])}
        numbers = [0.0] * len(arguments) + [float(np.ravel(value)[0]) for value in program.state.values()]
        tables = list[float]()

        def stored(constant: float | Floats) -> str:
            if not np.ndim(constant):
                numbers.append(float(constant))
                return f"memory[{len(numbers) - 1}]"
            start = stored(len(tables))
            tables.extend(np.ravel(constant).tolist())
            return start

        def block(phase: Phase, indent: str) -> list[str]:
            read, written = ([f"memory[{self.places[path]}]" for path in own] for own in (phase.reads, phase.writes))
            stores = [f"{place} = {result}" for place, result in zip(written, phase.results, strict=True)]
            return [indent + line for line in (*phase.lines(list(map(stored, phase.constants)), read), *stores)]

        first, repeated, last = program.phases
        lines = [_TAKE, *block(first, ""), "for _ in range(substeps):", *block(repeated, "    "), *block(last, "")]
        step = _compiled("\n    ".join(["def step(memory, tables, substeps):", *lines]))
        self.memory = np.array(numbers)
        self.step = functools.partial(step, self.memory, np.array(tables, float), substeps)


@functools.cache
def _compiled(source: str) -> Callable[..., None]:
    inlined = numba.njit(error_model="numpy")
    names: dict[str, Any] = _FUNCTIONS | {"where": inlined(lambda holds, then, otherwise: then if holds else otherwise)}
    exec(source, names)
    step: Callable[..., None] = inlined(names["step"])
    return step
