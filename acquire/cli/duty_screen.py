"""What `acquire duty` shows."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from acquire.cli.output import Output
from acquire.duty.heating import RUINED_C
from acquire.duty.verdict import MOST_OUTSIDE_SHARE, Duty, Heat, Interval, MotorOnDuty
from acquire.scorecard.wording import figure
from acquire.twin.reach import beyond


def as_json(duty: Duty) -> dict[str, Any]:
    heat = dataclasses.asdict(duty.heat) if duty.heat else dict.fromkeys(Heat.__dataclass_fields__)
    return {key: value for key, value in vars(duty).items() if key not in ("demand", "curves", "heat")} | heat


def _duration(span_s: float | None) -> str:
    if span_s is None:
        return "never"
    return f"{span_s:.0f} s" if span_s < 100 else f"{span_s / 60:.{int(span_s < 600)}f} min"


def _degrees(value_c: float) -> str:
    return f"{'over ' * (value_c >= RUINED_C)}{value_c:.0f}"


def _in_words(found: Interval, words: Callable[[Any], str]) -> str:
    value, low, high = map(words, dataclasses.astuple(found))
    return value if low == high else f"{value} ({low} to {high})"


def failures(motor: MotorOnDuty, duty: Duty) -> Iterator[str]:
    if duty.overheats and duty.heat:
        yield f"reaches {motor.limit_c:g} °C after {_duration(duty.heat.time_to_limit_s.value)}"
    if duty.outside_share > MOST_OUTSIDE_SHARE:
        yield f"needs more torque or speed than the motor has for {duty.outside_share:.0%} of the time"


def remarks(motor: MotorOnDuty, duties: Sequence[Duty], *, is_counted: bool) -> Iterator[str]:
    saved, sources = motor.opened.saved, {duty.source for duty in duties}
    if "commands" in sources:
        yield "The commands were played on the bench's own load, at its angles. For a robot's load, give torques."
    if "torque" in sources and not is_counted:
        yield "The table's torques were taken as true ones. If a board logged them, give --board-torque."
    peaks = {
        "torque_nm": max(duty.peak_torque_nm for duty in duties),
        "speed_rad_s": max(duty.peak_speed_rad_s for duty in duties),
    }
    yield from filter(None, [beyond(saved, **peaks)])
    if saved.simulated:
        yield "The twin is of a simulated motor."
    for duty in duties:
        if duty.survives and duty.heat and (duty.heat.peak_winding_c.high or 0.0) >= motor.limit_c:
            yield f"{duty.joint} may yet reach the limit, which lies within its interval."


def show_duty(output: Output, motor: MotorOnDuty, duties: Sequence[Duty], notes: Sequence[str]) -> None:
    conditions, supply = motor.conditions, motor.supply
    sag = f" behind {supply['supply_ohm']:.2g} Ω" if supply["supply_ohm"] else ""
    given = f"{conditions.minutes:g} min at {conditions.ambient_c:g} °C, on {supply['supply_v']:.3g} V{sag}"
    output.say(f"{motor.opened.saved.name}: {given}", "bold")
    styles, rows, heat_rows = [{True: "", False: "red", None: "yellow"}[duty.survives] for duty in duties], [], []
    for duty in duties:
        lasting_nm = duty.heat.continuous_torque_nm if duty.heat else None
        figures = duty.rms_torque_nm, lasting_nm, duty.peak_torque_nm, duty.stall_torque_nm, duty.energy_j / 3600
        rows.append([f"{duty.outside_share:.1%}", *map(figure, figures), duty.joint])
        if heat := duty.heat:
            heat_rows.append(
                [
                    _in_words(heat.peak_winding_c, _degrees),
                    _in_words(heat.time_to_limit_s, _duration),
                    duty.joint,
                ]
            )
    output.table([">outside", ">RMS", ">keeps up", ">peak", ">at stall", ">Wh", "joint"], rows, styles)
    output.say("outside: of the torque-speed envelope. Torques are in N·m.\n", "dim")
    if heat_rows:
        output.table(["the winding, °C", f"until {motor.limit_c:g} °C", "joint"], heat_rows, styles)
        output.say("In brackets: the 95% interval, with the motor cooled as it was on the bench.", "dim")
    for note in notes:
        output.say(note, "yellow")
