from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Exported, Parameter, Quantity, Sizes, Stage, Term, amount


@dataclass
class TorqueDelay(Term):
    """The torque acts this long after the loop asks for it, as in PACE, or where the loop runs on the host.

    Two all-pass filters give that with no memory of past torques, and err by 2% of it at a frequency of 1 / delay.
    """

    name, shown_by, is_general = "torque_delay", "high frequencies", False
    group, stage = "driver", Stage.MOTOR
    quantities = (Quantity("torque_delay", "s", "from the loop to the shaft", lambda term: term.late_s),)

    late_s: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        spread_s = max(0.003, 1.2 * sizes.row_s)
        return {"late_s": amount(1e-4, spread_s, sizes.row_s / 2, spread_s, 2 * spread_s)}

    def start(self, joint: Joint) -> None:
        self._first_nm = self._second_nm = 0.0

    def step(self, joint: Joint, step_s: float) -> None:
        share = step_s / (step_s + 0.5 * self.late_s)
        first_nm = self._first_nm + share * (joint.torque_nm - self._first_nm)
        halfway_nm = 2.0 * first_nm - joint.torque_nm
        second_nm = self._second_nm + share * (halfway_nm - self._second_nm)
        self._first_nm, self._second_nm = 2.0 * first_nm - self._first_nm, 2.0 * second_nm - self._second_nm
        joint.torque_nm = 2.0 * second_nm - halfway_nm

    def export(self, joint: Joint) -> Exported:
        """A delay of the commands is the nearest that other simulators have."""
        return Exported(delay_s=self.late_s)
