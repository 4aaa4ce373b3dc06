import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from acquire.model.compilable import limited
from acquire.model.joint import Joint, slowed
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term, amount, scale
from acquire.model.terms.inertia import Inertia

_TRIED_HZ = (5.0, 7.0, 10.0, 14.0, 20.0, 30.0, 60.0)


def ringing_twist(sizes: Sizes, frequency_hz: float) -> float:
    """In rad for each N·m, that at which half of the inertia would ring on a held motor."""
    return 2.0 / (sizes.inertia_kg_m2 * (math.tau * frequency_hz) ** 2)


@dataclass
class GearStiffness(Term):
    """Two masses, with a damped spring between them. `drag_nm` is the output's part of the dry friction."""

    name, shown_by, stage = "gear_stiffness", "high frequencies", Stage.GEAR
    torque_powers = {"twist_rad_per_nm": -1, "drag_nm": 1}
    group = "drivetrain"
    least_gain = 0.03  # A second mass can stand in for a little of anything.
    quantities = (
        Quantity("gear_stiffness", "N·m/rad", "between the motor and the load", lambda term: term.stiffness_nm_rad),
    )

    twist_rad_per_nm: float = 0.0
    damping_ratio: float = 0.3
    drag_nm: float = 0.0

    @property
    def stiffness_nm_rad(self) -> float:
        return 1.0 / self.twist_rad_per_nm if self.twist_rad_per_nm else math.inf

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "twist_rad_per_nm": amount(ringing_twist(sizes, 190.0), ringing_twist(sizes, 10.0)),
            "damping_ratio": scale(0.12, 0.01, 0.7),
            "drag_nm": amount(0.1 * sizes.friction_nm, 0.3 * sizes.friction_nm),
        }

    @staticmethod
    def grid(sizes: Sizes) -> dict[tuple[str, str], Sequence[float]]:
        """A sharp resonance at a slightly wrong frequency is worse than none, so these are blunt."""
        return {
            ("gear_stiffness", "twist_rad_per_nm"): [ringing_twist(sizes, frequency_hz) for frequency_hz in _TRIED_HZ],
            ("gear_stiffness", "damping_ratio"): [0.6],
            ("inertia", "output_share"): [0.8],
        }

    def objection(self, others: Mapping[str, Term], sizes: Sizes) -> str | None:
        inertia = others["inertia"]
        assert isinstance(inertia, Inertia)
        ringing_hz = math.sqrt(self.stiffness_nm_rad / (inertia.output_share * inertia.kg_m2)) / math.tau
        if ringing_hz <= sizes.frequency_hz:
            return None
        return f"The load would ring at {ringing_hz:.0f} Hz, and the runs shook it up to {sizes.frequency_hz:.0f} Hz"

    def start(self, joint: Joint) -> None:
        joint.inertia_kg_m2 -= joint.output_kg_m2
        joint.apart_kg_m2, joint.output_kg_m2, joint.rigid = joint.output_kg_m2, 0.0, False
        self._longest_s = 0.0

    def step(self, joint: Joint, step_s: float) -> None:
        twist_rad, lever = joint.angle_rad + joint.mesh_rad - joint.output_rad, 1.0 + joint.mesh_slope
        closing_rad_s = lever * joint.speed_rad_s - joint.output_rad_s
        pressed_rad = twist_rad - limited(twist_rad, 0.5 * joint.play_rad)
        # A spring that would ring faster than the steps is softened to one that they can follow.
        self._longest_s = longest_s = max(self._longest_s, step_s)
        reduced_kg_m2 = joint.apart_kg_m2 * joint.inertia_kg_m2 / (joint.apart_kg_m2 + joint.inertia_kg_m2)
        stiffness = reduced_kg_m2 / (self.twist_rad_per_nm * reduced_kg_m2 + longest_s * longest_s)
        damping = 2.0 * self.damping_ratio * math.sqrt(stiffness * reduced_kg_m2)
        # Only for the part of the step that is spent in contact, or the torque would jump as the teeth meet.
        through_nm = stiffness * pressed_rad + damping * limited(closing_rad_s, 2.0 / step_s * abs(pressed_rad))
        drag_nm, per_nm = min(self.drag_nm, joint.friction_nm), step_s / joint.apart_kg_m2
        joint.output_rad_s = slowed(joint.output_rad_s + (through_nm + joint.load_nm) * per_nm, drag_nm * per_nm)
        joint.output_rad += joint.output_rad_s * step_s
        joint.friction_nm -= drag_nm
        joint.load_nm = -lever * through_nm
