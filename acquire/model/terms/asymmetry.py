from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term


@dataclass
class Asymmetry(Term):
    """Dry friction is greater by this share going forward, and less by as much going back."""

    name, shown_by, stage = "asymmetry", "travel", Stage.SHARES
    least_gain = 0.03  # It is a steady torque, which a load's pull gives too, and that one stays out of a robot.
    quantities = (
        Quantity("asymmetry", "1", "dry friction's extra share going forward", lambda term: term.share, signed=True),
    )

    share: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {"share": Parameter(0.0, 0.1, -0.6, 0.6, off=0.0)}

    def step(self, joint: Joint, step_s: float) -> None:
        joint.torque_nm -= self.share * joint.friction_nm
