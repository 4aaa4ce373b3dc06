import math
from dataclasses import dataclass
from typing import Self

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term


@dataclass
class Gravity(Term):
    """−gravity × sin(angle − bottom), as a sine and a cosine, so that it is linear in its parameters."""

    name, shown_by, rival = "gravity", "travel", "spring"
    torque_powers = {"sin_nm": 1, "cos_nm": 1}
    group = "bench"
    quantities = (
        Quantity("gravity", "N·m", "the load's weight, when level", lambda term: term.level_nm),
        Quantity("gravity_bottom", "rad", "where the load hangs", lambda term: term.bottom_rad, is_angle=True),
    )

    sin_nm: float = 0.0
    cos_nm: float = 0.0

    @classmethod
    def hanging(cls, level_nm: float, bottom_rad: float) -> Self:
        return cls(level_nm * math.cos(bottom_rad), -level_nm * math.sin(bottom_rad))

    @property
    def level_nm(self) -> float:
        return math.hypot(self.sin_nm, self.cos_nm)

    @property
    def bottom_rad(self) -> float:
        return math.atan2(-self.cos_nm, self.sin_nm)

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        spread_nm = sizes.torque_nm * max(1.0, 2.0 / sizes.travel_rad)
        return {
            "sin_nm": Parameter(sizes.gravity_sin_nm, spread_nm, off=0.0),
            "cos_nm": Parameter(sizes.gravity_cos_nm, spread_nm, off=0.0),
        }

    def step(self, joint: Joint, step_s: float) -> None:
        joint.load_nm -= self.sin_nm * math.sin(joint.output_rad) + self.cos_nm * math.cos(joint.output_rad)

    def export(self, joint: Joint) -> Exported:
        return Exported(gravity_sin_nm=self.sin_nm, gravity_cos_nm=self.cos_nm)
