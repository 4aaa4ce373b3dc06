import math
from dataclasses import dataclass
from typing import Any

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term, amount, scale


@dataclass
class WarmUp(Term):
    """Friction is greater by a share when cold. That fades with the time for which the motor has been powered."""

    name, shown_by, stage = "warm_up", "a cold start", Stage.SHARES
    quantities = (Quantity("warm_up", "1", "dry friction's extra share when cold", lambda term: term.dry_share),)

    dry_share: float = 0.0
    viscous_share: float = 0.0
    fading_s: float = 100.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "dry_share": amount(0.03, 0.4, 0.3),
            "viscous_share": amount(0.03, 0.4),
            "fading_s": scale(100.0, 25.0, 400.0),
        }

    def start(self, joint: Joint) -> None:
        self._cold = math.exp(-joint.powered_s / self.fading_s)
        self._per_s = 1.0 / self.fading_s

    def step(self, joint: Joint, step_s: float) -> None:
        self._cold *= 1.0 - step_s * self._per_s
        joint.friction_nm *= 1.0 + self.dry_share * self._cold
        joint.viscous_nm *= 1.0 + self.viscous_share * self._cold

    def details(self) -> dict[str, Any]:
        return {"fading_s": self.fading_s, "viscous_share": self.viscous_share}
