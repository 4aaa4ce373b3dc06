"""Parking a shaft: the one tape that ends away from where it began, and the probes that show it will stay there."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.bench.flags import JobFlags
from acquire.bench.job import Job
from acquire.bench.steps import Step, own_step
from acquire.errors import AcquireError, BadInput, Refused
from acquire.evidence.record import PARKING
from acquire.evidence.run import load_run
from acquire.plan import Common, Motion, Plan, Station
from acquire.plan.rack import find_rack
from acquire.plan.station_file import load_station
from acquire.protocol.board import Board
from acquire.session.events import Learned, Observer
from acquire.session.host.signals import Interrupts
from acquire.workflows import probes
from acquire.workflows.estimates import Hold, Trace, hold_at_the_end

_LEAST_RAD = 0.001
_FIRST_REACH_RAD = 0.12  # At most.
_GROWTH, _WARY_GROWTH = 3.0, 2.0
_STILL_GROWING = 1.5  # Over the wary growth, a weight or a spring grows by more than this, and cogging does not.
_HEAVY_SHARE = 0.25  # Of the cap.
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

    job, outline = Job(flags, rack, observer), _parking(station, by_rad)
    steps = [_probe(station, by_rad), outline]
    with job.opened(steps, interrupts):
        checked = job.check(steps)
        job.brief(outline, checked, _OUTLINE)
        board = checked[can_id].board
        # Friction leaves the shaft behind its command, so the command goes on by as much.
        low_rad, high_rad = station.span_rad(station.limits.amplitude_rad)
        wanted_rad = min(max(by_rad + _feel_the_way(job, station, board, by_rad), low_rad), high_rad)
        parking = _parking(station, wanted_rad)
        try:
            job.check([parking])
        except Refused:  # A window or a bound leaves no room for that.
            parking = outline
        (path,) = job.play([parking], briefed=True)
        rests_rad = job.settle()
    run = load_run(path)
    held_rad = float(run.position_rad[np.isfinite(run.position_rad)][-1] - run.origin_rad)
    tolerance_rad = max(_ARRIVES_WITHIN_SHARE * abs(by_rad), probes.step_rad(station, board))
    return Parked(job.paths, held_rad, rests_rad, tolerance_rad)


def _parking(station: Station, to_rad: float) -> Step:
    def plan(common: Common) -> Plan:
        return Motion(common).hold("rest").go("move", to_rad, station.easy_speed_rad_s).hold("parked").plan()

    return own_step("move", PARKING, station, plan, station.limits.cap_nm)


def _probe(station: Station, far_rad: float) -> Step:
    def plan(common: Common) -> Plan:
        return probes.sweep(station, common, far_rad)

    return own_step("probe", PARKING, station, plan, station.limits.cap_nm)


def _feel_the_way(job: Job, station: Station, board: Board, by_rad: float) -> float:
    """Every probe comes back before it lets go. The last goes all the way, since a cable may tighten only there.

    Returns by how much that one fell short.
    """
    whole_rad, least_rad = abs(by_rad), probes.least_reach_rad(station, board)
    reach_rad = whole_rad
    while reach_rad > _FIRST_REACH_RAD and reach_rad / _GROWTH >= least_rad:
        reach_rad /= _GROWTH
    slipping: Hold | None = None
    while True:
        is_last = reach_rad > whole_rad - _LEAST_RAD
        step = _probe(station, far_rad := by_rad if is_last else math.copysign(reach_rad, by_rad))
        trace = Trace.of(load_run(job.play([step], briefed=True)[0]), step.distinct_tapes[0])
        hold = hold_at_the_end(trace) if trace.has_moved(probes.step_rad(station, board)) else None
        found = f"friction {hold.friction_nm:.2g} N·m, load {abs(hold.load_nm):.2g} N·m" if hold else "the shaft stands"
        job.tell(Learned(f"{far_rad:+.3f} rad and back: {found}."))
        if hold and hold.slips and (is_last or _is_a_weight(hold, slipping, station)):
            raise _would_fall(hold, far_rad)
        if is_last:
            return by_rad - trace.furthest_rad if hold else 0.0
        slipping = hold if hold and hold.slips else None
        reach_rad *= _WARY_GROWTH if slipping else _GROWTH


def _is_a_weight(hold: Hold, nearer: Hold | None, station: Station) -> bool:
    """Cogging can outpull the friction here and there too, and says nothing of the place where the shaft is going."""
    is_growing = nearer is not None and hold.load_nm / nearer.load_nm > _STILL_GROWING
    return is_growing or abs(hold.load_nm) > _HEAVY_SHARE * station.limits.cap_nm


def _would_fall(hold: Hold, at_rad: float) -> AcquireError:
    return AcquireError(
        f"The shaft would not stay once the motor is limp: at {at_rad:+.3f} rad a load of {abs(hold.load_nm):.2g} N·m "
        f"pulls on it, and its friction is {hold.friction_nm:.2g} N·m. It was taken back to where it began. "
        "Support the load and move it by hand, or take it off. If it hangs freely, say so with load.pendulum."
    )


def _check(station: Station, by_rad: float) -> None:
    signs = {
        "load.pendulum": station.load.pendulum,
        "load.mass_kg": station.load.mass_kg,
        f'on_interrupt = "{station.on_interrupt}"': station.on_interrupt != "stop",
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
