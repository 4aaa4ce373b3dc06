"""A station's limits for one run, in the board's frame. The gate and the guards check against these alone."""

import math
from dataclasses import dataclass

from acquire.plan.station import Station
from acquire.plan.stillness import STILL_WITHIN_RAD, still_band_rad
from acquire.plan.tape import HALF_A_DIGIT, Tape
from acquire.protocol.board import Board
from acquire.safety.tape_checks import MAX_GAIN_SCALE

# How far a one-sided station may stray toward its stop: enough for settling, and no more.
STOP_SIDE_TOLERANCE_RAD = 0.03
# Four times the noise that was measured on a real board, at the shaft that carries the encoder.
_ENCODER_NOISE_REV = 4 * 0.00032 / math.tau
_MOTOR_LIMIT_C = 80.0
_UNDER_DERATING_C = 5.0


@dataclass(frozen=True)
class EffectiveGains:
    """The station's gains, and the scales that turn the board's own into them."""

    kp_nm_rad: float
    kd_nm_s_rad: float
    kp_scale: float
    kd_scale: float


def effective_gains(station: Station, board: Board) -> EffectiveGains:
    factor = station.conversion.output_gain_per_board_gain
    kp_nm_rad = board.setting("servo.pid_position.kp") * factor
    kd_nm_s_rad = board.setting("servo.pid_position.kd") * factor
    if station.gains is None:
        return EffectiveGains(kp_nm_rad, kd_nm_s_rad, 1.0, 1.0)
    wanted_kp, wanted_kd = station.gains.kp_nm_rad, station.gains.kd_nm_s_rad
    return EffectiveGains(wanted_kp, wanted_kd, wanted_kp / kp_nm_rad, wanted_kd / kd_nm_s_rad)


@dataclass(frozen=True)
class Resolution:
    """How finely a board can tell where its shaft is, and how fast it goes."""

    position_rev: float
    velocity_rev_s: float
    still_band_rev: float
    coarse_step_rev: float  # One count, where that is too large for the usual margins to hold. Else 0.

    def noise_nm(self, kp_nm_rev: float, kd_nm_s_rev: float) -> float:
        """The most that these gains ask for on account of the encoder alone."""
        return kp_nm_rev * self.position_rev + kd_nm_s_rev * self.velocity_rev_s


def resolution_of(station: Station, board: Board) -> Resolution:
    encoder, rad_per_rev = board.encoder, station.conversion.rad_per_rev
    noise_rev = _ENCODER_NOISE_REV * (1.0 if encoder.on_output else abs(station.frame.board_ratio))
    step_rad = encoder.step_rev * rad_per_rev
    return Resolution(
        position_rev=2 * max(encoder.step_rev, noise_rev / 2),
        # The tracking filter answers a jump of one count with a spike of speed.
        velocity_rev_s=max(encoder.count_rev, noise_rev) * encoder.filter_rad_s / 2,
        still_band_rev=still_band_rad(step_rad) / rad_per_rev,
        coarse_step_rev=encoder.step_rev if step_rad > STILL_WITHIN_RAD else 0.0,
    )


def winding_limit_c(station: Station, board: Board) -> float:
    boards_own_c = board.motor_derates_from_c - _UNDER_DERATING_C  # A derated motor lets its load sag.
    derates = board.has_motor_sensor and math.isfinite(boards_own_c)
    return station.limits.max_motor_temperature_c or (boards_own_c if derates else _MOTOR_LIMIT_C)


def max_motor_temperature_c(station: Station, board: Board) -> float | None:
    """For the thermistor, if there is one."""
    return winding_limit_c(station, board) if board.has_motor_sensor else None


@dataclass(frozen=True, kw_only=True)
class RunLimits:
    origin_rev: float
    low_rev: float
    high_rev: float
    lowest_reading_rev: float  # A coarse encoder may read a count outside the travel, but never at an obstacle.
    highest_reading_rev: float
    max_speed_rev_s: float
    max_accel_rev_s2: float
    feedforward_slew_nm_s: float
    period_s: float
    cap_nm: float
    max_kp_scale: float
    max_kd_scale: float
    following_error_rev: float
    breakaway_nm: float
    first_breakaway_nm: float  # Before the shaft has moved, and so has shown what its friction is.
    max_temperature_c: float
    max_motor_temperature_c: float | None
    board_kp_nm_rev: float
    board_kd_nm_s_rev: float
    resolution: Resolution
    rad_per_rev: float
    output_nm_per_nm: float

    def holds(self, measured_rev: float) -> bool:
        return self.lowest_reading_rev <= measured_rev <= self.highest_reading_rev


