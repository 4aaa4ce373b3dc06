import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import fade
from acquire.plan.tape import Floats
from acquire.protocol.frames import WATCHDOG_S

HELD_S = 0.02
_KICK_SHARE = 0.25  # Of the cap, what the damping may ask for in one hop. More would pass for an oscillation.
_SPEED_SHARE, _TRAVEL_SHARE, _ACCEL_ROOM = 0.45, 0.5, 0.95
_DRIFTS_HZ = (0.2, 0.9)
_SETTLING_TICKS, _CLOSING_TICKS = 60, 3


def policy(
    station: Station,
    common: Common,
    *,
    seed: Annotated[int, "Chooses the targets. The same seed gives the same tape.", Ge(0), Le(2**31)] = 0,
    duration_s: Annotated[float, "How long the motion takes.", Ge(2), Le(600)] = 4.0,
    size_share: Annotated[
        float, "Of the largest hops that the station's limits and gains suit.", Ge(0.01), Le(1)
    ] = 1.0,
) -> Plan:
    """Chase a noisy target that is held for 20 ms, as a learned policy's is, within the station's acceleration."""
    low_rad, high_rad = station.span_rad(common.amplitude_rad or station.limits.amplitude_rad)
    centre_rad, room_rad = (high_rad + low_rad) / 2, (high_rad - low_rad) / 2
    run_on_rad = abs(centre_rad) + (station.limits.clearance_rad or math.inf)  # If the host should die.
    size_rad = _TRAVEL_SHARE * min(room_rad, run_on_rad)
    speed_rad_s = min(_SPEED_SHARE * station.planned_speed_rad_s, 0.8 * (run_on_rad - size_rad) / WATCHDOG_S)
    kd_nm_s_rad = station.gains.kd_nm_s_rad * common.kd_scale if station.gains else 0.0
    hop_rad_s = min(speed_rad_s, _KICK_SHARE * common.cap_nm / kd_nm_s_rad if kd_nm_s_rad else math.inf)
    accel_rad_s2 = size_share * min(_ACCEL_ROOM * station.accel_limit_rad_s2(common.rate_hz), 2 * hop_rad_s / HELD_S)
    hop_rad = min(accel_rad_s2 * HELD_S**2 / 4, size_rad / 8)

    motion = Motion(common).hold("rest").go("approach", centre_rad, station.easy_speed_rad_s)
    rng, held_s = np.random.RandomState(seed), np.arange(0.0, duration_s, HELD_S)  # Its numbers never change.
    drifts_rad_s = math.tau * rng.uniform(*_DRIFTS_HZ, (2, 1))
    drift_rad = np.minimum(size_rad / 3, hop_rad / HELD_S / drifts_rad_s) * np.sin(drifts_rad_s * held_s)
    targets_rad = (drift_rad.sum(axis=0) + rng.normal(0.0, hop_rad, len(held_s))) * fade(held_s, held_s[-1], 0.5)[0]
    wanted_rad = targets_rad[(motion.times(duration_s) / HELD_S + 1e-9).astype(int).clip(max=len(held_s) - 1)]
    wanted_rad = np.pad(wanted_rad.clip(-size_rad, size_rad), (0, _SETTLING_TICKS + common.rate_hz // 10))
    position_rad, velocity_rad_s = _chased(wanted_rad, speed_rad_s, accel_rad_s2, 1 / common.rate_hz)
    motion.add(Segment("policy", centre_rad + position_rad, velocity_rad_s))
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()


def _chased(targets_rad: Floats, speed_rad_s: float, accel_rad_s2: float, tick_s: float) -> Floats:
    """The gate lets no position step, so the setpoint goes to each target as a board's own limits would take it."""
    position_rad, velocity_rad_s, path, most_change = 0.0, 0.0, [], accel_rad_s2 * tick_s
    for target_rad in targets_rad.tolist():
        path.append((position_rad, velocity_rad_s))
        left_rad = target_rad - position_rad - velocity_rad_s * tick_s / 2
        size_rad_s = min(
            speed_rad_s, math.sqrt(1.5 * accel_rad_s2 * abs(left_rad)), abs(left_rad) / tick_s / _CLOSING_TICKS
        )
        change = min(max(math.copysign(size_rad_s, left_rad) - velocity_rad_s, -most_change), most_change)
        position_rad += (velocity_rad_s + change / 2) * tick_s
        velocity_rad_s += change
    return np.transpose(path)
