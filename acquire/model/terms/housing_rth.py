from dataclasses import dataclass

from acquire.model.heat import settling_share
from acquire.model.joint import Joint
from acquire.model.term import Quantity, Stage, Term


@dataclass
class HousingRth(Term):
    """The housing takes the heat that leaves the winding, and is cooled by the room."""

    name, shown_by, is_general = "housing_rth", "limits", False
    group, stage = "driver", Stage.HOUSING
    quantities = (
        Quantity("housing_rth", "K/W", "from the housing to the room", lambda term: term.k_w),
        Quantity("housing_time", "s", "the housing's time constant", lambda term: term.time_s),
    )

    k_w: float = 0.0
    time_s: float = 600.0

    def step(self, joint: Joint, step_s: float) -> None:
        joint.housing_k += (joint.room_k + self.k_w * joint.to_housing_w - joint.housing_k) * settling_share(
            step_s, self.time_s
        )
