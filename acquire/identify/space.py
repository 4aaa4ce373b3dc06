"""The parameters of some terms as one vector, scaled so that the prior of each is about ±1."""

import functools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from acquire.model.term import Parameter, Sizes, Term
from acquire.model.terms import known_terms
from acquire.plan.tape import Floats

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Dimension:
    term: str
    field: str
    parameter: Parameter

    @property
    def is_amount(self) -> bool:
        return self.parameter.off is not None

    def scaled(self, value: float) -> float:
        prior = self.parameter
        return (math.log(value / prior.start) if prior.log else value - self._centre) / prior.spread

    def value(self, scaled_value: float) -> float:
        prior = self.parameter
        return float(
            prior.start * math.exp(scaled_value * prior.spread)
            if prior.log
            else self._centre + scaled_value * prior.spread
        )

    def slope(self, scaled_value: float) -> float:
        return self.parameter.spread * (self.value(scaled_value) if self.parameter.log else 1.0)

    @property
    def _centre(self) -> float:
        return self.parameter.start if self.parameter.off is None else self.parameter.off


@dataclass(frozen=True, eq=False)
class Space:
    """Every known term's dimensions, and then the ripple's. A term is off where its amounts are at 0."""

    dimensions: tuple[Dimension, ...]
    unfitted: Mapping[str, Term]
    waves: int  # The ripple's sines and cosines.
    sizes: Sizes

    @classmethod
    def of(cls, sizes: Sizes, harmonics: int, known: Collection[Term], tried: Collection[str]) -> Self:
        """The `known` terms are held as they are."""
        held = {term.name: term for term in known}
        fitted = {name: term for name, term in known_terms().items() if name in tried and name not in held}
        fitted = {name: term for name, term in fitted.items() if term.parameters(sizes)}
        dimensions = (
            Dimension(name, *field) for name, term in fitted.items() for field in term.parameters(sizes).items()
        )
        unfitted = {name: term.unfitted(sizes) for name, term in fitted.items()} | held
        return cls(tuple(dimensions), unfitted, 2 * harmonics, sizes)

    def __len__(self) -> int:
        return len(self.dimensions) + self.waves

    @property
    def wave_nm(self) -> float:
        """The unit of the waves."""
        return 0.1 * self.sizes.friction_nm

    @property
    def ripple(self) -> slice:
        return slice(len(self.dimensions), len(self))

    def indices(self, names: Collection[str]) -> NDArray[np.intp]:
        """In rising order, so that the ripple's come last."""
        own = [index for index, dimension in enumerate(self.dimensions) if dimension.term in names]
        return np.array([*own, *range(len(self.dimensions), len(self) if "ripple" in names else 0)], np.intp)

    def grid(self, name: str) -> dict[int, Sequence[float]]:
        """That of a term, by the index of each dimension that is fitted."""
        values = known_terms()[name].grid(self.sizes)
        fields = enumerate((dimension.term, dimension.field) for dimension in self.dimensions)
        return {index: values[field] for index, field in fields if field in values}

    def amounts(self, names: Collection[str]) -> NDArray[np.intp]:
        return np.array(
            [i for i in self.indices(names) if i >= len(self.dimensions) or self.dimensions[i].is_amount], np.intp
        )

    @functools.cached_property
    def maps(self) -> list[Indices]:
        """The weights of each learned map."""
        fields = [(dimension.term, *dimension.field.split("[")) for dimension in self.dimensions]
        maps = dict.fromkeys(field[:2] for field in fields if field[2:])
        return [np.flatnonzero([field[:2] == name for field in fields]) for name in maps]

    def without(self, scaled: Floats, names: Collection[str]) -> Floats:
        """With these terms off."""
        return np.where(np.isin(np.arange(len(self)), self.amounts(names)), 0.0, scaled)

    def start_of(self, sizes: Sizes) -> Floats:
        """Where the fit would start if it had these sizes."""
        starts = {
            name: known_terms()[name].parameters(sizes) for name in {dimension.term for dimension in self.dimensions}
        }
        scaled = [dimension.scaled(starts[dimension.term][dimension.field].start) for dimension in self.dimensions]
        return np.clip(np.array(scaled + [0.0] * self.waves, np.float64), *self.bounds())

    def start(self) -> Floats:
        return np.clip(self._vector("start", 0.0), *self.bounds())

    def bounds(self) -> tuple[Floats, Floats]:
        return self._vector("low", -math.inf), self._vector("high", math.inf)

    def _vector(self, which: str, for_ripple: float) -> Floats:
        scaled = [dimension.scaled(getattr(dimension.parameter, which)) for dimension in self.dimensions]
        return np.array(scaled + [for_ripple] * self.waves)

    def terms(self, scaled: Floats, names: Collection[str]) -> Iterator[Term]:
        """All but the ripple."""
        fields: dict[str, dict[str, float]] = {name: {} for name in self.unfitted if name in names}
        for dimension, scaled_value in zip(self.dimensions, scaled.tolist(), strict=False):
            if dimension.term in fields:
                fields[dimension.term][dimension.field] = dimension.value(scaled_value)
        return (self.unfitted[name].with_values(values) for name, values in fields.items())
