"""From stations to twins, under one lock: record, fit, choose what to run next, and only at the end test."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

from acquire.bench.job import Job
from acquire.bench.resume import Remainder, remainder
from acquire.bench.steps import Step
from acquire.errors import BadInput
from acquire.identify.fit import FreshFit
from acquire.kinds.multisine import SPEED_ROOM
from acquire.plan.station import MAX_RATE_HZ, Station
from acquire.planner.experiments import Experiment
from acquire.planner.limits import GAINS
from acquire.protocol.frames import WATCHDOG_S
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts
from acquire.twin.schema import MotorKey
from acquire.workflows.rounds import CAMPAIGN, Request, Rounds, step_of
from acquire.workflows.tune import RISING_GAINS, check_it_can_be_saved, with_gentle_gains


def identify(
    request: Request, observer: Observer, interrupts: Interrupts
) -> tuple[list[Path], dict[MotorKey, list[FreshFit]]]:
    """The runs that were made, and each motor's fits, round by round."""
    for station in (station for station in request.held if not station.gains):
        raise BadInput(
            f"Station {station.can_id} has no gains to be held with. "
            f"Support the limb or hold the rest of it, and run: acquire tune --can-id {station.can_id}"
        )
    for station in (station for station in request.stations if not station.gains):
        check_it_can_be_saved(station, request.rack, dry_run=request.flags.dry_run)
    # One rate must serve them all, and the experiments are rehearsed at it.
    slowest_hz = min((station.rate_hz for station in request.held), default=MAX_RATE_HZ)
    stations = [dataclasses.replace(station, rate_hz=min(station.rate_hz, slowest_hz)) for station in request.stations]
    request = dataclasses.replace(request, stations=stations)
    outlines = [_outline(station, request.held) for station in request.stations]
    earlier = Remainder([], {}, [], set())
    if request.resume:
        earlier = remainder(outlines, request.folder, dry_run=request.flags.dry_run, tunes=True)
    job = Job(request.flags, request.rack, observer, earlier.last_runs)
    began = earlier.attempt[0]["campaign"]["began"] if earlier.attempt else time.time()
    motors = [Rounds(job, request, station, began, earlier, interrupts) for station in request.stations]
    with job.opened(outlines, interrupts):
        checked = job.check(outlines)
        for outline, station in zip(outlines, request.stations, strict=True):
            job.brief(outline, checked, _facts(station, request))
        for motor in motors:
            motor.identify(checked[motor.key[0]])
    return job.paths, {motor.key: motor.fits for motor in motors}


def _outline(station: Station, held: Sequence[Station]) -> Step:
    """Stands for every run to come: the whole travel, the whole speed, and a release if there can be one."""
    planned = station if station.gains else with_gentle_gains(station)
    kinds = ["gravity", "multisine", *(["swing"] if station.can_swing else [])]
    steps = [step_of(Experiment(kind, {}), planned, held, 0.0, 0) for kind in kinds]
    lead, *partners = (
        dataclasses.replace(axis, runs={step.kind: step.axes[at].runs[""] for step in steps})
        for at, axis in enumerate(steps[0].axes)
    )
    return dataclasses.replace(lead, kind=CAMPAIGN, partners=tuple(partners))


def _facts(station: Station, request: Request) -> dict[str, str]:
    top_rad_s = station.planned_speed_rad_s * (SPEED_ROOM if station.gains and not request.goes_to_limits else 1.0)
    in_turn = f" for each of {len(request.stations)} motors in turn" if len(request.stations) > 1 else ""
    plan = f"identify: rounds of runs for up to {request.most_s / 60:g} min{in_turn}, plus any cooling"
    within = f", within {station.limits.clearance_rad:g} rad of clearance" if station.limits.clearance_rad else ""
    facts = {
        "Plan": f"{plan}. It STARTS AGAIN after each fit",
        "Peak speed": f"up to {top_rad_s:.2f} rad/s; the limit is {station.limits.max_speed_rad_s:g}",
        "If the host dies": f"it runs on for up to {top_rad_s * WATCHDOG_S:.3f} rad{within}, and is not held",
    }
    if request.goes_to_limits:
        facts["At the limits"] = f"up to the whole cap and {max(GAINS):g}× the gains. The motor MAY GET HOT"
    return facts if station.gains else facts | {"Gains": f"{RISING_GAINS}. The station's file gets what tune finds"}
