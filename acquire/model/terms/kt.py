from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Quantity, Term


@dataclass
class Kt(Term):
    """The back-EMF, as the torque constant that goes with it. The torque itself is `torque_scale`'s affair."""

    name, shown_by, is_general = "kt", "limits", False
    group = "driver"
    quantities = (Quantity("kt", "N·m/A", "of the bare motor, from its back-EMF", lambda term: term.nm_a),)

    nm_a: float = 0.0

    def start(self, joint: Joint) -> None:
        joint.kt_nm_a = self.nm_a
