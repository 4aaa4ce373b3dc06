"""What an actuator is told to do."""

from typing import NamedTuple, Self

import numpy as np

from acquire.plan.tape import Floats


class Commands(NamedTuple):
    """At the joint, with a value for each row. With a position of NaN, the setpoint goes on at the velocity."""

    position_rad: Floats
    velocity_rad_s: Floats
    feedforward_nm: Floats
    kp_nm_rad: Floats
    kd_nm_s_rad: Floats
    cap_nm: Floats

    def delayed(self, t_s: Floats, late_s: float) -> Self:
        """At the same rows, each a blend of the two that were sent about that long before."""
        if not late_s:
            return self
        position_rad, velocity_rad_s, feedforward_nm = (np.interp(t_s - late_s, t_s, line) for line in self[:3])
        return self._replace(position_rad=position_rad, velocity_rad_s=velocity_rad_s, feedforward_nm=feedforward_nm)
