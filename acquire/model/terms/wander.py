import math
from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Stage, Term

_MULTIPLIER, _MODULUS = 48271.0, 2147483647.0  # Lehmer's generator, whose products a float holds exactly.


@dataclass
class Wander(Term):
    """Dry friction drifts at random, with a spread of `share`. No fit can foresee it, so only drawn twins have it."""

    name, shown_by, stage, is_general = "wander", "rests", Stage.SHARES, False

    share: float = 0.0
    lasting_s: float = 1.0
    seed: float = 1.0

    def start(self, joint: Joint) -> None:
        self._random = self.seed * _MULTIPLIER % _MODULUS
        self._level = math.sqrt(12.0) * (self._random / _MODULUS - 0.5)

    def step(self, joint: Joint, step_s: float) -> None:
        product = self._random * _MULTIPLIER
        self._random = product - math.floor(product / _MODULUS) * _MODULUS
        passed = step_s / self.lasting_s
        self._level += math.sqrt(24.0 * passed) * (self._random / _MODULUS - 0.5) - passed * self._level
        joint.friction_nm *= max(0.0, 1.0 + self.share * self._level)
