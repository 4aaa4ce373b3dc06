import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import TICKS_PER_CYCLE, fade, wave
from acquire.protocol.frames import WATCHDOG_S

_BURST_S = 0.8  # At least. The winding's temperature is looked at before each.
_FEWEST_CYCLES = 3
_FIRST_SHARES = (0.4, 0.6, 0.8)  # Of the size, so that a quick winding shows itself before the full heat comes.
_SPELLS, _PAUSE_S = 3, 3.0
_COOLING_SHARES = (0.15, 0.3, 0.55)
_TRAVEL_SHARE, _ACCEL_SHARE = 0.4, 0.7
_LEAST_SHARE, _LOWEST_HZ = 0.11, 1.0  # A smaller share of the amplitude may be lost in friction.


def heat(
    station: Station,
    common: Common,
    *,
    freq_hz: Annotated[float | None, "Of the shaking. Default: the loop's resonance at most.", Gt(0)] = None,
    speed_share: Annotated[float, "The peak speed, as a share of what the station allows.", Ge(0.005), Le(1)] = 0.3,
    heat_s: Annotated[float, "The longest that it heats for, in three spells.", Ge(3), Le(900)] = 30.0,
    cool_s: Annotated[
        float, "How long it then cools for, with three short bursts that show how.", Ge(1), Le(900)
    ] = 15.0,
) -> Plan:
    """Shake the load until the winding is warm, and let it cool, for the motor's thermal terms."""
    low_rad, high_rad = station.span_rad(reach_rad := common.amplitude_rad or station.limits.amplitude_rad)
    speed_rad_s = 0.9 * speed_share * station.planned_speed_rad_s  # The fades add to it.
    accel_rad_s2, least_rad = _ACCEL_SHARE * station.accel_limit_rad_s2(common.rate_hz), _LEAST_SHARE * reach_rad
    if station.gains:
        least_rad = max(least_rad, min(station.breakaway_nm / station.gains.kp_nm_rad, _TRAVEL_SHARE * reach_rad))
    usual_rad_s = min(
        station.resonance_rad_s(common.kp_scale), speed_rad_s / least_rad, math.sqrt(accel_rad_s2 / least_rad)
    )
    highest_hz = common.rate_hz / TICKS_PER_CYCLE
    if (freq_hz := freq_hz or min(max(usual_rad_s / math.tau, _LOWEST_HZ), highest_hz / 3)) > highest_hz:
        raise BadInput(f"Shaking at {freq_hz:g} Hz needs a --rate-hz of {TICKS_PER_CYCLE} times that.")
    centre_rad, omega = (high_rad + low_rad) / 2, math.tau * freq_hz
    size_rad = min(
        speed_rad_s / omega,
        _TRAVEL_SHARE * (high_rad - low_rad) / 2,
        accel_rad_s2 / omega**2,
        0.8 * (abs(centre_rad) + (station.limits.clearance_rad or math.inf)) / math.hypot(1.0, omega * WATCHDOG_S),
    )
    motion = Motion(common).hold("rest").go("approach", centre_rad, station.easy_speed_rad_s)
    burst_s = max(_FEWEST_CYCLES, math.ceil(_BURST_S * freq_hz)) / freq_hz
    t_s = motion.times(burst_s)
    burst = size_rad * np.array(wave(omega * t_s, omega, fade(t_s, float(t_s[-1]), 0.75 / freq_hz)))
    shares = iter(_FIRST_SHARES)

    def shake(label: str) -> None:
        position_rad, velocity_rad_s = next(shares, 1.0) * burst
        motion.add(Segment(label, centre_rad + position_rad, velocity_rad_s, until="warm"))

    for spell in range(1, _SPELLS + 1):
        for number in range(1, 1 + max(1, round(heat_s / _SPELLS / burst_s))):
            shake(f"heat {spell}.{number}")
        if spell < _SPELLS:
            motion.hold(f"pause {spell}", _PAUSE_S)
    for number, share in enumerate(_COOLING_SHARES, 1):
        motion.hold(f"cool {number}", share * cool_s)
        shake(f"probe {number}")
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()
