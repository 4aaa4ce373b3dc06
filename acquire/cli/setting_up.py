"""The commands that move a motor to set its station up: `move` and `tune`."""

import functools
from typing import TYPE_CHECKING, Annotated, Any

from acquire.bench.flags import CanId, JobFlags, take
from acquire.cli.command import command
from acquire.cli.motion import watching
from acquire.cli.output import Output
from acquire.errors import AcquireError, Finding, Refused
from acquire.plan.options import ONLY_ONCE
from acquire.plan.rack import Rack, find_rack
from acquire.plan.station import Station

if TYPE_CHECKING:
    from acquire.cli.screen import RunScreen
    from acquire.session.events import Event
    from acquire.workflows.tune import Tuning

_SHORT_SHARE = 0.1
_SETTLES_WITHIN_RAD = 0.02


@command(JobFlags)
def move(
    output: Output,
    *,
    can_id: CanId,
    by_rad: Annotated[float, "How far, at the joint output. It may be negative.", ONLY_ONCE],
    **given: Any,
) -> None:
    """Park a shaft elsewhere: one slow move, under every guard. The motor is then limp."""
    from acquire.bench.move import move as move_shaft

    flags = take(JobFlags, given)
    with watching(output) as (screen, paths):
        parked = move_shaft(can_id, by_rad, flags, screen, output.catch_signals())
        paths += parked.runs
    output.result["moved_rad"] = parked.rests_rad
    if not abs(parked.rests_rad - parked.held_rad) <= max(_SHORT_SHARE * abs(by_rad), _SETTLES_WITHIN_RAD):
        raise AcquireError(
            f"The shaft was let go at {parked.held_rad:+.3f} rad, and was then seen at {parked.rests_rad:+.3f}. "
            "If a load pulls it, it cannot be parked: say so in the station, with load.pendulum."
        )
    output.say(f"The shaft moved by {parked.rests_rad:+.3f} of {by_rad:+g} rad, and is limp.", "bold")
    if abs(parked.rests_rad - by_rad) > _SHORT_SHARE * abs(by_rad):
        remedy = flags.command_lines().motion("tune", "--can-id", can_id)
        output.say(f"If it is free, its gains are too soft for its friction. Find better ones: {remedy}", "yellow")


@command(JobFlags)
def tune(
    output: Output, *, can_id: CanId, yes: Annotated[bool, "Write the station without asking."] = False, **given: Any
) -> None:
    """Find a station's gains, breakaway torque and rate, from small probes within its limits."""
    from acquire.bench.station_edit import tuned_values, write_tuned
    from acquire.plan.station_file import load_station

    flags = take(JobFlags, given)
    rack = find_rack(flags.stations)
    station = load_station(rack, can_id, flags.command_lines())
    tuning = _tuned(output, station, flags, rack)
    before, after, path = tuned_values(station), tuned_values(tuning.station), rack.path(can_id)
    output.result |= {"station": path, "before": before, "after": after, "written": False, "next": None}
    output.result |= {"friction_nm": tuning.sliding.friction_nm, "inertia_kg_m2": tuning.sliding.inertia_kg_m2}
    output.table(["", ">before", ">after"], [(key, _shown(before[key]), _shown(after[key])) for key in after])
    output.say(f"The trial's tracking error is {tuning.error_rad / tuning.amplitude_rad:.1%} of its amplitude.", "bold")
    if not tuning.suits_the_file(station, rack, dry_run=flags.dry_run):
        output.say(f"These gains suit the simulator, so {path} is left as it is.", "yellow")
        return
    if not (yes or output.confirm(f"Write them to {path}?")):
        raise Refused(Finding("not_written", f"{path} was left as it is.", "Answer y on a terminal, or give --yes."))
    write_tuned(path, station, tuning.station, simulated=tuning.board.simulated)
    smaller = ("--amplitude-rad", tuning.amplitude_rad) if tuning.amplitude_rad < station.limits.amplitude_rad else ()
    output.result |= {"written": True, "next": flags.command_lines().motion("tape", "--can-id", can_id, *smaller)}
    output.say(f"Wrote {path}. Next: {output.result['next']}", "green")


def _shown(value: float | None) -> str:
    return "not set" if value is None else f"{value:g}"


def _tuned(output: Output, station: Station, flags: JobFlags, rack: Rack) -> "Tuning":
    from acquire.workflows.tune import tune as tune_station

    with watching(output) as (screen, paths):
        tuning = tune_station(
            station, flags, rack, functools.partial(observe_rounds, output, screen), output.catch_signals()
        )
        paths += tuning.runs
    return tuning


def observe_rounds(output: Output, screen: "RunScreen", event: "Event") -> None:
    """A probe that stands or lags has done its job, so it gets a line and no verdict."""
    from acquire.cli.summary import run_entry
    from acquire.session.events import RunEnded
    from acquire.workflows.tune import Learned

    match event:
        case Learned(words):
            output.say(words)
        case RunEnded(path) if (run := run_entry(path))["kind"] == "tune" and not run["abort"]:
            screen.end_run(path)
        case _:
            screen(event)
