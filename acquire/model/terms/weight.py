import math
from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term, scale
from acquire.model.terms.gravity import Gravity


@dataclass
class Weight(Term):
    """The known load that a log carries, which may differ from log to log. `unit_nm` is what 1 true N·m counts as."""

    name, shown_by, is_general = "weight", "travel", False
    torque_powers = {"unit_nm": 1}
    group = "bench"
    quantities = (
        Quantity("weight", "N·m", "what the twin counts for each N·m of the known load", lambda term: term.unit_nm),
        Quantity("weight_bottom", "rad", "where the known load hangs", lambda term: term.bottom_rad, is_angle=True),
    )

    unit_nm: float = 1.0
    bottom_rad: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        unit_nm = max(math.hypot(sizes.gravity_sin_nm, sizes.gravity_cos_nm), 0.01 * sizes.torque_nm) / sizes.carried_nm
        return {
            "unit_nm": scale(unit_nm, unit_nm / 10, unit_nm * 10, unit_nm / 1.3, unit_nm * 1.3),
            "bottom_rad": Parameter(math.atan2(-sizes.gravity_cos_nm, sizes.gravity_sin_nm), 0.5),
        }

    def start(self, joint: Joint) -> None:
        joint.inertia_kg_m2 += self.unit_nm * joint.carried_kg_m2
        joint.output_kg_m2 += self.unit_nm * joint.carried_kg_m2

    def step(self, joint: Joint, step_s: float) -> None:
        joint.load_nm -= self.unit_nm * joint.carried_nm * math.sin(joint.output_rad - self.bottom_rad)

    def export(self, joint: Joint) -> Exported | None:
        if not joint.carried_nm:
            return None
        hanging = Gravity.hanging(self.unit_nm * joint.carried_nm, self.bottom_rad)
        return hanging.export(joint)._replace(carried_kg_m2=self.unit_nm * joint.carried_kg_m2)
