import math
from dataclasses import dataclass
from typing import Any

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term

_USUAL_RAD = 4e-4  # Makers of precise gears state about an arcminute.


@dataclass
class TransmissionError(Term):
    """The output leads and trails the motor: twice in a turn of the rotor in a strain wave gear, and once in others."""

    name, shown_by, stage = "transmission_error", "speeds", Stage.SHARES
    group, needs_ratio = "drivetrain", True
    least_gain = 0.03
    quantities = (
        Quantity("transmission_error", "rad", "how far the gear leads and trails", lambda term: term.size_rad),
    )

    once_sin_rad: float = 0.0
    once_cos_rad: float = 0.0
    twice_sin_rad: float = 0.0
    twice_cos_rad: float = 0.0

    @property
    def size_rad(self) -> float:
        return math.hypot(self.once_sin_rad, self.once_cos_rad, self.twice_sin_rad, self.twice_cos_rad)

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        fields = "once_sin_rad", "once_cos_rad", "twice_sin_rad", "twice_cos_rad"
        return dict.fromkeys(fields, Parameter(0.0, _USUAL_RAD, -10 * _USUAL_RAD, 10 * _USUAL_RAD, off=0.0))

    def step(self, joint: Joint, step_s: float) -> None:
        ratio = math.tau * joint.rotor_rev_per_rad
        sine, cosine = math.sin(ratio * joint.angle_rad), math.cos(ratio * joint.angle_rad)
        sine2, cosine2 = 2.0 * sine * cosine, cosine * cosine - sine * sine
        once_rad = self.once_sin_rad * sine + self.once_cos_rad * cosine
        twice_rad = self.twice_sin_rad * sine2 + self.twice_cos_rad * cosine2
        once_slope = self.once_sin_rad * cosine - self.once_cos_rad * sine
        twice_slope = self.twice_sin_rad * cosine2 - self.twice_cos_rad * sine2
        joint.mesh_rad, joint.mesh_slope = once_rad + twice_rad, ratio * (once_slope + 2.0 * twice_slope)
        if joint.rigid:  # With no spring to take it up, the motor feels the changing lever, and shakes the load.
            shaking_rad_s2 = -(once_rad + 4.0 * twice_rad) * (ratio * joint.speed_rad_s) ** 2
            joint.torque_nm -= joint.mesh_slope * joint.gear_nm + joint.output_kg_m2 * shaking_rad_s2

    def details(self) -> dict[str, Any]:
        return {
            "once_a_turn_rad": math.hypot(self.once_sin_rad, self.once_cos_rad),
            "twice_a_turn_rad": math.hypot(self.twice_sin_rad, self.twice_cos_rad),
        }