def _obstacles_rev(station: Station, origin_rev: float, tape: Tape) -> tuple[float, float]:
    limits, rad_per_rev = station.limits, station.conversion.rad_per_rev
    low_rad, high_rad = limits.window_rad or (-math.inf, math.inf)
    clearance_rev = (math.inf if tape.seeks_contact else limits.clearance_rad or math.inf) / rad_per_rev
    return (
        max(low_rad / rad_per_rev, -math.inf if limits.side == "negative" else origin_rev - clearance_rev),
        min(high_rad / rad_per_rev, math.inf if limits.side == "positive" else origin_rev + clearance_rev),
    )


def run_limits(station: Station, board: Board, origin_rev: float, tape: Tape) -> RunLimits:
    rad_per_rev, output_nm = station.conversion.rad_per_rev, station.conversion.output_nm_per_board_nm
    low_rev, high_rev = (origin_rev + edge_rad / rad_per_rev for edge_rad in envelope_rad(station, tape))
    floor_rev, ceiling_rev = _obstacles_rev(station, origin_rev, tape)
    low_rev, high_rev = max(low_rev, floor_rev), min(high_rev, ceiling_rev)
    gains, resolution = effective_gains(station, board), resolution_of(station, board)
    return RunLimits(
        origin_rev=origin_rev,
        low_rev=low_rev,
        high_rev=high_rev,
        lowest_reading_rev=max(low_rev - resolution.coarse_step_rev, floor_rev),
        highest_reading_rev=min(high_rev + resolution.coarse_step_rev, ceiling_rev),
        max_speed_rev_s=station.limits.max_speed_rad_s / rad_per_rev,
        max_accel_rev_s2=station.accel_limit_rad_s2(tape.rate_hz) / rad_per_rev,
        feedforward_slew_nm_s=station.feedforward_slew_nm_s / output_nm,
        period_s=1.0 / tape.rate_hz,
        cap_nm=(station.limits.cap_nm + HALF_A_DIGIT) / output_nm,
        max_kp_scale=MAX_GAIN_SCALE * gains.kp_scale,
        max_kd_scale=MAX_GAIN_SCALE * gains.kd_scale,
        following_error_rev=station.following_error_rad / rad_per_rev,
        breakaway_nm=station.breakaway_nm / output_nm,
        first_breakaway_nm=(station.limits.breakaway_nm or station.limits.cap_nm) / output_nm,
        max_temperature_c=station.limits.max_temperature_c,
        max_motor_temperature_c=max_motor_temperature_c(station, board),
        board_kp_nm_rev=board.setting("servo.pid_position.kp"),
        board_kd_nm_s_rev=board.setting("servo.pid_position.kd"),
        resolution=resolution,
        rad_per_rev=rad_per_rev,
        output_nm_per_nm=output_nm,
    )


def envelope_rad(station: Station, tape: Tape) -> tuple[float, float]:
    """Where the shaft may be during a run, relative to the origin."""
    limits, margin_rad = station.limits, station.travel_margin_rad
    reach_rad = limits.amplitude_rad + margin_rad
    if limits.continuous:
        path = tape.path_rad()
        # In velocity mode the board's own clock sets the distance, and it may be 1% off.
        low_rad, high_rad = 1.02 * float(path.min()) - margin_rad, 1.02 * float(path.max()) + margin_rad
        return min(low_rad, -reach_rad), max(high_rad, reach_rad)
    if limits.side == "both":
        reach_rad = min(reach_rad, limits.clearance_rad or reach_rad)
        return -reach_rad, reach_rad
    if station.stop and tape.seeks_contact:
        toward_stop_rad = station.stop.within_rad + STOP_SIDE_TOLERANCE_RAD
    else:
        toward_stop_rad = min(STOP_SIDE_TOLERANCE_RAD, margin_rad, (limits.clearance_rad or margin_rad * 2) / 2)
    return (-toward_stop_rad, reach_rad) if limits.side == "positive" else (-reach_rad, toward_stop_rad)
