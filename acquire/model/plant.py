"""A joint with its terms, in motion."""

import copy
from collections.abc import Iterable

from acquire.model.joint import Joint, begin_step, end_step
from acquire.model.term import Term


class Plant:
    def __init__(self, terms: Iterable[Term], joint: Joint) -> None:
        """The terms are copied, since they hold state."""
        self.joint = joint
        self.terms = sorted(map(copy.copy, terms), key=lambda term: (term.stage, term.name))
        for term in self.terms:
            term.start(joint)
        self._steps = [term.step for term in self.terms if type(term).step is not Term.step]

    def step(self, motor_nm: float, step_s: float) -> None:
        joint = self.joint
        begin_step(joint, motor_nm)
        for step in self._steps:
            step(joint, step_s)
        end_step(joint, step_s)


def turn(plant: Plant, motor_nm: float, step_s: float) -> None:
    """What a compilable function calls. The compiler replaces it by the same loop, unrolled."""
    plant.step(motor_nm, step_s)
