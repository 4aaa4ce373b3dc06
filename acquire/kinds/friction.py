import math
from typing import Annotated

import numpy as np
from annotated_types import Ge

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import raised_cosine
from acquire.safety.tape_checks import MAX_GAIN_SCALE

RAMP_S = 0.25
SHORTEST_PLATEAU_S = 1.0  # Half a second to settle, and as much again to measure.
DEFAULT_SHARES = (0.15, 0.3, 0.6, 1.0)
# Velocity mode runs by the board's clock and drifts, so it keeps clear of the ends of the travel.
USED_SHARE_OF_TRAVEL = 0.9
# A soft loop lets the shaft stick and slip on cogging, and the mean torque then reads high.
STIFFER = 1.5


def friction(
    station: Station,
    common: Common,
    *,
    speeds_rad_s: Annotated[
        tuple[float, ...] | None, "Speeds, as in 0.2,0.5,1. Default: four that fit.", Ge(0.005)
    ] = None,
    plateau_s: Annotated[float, "How long each speed is held, where the travel allows.", Ge(SHORTEST_PLATEAU_S)] = 3.0,
) -> Plan:
    """Hold steady speeds both ways in velocity mode, for Coulomb and viscous friction and ripple."""
    endless = station.limits.continuous and common.amplitude_rad is None
    low_rad, high_rad = station.span_rad(common.amplitude_rad or station.limits.amplitude_rad)
    room_rad = math.inf if endless else USED_SHARE_OF_TRAVEL * (high_rad - low_rad)
    fastest_rad_s = room_rad / (SHORTEST_PLATEAU_S + RAMP_S)
    top_rad_s = min(0.8 * fastest_rad_s, station.planned_speed_rad_s * 0.6, station.max_accel_rad_s2 * RAMP_S / 2)
    speeds = speeds_rad_s or tuple(share * top_rad_s for share in DEFAULT_SHARES)
    if max(speeds) > fastest_rad_s:
        raise BadInput(f"A plateau at {max(speeds):g} rad/s does not fit into {room_rad:.3g} rad of travel.")

    motion = Motion(common).hold("rest")
    ramp = raised_cosine(motion.times(RAMP_S), RAMP_S)[0]
    kp_scale = min(STIFFER, MAX_GAIN_SCALE / common.kp_scale)
    for index, speed_rad_s in enumerate(speeds):
        held_s = min(plateau_s, room_rad / speed_rad_s - RAMP_S)
        steady = np.ones_like(motion.times(held_s))
        # Each pair of plateaus crosses the same stretch, in the middle of the travel, so gravity cancels.
        start_rad = 0.0 if endless else (low_rad + high_rad - station.free_sign * speed_rad_s * (held_s + RAMP_S)) / 2
        motion.go(f"approach {index + 1}", start_rad, station.easy_speed_rad_s)
        for number, sign in enumerate((station.free_sign, -station.free_sign), 2 * index + 1):
            for label, shape in (("ramp up", ramp), ("plateau", steady), ("ramp down", 1 - ramp)):
                motion.add(Segment(f"{label} {number}", math.nan, sign * speed_rad_s * shape, kp_scale=kp_scale))
        motion.hold(f"settle {index + 1}", 0.1)
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()
