from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Quantity, Term


@dataclass
class Resistance(Term):
    """Of one phase when cold, with its leads and the board's switches."""

    name, shown_by, is_general = "resistance", "limits", False
    group = "driver"
    quantities = (Quantity("resistance", "Ω", "of a phase, when cold", lambda term: term.ohm),)

    ohm: float = 0.0

    def start(self, joint: Joint) -> None:
        joint.resistance_ohm = self.ohm
