"""What an actuator is told to do."""

from typing import NamedTuple

from acquire.plan.tape import Floats


class Commands(NamedTuple):
    """At the joint, with a value for each row. With a position of NaN, the setpoint goes on at the velocity."""

    position_rad: Floats
    velocity_rad_s: Floats
    feedforward_nm: Floats
    kp_nm_rad: Floats
    kd_nm_s_rad: Floats
    cap_nm: Floats
