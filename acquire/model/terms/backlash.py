from collections.abc import Sequence
from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term, amount
from acquire.model.terms.gear_stiffness import ringing_twist


@dataclass
class Backlash(Term):
    """The play between the two masses of `gear_stiffness`, from one flank to the other."""

    name, shown_by, needs = "backlash", "high frequencies", "gear_stiffness"
    group = "drivetrain"
    quantities = (Quantity("backlash", "rad", "the gear's play, as the motor feels it", lambda term: term.play_rad),)

    play_rad: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {"play_rad": amount(1e-3 * sizes.fineness, 4e-3 * sizes.fineness)}

    @staticmethod
    def grid(sizes: Sizes) -> dict[tuple[str, str], Sequence[float]]:
        return {
            ("backlash", "play_rad"): [sizes.fineness * rad for rad in (1e-3, 2e-3, 3.5e-3, 6e-3)],
            ("gear_stiffness", "twist_rad_per_nm"): [ringing_twist(sizes, rings_hz) for rings_hz in (50, 150, 600)],
            ("gear_stiffness", "damping_ratio"): [0.2],
            ("gear_stiffness", "drag_nm"): [0.15 * sizes.friction_nm],
            ("inertia", "output_share"): [0.3, 0.65, 0.85],
        }

    def start(self, joint: Joint) -> None:
        joint.play_rad = self.play_rad

    def export(self, joint: Joint) -> Exported:
        return Exported(backlash_rad=self.play_rad)
