import math
from dataclasses import dataclass
from typing import Self

from acquire.model.compilable import interpolated
from acquire.model.joint import Joint
from acquire.model.maps import spread_of, table_of, weights
from acquire.model.term import Parameter, Quantity, Sizes, Term

BROAD, FINE = 5, 33
_MOST_LOST = 0.8  # Of the inertia behind the gear.


@dataclass
class ResidualLoad(Term):
    """A pull and an inertia that are learned against the angle, as of a linkage, or of a cable that snags.

    Both only store energy, and give back no more than they were given.
    """

    name, shown_by, is_learned = "residual_load", "travel", True
    torque_powers = dict.fromkeys(("broad_pull_nm", "fine_pull_nm", "inertia_kg_m2"), 1)
    group = "bench"
    least_gain = 0.08
    quantities = (Quantity("residual_load", "N·m", "the RMS of the pull that was learned", lambda term: term.size_nm),)

    broad_pull_nm: tuple[float, ...] = ()  # Each is from `low_rad` to `high_rad`.
    fine_pull_nm: tuple[float, ...] = ()
    inertia_kg_m2: tuple[float, ...] = ()
    low_rad: float = -1.0
    high_rad: float = 1.0

    @property
    def size_nm(self) -> float:
        return math.hypot(spread_of(table_of(self.broad_pull_nm, BROAD)), spread_of(table_of(self.fine_pull_nm, FINE)))

    @classmethod
    def unfitted(cls, sizes: Sizes) -> Self:
        return cls(low_rad=sizes.span_rad[0], high_rad=sizes.span_rad[1])

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        pulls = weights("broad_pull_nm", BROAD, 0.1 * sizes.torque_nm) | weights(
            "fine_pull_nm", FINE, 0.03 * sizes.torque_nm
        )
        return pulls | weights("inertia_kg_m2", BROAD, 0.2 * sizes.inertia_kg_m2)

    def start(self, joint: Joint) -> None:
        self._broad_nm, self._fine_nm = table_of(self.broad_pull_nm, BROAD), table_of(self.fine_pull_nm, FINE)
        self._kg_m2 = [max(value, -_MOST_LOST * joint.output_kg_m2) for value in table_of(self.inertia_kg_m2, BROAD)]
        self._per_rad, self._added_kg_m2 = 1.0 / (self.high_rad - self.low_rad), 0.0

    def step(self, joint: Joint, step_s: float) -> None:
        share = (joint.output_rad - self.low_rad) * self._per_rad
        broad_place = 1.0 + (BROAD - 1) * share
        added_kg_m2, rise_kg_m2 = interpolated(self._kg_m2, broad_place, BROAD + 1.0)
        joint.load_nm += (
            interpolated(self._broad_nm, broad_place, BROAD + 1.0)[0]
            + interpolated(self._fine_nm, 1.0 + (FINE - 1) * share, FINE + 1.0)[0]
            - 0.5 * rise_kg_m2 * (BROAD - 1) * self._per_rad * joint.output_rad_s * joint.output_rad_s
        )
        more_kg_m2, self._added_kg_m2 = added_kg_m2 - self._added_kg_m2, added_kg_m2
        if joint.rigid:
            joint.inertia_kg_m2 += more_kg_m2
            joint.output_kg_m2 += more_kg_m2
        else:
            joint.apart_kg_m2 += more_kg_m2
