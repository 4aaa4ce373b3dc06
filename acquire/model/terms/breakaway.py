import math
from dataclasses import dataclass

from acquire.model.compilable import anywhere, where
from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Term, amount, scale

_USUAL_RAD_S = 1.0
_FADED = 25.0  # An exponent beyond which nothing is left.


@dataclass
class Breakaway(Term):
    """Extra friction at rest, which fades with speed by a blend of the three usual laws.

    It is Tustin's exponential; with a `bell` of 1, the Gaussian; and with a `tail` of 1, the Lorentzian.
    """

    name, shown_by = "breakaway", "rests"
    torque_powers = {"extra_nm": 1}
    group = "capture"
    quantities = (
        Quantity("breakaway", "N·m", "friction at rest, over that of sliding", lambda term: term.extra_nm),
        Quantity("stribeck_velocity", "rad/s", "the speed over which it fades", lambda term: term.fading_rad_s),
    )

    extra_nm: float = 0.0
    fading_rad_s: float = 0.1
    bell: float = 0.0
    tail: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        friction_nm, slowness = sizes.friction_nm, min(1.0, sizes.speed_rad_s / _USUAL_RAD_S)
        return {
            "extra_nm": amount(0.1 * friction_nm, 0.5 * friction_nm, 0.3 * friction_nm, 0.7 * friction_nm),
            "fading_rad_s": scale(*(slowness * rad_s for rad_s in (0.08, 0.01, 0.35, 0.03, 0.2))),
            "bell": Parameter(0.5, 0.5, 0.0, 1.0),
            "tail": Parameter(0.4, 0.5, 0.0, 1.0),
        }

    def step(self, joint: Joint, step_s: float) -> None:
        speed = abs(joint.speed_rad_s) * (1.0 / self.fading_rad_s)
        exponent, nearness = speed * (1.0 - self.bell + self.bell * speed), self.tail / (1.0 + speed * speed)
        if anywhere(exponent < _FADED):
            nearness += where(exponent < _FADED, (1.0 - self.tail) * math.exp(-exponent), 0.0)
        joint.nearness_to_rest = nearness
        joint.friction_nm += self.extra_nm * nearness
