from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term, amount


@dataclass
class Viscous(Term):
    name, shown_by = "viscous", "speeds"
    torque_powers = {"slope_nm_s_rad": 1}
    quantities = (
        Quantity("viscous", "N·m·s/rad", "the rise of friction with speed", lambda term: term.slope_nm_s_rad),
    )

    slope_nm_s_rad: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        spread = max(2 * sizes.viscous_nm_s_rad, 2 * sizes.friction_nm / sizes.speed_rad_s)
        return {"slope_nm_s_rad": amount(max(sizes.viscous_nm_s_rad, 0.02 * spread), spread)}

    def step(self, joint: Joint, step_s: float) -> None:
        joint.viscous_nm += self.slope_nm_s_rad * joint.speed_rad_s

    def export(self, joint: Joint) -> Exported:
        return Exported(damping_nm_s_rad=self.slope_nm_s_rad)
