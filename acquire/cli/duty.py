"""`acquire duty`: whether a motor will survive a gait."""

import collections
import dataclasses
import functools
import math
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le

from acquire.bench.flags import take
from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.cli.progress import progress
from acquire.data.import_flags import TableFlags
from acquire.errors import AcquireError, BadInput
from acquire.extras import needing

_MOST_JOINTS, _USUAL_MIN, _MOST_MIN = 64, 10, 240
_STATIONS = "For position commands. Default: the station's."


@command(TableFlags, paths=("TWIN GAIT...", "A file of a scorecard's identified/, and then the gait's tables."))
def duty(
    output: Output,
    *paths: Path,
    minutes: Annotated[
        float | None, "How long it is repeated for. Default: 10, or a longer table's length.", Gt(0), Le(_MOST_MIN)
    ] = None,
    ambient_c: Annotated[float, "The air around the motor.", Ge(-40), Le(150)] = 25.0,
    supply_v: Annotated[float | None, "With no load. Default: the bench's.", Ge(5), Le(100)] = None,
    supply_ohm: Annotated[float | None, "Of the supply and its wires. Default: the bench's.", Ge(0), Le(100)] = None,
    limit_c: Annotated[float | None, "The winding's limit. Default: the station's.", Gt(0), Le(250)] = None,
    board_torque: Annotated[bool, "The table's torques are a board's readings, and not true ones."] = False,
    kp_nm_rad: Annotated[float | None, f"The board's stiffness. {_STATIONS}", Ge(0)] = None,
    kd_nm_s_rad: Annotated[float | None, f"The board's damping. {_STATIONS}", Ge(0)] = None,
    cap_nm: Annotated[float | None, "The board's cap. Default: the station's for commands, else none.", Gt(0)] = None,
    out: Annotated[Path, "A folder for the picture, or its file as .png or .svg."] = Path("plots"),
    **given: Any,
) -> None:
    """Say whether a motor would survive a gait: its torque at speed, its heat, and its energy."""
    if len(paths) < 2:
        raise BadInput("Give a twin and then a gait, as in: acquire duty scorecard/identified/can14.json trot.csv")
    with needing("analysis"):
        from acquire.cli.duty_screen import as_json, failures, remarks, show_duty
        from acquire.data.tables.gait import read_gaits
        from acquire.duty.picture import draw_duty
        from acquire.duty.verdict import Conditions, MotorOnDuty
        from acquire.export.opened import OpenedTwin
    from acquire.review.outputs import Destination

    tables = {path: read_gaits(path, take(TableFlags, given)) for path in paths[1:]}
    gaits = [gait for own, _ in tables.values() for gait in own]
    if len(gaits) > _MOST_JOINTS:
        raise BadInput(f"These tables hold {len(gaits)} joints, and {_MOST_JOINTS} is the most. Give fewer at a time.")
    longest_min = max(gait.t_s[-1] for gait in gaits) / 60
    minutes = minutes or min(max(_USUAL_MIN, math.ceil(longest_min)), _MOST_MIN)
    gains = {"kp_nm_rad": kp_nm_rad, "kd_nm_s_rad": kd_nm_s_rad, "cap_nm": cap_nm}
    conditions = Conditions(
        minutes=minutes,
        ambient_c=ambient_c,
        supply_v=supply_v,
        supply_ohm=supply_ohm,
        limit_c=limit_c,
        board_torque=board_torque,
        **gains,
    )
    motor, ending = MotorOnDuty(OpenedTwin(paths[0]), conditions), ".svg" if out.suffix.lower() == ".svg" else ".png"
    destination, counts, duties = Destination(out, ending, 1), collections.Counter(gait.name for gait in gaits), []
    with progress(output) as on_progress:
        for number, gait in enumerate(gaits):
            on_progress(f"Playing {gait.name}", number / len(gaits))
            name = gait.name if counts[gait.name] < 2 else f"{gait.path}:{gait.name}"
            duties.append(motor.duty(dataclasses.replace(gait.until(60 * minutes), name=name)))
        on_progress("Drawing", 1.0)
        picture = destination.write(
            f"duty_{paths[0].stem}_{paths[1].stem}", [], functools.partial(draw_duty, duties, motor.limit_c, ending[1:])
        )
    notes = [
        f"{path}: these columns were not read: {', '.join(unread)}." for path, (_, unread) in tables.items() if unread
    ]
    notes += (
        [f"Only the first {minutes:g} of {longest_min:.3g} min were played."] if longest_min > 1.01 * minutes else []
    )
    notes += remarks(motor, duties, is_counted=board_torque or all(gait.is_from_a_board for gait in gaits))
    verdicts = {duty.survives for duty in duties}
    output.result |= {"minutes": minutes, "ambient_c": ambient_c, "limit_c": motor.limit_c, **motor.supply}
    output.result |= {"survives": False if False in verdicts else None if None in verdicts else True}
    output.result |= {"joints": list(map(as_json, duties)), "notes": notes, "files": [{"path": picture}]}
    show_duty(output, motor, duties, notes)
    output.say(f"Picture: {picture}")
    if failed := [f"{duty.joint} {' and '.join(failures(motor, duty))}." for duty in duties if duty.survives is False]:
        raise AcquireError("\n".join(["The motor would NOT survive this gait.", *failed]))
    if None in verdicts:
        raise motor.lack("winding_rth", "its heat")
    output.say(f"The motor would survive {minutes:g} min of this gait.", "bold green")
