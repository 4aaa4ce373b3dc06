import hashlib
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, Le

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Station
from acquire.plan.options import flag
from acquire.plan.tables.own_tape import own_plan
from acquire.plan.tables.tape_columns import ColumnFlags
from acquire.plan.textfile import read_text, suggest
from acquire.shipped import shipped

SPEEDS = ("slow", "medium", "fast")


def tape(
    station: Station,
    common: Common,
    *,
    speed: Annotated[Literal["slow", "medium", "fast"] | None, "Play one speed and not all three."] = None,
    tape: Annotated[str | None, "Play this frozen tape, such as pickplace."] = None,
    file: Annotated[Path | None, "Play your own CSV of time and position, or an evidence tape."] = None,
    time_column: Annotated[str | None, "With --file: the heading of the time."] = None,
    time_unit: Annotated[Literal["s", "ms"] | None, "With --file: the time's unit, if its heading has none."] = None,
    position_column: Annotated[str | None, "With --file: the heading of the position to play."] = None,
    position_unit: Annotated[
        Literal["rad", "mrad", "deg", "rev"] | None, "With --file: the position's unit, if its heading has none."
    ] = None,
    cycles: Annotated[
        int | None, "With --file: it is one cycle. Play it this many times, faded in and out.", Ge(1), Le(1000)
    ] = None,
) -> Plan:
    """Play frozen out-and-back moves at three speeds, or a tape of your own."""
    if sum(choice is not None for choice in (speed, tape, file)) > 1:
        raise BadInput("--speed, --tape and --file each choose what to play. Give one of them.")
    columns = ColumnFlags(time_column, time_unit, position_column, position_unit)
    if file:
        return own_plan(file, station, common, columns, cycles)
    for name, value in (asdict(columns) | {"cycles": cycles}).items():
        if value is not None:
            raise BadInput(f"{flag(name)} describes a table of your own. Give the table with --file, or leave it out.")
    reach_rad = station.free_sign * (common.amplitude_rad or station.limits.amplitude_rad)
    chosen = speed or tape
    return Plan(
        {name: frozen_motion(name, reach_rad, common).segments for name in (SPEEDS if chosen is None else [chosen])}
    )


def frozen_motion(name: str, reach_rad: float, common: Common) -> Motion:
    """One of `tapes/`: shapes of unit amplitude, which may never change."""
    folder = shipped("tapes")
    pins = (line.split() for line in read_text(folder / "SHA256SUMS").splitlines())
    pinned = {file.removesuffix(".toml"): digest for digest, file in pins}
    if name not in pinned:
        raise BadInput(f"--tape {name}: there is no such frozen tape. {suggest(name, pinned)}")
    path = folder / f"{name}.toml"
    text = read_text(path)
    if hashlib.sha256(text.encode()).hexdigest() != pinned[name]:
        raise BadInput(f"{path} is frozen, but was changed. Restore it, and play your own tape with --file.")
    motion = Motion(common)
    for piece in tomllib.loads(text)["segments"]:
        if "to" in piece:
            motion.move(piece["label"], piece["to"] * reach_rad, piece["duration_s"])
        else:
            motion.hold(piece["label"], piece["duration_s"])
    return motion
