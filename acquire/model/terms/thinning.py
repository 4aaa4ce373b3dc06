import math
from dataclasses import dataclass
from typing import Any, Self

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term

_AT_REST_SHARE = 0.01  # Of `at_rad_s`. Below it, the grease is as thick as it gets.


@dataclass
class Thinning(Term):
    """Grease thins as it is sheared: this share of the viscous torque at `at_rad_s` goes as the root of the speed."""

    name, shown_by, stage = "thinning", "speeds", Stage.SHARES
    least_gain = 0.02
    quantities = (Quantity("thinning", "1", "the share of viscous friction that levels off", lambda term: term.share),)

    share: float = 0.0
    at_rad_s: float = 1.0

    @classmethod
    def unfitted(cls, sizes: Sizes) -> Self:
        return cls(at_rad_s=0.4 * sizes.speed_rad_s)

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {"share": Parameter(0.02, 0.4, 0.0, 1.0, off=0.0)}

    def step(self, joint: Joint, step_s: float) -> None:
        slowness = self.at_rad_s / (abs(joint.speed_rad_s) + _AT_REST_SHARE * self.at_rad_s)
        joint.viscous_nm *= 1.0 + self.share * (math.sqrt(slowness) - 1.0)

    def details(self) -> dict[str, Any]:
        return {"at_rad_s": self.at_rad_s}
