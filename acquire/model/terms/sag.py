from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term, amount


@dataclass
class Sag(Term):
    """A resistance in the supply, as a share of the winding's. The loss grows with the square of the duty."""

    name, shown_by, stage, is_general = "sag", "load", Stage.SUPPLY, False
    group = "driver"
    quantities = (Quantity("sag", "1", "the supply's resistance over the winding's", lambda term: term.share),)

    share: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {"share": amount(0.05, 0.5, 0.5)}

    def step(self, joint: Joint, step_s: float) -> None:
        joint.torque_nm /= 1.0 + self.share * joint.duty * joint.duty
