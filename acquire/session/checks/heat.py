"""Whether a board and its motor are cool enough to start, and whether the motor's thermistor can be believed."""

import math
from collections.abc import Iterator

from acquire.bus.board import Watch
from acquire.errors import Finding
from acquire.plan.station import Station
from acquire.protocol.board import Board
from acquire.safety.guards import OPEN_THERMISTOR_C
from acquire.safety.limits import max_motor_temperature_c
from acquire.safety.winding import Winding

HEAT_HEADROOM_C = 5.0
_SHORTED_C = 150.0  # The board's table ends just above this.
# A board that has worked may be far warmer than its motor. It cannot make the motor colder than the room.
_MOST_UNDER_BOARD_C, _COOL_ROOM_C = 20.0, 15.0


def heat_findings(station: Station, board: Board, watch: Watch, headroom_c: float) -> Iterator[Finding]:
    """The motor needs no more headroom than takes it down to where the board may start."""
    board_limit_c = station.limits.max_temperature_c
    is_believed = not any(thermistor_findings(board, watch))
    for what, field, limit_c in (
        ("board", "temperature_c", board_limit_c),
        ("motor", "motor_temperature_c", max_motor_temperature_c(station, board) if is_believed else None),
    ):
        if limit_c is None:
            continue
        start_c = min(max(limit_c, board_limit_c) - headroom_c, limit_c - min(headroom_c, HEAT_HEADROOM_C))
        if (reading_c := watch.median(field)) > start_c:
            message = (
                f"The {what} is at {reading_c:.1f} °C. With limits.max_{field} at {limit_c:g}, "
                f"it may start at {start_c:g} °C at most."
            )
            yield Finding("temperature", message, "Let it cool.")


def winding_findings(winding: Winding, watch: Watch, until_c: float) -> Iterator[Finding]:
    read_c = watch.median("motor_temperature_c") if winding.has_thermistor else math.nan
    for now_c, by in ((read_c, ""), (winding.estimate_c(watch.ended_s), " by its resistance")):
        if now_c > until_c:
            remedy = "Cool it, or raise limits.max_motor_temperature_c if the motor can bear more."
            yield Finding("temperature", f"The winding is at {now_c:.0f} °C{by}.", remedy)


def thermistor_findings(board: Board, watch: Watch) -> Iterator[Finding]:
    if not board.has_motor_sensor:
        return
    motor_c, board_c = watch.median("motor_temperature_c"), watch.median("temperature_c")
    if motor_c <= OPEN_THERMISTOR_C:
        cause, remedy = "it is open, or absent", "Check its wires"
    elif motor_c >= _SHORTED_C:
        cause, remedy = "it is shorted, unless the motor is really that hot", "Check its wires"
    elif motor_c < min(board_c - _MOST_UNDER_BOARD_C, _COOL_ROOM_C):
        cause = f"the board is at {board_c:.1f} °C, so its resistance is not the one that the board takes it for"
        remedy = "Set servo.motor_thermistor_ohm to its resistance at 25 °C"
    else:
        return
    message = f"The motor's thermistor reads {motor_c:.1f} °C: {cause}. It protects nothing."
    yield Finding("thermistor", message, f"{remedy}. If the motor has none, set servo.enable_motor_temperature to 0.")
