"""A loop and a plant as one block of numbers, with a lane for each twin. Every known term has a place and a switch."""

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import models, register_model

from acquire.backends.lanes import Lanes
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.model.term import Term
from acquire.model.terms import known_terms
from acquire.plan.tape import Floats

STEPPING = {name: term for name, term in known_terms().items() if term.step is not Term.step}
_CACHE_LINE = 8  # In numbers.


class _Record(types.Record):  # type: ignore[misc]
    @property
    def dtype(self) -> np.dtype[np.void]:
        """numpy has no type for lanes."""
        return np.dtype((np.void, self.size))


register_model(_Record)(models.RecordModel)


class _Part(NamedTuple):
    """Of one object. It has a row for each number, and then its tables."""

    first: int
    names: list[str]
    numbers: Any  # Gives them, from the object.
    tables: dict[str, slice]


def _leaves(thing: object, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A tuple may have any length, so it is for `start` to read and not for `step`."""
    for name, value in sorted(vars(thing).items()):
        if hasattr(value, "__dict__"):
            yield from _leaves(value, f"{prefix}{name}.")
        elif not isinstance(value, tuple):
            yield prefix + name, value


class Layout:
    def __init__(self, loop: object, lanes: int) -> None:
        """For any loop of this one's class."""
        joint = Joint(0.0, 1.0)
        joint.inertia_kg_m2 = 1.0
        terms = {term.name: term for term in Plant([term() for term in known_terms().values()], joint).terms}
        things = {"loop": loop, "plant.joint": joint} | {f"plant.{name}.term": terms[name] for name in STEPPING}
        self.lanes, self._parts, self._rows = lanes, dict[str, _Part](), len(STEPPING)
        self._fields: dict[str, tuple[int, Any]] = {
            f"plant.{name}.on": (row, types.float64) for row, name in enumerate(STEPPING)
        }
        for path, thing in things.items():
            self._place(path, dict(_leaves(thing)))

    def _place(self, path: str, leaves: dict[str, Any]) -> None:
        names = [name for name, value in leaves.items() if not np.ndim(value)]
        part = self._parts[path] = _Part(self._rows, names, operator.attrgetter(*names), {})
        for name in names:
            kind = types.float64 if isinstance(leaves[name], bool) else Lanes(self.lanes)
            self._fields[f"{path}.{name}"], self._rows = (self._rows, kind), self._rows + 1
        for name in (name for name in leaves if name not in names):
            length = len(leaves[name])
            self._fields[f"{path}.{name}"] = self._rows, types.NestedArray(types.float64, (self.lanes, length))
            part.tables[name], self._rows = slice(self._rows, self._rows + length), self._rows + length

    def row_of(self, path: str) -> int:
        return self._fields[path][0]

    def record_type(self, prefix: str = "") -> Any:
        """How the compiler is to see the block. Every record within it starts where the block does."""
        fields = []
        for name in dict.fromkeys(
            path[len(prefix) :].split(".")[0] for path in self._fields if path.startswith(prefix)
        ):
            row, kind = self._fields.get(prefix + name) or (0, self.record_type(f"{prefix}{name}."))
            fields.append((name, {"type": kind, "offset": 8 * self.lanes * row}))
        return _Record(fields, 8 * self.lanes * self._rows, aligned=False)

    def empty(self) -> Floats:
        spare = np.empty(self._rows * self.lanes + _CACHE_LINE)
        state = spare[-spare.ctypes.data // 8 % _CACHE_LINE :][: self._rows * self.lanes].reshape(
            self._rows, self.lanes
        )
        state[: len(STEPPING)] = 0.0
        return state

    def fill(self, state: Floats, lanes: slice, loop: object, plant: Plant) -> None:
        things = {"loop": loop, "plant.joint": plant.joint}
        for term in plant.terms:
            if term.name in STEPPING:
                things[f"plant.{term.name}.term"], state[self.row_of(f"plant.{term.name}.on")] = term, 1.0
        rows, values = list[int](), list[float]()
        for path, thing in things.items():
            part = self._parts[path]
            rows += range(part.first, part.first + len(part.names))
            values += part.numbers(thing) if len(part.names) > 1 else [part.numbers(thing)]
            for name, table in part.tables.items():
                state[table].reshape(self.lanes, -1)[lanes] = getattr(thing, name)
        state[rows, lanes] = np.array(values)[:, None]
