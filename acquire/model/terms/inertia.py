from dataclasses import dataclass, replace

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term, scale


@dataclass
class Inertia(Term):
    """Of all that turns. Only a soft gear, or friction under load, can show what share lies behind the gear."""

    name, shown_by = "inertia", "high frequencies"
    torque_powers = {"kg_m2": 1}
    group = "drivetrain"
    quantities = (Quantity("inertia", "kg·m²", "all that turns, motor and load", lambda term: term.kg_m2),)

    kg_m2: float = 1.0
    output_share: float = 0.5

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        rough = sizes.inertia_kg_m2  # A regression errs mostly on the light side.
        tries = (factor * rough for factor in (1 / 3, 0.6, 1.6, 3))
        return {
            "kg_m2": replace(scale(rough, rough / 30, rough * 30, *tries), high=rough * 1000),
            "output_share": Parameter(0.5, 0.4, 0.03, 0.97, tries=(0.25, 0.75)),
        }

    def start(self, joint: Joint) -> None:
        joint.inertia_kg_m2, joint.output_kg_m2 = self.kg_m2, self.output_share * self.kg_m2

    def export(self, joint: Joint) -> Exported:
        return Exported(inertia_kg_m2=self.kg_m2)
