from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Stage, Term


@dataclass
class TorqueScale(Term):
    """True torque over the board's estimate. No replay can show it: it comes from a known weight."""

    name, shown_by, stage = "torque_scale", "travel", Stage.MOTOR
    group = "driver"

    factor: float = 1.0

    def step(self, joint: Joint, step_s: float) -> None:
        joint.torque_nm *= self.factor

    def export(self, joint: Joint) -> Exported:
        """It goes into the gains and the cap."""
        return Exported()
