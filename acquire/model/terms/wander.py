import math
from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Stage, Term

# Two of Wichmann and Hill's generators, whose products even a float of 32 bits holds exactly.
_FIRST_FACTOR, _FIRST_MODULUS, _SECOND_FACTOR, _SECOND_MODULUS = 171.0, 30269.0, 172.0, 30307.0


@dataclass
class Wander(Term):
    """Dry friction drifts at random, with a spread of `share`. No fit can foresee it, so only drawn twins have it."""

    name, shown_by, stage, is_general = "wander", "rests", Stage.SHARES, False

    share: float = 0.0
    lasting_s: float = 1.0
    seed: float = 1.0

    def start(self, joint: Joint) -> None:
        rest, first = divmod(self.seed, _FIRST_MODULUS - 1)
        self._first, self._second = 1.0 + first, 1.0 + rest % (_SECOND_MODULUS - 1)
        self._level = math.sqrt(12.0) * ((self._first / _FIRST_MODULUS + self._second / _SECOND_MODULUS) % 1.0 - 0.5)

    def step(self, joint: Joint, step_s: float) -> None:
        first, second = self._first * _FIRST_FACTOR, self._second * _SECOND_FACTOR
        self._first = first - math.floor(first / _FIRST_MODULUS) * _FIRST_MODULUS
        self._second = second - math.floor(second / _SECOND_MODULUS) * _SECOND_MODULUS
        turns, passed = self._first / _FIRST_MODULUS + self._second / _SECOND_MODULUS, step_s / self.lasting_s
        self._level += math.sqrt(24.0 * passed) * (turns - math.floor(turns) - 0.5) - passed * self._level
        joint.friction_nm *= max(0.0, 1.0 + self.share * self._level)
