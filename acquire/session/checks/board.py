"""Whether a board's configuration lets a station run under guard. Each finding carries the lines that mend it."""

import math
from collections.abc import Iterator

from acquire.errors import Finding
from acquire.plan.command_lines import CommandLines
from acquire.plan.station import Station
from acquire.protocol import firmware, modes
from acquire.protocol.board import HOMED, Board
from acquire.protocol.encoder import output_source

_RATIO = "motor_position.rotor_to_output_ratio"
_PRINTED_TO = 1e-6  # The console prints six decimals.

# A key, the value that it must have, and what happens otherwise.
_MUST_BE = (
    ("servo.pid_position.sign", -1, "the position loop would run away"),
    ("servo.fixed_voltage_mode", 0, "the board would ignore the cap and report travel on a blocked shaft"),
)


def same_setting(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-4, abs_tol=_PRINTED_TO)


def guard_findings(board: Board, commands: CommandLines) -> Iterator[Finding]:
    """What holds for any station."""
    setting = board.setting
    if not setting("motor.poles") > 0:
        remedy = f"With the shaft free, run: {commands.moteus_tool(board.can_id, '--calibrate')}"
        yield Finding("uncalibrated", "The motor is not calibrated.", remedy)
    for key, wanted, consequence in _MUST_BE:
        if board.settings.get(key, wanted) != wanted:
            message = f"{key} is {setting(key):g}, so {consequence}."
            yield Finding("unsafe_setting", message, conf=(f"conf set {key} {wanted}",))
    if setting("servo.timeout_mode") == modes.POSITION:
        message = "servo.timeout_mode is 10, so if the host died the board would pull with up to 100 N·m."
        yield Finding("timeout_mode", message, conf=("conf set servo.timeout_mode 12",))
    for gain, factory in (("kp", 4), ("kd", 0.05)):
        key = f"servo.pid_position.{gain}"
        if not setting(key) > 0:
            message = f"{key} is {setting(key):g}, which no scale can turn into a gain."
            yield Finding("unsafe_setting", message, conf=(f"conf set {key} {factory}",))
    if board.firmware < firmware.ILIMIT_SCALE and setting("servo.pid_position.ilimit") > 0:
        message = "The integrator is on and would wind up. This firmware cannot switch it off for a command."
        yield Finding("unsafe_setting", message, conf=("conf set servo.pid_position.ilimit 0",))
    if board.firmware < firmware.OUTPUT_SIGN and setting("motor_position.output.sign") < 0:
        message = "motor_position.output.sign is -1, which this firmware does not handle correctly."
        # Setting it to 1 would mirror the owner's bounds.
        yield Finding("unsafe_setting", message, f"Update it: {_flash(board, commands)}")
    yield from _default_limit_findings(board, commands)
    yield from _doubtful_findings(board)


def _flash(board: Board, commands: CommandLines) -> str:
    return commands.moteus_tool(board.can_id, "--flash", "FILE")


def _doubtful_findings(board: Board) -> Iterator[Finding]:
    """Settings that have their reasons, and are left as they are."""
    if board.setting("servo.voltage_mode_control") > 0:
        message = (
            "servo.voltage_mode_control is on, as calibration sets it for a winding of high resistance. "
            "The torque cap then holds only as well as motor.resistance_ohm is known, and not against a push."
        )
        yield Finding("voltage_mode", message, "Leave it on, and leave room under the cap.", "warn")
    if not board.encoder.filter_rad_s:
        key = f"{output_source(board.settings)}.pll_filter_hz"
        message = f"{key} is 0, so the board has no velocity: kd does not damp, and speed is guarded by position alone."
        yield Finding("no_velocity", message, "Calibrating the motor sets it.", "warn")


def _default_limit_findings(board: Board, commands: CommandLines) -> Iterator[Finding]:
    keys = ("servo.default_velocity_limit", "servo.default_accel_limit")
    limited = [key for key in keys if not math.isnan(board.setting(key))]
    if limited and board.firmware < firmware.LIMITS_OFF:
        yield Finding(
            "default_limits",
            f"{' and '.join(limited)} would reshape the tape, and on firmware "
            f"{firmware.describe_version(board.firmware)} switching a limit off in a command makes the motor run away.",
            f"To keep these limits, update it: {_flash(board, commands)}. Or else remove them, as below.",
            conf=tuple(f"conf set {key} nan" for key in limited),
        )
    if board.setting("servo.bemf_feedforward") > 0:
        overridden = board.setting("servo.bemf_feedforward_override")
        effect = "the board faults (47)" if overridden == 0 else "the current can exceed the torque cap"
        yield Finding(
            "default_limits",
            f"servo.bemf_feedforward is on, so {effect} when a command has no acceleration limit, as ours have none.",
            level="warn" if overridden > 0 else "fail",
            conf=("conf set servo.bemf_feedforward 0",),
        )


