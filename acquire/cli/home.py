"""`acquire home`: tell a board where its joint is."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any

from annotated_types import Ge, Le

from acquire.bench.flags import CanId, Hold, JobFlags, take
from acquire.cli.command import command
from acquire.cli.motion import watching
from acquire.cli.output import Output
from acquire.plan.rack import find_rack

if TYPE_CHECKING:
    from acquire.workflows.home import Touches


@command(JobFlags)
def home(
    output: Output,
    *,
    can_id: CanId,
    touches: Annotated[int, "How many times to find the stop.", Ge(3), Le(20)] = 3,
    hold: Hold = (),
    yes: Annotated[bool, "Set the position without asking, unless that moves a former home."] = False,
    **given: Any,
) -> None:
    """Touch the station's stop, and set the board's position from it. That lasts until the power is cut."""
    from acquire.bench.groups import held_stations
    from acquire.plan.station_file import load_station
    from acquire.workflows.home import home as home_joint

    def agrees(found: "Touches") -> bool:
        output.result |= dataclasses.asdict(found)
        output.say(
            f"{len(found.angles_rad)} touches lie within {found.spread_rad * 1e3:.2f} mrad. To put the stop at "
            f"{found.stop_rad:g} rad, every angle changes by {found.shift_rad:+.4f} rad.",
            "bold",
        )
        if found.moves_home:
            output.say("The board was homed elsewhere. Either that was wrong, or this is not the stop.", "yellow")
        return (yes and not found.moves_home) or output.confirm(f"Set the position of CAN {can_id}?")

    flags = take(JobFlags, given)
    rack, lines = find_rack(flags.stations), flags.command_lines()
    station = load_station(rack, can_id, lines)
    held = held_stations(station, hold, lambda other: load_station(rack, other, lines))
    output.result["homed"] = False
    with watching(output) as (screen, paths):
        homed = home_joint(station, held, touches, flags, rack, screen, output.catch_signals(), agrees)
        paths += homed.runs
    output.result |= {"homed": True, "rests_rad": homed.rests_rad}
    output.say(
        f"CAN {can_id} is homed until its power is cut. It rests at {homed.rests_rad:.4f} rad, and is limp.", "green"
    )
    lacking_rad = (station.limits.clearance_rad or 0.0) - abs(homed.rests_rad - homed.touches.stop_rad)
    if lacking_rad > 0:
        move = lines.motion("move", "--can-id", can_id, "--by-rad", f"{station.free_sign * (lacking_rad + 0.01):.2f}")
        output.say(f"That is nearer to the stop than limits.clearance_rad. Before a run, park it: {move}", "yellow")
