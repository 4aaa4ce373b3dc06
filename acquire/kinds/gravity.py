from typing import Annotated

from annotated_types import Ge, Le

from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import trapezoid

RAMP_S = 0.4
DEFAULT_SWEEP_S = 6.0


def gravity(
    station: Station,
    common: Common,
    *,
    speed_rad_s: Annotated[float | None, "The speed of the sweeps. Default: the range in 6 s.", Ge(0.005)] = None,
    sweeps: Annotated[int, "How many times to go up and down.", Ge(1), Le(100)] = 2,
) -> Plan:
    """Sweep slowly up and down the range, so that friction cancels and gravity remains."""
    low_rad, high_rad = station.span_rad(common.amplitude_rad or station.limits.amplitude_rad)
    range_rad = high_rad - low_rad
    speed_rad_s = speed_rad_s or min(range_rad / DEFAULT_SWEEP_S, station.easy_speed_rad_s)
    cruise_s = range_rad / speed_rad_s
    ramp_s = min(RAMP_S, cruise_s)

    motion = Motion(common).hold("rest").go("approach", low_rad, station.easy_speed_rad_s)
    share, share_per_s = trapezoid(motion.times(cruise_s + ramp_s + 1 / common.rate_hz), cruise_s, ramp_s)
    for number in range(1, sweeps + 1):
        motion.add(Segment(f"sweep up {number}", low_rad + range_rad * share, range_rad * share_per_s))
        motion.add(Segment(f"sweep down {number}", high_rad - range_rad * share, -range_rad * share_per_s))
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()
