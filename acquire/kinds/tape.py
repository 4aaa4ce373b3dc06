from pathlib import Path
from typing import Annotated, Literal

from acquire.errors import BadInput
from acquire.plan import Common, Plan, Station
from acquire.plan.frozen import frozen_motion
from acquire.plan.own_tape import own_plan

SPEEDS = ("slow", "medium", "fast")


def tape(
    station: Station,
    common: Common,
    *,
    speed: Annotated[Literal["slow", "medium", "fast"] | None, "Play one speed and not all three."] = None,
    tape: Annotated[str | None, "Play this frozen tape, such as pickplace."] = None,
    file: Annotated[Path | None, "Play your own CSV of time and position, or an evidence tape."] = None,
) -> Plan:
    """Play frozen out-and-back moves at three speeds, or a tape of your own."""
    if sum(choice is not None for choice in (speed, tape, file)) > 1:
        raise BadInput("--speed, --tape and --file each choose what to play. Give one of them.")
    if file:
        return own_plan(file, station, common)
    reach_rad = station.free_sign * (common.amplitude_rad or station.limits.amplitude_rad)
    chosen = speed or tape
    return Plan(
        {name: frozen_motion(name, reach_rad, common).segments for name in (SPEEDS if chosen is None else [chosen])}
    )
