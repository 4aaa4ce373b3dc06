from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Term, amount, scale


@dataclass
class Capture(Term):
    """Stiction that grows while the shaft rests, and wears off as it slides: a rate-and-state law."""

    name, shown_by = "capture", "rests"
    torque_powers = {"extra_nm": 1}
    group = "capture"
    quantities = (
        Quantity("capture", "N·m", "the stiction gained in a long rest", lambda term: term.extra_nm),
        Quantity("capture_dwell", "s", "the time over which it grows", lambda term: term.dwell_s),
    )

    extra_nm: float = 0.0
    dwell_s: float = 1.0
    slip_rad: float = 0.003

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "extra_nm": amount(0.05 * sizes.friction_nm, 0.4 * sizes.friction_nm, 0.3 * sizes.friction_nm),
            "dwell_s": scale(0.8, 0.15, 5.0),
            "slip_rad": scale(*(sizes.fineness * rad for rad in (0.003, 2e-4, 0.04, 0.001, 0.01))),
        }

    def start(self, joint: Joint) -> None:
        self._rested = 1.0
        self._per_s, self._per_rad = 1.0 / self.dwell_s, 1.0 / self.slip_rad

    def step(self, joint: Joint, step_s: float) -> None:
        joint.friction_nm += self.extra_nm * self._rested
        grown, worn = step_s * self._per_s, abs(joint.speed_rad_s) * step_s * self._per_rad
        self._rested = (self._rested + grown) / (1.0 + grown + worn)
