from dataclasses import dataclass
from typing import Any

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Term


@dataclass
class LoadFriction(Term):
    """A share of the torque through the gear is lost: more by `imbalance` when driving, and less when being driven."""

    name, shown_by = "load_friction", "load"
    quantities = (Quantity("load_friction", "1", "friction for each N·m through the gear", lambda term: term.share),)

    share: float = 0.0
    imbalance: float = 0.0
    extra_at_rest: float = 0.0  # It fades as the breakaway does.

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "share": Parameter(0.02, 0.1, 0.0, 0.6, off=0.0, tries=(0.1,)),
            # In slow motion this is just a heavier or a lighter load.
            "imbalance": Parameter(0.0, 0.3, -1.0, 1.0, unseen_share=0.6),
            "extra_at_rest": Parameter(0.2, 0.5, 0.0, 3.0),
        }

    def step(self, joint: Joint, step_s: float) -> None:
        loss_nm = self.share * (1.0 + self.extra_at_rest * joint.nearness_to_rest) * joint.gear_nm
        joint.friction_nm += abs(loss_nm)
        joint.torque_nm -= self.imbalance * loss_nm

    def details(self) -> dict[str, Any]:
        return {"driving": self.share * (1 + self.imbalance), "driven": self.share * (1 - self.imbalance)}
