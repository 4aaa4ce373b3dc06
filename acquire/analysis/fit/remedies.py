"""The commands that would pin a term down, within what the station allows."""

import math

from acquire.plan.station import Station
from acquire.safety.tape_checks import MAX_GAIN_SCALE

_WIDE_SWEEP_RAD = 2.0
_PLATEAU_AND_RAMP_S = 1.4  # With a tenth to spare, the shortest that `friction` plays.

RIGHT_LOAD = (
    "give mass_kg in kilograms and arm_m in metres in the station's file, and score the same runs again. "
    "If both are right, check frame.output_per_board and the motor's calibration"
)


def _range_rad(station: Station) -> float:
    low_rad, high_rad = station.span_rad(station.limits.amplitude_rad)
    return high_rad - low_rad


def _rounded_down(value: float) -> str:
    step = 10 ** (math.floor(math.log10(value)) - 1)
    return f"{math.floor(value / step) * step:.2g}"


def _top_speed_rad_s(station: Station) -> float:
    by_travel_rad_s = math.inf if station.limits.continuous else _range_rad(station) / _PLATEAU_AND_RAMP_S
    return min(by_travel_rad_s, 0.8 * station.planned_speed_rad_s, station.max_accel_rad_s2 / 8)


def first_run(kind: str, station: Station) -> str:
    return f"acquire {kind} --can-id {station.can_id}"


def everything(station: Station) -> str:
    return first_run("campaign characterise", station)


def more_gravity(station: Station) -> str:
    wider = ", with a larger amplitude_rad if the mechanics allow" if _range_rad(station) < _WIDE_SWEEP_RAD else ""
    return f"{first_run('gravity', station)} --sweeps 6{wider}"


def more_speeds(station: Station) -> str:
    """The two ends of the range say the most about a slope."""
    top_rad_s = _top_speed_rad_s(station)
    speeds = ",".join(_rounded_down(share * top_rad_s) for share in (0.15, 1.0, 1.0, 1.0))
    return f"{first_run('friction', station)} --speeds-rad-s {speeds} --repeat 8"


def smoother_sliding(station: Station) -> str:
    speeds = ",".join(_rounded_down(share * _top_speed_rad_s(station)) for share in (0.5, 0.75, 1.0))
    return f"{first_run('friction', station)} --speeds-rad-s {speeds} --kp-scale {MAX_GAIN_SCALE / 2:g} --repeat 3"


def more_ripple(station: Station) -> str:
    # At a rotor turn in 12 s, even the 128th harmonic is unaliased at the lowest rate.
    slow_rad_s = math.tau * station.output_per_rotor / 12
    speed = _rounded_down(max(0.006, min(slow_rad_s, _top_speed_rad_s(station) / 2)))
    return f"{first_run('friction', station)} --speeds-rad-s {speed} --plateau-s 20 --repeat 3"


def harder_chirp(station: Station) -> str:
    return f"{first_run('chirp', station)} --f0-hz 4 --f1-hz 25 --rate-hz 1000 --kp-scale 2 --repeat 3"
