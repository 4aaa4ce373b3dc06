from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Quantity, Term


@dataclass
class Modulation(Term):
    """The firmware's releases differ in how much of the supply they let a phase have."""

    name, shown_by, is_general = "modulation", "limits", False
    group = "driver"
    quantities = (Quantity("modulation", "1", "a phase's most voltage, over the supply's", lambda term: term.share),)

    share: float = 0.0

    def start(self, joint: Joint) -> None:
        joint.modulation = self.share
