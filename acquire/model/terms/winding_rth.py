from dataclasses import dataclass

from acquire.model.heat import COPPER_PER_K, PHASES, settling_share
from acquire.model.joint import Joint
from acquire.model.term import Quantity, Stage, Term


@dataclass
class WindingRth(Term):
    """The winding is heated by its current, and cooled by the housing."""

    name, shown_by, is_general = "winding_rth", "limits", False
    group, stage = "driver", Stage.HEAT
    quantities = (
        Quantity("winding_rth", "K/W", "from the winding to the housing", lambda term: term.k_w),
        Quantity("winding_time", "s", "the winding's time constant", lambda term: term.time_s),
    )

    k_w: float = 0.0
    time_s: float = 20.0

    def step(self, joint: Joint, step_s: float) -> None:
        current_a = joint.torque_nm * joint.a_per_nm
        heat_w = PHASES * joint.resistance_ohm * (1.0 + COPPER_PER_K * joint.winding_k) * current_a * current_a
        rise_k = (joint.housing_k + self.k_w * heat_w - joint.winding_k) * settling_share(step_s, self.time_s)
        joint.winding_k += rise_k
        joint.to_housing_w = heat_w - rise_k * self.time_s / (self.k_w * step_s + 1e-30)
