from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Term


@dataclass
class TorqueHold(Term):
    """A loop on the host works out its torque once for each command, and the drive holds that until the next."""

    name, shown_by, is_general = "torque_hold", "speeds", False
    group = "driver"

    def start(self, joint: Joint) -> None:
        joint.holds_torque = True
