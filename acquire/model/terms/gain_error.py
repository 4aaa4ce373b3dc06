import math
from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Sizes, Term


@dataclass
class GainError(Term):
    """A plain loop's gains are not those that were stated. It is tried to find that out, and never stays in a twin."""

    name, shown_by, is_general = "gain_error", "speeds", False
    group = "driver"

    kp_log: float = 0.0  # The logarithm of the true gain over the stated one.
    kd_log: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return dict.fromkeys(("kp_log", "kd_log"), Parameter(0.0, 0.5, -2.5, 2.0, off=0.0, tries=(-1.8, -0.7, 0.7)))

    def start(self, joint: Joint) -> None:
        joint.kp_factor, joint.kd_factor = math.exp(self.kp_log), math.exp(self.kd_log)
