import itertools
import math
from dataclasses import dataclass
from typing import Self

from acquire.model.compilable import interpolated
from acquire.model.joint import Joint
from acquire.model.maps import spread_of, table_of, weights
from acquire.model.term import Parameter, Quantity, Sizes, Term

ANGLES, SPEEDS, LOADS = 10, 7, 4


@dataclass
class Residual(Term):
    """Friction that no other term describes, learned against the angle, the speed and the torque through the gear.

    It changes only the level of dry friction, which never drives a shaft, however far it is lowered.
    """

    name, shown_by, is_learned = "residual", "travel", True
    torque_powers = dict.fromkeys(("by_angle_nm", "by_speed_nm", "by_load_nm", "top_nm"), 1)
    least_gain = 0.08
    quantities = (Quantity("residual", "N·m", "the RMS of the friction that was learned", lambda term: term.size_nm),)

    by_angle_nm: tuple[float, ...] = ()  # From `low_rad` to `high_rad`.
    by_speed_nm: tuple[float, ...] = ()  # Its rises from rest to `top_rad_s`, in even steps of the speed's root.
    by_load_nm: tuple[float, ...] = ()  # Its rises from no load to `top_nm`.
    low_rad: float = -1.0
    high_rad: float = 1.0
    top_rad_s: float = 1.0
    top_nm: float = 1.0

    @property
    def tables_nm(self) -> list[list[float]]:
        """By angle, by speed and by load."""
        by_speed_nm, by_load_nm = (tuple(itertools.accumulate(rises)) for rises in (self.by_speed_nm, self.by_load_nm))
        return [table_of(self.by_angle_nm, ANGLES), table_of(by_speed_nm, SPEEDS), table_of(by_load_nm, LOADS)]

    @property
    def size_nm(self) -> float:
        return math.hypot(*map(spread_of, self.tables_nm))

    @classmethod
    def unfitted(cls, sizes: Sizes) -> Self:
        low_rad, high_rad = sizes.span_rad
        return cls(low_rad=low_rad, high_rad=high_rad, top_rad_s=sizes.speed_rad_s, top_nm=sizes.torque_nm)

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        counts, spread_nm = {"by_angle_nm": ANGLES, "by_speed_nm": SPEEDS, "by_load_nm": LOADS}, 0.2 * sizes.friction_nm
        return {name: weight for field in counts for name, weight in weights(field, counts[field], spread_nm).items()}

    def start(self, joint: Joint) -> None:
        self._by_angle_nm, self._by_speed_nm, self._by_load_nm = self.tables_nm
        self._per_rad = (ANGLES - 1) / (self.high_rad - self.low_rad)
        self._per_rad_s, self._per_nm = SPEEDS**2 / self.top_rad_s, LOADS / self.top_nm

    def step(self, joint: Joint, step_s: float) -> None:
        joint.friction_nm += (
            interpolated(self._by_angle_nm, 1.0 + (joint.angle_rad - self.low_rad) * self._per_rad, ANGLES + 1.0)[0]
            + interpolated(self._by_speed_nm, math.sqrt(abs(joint.speed_rad_s) * self._per_rad_s), SPEEDS + 1.0)[0]
            + interpolated(self._by_load_nm, abs(joint.gear_nm) * self._per_nm, LOADS + 1.0)[0]
        )
