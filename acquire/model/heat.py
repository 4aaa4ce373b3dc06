"""What the thermal terms share, and stepping them by themselves through minutes and hours."""

import math
from collections.abc import Iterable

from acquire.model.compilable import compilable
from acquire.model.joint import Joint
from acquire.model.term import Stage, Term

ROOM_C = 25.0  # A resistance is quoted at this.
COLD_AFTER_S = 3600.0  # A motor that is left alone is then as cool as the room.
COPPER_PER_K = 0.0039
MAGNET_PER_K = 0.0011  # What sintered NdFeB loses of its remanence.
PHASES = 1.5  # The power of three phases, for a peak current and a peak voltage.


@compilable
def settling_share(step_s: float, time_s: float) -> float:
    """Of the way to where it is heading, what a first-order lag covers. It is stable for a step of any length."""
    return min(1.0, step_s / (time_s + 0.5 * step_s))


class Warming:
    """The `joint` holds the temperatures, and the share of the magnets' flux that they leave."""

    def __init__(self, terms: Iterable[Term], room_k: float = 0.0) -> None:
        self.joint, of_limits = Joint(0.0, 1.0), [term for term in terms if term.shown_by == "limits"]
        self.joint.a_per_nm = 1.0
        self.joint.room_k = self.joint.winding_k = self.joint.housing_k = room_k
        for term in of_limits:
            term.start(self.joint)
        heated = (term for term in of_limits if term.stage in (Stage.HEAT, Stage.HOUSING, Stage.WINDING))
        self._steps = [term.step for term in sorted(heated, key=lambda term: term.stage)]

    def after(self, span_s: float, square_a2: float) -> tuple[float, float]:
        """The rises of the winding and of the housing, after this mean square of current."""
        joint = self.joint
        joint.torque_nm = math.sqrt(square_a2)
        for step in self._steps:
            step(joint, span_s)
        return joint.winding_k, joint.housing_k
