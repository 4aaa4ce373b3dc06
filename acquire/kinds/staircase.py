from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from acquire.plan import Common, Motion, Plan, Station

WIDEST_DEFAULT_RAD = 1.5


def staircase(
    station: Station,
    common: Common,
    *,
    levels: Annotated[int, "How many levels to stop at, on each pass.", Ge(3), Le(100)] = 8,
    hold_s: Annotated[float, "How long each is held.", Ge(0.5)] = 0.8,
) -> Plan:
    """Step up, down and up through the same settled levels. With --camera, for backlash."""
    low_rad, high_rad = station.span_rad(common.amplitude_rad or min(station.limits.amplitude_rad, WIDEST_DEFAULT_RAD))
    # The two ends are no levels: each can be reached from one side only.
    stairs = list(enumerate(np.linspace(low_rad, high_rad, levels + 2).tolist()))[1:-1]
    speed_rad_s = station.easy_speed_rad_s
    motion = Motion(common).hold("rest")
    # Going up again shows whether the camera or the tag has moved, which would pass for backlash.
    for way, from_rad, steps in (("up", low_rad, stairs), ("down", high_rad, stairs[::-1]), ("again", low_rad, stairs)):
        motion.go(f"approach {way}", from_rad, speed_rad_s)
        for number, level_rad in steps:
            motion.go(f"step {way} {number}", level_rad, speed_rad_s).hold(f"hold {way} {number}", hold_s)
    return motion.go("return", 0.0, speed_rad_s).hold("rest").plan()
