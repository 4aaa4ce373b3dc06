import math
from typing import Annotated

from annotated_types import Ge, Gt, Le

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import TICKS_PER_CYCLE, fade, wave


def sine(
    station: Station,
    common: Common,
    *,
    freq_hz: Annotated[float, "The frequency.", Gt(0)] = 0.5,
    cycles: Annotated[
        int, "Cycles at full size, between one that fades in and one that fades out.", Ge(1), Le(9999)
    ] = 4,
) -> Plan:
    """Track a sine: held-out data for a twin, and a measure of the repeat from cycle to cycle."""
    if freq_hz * TICKS_PER_CYCLE > common.rate_hz:
        raise BadInput(f"A sine of {freq_hz:g} Hz needs a --rate-hz of {TICKS_PER_CYCLE} times that.")
    omega_rad_s, period_s = math.tau * freq_hz, 1 / freq_hz
    easy_rad = min(station.planned_speed_rad_s / omega_rad_s, station.max_accel_rad_s2 / omega_rad_s**2) / 4
    low_rad, high_rad = station.span_rad(common.amplitude_rad or min(station.limits.amplitude_rad / 2, easy_rad))
    centre_rad, size_rad = (high_rad + low_rad) / 2, (high_rad - low_rad) / 2

    motion = Motion(common).hold("rest").go("approach", centre_rad, station.easy_speed_rad_s)
    t_s = motion.times((cycles + 2) * period_s)
    position, velocity = wave(omega_rad_s * t_s, omega_rad_s, fade(t_s, (cycles + 2) * period_s, period_s))
    labels = ["fade in", *(f"cycle {number + 1}" for number in range(cycles)), "fade out"]
    for index, label in enumerate(labels):
        rows = slice(round(index * period_s * common.rate_hz), round((index + 1) * period_s * common.rate_hz))
        motion.add(Segment(label, centre_rad + size_rad * position[rows], size_rad * velocity[rows]))
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()
