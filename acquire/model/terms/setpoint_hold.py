from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Term


@dataclass
class SetpointHold(Term):
    """Between two commands, a moteus board moves its setpoint on at their velocity. Most other drives hold it still."""

    name, shown_by, is_general = "setpoint_hold", "speeds", False
    group = "driver"

    def start(self, joint: Joint) -> None:
        joint.holds_setpoint = True
