"""Whether a board's configuration lets a station run under guard. Each finding carries the lines that mend it."""

import math
from collections.abc import Iterator

from acquire.bus.board import Board
from acquire.errors import Finding
from acquire.plan.station import Station
from acquire.protocol import firmware, modes

_RATIO = "motor_position.rotor_to_output_ratio"
_PRINTED_TO = 1e-6  # The console prints six decimals.

# A key, the value that it must have, and what happens otherwise.
_MUST_BE = (
    ("servo.pid_position.sign", -1, "the position loop would run away"),
    ("servo.fixed_voltage_mode", 0, "the board would ignore the cap and report travel on a blocked shaft"),
    ("servo.voltage_mode_control", 0, "nothing would hold the current to the torque cap"),
)


def same_setting(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-4, abs_tol=_PRINTED_TO)


def guard_findings(board: Board) -> Iterator[Finding]:
    """What holds for any station."""
    setting = board.setting
    if not setting("motor.poles") > 0:
        remedy = f"With the shaft free, run: moteus_tool -t {board.can_id} --calibrate"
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
        yield Finding("unsafe_setting", message, "Update it, or else:", conf=("conf set motor_position.output.sign 1",))
    yield from _default_limit_findings(board)


def _default_limit_findings(board: Board) -> Iterator[Finding]:
    keys = ("servo.default_velocity_limit", "servo.default_accel_limit")
    limited = [key for key in keys if not math.isnan(board.setting(key))]
    if limited and board.firmware < firmware.LIMITS_OFF:
        yield Finding(
            "default_limits",
            f"{' and '.join(limited)} would reshape the tape, and on firmware "
            f"{firmware.describe_version(board.firmware)} switching a limit off in a command makes the motor run away.",
            conf=tuple(f"conf set {key} nan" for key in limited),
        )
    if board.setting("servo.bemf_feedforward") > 0 and board.setting("servo.bemf_feedforward_override") == 0:
        message = "servo.bemf_feedforward is on, so the board faults (47) when a command has no acceleration limit."
        yield Finding("default_limits", message, conf=("conf set servo.bemf_feedforward 0",))


def station_findings(station: Station, board: Board) -> Iterator[Finding]:
    """Whether the board is set up as the station says."""
    ratio = board.setting(_RATIO)
    if not same_setting(ratio, station.frame.board_ratio):
        yield Finding(
            "ratio",
            f"The board's rotor_to_output_ratio is {ratio:g}; the station says {station.frame.board_ratio:g}.",
            "Correct frame.board_ratio, or else the board.",
            conf=(f"conf set {_RATIO} {station.frame.board_ratio:g}",),
        )
    if station.limits.window_rad and ratio < 1 and board.home_state < 2:
        yield Finding(
            "not_homed",
            "The station has an absolute window_rad, but since power-up the board knows its position only "
            "within one rotor turn.",
            "Put the axis on its mark and enter `d exact POSITION` in the board's console, or remove window_rad.",
        )
    if station.limits.clearance_rad and board.setting("servo.timeout_mode") == modes.STOPPED:
        message = "servo.timeout_mode is 0, so if the host died the axis would coast past its clearance."
        yield Finding("timeout_mode", message, conf=("conf set servo.timeout_mode 12",))
    if station.gains is None:
        message = "The station sets no [gains], so the board's own apply, which may be too soft or unstable."
        yield Finding("no_gains", message, "Set kp_nm_rad and kd_nm_s_rad.", "warn")


def binding_findings(station: Station, board: Board) -> Iterator[Finding]:
    """Whether this is the very board, with the very sign and offset, that the station was written for."""
    if board.simulated:
        return
    bind = f"acquire bind --can-id {station.can_id}"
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


def reach_findings(station: Station, board: Board, at_rev: float) -> Iterator[Finding]:
    """Whether the bounds hold all the travel that the station allows from here."""
    span_rad = station.span_rad(station.limits.amplitude_rad)
    low_rev, high_rev = (at_rev + edge_rad / station.conversion.rad_per_rev for edge_rad in span_rad)
    return bounds_findings(station, board, at_rev, low_rev, high_rev)


def bounds_findings(
    station: Station, board: Board, at_rev: float, low_rev: float, high_rev: float
) -> Iterator[Finding]:
    """Whether the board's position bounds hold this travel. It would stop at them and give no code."""
    min_rev, max_rev = board.setting("servopos.position_min"), board.setting("servopos.position_max")
    if not (low_rev < min_rev or high_rev > max_rev):
        return
    wanted = ["nan", "nan"]
    if not station.limits.continuous:
        # After a power cycle, the position can come up anywhere within a rotor turn of zero.
        reach_rev = (station.limits.amplitude_rad + station.travel_margin_rad) / station.conversion.rad_per_rev
        turn_rev = station.frame.board_ratio
        edges = min(low_rev, min(at_rev, -turn_rev) - reach_rev), max(high_rev, max(at_rev, turn_rev) + reach_rev)
        wanted = [f"{math.floor(edges[0] * 100) / 100:g}", f"{math.ceil(edges[1] * 100) / 100:g}"]
    yield Finding(
        "position_bounds",
        f"The travel, {low_rev:.3f} to {high_rev:.3f} rev, does not fit the board's position bounds, "
        f"{min_rev:g} to {max_rev:g} rev.",
        conf=(f"conf set servopos.position_min {wanted[0]}", f"conf set servopos.position_max {wanted[1]}"),
    )
