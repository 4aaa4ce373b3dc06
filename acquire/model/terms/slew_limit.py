import math
from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Term, amount

_TRIED_SHARES = (0.5, 0.7, 0.85, 1.0, 1.15, 1.4)


@dataclass
class SlewLimit(Term):
    """A servo's own setpoint goes to each new target no faster than this."""

    name, shown_by, is_general = "slew_limit", "speeds", False
    group = "driver"
    least_gain = 0.1  # It can stand in for a little damping.
    quantities = (
        Quantity("slew_limit", "rad/s", "the top speed of the servo's setpoint", lambda term: term.top_rad_s),
    )

    s_per_rad: float = 0.0

    @property
    def top_rad_s(self) -> float:
        return 1.0 / self.s_per_rad if self.s_per_rad else math.inf

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "s_per_rad": amount(0.0, 1 / sizes.speed_rad_s, *(share / sizes.speed_rad_s for share in _TRIED_SHARES))
        }

    def start(self, joint: Joint) -> None:
        joint.slew_s_per_rad = self.s_per_rad
