from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Quantity, Term


@dataclass
class SupplyResistance(Term):
    """The supply sags by this much for each ampere that it gives."""

    name, shown_by, is_general = "supply_resistance", "limits", False
    group = "driver"
    quantities = (Quantity("supply_resistance", "Ω", "of the supply and its wires", lambda term: term.ohm),)

    ohm: float = 0.0

    def start(self, joint: Joint) -> None:
        joint.supply_ohm = self.ohm
