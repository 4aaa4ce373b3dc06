"""Parking a shaft: the one tape that ends away from where it began."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.bench.flags import JobFlags
from acquire.bench.job import Job
from acquire.bench.steps import Step, own_step
from acquire.errors import AcquireError, BadInput
from acquire.evidence.record import PARKING
from acquire.evidence.run import load_run
from acquire.plan import Common, Motion, Plan, Station
from acquire.plan.rack import find_rack
from acquire.plan.station_file import load_station
from acquire.protocol.board import Board
from acquire.safety.limits import resolution_of
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts
from acquire.workflows import probes
from acquire.workflows.explorer import Explorer
from acquire.workflows.scout import Scout, probe_step

_LEAST_RAD = 0.001
_ARRIVES_WITHIN_SHARE = 0.1
_OUTLINE = {"Plan": "move: out and back, further each time, to feel for a load; then the move itself"}


@dataclass(frozen=True)
class Parked:
    runs: list[Path]
    held_rad: float  # From where it began, as the motor let go.
    rests_rad: float
    tolerance_rad: float


def move(can_id: int, by_rad: float, flags: JobFlags, observer: Observer, interrupts: Interrupts) -> Parked:
    rack = find_rack(flags.stations)
    station = load_station(rack, can_id, flags.command_lines())
    _check(station, by_rad)

    job, parking = Job(flags, rack, observer), _parking(station, by_rad)
    steps = [probe_step(station, by_rad), parking]
    with job.opened(steps, interrupts):
        checked = job.check(steps)
        job.brief(parking, checked, _OUTLINE)
        board = checked[can_id].board
        explorer = Explorer(job, station, probes.step_rad(station, board))
        can_move = Scout(job, explorer, station, board, by_rad).feel_the_way()
        run = explorer.play(parking)[0] if can_move else load_run(job.paths[-1])
        held_rad = float(run.position_rad[np.isfinite(run.position_rad)][-1] - run.origin_rad)
        rests_rad, tolerance_rad = job.settle() if can_move else held_rad, _tolerance_rad(station, board, by_rad)
        if min(math.copysign(1.0, by_rad) * (at_rad - by_rad) for at_rad in (held_rad, rests_rad)) > tolerance_rad:
            remedy = flags.command_lines().motion("tune", "--can-id", can_id)
            raise AcquireError(
                f"The shaft went too far, by {rests_rad:+.3f} of {by_rad:+g} rad, and is limp. It jumps as it breaks "
                f"away, which stiffer gains would lessen. Run: {remedy}"
            )
    return Parked(job.paths, held_rad, rests_rad, tolerance_rad)


def _tolerance_rad(station: Station, board: Board, by_rad: float) -> float:
    """Never less than the encoder can tell."""
    resolution = resolution_of(station, board)
    unseen_rad = (resolution.coarse_step_rev or resolution.position_rev) * station.conversion.rad_per_rev
    return max(_ARRIVES_WITHIN_SHARE * abs(by_rad), unseen_rad, _LEAST_RAD)


def _parking(station: Station, to_rad: float) -> Step:
    def plan(common: Common) -> Plan:
        return probes.settled(Motion(common).hold("rest").go("move", to_rad, station.easy_speed_rad_s))

    return own_step("move", PARKING, station, plan, station.limits.cap_nm)


def _check(station: Station, by_rad: float) -> None:
    signs = {
        "load.pendulum": station.load.pendulum,
        "load.mass_kg": station.load.mass_kg,
        f'on_interrupt = "{station.on_interrupt}"': station.first_ctrl_c != "stop",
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
