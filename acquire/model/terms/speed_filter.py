from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Term, amount


@dataclass
class SpeedFilter(Term):
    """A plain loop damps a filtered speed. Left out, the filter's lag would hide kd × that lag of inertia."""

    name, shown_by, is_general = "speed_filter", "high frequencies", False
    group = "driver"
    quantities = (Quantity("speed_filter", "s", "the lag of the speed that the loop damps", lambda term: term.lag_s),)

    lag_s: float = 0.0

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {"lag_s": amount(5e-4, 0.003, 0.002)}

    def start(self, joint: Joint) -> None:
        self._before_rad_s = joint.speed_rad_s

    def step(self, joint: Joint, step_s: float) -> None:
        behind_rad_s = joint.speed_lag_rad_s + joint.speed_rad_s - self._before_rad_s
        joint.speed_lag_rad_s, self._before_rad_s = behind_rad_s * self.lag_s / (self.lag_s + step_s), joint.speed_rad_s