def has_absolute_encoder(station: Station, board: Board) -> bool:
    """Whether one turn of it is at least one of the joint, whatever gear lies beyond the board's own ratio."""
    return board.encoder_turn_rev * station.frame.output_per_board > 1 - 1e-6


def _home_findings(station: Station, board: Board, commands: CommandLines) -> Iterator[Finding]:
    is_needed = bool(station.stop and station.stop.needs_home)
    if board.home_state == HOMED or not (is_needed or station.limits.window_rad):
        return
    if has_absolute_encoder(station, board) and not is_needed:
        return
    by_hand = (
        f"Put the axis on its mark, run `{commands.moteus_tool(board.can_id, '--console')}`, "
        "and enter `d exact POSITION` with the mark's position in rev."
    )
    yield Finding(
        "not_homed",
        f"The station has {'stop.needs_home' if is_needed else 'an absolute window_rad'}, but since power-up the "
        "board has not been homed.",
        f"Run: {commands.motion('home', '--can-id', board.can_id)}" if station.stop else by_hand,
    )


def station_findings(station: Station, board: Board, commands: CommandLines) -> Iterator[Finding]:
    """Whether the board is set up as the station says."""
    ratio, rad_per_rev = board.setting(_RATIO), station.conversion.rad_per_rev
    if not same_setting(ratio, station.frame.board_ratio):
        yield Finding(
            "ratio",
            f"The board's rotor_to_output_ratio is {ratio:g}; the station says {station.frame.board_ratio:g}.",
            # Another ratio in the board would rescale its bounds, gains and limits, so that is not offered.
            f"If this is the right board, set frame.board_ratio = {ratio:g}, and check the station's limits.",
        )
    yield from _home_findings(station, board, commands)
    if station.limits.clearance_rad and board.setting("servo.timeout_mode") == modes.STOPPED:
        message = "servo.timeout_mode is 0, so if the host died the axis would coast past its clearance."
        yield Finding("timeout_mode", message, conf=("conf set servo.timeout_mode 12",))
    if (fault_rad := board.setting("servo.fault_position_error") * rad_per_rev) < station.following_error_rad:
        message = (
            f"servo.fault_position_error faults the board (49) at a lag of {fault_rad:.3g} rad, "
            f"where the station allows {station.following_error_rad:.3g}."
        )
        yield Finding("error_fault", message, "If it does, stiffen gains.kp_nm_rad or slow the plan.", "warn")
    if (fault_rad_s := board.setting("servo.fault_velocity_error") * rad_per_rev) < station.limits.max_speed_rad_s:
        message = f"servo.fault_velocity_error faults the board (50) at {fault_rad_s:.3g} rad/s off the command."
        yield Finding("error_fault", message, "If it does, stiffen gains.kp_nm_rad or slow the plan.", "warn")
    if station.limits.max_motor_temperature_c and not (board.has_motor_sensor or board.reports_power):
        message = "The station sets limits.max_motor_temperature_c, but nothing tells the winding's temperature."
        yield Finding(
            "no_motor_sensor",
            message,
            "If the motor has a thermistor, set servo.enable_motor_temperature. Or remove the key.",
        )
    if board.has_motor_sensor and (station.limits.max_motor_temperature_c or 0.0) > board.motor_derates_from_c:
        message = (
            f"The board holds its current back from a motor temperature of {board.motor_derates_from_c:g} °C, which is "
            "under limits.max_motor_temperature_c, so a load may sag before the guard ends the run."
        )
        yield Finding("derating", message, "Remove the key, or lower it.", "warn")
    if station.gains is None:
        message = "The station sets no [gains], so the board's own apply, which may be too soft or unstable."
        yield Finding(
            "no_gains", message, f"Find some with: {commands.motion('tune', '--can-id', station.can_id)}", "warn"
        )


def binding_findings(station: Station, board: Board, commands: CommandLines) -> Iterator[Finding]:
    """Whether this is the very board, with the very sign and offset, that the station was written for."""
    if board.simulated:
        return
    bind = commands.bind(station.can_id)
    if station.serial is None or station.output_sign is None:
        message = f"Station {station.can_id} is not bound to a board, so nobody has vouched for its limits."
        yield Finding("unbound", message, f"Run: {bind}")
        return
    if station.serial != board.serial:
        message = f"The board on id {station.can_id} is {board.serial}; the station is bound to {station.serial}."
        yield Finding("serial", message, f"Check the wiring. If the board was replaced, run: {bind}")
    sign, offset_rev = board.setting("motor_position.output.sign"), board.setting("motor_position.output.offset")
    if sign != station.output_sign:
        message = f"The board's output sign is {sign:g}, and was {station.output_sign}: the sides have swapped."
        yield Finding("sign", message, f"Check limits.side, then run: {bind}")
    if not same_setting(offset_rev, station.output_offset_rev or 0.0):
        message = f"The board's output offset is {offset_rev:g}, and was {station.output_offset_rev or 0:g}."
        yield Finding("offset", message, f"Check limits.window_rad, then run: {bind}")
