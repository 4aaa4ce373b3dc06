import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import trapezoid
from acquire.plan.tape import Floats
from acquire.protocol.frames import WATCHDOG_S

_DWELL_S = 0.15
_LONGEST_CRUISE_S = 0.4
_SHORTEST_SHARE = 0.7  # Of the reach.
_ROOM = 0.97
_SHARP_SPEED_SHARE = 0.62  # Of the limit. After a sharp start, a loop that is half damped overshoots by a third.


def lunge(
    station: Station,
    common: Common,
    *,
    seed: Annotated[int, "Chooses how far each move goes. The same seed gives the same tape.", Ge(0), Le(2**31)] = 0,
    duration_s: Annotated[float, "Moves are added until it lasts this long.", Ge(0.1), Le(120)] = 6.0,
    speed_share: Annotated[float, "The peak speed, as a share of what the station allows.", Ge(0.01), Le(1)] = 0.5,
    accel_share: Annotated[
        float | None, "Of the station's limit. Default: what leaves room for the overshoot.", Ge(0.001), Le(1)
    ] = None,
    cap_share: Annotated[
        float | None,
        "In place of those two: sharp starts, whose damping asks for this share of the cap.",
        Ge(0.01),
        Le(1),
    ] = None,
    travel_share: Annotated[float, "The share of the travel that it may fill.", Ge(0.01), Le(1)] = 0.9,
) -> Plan:
    """Dash from side to side, near the cap or the speed limit, for as long as the winding stays cool."""
    low_rad, high_rad = station.span_rad(travel_share * (common.amplitude_rad or station.limits.amplitude_rad))
    centre_rad, size_rad = (high_rad + low_rad) / 2, (high_rad - low_rad) / 2
    speed_rad_s, most_rad_s2 = (
        speed_share * station.planned_speed_rad_s,
        _ROOM * station.accel_limit_rad_s2(common.rate_hz),
    )
    accel_rad_s2 = (
        accel_share * most_rad_s2 if accel_share else min(most_rad_s2, _gentle_rad_s2(station, common, speed_rad_s))
    )
    if cap_share:
        if not station.gains:
            raise BadInput(f"--cap-share needs the station's gains. Run: acquire tune --can-id {station.can_id}")
        kick_rad_s = cap_share * common.cap_nm / (station.gains.kd_nm_s_rad * common.kd_scale)
        speed_rad_s, accel_rad_s2 = min(kick_rad_s, _SHARP_SPEED_SHARE * station.limits.max_speed_rad_s), most_rad_s2
    size_rad = min(size_rad, speed_rad_s * (_LONGEST_CRUISE_S + speed_rad_s / accel_rad_s2))
    run_on_rad = _ROOM * (abs(centre_rad) + (station.limits.clearance_rad or math.inf))  # If the host should die.
    motion = Motion(common).hold("rest").go("approach", centre_rad, station.easy_speed_rad_s)
    rng, number, planned_s = np.random.RandomState(seed), 1, 0.0  # This generator's numbers never change.
    while planned_s < duration_s:
        ends_rad = size_rad * rng.uniform(_SHORTEST_SHARE, 1.0, 2) * (-1) ** np.array([number, number + 1])
        for share in 0.9 ** np.arange(100):
            position_rad, velocity_rad_s = _there_and_back(motion, share * ends_rad, share * speed_rad_s, accel_rad_s2)
            if np.abs(position_rad + velocity_rad_s * WATCHDOG_S).max() <= run_on_rad:
                break
        motion.add(Segment(f"lunge {number}", centre_rad + position_rad, velocity_rad_s, until="warm"))
        number, planned_s = number + 1, planned_s + len(position_rad) / common.rate_hz
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()


def _gentle_rad_s2(station: Station, common: Common, speed_rad_s: float) -> float:
    """A shaft overshoots by no more than its speed, and no more than its acceleration over the loop's resonance."""
    if (room_rad_s := _ROOM * station.limits.max_speed_rad_s - speed_rad_s) >= speed_rad_s:
        return math.inf
    return room_rad_s * station.resonance_rad_s(common.kp_scale)


def _there_and_back(motion: Motion, ends_rad: Floats, speed_rad_s: float, accel_rad_s2: float) -> Floats:
    """Positions and velocities, from the centre to each end and back, with a dwell after each move."""
    pieces, stops_rad = [], [0.0, *ends_rad, 0.0]
    for from_rad, by_rad in zip(stops_rad, np.diff(stops_rad), strict=False):
        cruise_s = max(abs(by_rad) / speed_rad_s, math.sqrt(abs(by_rad) / accel_rad_s2))
        ramp_s = abs(by_rad) / cruise_s / accel_rad_s2
        rise, slope = trapezoid(motion.times(cruise_s + ramp_s + _DWELL_S), cruise_s, ramp_s)
        pieces.append([from_rad + by_rad * rise, by_rad * slope])
    return np.hstack(pieces)
