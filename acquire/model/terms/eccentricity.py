import math
from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Term

_USUAL_RAD = 0.01  # A magnet that is a few tenths of a millimetre off its sensor.


@dataclass
class Eccentricity(Term):
    """An encoder that is off the rotor's centre reads ahead for half of each turn, and behind for the other half."""

    name, shown_by = "eccentricity", "speeds"
    group, needs_ratio = "driver", True
    least_gain = 0.03
    quantities = (Quantity("eccentricity", "rad", "the encoder's error, at the rotor", lambda term: term.size_rad),)

    sin_rad: float = 0.0
    cos_rad: float = 0.0

    @property
    def size_rad(self) -> float:
        return math.hypot(self.sin_rad, self.cos_rad)

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return dict.fromkeys(("sin_rad", "cos_rad"), Parameter(0.0, _USUAL_RAD, -0.1, 0.1, off=0.0))

    def start(self, joint: Joint) -> None:
        """A run begins at an angle that was read."""
        self._ratio = math.tau * joint.rotor_rev_per_rad
        self._per_ratio = 1.0 / self._ratio
        self.step(joint, 0.0)
        joint.angle_rad = joint.output_rad = joint.angle_rad - joint.misread_rad

    def step(self, joint: Joint, step_s: float) -> None:
        rotor_rad = self._ratio * (joint.angle_rad + joint.speed_rad_s * step_s)  # It is read after this step.
        joint.misread_rad = (self.sin_rad * math.sin(rotor_rad) + self.cos_rad * math.cos(rotor_rad)) * self._per_ratio
