"""Whether the supply suits the station and the board. No remedy here goes above what the board is rated for."""

import math
from collections.abc import Iterator

from acquire.errors import Finding
from acquire.plan.station import Station
from acquire.protocol import firmware
from acquire.protocol.board import Board

_MARGIN_V = 3  # From the supply to flux braking, and from there to the trip.
_LEAST_MARGIN_V = 1.0
_MOST_OVERVOLTAGE_V = 8.0


def _braking_v(board: Board) -> float:
    """Braking pushes the supply's voltage up, until here the board starts to burn the energy in the motor."""
    by_margin_v = board.setting("servo.max_voltage") - board.setting("servo.flux_brake_margin_voltage")
    return board.setting("servo.flux_brake_min_voltage") if math.isnan(by_margin_v) else by_margin_v


def _highest_trip_v(board: Board) -> float:
    """Of a board that does not tell its family, we know only that lowering the trip does no harm."""
    lowest_v, highest_v = firmware.FACTORY_MAX_VOLTAGES_V
    if board.family:
        return firmware.factory_max_voltage_v(board.family, board.hardware_revision)
    return min(max(lowest_v, board.setting("servo.max_voltage")), highest_v)


def _settings_for(board: Board, supply_v: float) -> tuple[str, ...]:
    """Nothing, where the board is not rated for this supply with its margins."""
    braking_v = round(supply_v) + _MARGIN_V
    if not braking_v + _MARGIN_V <= _highest_trip_v(board):
        return ()
    by_margin = "servo.flux_brake_margin_voltage" in board.settings
    braking = f"margin_voltage {_MARGIN_V}" if by_margin else f"min_voltage {braking_v}"
    return f"conf set servo.max_voltage {braking_v + _MARGIN_V}", f"conf set servo.flux_brake_{braking}"


def _lower_the_supply(board: Board, supply_v: float) -> str:
    ceilings_v = (_braking_v(board), board.setting("servo.max_voltage"), _highest_trip_v(board) - _MARGIN_V)
    remedy = f"Lower the supply to {min(v for v in ceilings_v if v == v) - _MARGIN_V:.0f} V."
    return f"{remedy} Or else set the board for this supply, as below." if _settings_for(board, supply_v) else remedy


def board_supply_findings(board: Board, supply_v: float) -> Iterator[Finding]:
    """What refuses a run."""
    trip_v, braking_v = board.setting("servo.max_voltage"), _braking_v(board)
    if supply_v > trip_v:
        code, problem = "voltage", f"over servo.max_voltage, {trip_v:g} V"
    elif supply_v > _highest_trip_v(board):
        code, problem = "voltage", f"over what a moteus {board.family or 'board'} is rated for"
    elif supply_v >= braking_v:
        code = "flux_braking"
        problem = f"and flux braking starts at {braking_v:g} V: the board would burn the supply's power in the motor"
    else:
        return
    message = f"The supply is at {supply_v:.1f} V, {problem}."
    yield Finding(code, message, _lower_the_supply(board, supply_v), conf=_settings_for(board, supply_v))


def station_supply_findings(station: Station, supply_v: float) -> Iterator[Finding]:
    limits = station.limits
    if supply_v < limits.min_voltage_v:
        message = f"The supply is at {supply_v:.1f} V, under limits.min_voltage_v, {limits.min_voltage_v:g} V."
        yield Finding("voltage", message, "Raise the supply, and check its current limit.")
    if limits.max_voltage_v and supply_v > limits.max_voltage_v:
        message = f"The supply is at {supply_v:.1f} V, over limits.max_voltage_v, {limits.max_voltage_v:g} V."
        yield Finding("voltage", message, "Lower the supply.")


def regeneration_findings(board: Board, supply_v: float) -> Iterator[Finding]:
    """What a run can live with."""
    braking_v, conf = _braking_v(board), _settings_for(board, supply_v) if math.isfinite(supply_v) else ()
    seen = f"The supply is at {supply_v:.1f} V and flux braking starts at {braking_v:g} V"
    if 0 < braking_v - supply_v < _LEAST_MARGIN_V:
        message = f"{seen}, so any ripple on the supply heats the motor."
        yield Finding("regeneration", message, _lower_the_supply(board, supply_v), "warn", conf)
    elif braking_v - supply_v > _MOST_OVERVOLTAGE_V and conf:
        yield Finding("regeneration", f"{seen}: regeneration could drive a bench supply that high.", "", "warn", conf)
    elif braking_v > supply_v and board.setting("servo.max_voltage") > (highest_v := _highest_trip_v(board)):
        message = f"servo.max_voltage is above the factory's {highest_v:g} V, and so above the board's rating."
        remedy = "" if conf else f"Lower the supply to {highest_v - 2 * _MARGIN_V:.0f} V, and the trip as below."
        yield Finding("regeneration", message, remedy, "warn", conf or (f"conf set servo.max_voltage {highest_v:g}",))
