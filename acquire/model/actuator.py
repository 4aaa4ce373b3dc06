"""An actuator: a controller and a list of terms."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from acquire.model.controllers.moteus import Moteus
from acquire.model.controllers.plain import PlainPD, VoltageP
from acquire.model.joint import Joint
from acquire.model.term import Exported, Group, Term
from acquire.model.terms import known_terms
from acquire.model.terms.torque_scale import TorqueScale

Controller = Moteus | PlainPD
_LAWS: dict[str, type[Controller]] = {each.law: each for each in (Moteus, PlainPD, VoltageP)}


@dataclass(frozen=True)
class Actuator:
    controller: Controller
    terms: tuple[Term, ...]

    @property
    def by_name(self) -> dict[str, Term]:
        return {term.name: term for term in self.terms}

    @property
    def torque_scale(self) -> float:
        return next((term.factor for term in self.terms if isinstance(term, TorqueScale)), 1.0)

    def only(self, names: Iterable[str]) -> Self:
        """A term goes with the one that it needs."""
        kept = set(names) & set(self.by_name)
        terms = (term for term in self.terms if term.name in kept and (term.needs or term.name) in kept)
        return dataclasses.replace(self, terms=tuple(terms))

    def without(self, *names: str) -> Self:
        return self.only(self.by_name.keys() - set(names))

    def in_groups(self, *groups: Group) -> list[str]:
        return [term.name for term in self.terms if term.group in groups]

    def with_terms(self, *terms: Term) -> Self:
        """Each takes the place of the one of its name."""
        return dataclasses.replace(self, terms=tuple((self.by_name | {term.name: term for term in terms}).values()))

    def with_ideal_driver(self) -> Self:
        return dataclasses.replace(self, controller=dataclasses.replace(self.controller, current_loop=False))

    def in_true_torque(self, factor: float) -> Self:
        """From torques as the board counts them. It moves just as before."""
        terms = (term.with_torques_times(factor) for term in self.terms)
        return dataclasses.replace(self, terms=(*terms, TorqueScale(factor)))

    def as_counted(self) -> Self:
        """The reverse of `in_true_torque`."""
        terms = (term.with_torques_times(1 / self.torque_scale) for term in self.without(TorqueScale.name).terms)
        return dataclasses.replace(self, terms=tuple(terms))

    def exports(self, joint: Joint | None = None) -> dict[str, Exported | None]:
        """By term. The `joint` says what load is carried."""
        return {term.name: term.export(joint or Joint(0.0, 1.0)) for term in self.terms}

    def exported(self, joint: Joint | None = None) -> Exported:
        return Exported(*map(sum, zip(*filter(None, self.exports(joint).values()), strict=True)))

    def as_json(self) -> dict[str, Any]:
        terms = {term.name: dataclasses.asdict(term) for term in self.terms}
        return {"law": self.controller.law, "controller": dataclasses.asdict(self.controller), "terms": terms}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        terms = (
            known_terms()[name](
                **{key: tuple(value) if isinstance(value, list) else value for key, value in it.items()}
            )
            for name, it in stored["terms"].items()
        )
        return cls(_LAWS[stored["law"]](**stored["controller"]), tuple(terms))
