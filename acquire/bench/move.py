"""Parking a shaft: the one tape that ends away from where it began."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.bench.flags import JobFlags
from acquire.bench.job import Job
from acquire.bench.steps import own_step
from acquire.errors import BadInput
from acquire.evidence.record import PARKING
from acquire.evidence.run import load_run
from acquire.plan import Common, Motion, Plan, Station
from acquire.plan.rack import find_rack
from acquire.plan.station_file import load_station
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts

_LEAST_RAD = 0.001


@dataclass(frozen=True)
class Parked:
    runs: list[Path]
    held_rad: float  # From where it began, as the motor let go.
    rests_rad: float


def move(can_id: int, by_rad: float, flags: JobFlags, observer: Observer, interrupts: Interrupts) -> Parked:
    rack = find_rack(flags.stations)
    station = load_station(rack, can_id, flags.command_lines())
    _check(station, by_rad)

    def plan(common: Common) -> Plan:
        return Motion(common).hold("rest").go("move", by_rad, station.easy_speed_rad_s).hold("parked").plan()

    job, steps = Job(flags, rack, observer), [own_step("move", PARKING, station, plan, station.limits.cap_nm)]
    with job.opened(steps, interrupts):
        (path,) = job.play(steps)
        rests_rad = job.settle()
    run = load_run(path)
    return Parked([path], float(run.position_rad[np.isfinite(run.position_rad)][-1] - run.origin_rad), rests_rad)


def _check(station: Station, by_rad: float) -> None:
    signs = {
        "load.pendulum": station.load.pendulum,
        "load.mass_kg": station.load.mass_kg,
        'on_interrupt = "lower"': station.on_interrupt == "lower",
    }
    if key := next((key for key, is_set in signs.items() if is_set), None):
        raise BadInput(
            f"Station {station.can_id} has a load that would fall once the move ends and the motor goes limp ({key}). "
            "Move it by hand, or take the load off and say so in the station."
        )
    if station.limits.clearance_rad and station.limits.side == "both":
        raise BadInput(
            f"Station {station.can_id} has a limits.clearance_rad, which counts from where the shaft rests, and would "
            "be wrong after a move. Give the obstacles' places as limits.window_rad instead."
        )
    low_rad, high_rad = station.span_rad(station.limits.amplitude_rad)
    if abs(by_rad) < _LEAST_RAD or not low_rad <= by_rad <= high_rad:
        raise BadInput(
            f"--by-rad {by_rad:g}: limits.amplitude_rad and limits.side let station {station.can_id} move by "
            f"{low_rad:g} to {high_rad:g} rad, and by {_LEAST_RAD:g} at least. Go further in several moves."
        )
