"""The commands that would pin a term down, within what the station allows."""

import math

from acquire.model.term import Showing
from acquire.plan.station import Station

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


def showing(what: Showing, station: Station) -> str:
    """Training runs that show more of this."""
    train = f"{first_run('multisine', station)} --role train --duration-s 40 --repeat 3"
    wider = ", with a larger amplitude_rad if the mechanics allow" if _range_rad(station) < _WIDE_SWEEP_RAD else ""
    # At a rotor turn in 12 s, even the 128th harmonic is unaliased at the lowest rate.
    slow = _rounded_down(max(0.006, min(math.tau * station.output_per_rotor / 12, _top_speed_rad_s(station) / 2)))
    return {
        "speeds": train,
        "slow motion": f"{first_run('friction', station)} --speeds-rad-s {slow} --plateau-s 20 --repeat 3",
        "travel": f"{train} --speed-share 0.5{wider}",
        "high frequencies": f"{first_run('chirp', station)} --f0-hz 4 --wide --kp-scale 2 --repeat 3",
        "rests": f"{train} --speed-share 0.2 --rests 12",
        "load": f"mount a heavier load, and run: {everything(station)}",
        "a cold start": f"let the motor cool for an hour, and run: {everything(station)}",
    }[what]
