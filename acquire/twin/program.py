"""Steps that change objects in place, traced into pure functions of arrays."""

from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acquire.plan.tape import Floats
from acquire.twin.symbols import INFIX, Symbol, Table, is_known, known, symbolic, value_of

Places = dict[str, tuple[MutableMapping[str, Any], str]]  # By path: what holds a number or a table, and under what key.


class Phase(NamedTuple):
    templates: list[str]  # Assignments, with fields for the constants and for what is read.
    results: list[str]  # The variables that hold what it writes.
    constants: list[float | Floats]
    reads: list[str]  # Paths of the state, and the names of its arguments.
    writes: list[str]

    def lines(self, constants: Sequence[str], read: Sequence[str]) -> list[str]:
        """Its source, given an expression for each constant and for each thing that it reads."""
        return [template.format(constants=constants, read=read) for template in self.templates]


class Program(NamedTuple):
    phases: list[Phase]
    state: dict[str, float | Floats]  # At the start. It also holds what differs between the environments.


def places_in(things: Mapping[str, Any], seen: set[int], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A bool is a switch, and a tuple is for `start` to read, so both stay as they are."""
    for name, value in things.items():
        if isinstance(value, dict) or (hasattr(value, "__dict__") and not isinstance(value, Symbol)):
            if id(value) not in seen:
                seen.add(id(value))
                yield from places_in(value if isinstance(value, dict) else vars(value), seen, f"{prefix}{name}.")
        elif not isinstance(value, bool | tuple):
            yield prefix + name, (things, name)


def stacked(values: Sequence[Any], picks: Any) -> Any:
    """From one number or one table for each draw, that of each environment."""
    if not np.ndim(values[0]):
        return known(np.array(values, float)[picks])
    starts: dict[bytes, int] = {}
    firsts = [starts.setdefault(np.asarray(table, float).tobytes(), len(starts) * len(table)) for table in values]
    return Table(np.frombuffer(b"".join(starts)).copy(), stacked(firsts, picks))


def traced(
    steps: Sequence[Callable[..., None]],
    arguments: Sequence[str],
    root: Any,
    places: Places,
    *,
    inputs: Collection[str],
    outputs: Collection[str],
    restarts: str,
) -> Program:
    """Each step is called with `root`, and the first also with the `arguments`.

    The caller may set the `inputs`. Where that named `restarts` is above 0, all else goes back to its first value.
    """
    first, varying = {path: holder[key] for path, (holder, key) in places.items()}, set(inputs)

    def changes_by(number: int) -> dict[str, Any]:
        given = first | {path: Symbol("read", path) for path in varying}
        for path, (holder, key) in places.items():
            holder[key] = given[path]
            if not number and path in varying and path not in inputs:
                holder[key] = Symbol("where", given[restarts] > 0.0, first[path], given[path])
        symbolic(steps[number])(root, *(Symbol("read", name) for name in arguments if not number))
        now = {path: holder[key] for path, (holder, key) in places.items()}
        return {path: value for path, value in now.items() if not _is_same(value, given[path])}

    while more := set().union(*(changes := [changes_by(number) for number in range(len(steps))])) - varying:
        varying |= more
    drawn: dict[bytes, tuple[str, Floats]] = {}
    needed, count = {*inputs, *outputs}, 0
    while count < len(needed):
        count, phases = len(needed), [_Writer(drawn).phase(changed, needed) for changed in changes]
        needed.update(*(phase.reads for phase in phases))
    state = {path: value_of(first[path]) for path in sorted(needed & first.keys())}
    return Program(phases, state | dict(drawn.values()))


def _is_same(one: Any, other: Any) -> bool:
    if one is other or not (is_known(one) and is_known(other)):
        return one is other
    return np.array_equal(value_of(one), value_of(other), equal_nan=True)


class _Writer:
    """It writes only what is needed, and nothing twice."""

    def __init__(self, drawn: dict[bytes, tuple[str, Floats]]) -> None:
        self._drawn, self._constants, self._reads = drawn, list[Any](), list[str]()
        self._variables: dict[str, str] = {}  # By expression.
        self._written: dict[Any, str] = {}

    def phase(self, changed: Mapping[str, Any], needed: Collection[str]) -> Phase:
        writes = [path for path in changed if path in needed]
        results = [self._name(changed[path]) for path in writes]
        templates = [f"{variable} = {expression}" for expression, variable in self._variables.items()]
        return Phase(templates, results, self._constants, self._reads, writes)

    def _name(self, value: Any) -> str:
        key = id(value) if isinstance(value, Symbol | np.ndarray) else repr(value)
        if key not in self._written:
            expression = self._expression(value)
            self._written[key] = self._variables.setdefault(expression, f"v{len(self._variables)}")
        return self._written[key]

    def _expression(self, value: Any) -> str:
        if not isinstance(value, Symbol):
            self._constants.append(value)
            return f"{{constants[{len(self._constants) - 1}]}}"
        if value.known is not None:
            figures = value.known.astype(float)
            path, _ = self._drawn.setdefault(figures.tobytes(), (f"draw.{len(self._drawn)}", figures))
            return self._read(path) + " > 0" * (value.known.dtype == bool)
        if value.operation == "read":
            return self._read(value.operands[0])
        operands = list(map(self._name, value.operands))
        if value.operation in INFIX:
            return f" {INFIX[value.operation]} ".join(operands)
        return f"{value.operation}({', '.join(operands)})"

    def _read(self, path: str) -> str:
        self._reads += [path] * (path not in self._reads)
        return f"{{read[{self._reads.index(path)}]}}"
