from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Term


@dataclass
class SetpointHold(Term):
    """Between two commands, a moteus board moves its setpoint on at their velocity. Most other drives hold it still."""

    name, shown_by, is_general = "setpoint_hold", "speeds", False
    group = "driver"
    quantities = (
        Quantity("setpoint_hold", "1", "1 if the setpoint stands still between commands", lambda term: term.share),
    )

    share: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {"share": Parameter(0.0, 1.0, 0.0, 1.0, off=0.0, tries=(1.0,))}

    def start(self, joint: Joint) -> None:
        joint.held_share = self.share
