from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term, amount


@dataclass
class Coulomb(Term):
    """Dry friction, which really sticks."""

    name, shown_by = "coulomb", "speeds"
    torque_powers = {"torque_nm": 1}
    quantities = (Quantity("coulomb", "N·m", "friction when sliding, unloaded and warm", lambda term: term.torque_nm),)

    torque_nm: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {"torque_nm": amount(sizes.friction_nm, 2 * sizes.friction_nm)}

    def start(self, joint: Joint) -> None:
        joint.sliding_nm = self.torque_nm

    def step(self, joint: Joint, step_s: float) -> None:
        joint.friction_nm += self.torque_nm

    def export(self, joint: Joint) -> Exported:
        return Exported(friction_nm=self.torque_nm)
