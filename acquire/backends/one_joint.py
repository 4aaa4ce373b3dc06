"""A batched twin's program for a single joint, compiled. On so little, each of numpy's calls would cost far more."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

from acquire.twin.program import Program

_FUNCTIONS = {name: getattr(math, name) for name in ("copysign", "cos", "exp", "log1p", "sin", "sqrt")}
_FUNCTIONS |= {name: getattr(np, name) for name in ("floor", "maximum", "minimum", "negative")}


class OneJoint:
    """Its state and its constants lie in one array, so that all twins with the same terms share the code."""

    def __init__(self, program: Program, substeps: int, arguments: Sequence[str]) -> None:
        self.places = {path: at for at, path in enumerate([*arguments, *program.state])}
        numbers = [0.0] * len(arguments) + [float(np.ravel(value)[0]) for value in program.state.values()]
        tables, blocks = list[float](), []
        for phase in program.phases:
            memory = {"constants": range(len(numbers), len(numbers) + len(phase.constants))}
            memory["read"] = [self.places[path] for path in phase.reads]  # type: ignore[assignment]
            for constant in phase.constants:  # A table stands as where it starts.
                numbers.append(len(tables) if np.ndim(constant) else float(constant))
                tables += np.ravel(constant).tolist() if np.ndim(constant) else []
            body = re.sub(r"(constants|read)\[(\d+)\]", lambda at: f"m[{memory[at[1]][int(at[2])]}]", phase.source)  # noqa: B023
            targets = "".join(f"m[{self.places[path]}], " for path in phase.writes)
            blocks.append(body.partition("\n")[2].replace("return", f"{targets}=").replace("take(", "take(tables, "))
        repeated = "    for _ in range(substeps):\n    " + blocks[1].replace("\n", "\n    ")
        step = _compiled("\n".join(["def step(m, tables, substeps):", blocks[0], repeated, blocks[2]]))
        self.memory = np.array(numbers)
        self.step = functools.partial(step, self.memory, np.array(tables, float), substeps)


@functools.cache
def _compiled(source: str) -> Callable[..., None]:
    inlined = numba.njit(error_model="numpy")
    names: dict[str, Any] = _FUNCTIONS | {
        "where": inlined(lambda holds, then, otherwise: then if holds else otherwise),
        "take": inlined(lambda tables, start, index: tables[int(start + index)] if index == index else index),
    }
    exec(source, names)
    step: Callable[..., None] = inlined(names["step"])
    return step
