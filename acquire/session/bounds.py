"""A station's limits for one run, in the board's frame. The gate and the guards check against these alone."""

from dataclasses import dataclass

from acquire.bus.board import Board
from acquire.plan.checks import MAX_GAIN_SCALE
from acquire.plan.envelope import envelope_rad
from acquire.plan.station import Station
from acquire.plan.tape import Tape


@dataclass(frozen=True)
class Gains:
    """The station's gains, and the scales that turn the board's own into them."""

    kp_nm_rad: float
    kd_nm_s_rad: float
    kp_scale: float
    kd_scale: float


def effective_gains(station: Station, board: Board) -> Gains:
    factor = station.conversion.output_gain_per_board_gain
    kp_nm_rad = board.setting("servo.pid_position.kp") * factor
    kd_nm_s_rad = board.setting("servo.pid_position.kd") * factor
    if station.gains is None:
        return Gains(kp_nm_rad, kd_nm_s_rad, 1.0, 1.0)
    wanted_kp, wanted_kd = station.gains.kp_nm_rad, station.gains.kd_nm_s_rad
    return Gains(wanted_kp, wanted_kd, wanted_kp / kp_nm_rad, wanted_kd / kd_nm_s_rad)


@dataclass(frozen=True, kw_only=True)
class Bounds:
    origin_rev: float
    low_rev: float
    high_rev: float
    max_speed_rev_s: float
    cap_nm: float
    max_kp_scale: float
    max_kd_scale: float
    following_error_rev: float
    breakaway_nm: float
    max_temperature_c: float
    board_kp_nm_rev: float
    rad_per_rev: float


def run_bounds(station: Station, board: Board, origin_rev: float, tape: Tape) -> Bounds:
    rad_per_rev, output_nm = station.conversion.rad_per_rev, station.conversion.output_nm_per_board_nm
    low_rev, high_rev = (origin_rev + edge_rad / rad_per_rev for edge_rad in envelope_rad(station, tape))
    if window_rad := station.limits.window_rad:
        low_rev, high_rev = max(low_rev, window_rad[0] / rad_per_rev), min(high_rev, window_rad[1] / rad_per_rev)
    gains = effective_gains(station, board)
    return Bounds(
        origin_rev=origin_rev,
        low_rev=low_rev,
        high_rev=high_rev,
        max_speed_rev_s=station.limits.max_speed_rad_s / rad_per_rev,
        cap_nm=station.limits.cap_nm / output_nm,
        max_kp_scale=MAX_GAIN_SCALE * gains.kp_scale,
        max_kd_scale=MAX_GAIN_SCALE * gains.kd_scale,
        following_error_rev=station.following_error_rad / rad_per_rev,
        breakaway_nm=station.breakaway_nm / output_nm,
        max_temperature_c=station.limits.max_temperature_c,
        board_kp_nm_rev=board.setting("servo.pid_position.kp"),
        rad_per_rev=rad_per_rev,
    )
