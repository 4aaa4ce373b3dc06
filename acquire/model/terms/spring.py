from dataclasses import dataclass
from typing import Self

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term


@dataclass
class Spring(Term):
    """A cable's pull, which is `pull_nm` at `at_rad`."""

    name, shown_by, rival = "spring", "travel", "gravity"
    torque_powers = {"stiffness_nm_rad": 1, "pull_nm": 1}
    group = "bench"
    quantities = (Quantity("spring", "N·m/rad", "a pull in line with the angle", lambda term: term.stiffness_nm_rad),)

    stiffness_nm_rad: float = 0.0
    pull_nm: float = 0.0
    at_rad: float = 0.0

    @classmethod
    def unfitted(cls, sizes: Sizes) -> Self:
        return cls(at_rad=sizes.centre_rad)

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "stiffness_nm_rad": Parameter(0.0, 2 * sizes.torque_nm / sizes.travel_rad, off=0.0),
            "pull_nm": Parameter(0.0, sizes.torque_nm, off=0.0),
        }

    def step(self, joint: Joint, step_s: float) -> None:
        joint.load_nm -= self.pull_nm + self.stiffness_nm_rad * (joint.output_rad - self.at_rad)

    def export(self, joint: Joint) -> Exported:
        return Exported(
            spring_nm_rad=self.stiffness_nm_rad, steady_nm=self.stiffness_nm_rad * self.at_rad - self.pull_nm
        )
