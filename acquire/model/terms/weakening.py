from dataclasses import dataclass
from typing import Any

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Recipe, Sizes, Term, amount, scale


@dataclass
class Weakening(Term):
    """Friction that falls in a straight line with speed, up to a speed."""

    name, shown_by = "weakening", "speeds"
    torque_powers = {"slope_nm_s_rad": 1}
    quantities = (
        Quantity("weakening", "N·m·s/rad", "the fall of friction with speed", lambda term: term.slope_nm_s_rad),
    )

    slope_nm_s_rad: float = 0.0
    until_rad_s: float = 1.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        top_rad_s = sizes.speed_rad_s
        spread = 0.15 * sizes.friction_nm / (0.35 * top_rad_s)
        return {
            "slope_nm_s_rad": amount(0.1 * spread, spread, spread),
            "until_rad_s": scale(0.35 * top_rad_s, 0.12 * top_rad_s, top_rad_s),
        }

    def step(self, joint: Joint, step_s: float) -> None:
        joint.friction_nm -= self.slope_nm_s_rad * min(abs(joint.speed_rad_s), self.until_rad_s)

    def details(self) -> dict[str, Any]:
        return {"until_rad_s": self.until_rad_s}

    def recipe(self) -> Recipe:
        return Recipe("lower frictionloss by a * min(|qvel|, b)", (self.slope_nm_s_rad, self.until_rad_s))
