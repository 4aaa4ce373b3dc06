from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term, amount


@dataclass
class Backlash(Term):
    """The play between the two masses of `gear_stiffness`, from one flank to the other."""

    name, shown_by, needs = "backlash", "high frequencies", "gear_stiffness"
    group = "drivetrain"
    quantities = (Quantity("backlash", "rad", "the gear's play, as the motor feels it", lambda term: term.play_rad),)

    play_rad: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {"play_rad": amount(*(sizes.fineness * rad for rad in (1e-3, 4e-3, 5e-4, 1e-3, 1.6e-3, 2.5e-3, 4e-3, 6e-3)))}

    def start(self, joint: Joint) -> None:
        joint.play_rad = self.play_rad

    def export(self, joint: Joint) -> Exported:
        return Exported(backlash_rad=self.play_rad)
