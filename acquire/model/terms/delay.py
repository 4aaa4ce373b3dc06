from dataclasses import dataclass

import numpy as np

from acquire.model.commands import Commands
from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Term, amount
from acquire.plan.tape import Floats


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
        return {"late_s": amount(1e-4, spread_s, spread_s / 1.5, 2 * spread_s)}

    def received(self, t_s: Floats, commands: Commands) -> Commands:
        sent_s = t_s - self.late_s
        position_rad, velocity_rad_s, feedforward_nm = (np.interp(sent_s, t_s, each) for each in commands[:3])
        return commands._replace(
            position_rad=position_rad, velocity_rad_s=velocity_rad_s, feedforward_nm=feedforward_nm
        )

    def export(self, joint: Joint) -> Exported:
        return Exported(delay_s=self.late_s)
