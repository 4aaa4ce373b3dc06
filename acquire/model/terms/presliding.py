import math
from dataclasses import dataclass

from acquire.model.compilable import limited, where
from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term, amount


@dataclass
class Presliding(Term):
    """The contact gives before it slides: like a spring at a `softening` of 0, and by Dahl's law at 1."""

    name, shown_by, stage = "presliding", "rests", Stage.CONTACT
    group = "capture"
    quantities = (Quantity("presliding", "rad", "the give under the torque of sliding", lambda term: term.give_rad),)

    give_rad: float = 0.0
    softening: float = 1.0
    damping_ratio: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "give_rad": amount(*(sizes.fineness * rad for rad in (2e-4, 2e-3, 2e-5, 1e-3, 3e-3))),
            "softening": Parameter(0.5, 0.5, 0.0, 1.0),
            "damping_ratio": Parameter(0.2, 0.5, 0.0, 2.0),
        }

    def start(self, joint: Joint) -> None:
        self._held_nm, self._most_nm = 0.0, 1.0
        self._stiffness_nm_rad = max(joint.sliding_nm, 1e-6) / max(self.give_rad, 1e-9)
        self._lead_s = 2.0 * self.damping_ratio * math.sqrt(joint.inertia_kg_m2 / self._stiffness_nm_rad)

    def step(self, joint: Joint, step_s: float) -> None:
        most_nm, per_nm = max(joint.friction_nm, 1e-12), step_s / joint.inertia_kg_m2
        # A contact that slides follows its friction's level with no give, or its damping would feed on the load.
        held_nm = self._held_nm + (most_nm - self._most_nm) * (self._held_nm / self._most_nm) ** 5
        held_nm, self._most_nm = limited(held_nm, most_nm), most_nm
        free_rad_s = joint.speed_rad_s + (joint.torque_nm + joint.load_nm - joint.viscous_nm - held_nm) * per_nm
        along_nm = where(free_rad_s > 0.0, held_nm, -held_nm)
        stiffness_nm_rad = self._stiffness_nm_rad * (most_nm - self.softening * along_nm)  # Times `most_nm`.
        # At the speed that the step will end with, so that it is stable however small the give is.
        rising_nm_s = stiffness_nm_rad * free_rad_s / (most_nm + stiffness_nm_rad * (step_s + self._lead_s) * per_nm)
        self._held_nm = limited(held_nm + rising_nm_s * step_s, most_nm)
        # It damps only while it gives, and so not in steady sliding.
        joint.torque_nm -= self._held_nm + (self._held_nm - held_nm) * (self._lead_s / step_s)
        joint.friction_nm = 0.0
