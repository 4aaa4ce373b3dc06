import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import TICKS_PER_CYCLE, fade, raised_cosine
from acquire.plan.tape import Floats
from acquire.protocol.frames import WATCHDOG_S

TONES = 12
BAND = 16.0  # The default highest frequency over the lowest.
# The shaft overshoots a quick command, so the plan keeps this far inside the station's speed and acceleration.
SPEED_ROOM, ACCELERATION_ROOM = 0.75, 0.4
SHORTEST_REST_S, LONGEST_REST_S, BRAKING_S = 0.15, 2.0, 0.2
_SLOPES = np.linspace(0.0, 2.5, 11)  # Of the tones' sizes against their frequencies, on log scales.


def multisine(
    station: Station,
    common: Common,
    *,
    seed: Annotated[int, "Chooses the tones. The same seed gives the same tape.", Ge(0), Le(2**31)] = 0,
    duration_s: Annotated[float, "How long the motion takes, with its rests.", Ge(2), Le(600)] = 15.0,
    speed_share: Annotated[float, "The peak speed, as a share of what the station allows.", Ge(0.005), Le(1)] = 1.0,
    travel_share: Annotated[float, "The share of the travel that it fills.", Ge(0.01), Le(1)] = 1.0,
    f0_hz: Annotated[float | None, "The lowest tone. Default: a sixteenth of the highest.", Gt(0)] = None,
    f1_hz: Annotated[float | None, "The highest tone. Default: what the travel, speed and gains suit.", Gt(0)] = None,
    rests: Annotated[int, "How many times it stops on the way, for up to 2 s each.", Ge(0), Le(100)] = 0,
) -> Plan:
    """Wander through the station's travel and speed on a seeded sum of sines, to train or to test a twin."""
    low_rad, high_rad = station.span_rad(travel_share * (common.amplitude_rad or station.limits.amplitude_rad))
    centre_rad, size_rad = (high_rad + low_rad) / 2, (high_rad - low_rad) / 2
    speed_rad_s = speed_share * SPEED_ROOM * station.planned_speed_rad_s
    accel_rad_s2 = ACCELERATION_ROOM * station.accel_limit_rad_s2(common.rate_hz)
    run_on_rad = 0.99 * (abs(centre_rad) + (station.limits.clearance_rad or math.inf))  # If the host should die.
    f1_hz = f1_hz or max(f0_hz or 0.0, _highest_tone_hz(station, common, speed_rad_s / size_rad))
    f0_hz = f0_hz or f1_hz / BAND
    if f0_hz > f1_hz:
        raise BadInput(f"--f0-hz {f0_hz:g} is above --f1-hz {f1_hz:g}. Swap them.")
    if f1_hz * TICKS_PER_CYCLE > common.rate_hz:
        raise BadInput(f"A tone of {f1_hz:g} Hz needs a --rate-hz of {TICKS_PER_CYCLE} times that.")
    if 2 * rests * (SHORTEST_REST_S + 2 * BRAKING_S) > duration_s:
        raise BadInput(f"{rests} rests leave too little motion in {duration_s:g} s. Give a longer --duration-s.")

    motion = Motion(common).hold("rest").go("approach", centre_rad, station.easy_speed_rad_s)
    rng, t_s = np.random.RandomState(seed), motion.times(duration_s)  # This generator's numbers never change.
    tones_hz = f0_hz * (f1_hz / f0_hz) ** ((np.arange(TONES) + rng.uniform(size=TONES)) / TONES)
    phases_rad = rng.uniform(0.0, math.tau, (TONES, 1))
    moving_s = _time_in_motion(t_s, rests, rng)
    envelope = fade(moving_s, moving_s[-1], min(moving_s[-1] / 4, max(0.5, size_rad / speed_rad_s)))[0]
    tones = envelope * np.sin(math.tau * np.outer(tones_hz, moving_s) + phases_rad)

    def filling(slope: float) -> tuple[float, Floats]:
        """This mix at its largest within the limits, and how nearly it reaches both the travel and the speed."""
        shape = tones_hz**-slope @ tones
        speed = np.gradient(shape, t_s)
        accel, run_on = np.gradient(speed, t_s), shape + speed * WATCHDOG_S
        scale = 1 / np.abs([shape / size_rad, speed / speed_rad_s, accel / accel_rad_s2, run_on / run_on_rad]).max()
        return float(np.ptp(shape) * np.abs(speed).max() * scale**2), scale * shape

    _, position_rad = max(map(filling, _SLOPES), key=lambda mix: mix[0])
    motion.add(Segment("multisine", centre_rad + position_rad, np.gradient(position_rad, t_s)))
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()


def _highest_tone_hz(station: Station, common: Common, filling_rad_s: float) -> float:
    """A sine of `filling_rad_s` reaches both limits."""
    highest_rad_s = 3 * filling_rad_s
    if station.gains:
        highest_rad_s = min(highest_rad_s, station.resonance_rad_s(common.kp_scale) / 2.5)
    return min(highest_rad_s / math.tau, 4.0, common.rate_hz / (2 * TICKS_PER_CYCLE))


def _time_in_motion(t_s: Floats, rests: int, rng: np.random.RandomState) -> Floats:
    """A clock that brakes to a halt for each rest. Their lengths differ, since stiction grows with the time at rest."""
    if not rests:
        return t_s
    slot_s = t_s[-1] / (rests + 1)
    lengths_s = rng.permutation(np.geomspace(min(LONGEST_REST_S, 0.6 * slot_s), SHORTEST_REST_S, rests))
    pace = np.ones_like(t_s)
    for number, length_s in enumerate(lengths_s, 1):
        since_s = t_s - number * slot_s + length_s / 2
        pace -= raised_cosine(since_s + BRAKING_S, BRAKING_S)[0] - raised_cosine(since_s - length_s, BRAKING_S)[0]
    return (np.cumsum(pace) - 1.0) * float(t_s[1])
