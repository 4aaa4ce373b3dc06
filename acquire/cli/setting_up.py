"""The commands that move a motor to set its station up: `move` and `tune`."""

import functools
from typing import TYPE_CHECKING, Annotated, Any

from acquire.bench.flags import CanId, Hold, JobFlags, take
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

_PROBES = ("tune", "probe")  # Kinds.


@command(JobFlags)
def move(
    output: Output,
    *,
    can_id: CanId,
    by_rad: Annotated[float, "How far, at the joint output. It may be negative.", ONLY_ONCE],
    **given: Any,
) -> None:
    """Park a shaft elsewhere: slowly, under every guard, and only where it will stay. The motor is then limp."""
    from acquire.workflows.move import move as move_shaft

    flags = take(JobFlags, given)
    try:
        with watching(output) as (screen, paths):
            observer = functools.partial(observe_rounds, output, screen)
            parked = move_shaft(can_id, by_rad, flags, observer, output.catch_signals())
            paths += parked.runs
    finally:  # A move is one run: the one that decided how it ended.
        output.result |= {"probes": output.result["runs"][:-1], "runs": output.result["runs"][-1:]}
    output.result["moved_rad"] = parked.rests_rad
    moved = f"The shaft moved by {parked.rests_rad:+.3f} of {by_rad:+g} rad, and is limp."
    if abs(parked.rests_rad - by_rad) <= parked.tolerance_rad:
        output.say(moved, "bold")
    elif abs(parked.held_rad - by_rad) <= parked.tolerance_rad:
        raise AcquireError(
            f"The shaft was let go at {parked.held_rad:+.3f} rad, and was then seen at {parked.rests_rad:+.3f}. "
            "Something moved it, such as cogging or a hand. Look at where it stands before the next command."
        )
    else:
        remedy = flags.command_lines().motion("tune", "--can-id", can_id)
        raise AcquireError(
            f"{moved} It is blocked, or its gains are too soft for its friction. If it is free, run: {remedy}"
        )


@command(JobFlags)
def tune(
    output: Output,
    *,
    can_id: CanId,
    hold: Hold = (),
    yes: Annotated[bool, "Write the station without asking."] = False,
    **given: Any,
) -> None:
    """Find a station's gains, breakaway torque, acceleration and rate, from small probes within its limits."""
    from acquire.bench.groups import held_stations
    from acquire.bench.station_edit import tuned_values, write_tuned
    from acquire.plan.station_file import load_station

    flags = take(JobFlags, given)
    rack = find_rack(flags.stations)
    station = load_station(rack, can_id, flags.command_lines())
    held = held_stations(station, hold, lambda other: load_station(rack, other, flags.command_lines()))
    tuning = _tuned(output, station, held, flags, rack)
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
    holding = ("--hold", ",".join(str(other.can_id) for other in held)) if held else ()
    next_command = flags.command_lines().motion("tape", "--can-id", can_id, *smaller, *holding)
    output.result |= {"written": True, "next": next_command}
    output.say(f"Wrote {path}. Next: {output.result['next']}", "green")


def _shown(value: float | None) -> str:
    return "not set" if value is None else f"{value:g}"


def _tuned(output: Output, station: Station, held: list[Station], flags: JobFlags, rack: Rack) -> "Tuning":
    from acquire.workflows.tune import tune as tune_station

    with watching(output) as (screen, paths):
        observer = functools.partial(observe_rounds, output, screen)
        tuning = tune_station(station, flags, rack, observer, output.catch_signals(), held)
        paths += tuning.runs
    return tuning


def observe_rounds(output: Output, screen: "RunScreen", event: "Event") -> None:
    """A probe that stands or lags has done its job, so it gets a line and no verdict."""
    from acquire.cli.summary import run_entry
    from acquire.session.events import Learned, RunEnded

    match event:
        case Learned(words):
            output.say(words)
        case RunEnded(path) if (run := run_entry(path))["kind"] in (*_PROBES, "hold") and not run["abort"]:
            screen.end_run(path)
        case _:
            screen(event)
