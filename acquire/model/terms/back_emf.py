from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Stage, Term, amount


@dataclass
class BackEmf(Term):
    """With no current loop, a turning motor's own voltage takes torque away. With the power off, it does not."""

    name, shown_by, stage, is_general = "back_emf", "speeds", Stage.WINDING, False
    torque_powers = {"slope_nm_s_rad": 1}
    group = "driver"
    quantities = (
        Quantity("back_emf", "N·m·s/rad", "the torque lost to speed while powered", lambda term: term.slope_nm_s_rad),
    )

    slope_nm_s_rad: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        spread = sizes.torque_nm / sizes.speed_rad_s
        return {"slope_nm_s_rad": amount(max(sizes.viscous_nm_s_rad, 0.1 * spread), spread)}

    def step(self, joint: Joint, step_s: float) -> None:
        joint.torque_nm -= joint.powered * self.slope_nm_s_rad * joint.speed_rad_s

    def export(self, joint: Joint) -> Exported:
        return Exported(damping_nm_s_rad=self.slope_nm_s_rad)
