import math
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, Le

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import TICKS_PER_CYCLE, fade, wave
from acquire.plan.tape import Floats

# At resonance a lightly damped load swings four times as far and as fast as its command.
RESONANCE_ROOM = 5.0
_MOST_SLOWED, _WANDERS_HZ = 0.25, (0.05, 0.3)


def chirp(
    station: Station,
    common: Common,
    *,
    f0_hz: Annotated[float, "The first frequency.", Gt(0)] = 0.5,
    f1_hz: Annotated[float | None, "The last; the same for a burst. Default 15, or less at a low rate.", Gt(0)] = None,
    duration_s: Annotated[float, "How long the sweep takes.", Ge(1)] = 20.0,
    sweep: Annotated[Literal["log", "linear"], "How the frequency changes."] = "log",
    wide: Annotated[bool, "By default end at 30 Hz, or as high as the rate allows, to find a resonance."] = False,
    seed: Annotated[int, "Other than 0, it shifts the phase and lets the frequency wander.", Ge(0), Le(2**31)] = 0,
) -> Plan:
    """Sweep the frequency, for inertia, delay and the frequency response."""
    f1_hz = f1_hz or (2 if wide else 1) * min(max(15.0, f0_hz), common.rate_hz / (2 * TICKS_PER_CYCLE))
    if max(f0_hz, f1_hz) * TICKS_PER_CYCLE > common.rate_hz:
        raise BadInput(f"A chirp to {max(f0_hz, f1_hz):g} Hz needs a --rate-hz of {TICKS_PER_CYCLE} times that.")
    low_rad, high_rad = station.span_rad(common.amplitude_rad or station.limits.amplitude_rad)
    centre_rad, size_rad = (high_rad + low_rad) / 2, (high_rad - low_rad) / 2
    size_rad /= 1.0 if common.amplitude_rad else RESONANCE_ROOM

    motion = Motion(common).hold("rest").go("approach", centre_rad, station.easy_speed_rad_s)
    t_s = motion.times(duration_s)
    share = t_s / duration_s
    if sweep == "log" and f0_hz != f1_hz:
        omega = math.tau * f0_hz * (f1_hz / f0_hz) ** share
        phase = (omega - omega[0]) * duration_s / math.log(f1_hz / f0_hz)
    else:
        omega = math.tau * (f0_hz + (f1_hz - f0_hz) * share)
        phase = (omega + omega[0]) / 2 * t_s
    if seed:
        phase, omega = _wandering(t_s, omega, seed)
    # The size tapers with frequency, toward a constant speed and then a constant acceleration.
    strain = np.hypot(omega / station.planned_speed_rad_s, omega**2 / station.max_accel_rad_s2 / 2) * RESONANCE_ROOM
    taper = 1 / np.hypot(1 / size_rad, strain)
    if common.amplitude_rad:  # A size that was asked for is the size at the lowest frequency.
        taper *= size_rad / taper.max()
    size = taper * fade(t_s, duration_s, min(duration_s / 4, 1.0))[0]
    position, velocity = wave(phase, omega, (size, np.gradient(size, t_s)))
    motion.add(Segment("chirp", centre_rad + position, velocity))
    return motion.go("return", 0.0, station.easy_speed_rad_s).hold("rest").plan()


def _wandering(t_s: Floats, omega: Floats, seed: int) -> tuple[Floats, Floats]:
    """The phase and the frequency. A fixed shift would not do: three sines of one frequency are never independent."""
    rng = np.random.RandomState(seed)  # This generator's numbers never change.
    first_rad, offset_rad = rng.uniform(0.0, math.tau, 2)
    omega = omega * (1 - _MOST_SLOWED / 2 * (1 + np.sin(math.tau * rng.uniform(*_WANDERS_HZ) * t_s + offset_rad)))
    return first_rad + np.r_[0.0, np.cumsum((omega[1:] + omega[:-1]) / 2 * np.diff(t_s))], omega
