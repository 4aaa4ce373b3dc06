from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term, amount


@dataclass
class Delay(Term):
    """From the moment at which the board samples, to when it acts on that frame's command."""

    name, shown_by = "delay", "high frequencies"
    group = "driver"
    quantities = (Quantity("delay", "s", "the command's own, without the loop's lag", lambda term: term.late_s),)

    late_s: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        spread_s = max(0.003, 1.2 * sizes.row_s)
        tries_s = (rows * spread_s / 1.2 for rows in (0.5, 1.5, 2.5))  # A logged torque shows only whole rows of delay.
        return {"late_s": amount(1e-4, spread_s, *tries_s, 4 * spread_s)}

    def start(self, joint: Joint) -> None:
        joint.late_s = self.late_s

    def export(self, joint: Joint) -> Exported:
        return Exported(delay_s=self.late_s)
