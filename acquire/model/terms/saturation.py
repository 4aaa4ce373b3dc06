import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from acquire.model.compilable import anywhere, where
from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term, amount

_LEAST_SHARE = 0.03


@dataclass
class Saturation(Term):
    """Above a knee the iron saturates, and torque grows as the logarithm of the current: the firmware's own law.

    Its fields are in torque as the controller counts it, which stands for the current, so none of them is scaled.
    """

    name, shown_by, is_general = "saturation", "limits", False
    group, stage = "driver", Stage.MOTOR
    least_gain = 0.02
    quantities = (
        Quantity(
            "saturation", "1", "the share lost at the most torque that the runs needed", lambda term: term.lost_share
        ),
    )

    bend_per_nm: float = 0.0
    knee_nm: float = 0.0
    quoted_at_nm: float = 1.0

    @classmethod
    def unfitted(cls, sizes: Sizes) -> Self:
        return cls(quoted_at_nm=sizes.torque_nm)

    @property
    def lost_share(self) -> float:
        joint = Joint(0.0, 1.0)
        joint.torque_nm = self.quoted_at_nm
        self.step(joint, 0.0)
        return 1.0 - joint.torque_nm / self.quoted_at_nm

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        most_nm = sizes.torque_nm
        return {
            "bend_per_nm": amount(0.05 / most_nm, 0.7 / most_nm, 0.3 / most_nm, 0.8 / most_nm),
            "knee_nm": Parameter(0.3 * most_nm, 0.25 * most_nm, 0.0, 0.8 * most_nm),
        }

    def step(self, joint: Joint, step_s: float) -> None:
        over_nm = abs(joint.torque_nm) - self.knee_nm
        is_bent = (over_nm > 0.0) & (self.bend_per_nm != 0.0)
        if anywhere(is_bent):
            bent = where(is_bent, max(self.bend_per_nm * over_nm, -0.5), 1.0)  # An interval may reach under 0.
            lost_nm = where(is_bent, over_nm * (1.0 - math.log1p(bent) / bent), 0.0)
            joint.torque_nm -= math.copysign(1.0, joint.torque_nm) * lost_nm

    def objection(self, others: Mapping[str, Term], sizes: Sizes) -> str | None:
        return "So slight a loss may be any fault of the model" if self.lost_share < _LEAST_SHARE else None

    def details(self) -> dict[str, Any]:
        return {"at_nm": self.quoted_at_nm, "knee_nm": self.knee_nm}
