"""The firmware's position loop and its limiters. All in the board's frame."""

import math
from collections.abc import Mapping

from acquire.model.compilable import anywhere, compilable, limited, where
from acquire.model.controllers.drive import Drive, regulate, release, set_winding_step
from acquire.model.controllers.settings import torque_constant_nm_a
from acquire.model.controllers.tracking_filter import TrackingFilter
from acquire.model.controllers.trajectory import Trajectory, clear
from acquire.protocol import modes
from acquire.protocol.encoder import POSITION_STEPS_PER_REV, encoder_facts

EVERYDAY_STEP_S = 1 / 5000
_MAX_VELOCITY_FADE_REV_S = 2.0


class PositionLoop:
    def __init__(self, drive: Drive, rotor_rev: float, *, stepped: bool) -> None:
        """A real board's position is `stepped`. Its noise dithers the steps away; with none, they would ring."""
        self.drive, self.tracker, self.trajectory = drive, TrackingFilter(rotor_rev), Trajectory()
        self.stepped = stepped
        self.shift_rev = 0.0  # Set by rezeroing.
        self.control_torque_nm = self.integral_nm = 0.0
        self.limiter, self.current_limiter = 0.0, 99.0
        # Of the latest command.
        self.feedforward_nm = self.max_torque_nm = 0.0
        self.kp_scale = self.kd_scale = self.ilimit_scale = 1.0
        self.ignore_bounds = False

    def configure(self, settings: Mapping[str, float], version: int) -> None:
        self.drive.configure(settings)
        self.tracker.natural_rad_s = encoder_facts(settings, version).filter_rad_s
        output_sign = settings["motor_position.output.sign"]
        self.rev_per_rotor_rev = settings["motor_position.rotor_to_output_ratio"] * output_sign
        self.offset_rev = settings["motor_position.output.offset"] * output_sign
        self.nm_per_a = torque_constant_nm_a(settings) / self.rev_per_rotor_rev
        self.a_per_nm = 1.0 / self.nm_per_a if self.nm_per_a else 0.0
        self.cycle_s = 1.0 / settings["servo.pwm_rate_hz"]
        self.low_rev, self.high_rev = settings["servopos.position_min"], settings["servopos.position_max"]
        # The control position stops at a whole position step.
        self.low_stop_rev, self.high_stop_rev = (
            bound - math.fmod(bound, 1 / POSITION_STEPS_PER_REV) for bound in (self.low_rev, self.high_rev)
        )
        self.derate_rev = settings["servo.position_derate"]
        self.slip_rev = settings["servo.max_position_slip"]
        self.max_rev_s = settings["servo.max_velocity"]
        self.top_rev_s = self.drive.top_rotor_rev_s * abs(self.rev_per_rotor_rev)
        self.capture_rev_s = settings["servo.velocity_zero_capture_threshold"]
        self.max_current_a = settings["servo.max_current_A"]
        sign = -settings["servo.pid_position.sign"]
        self.kp, self.ki, self.kd = (sign * settings[f"servo.pid_position.{k}"] for k in ("kp", "ki", "kd"))
        self.ilimit_nm = settings["servo.pid_position.ilimit"]
        self.inertia_feedforward = math.tau * settings.get("servo.inertia_feedforward", 0.0)


@compilable
def set_step(loop: PositionLoop, step_s: float) -> None:
    """In a step longer than the board's cycle, a command acts late and the filter's velocity comes early.

    That would pass for an inertia of kd × the step, so the filter is slowed by as much.
    """
    natural_rad_s = loop.tracker.natural_rad_s
    loop.tracker.stepped_rad_s = natural_rad_s / (1.0 + 0.5 * natural_rad_s * (step_s - loop.cycle_s))
    set_winding_step(loop.drive, step_s, loop.cycle_s)


@compilable
def position_of(loop: PositionLoop) -> float:
    exact_rev = loop.tracker.rotor_rev * loop.rev_per_rotor_rev + loop.offset_rev + loop.shift_rev
    return exact_rev * POSITION_STEPS_PER_REV // 1 / POSITION_STEPS_PER_REV if loop.stepped else exact_rev


@compilable
def recapture(loop: PositionLoop) -> None:
    clear(loop.trajectory)
    loop.integral_nm = 0.0


@compilable
def go_limp(loop: PositionLoop) -> None:
    loop.control_torque_nm = 0.0
    recapture(loop)
    release(loop.drive, False)


@compilable
def capture(loop: PositionLoop) -> None:
    """A setpoint that has been cleared starts from where the shaft is."""
    path = loop.trajectory
    is_clear = path.position_rev != path.position_rev
    if anywhere(is_clear):
        velocity_rev_s = loop.tracker.rotor_rev_s * loop.rev_per_rotor_rev
        velocity_rev_s = where(abs(velocity_rev_s) >= loop.capture_rev_s, velocity_rev_s, 0.0)
        path.position_rev = where(is_clear, position_of(loop), path.position_rev)
        path.velocity_rev_s = where(is_clear, velocity_rev_s, path.velocity_rev_s)


@compilable
def follow(loop: PositionLoop, step_s: float) -> None:
    """The setpoint, once that has been captured and moved on."""
    path, position_rev = loop.trajectory, position_of(loop)
    velocity_rev_s = loop.tracker.rotor_rev_s * loop.rev_per_rotor_rev
    error_rev = path.position_rev - position_rev
    if anywhere(abs(error_rev) > loop.slip_rev):
        path.position_rev = position_rev + limited(error_rev, loop.slip_rev)
    is_under, is_over = path.position_rev < loop.low_stop_rev, path.position_rev > loop.high_stop_rev
    if anywhere(is_under | is_over) and not loop.ignore_bounds:
        path.position_rev = where(is_under, loop.low_stop_rev, where(is_over, loop.high_stop_rev, path.position_rev))
        path.velocity_rev_s = where(is_under | is_over, 0.0, path.velocity_rev_s)
    error_rev = path.position_rev - position_rev
    if anywhere(loop.ilimit_nm != 0.0):
        gathered_nm = loop.integral_nm + loop.ki * error_rev * step_s
        loop.integral_nm = limited(gathered_nm, loop.ilimit_nm * loop.ilimit_scale)
    torque_nm = (
        loop.integral_nm
        + loop.feedforward_nm
        + loop.inertia_feedforward * path.accel_rev_s2
        + loop.kp * loop.kp_scale * error_rev
        + loop.kd * loop.kd_scale * (path.velocity_rev_s - velocity_rev_s)
    )
    apply_torque(loop, torque_nm, loop.max_torque_nm, position_rev, step_s)


@compilable
def apply_torque(loop: PositionLoop, torque_nm: float, most_nm: float, position_rev: float, step_s: float) -> None:
    """Pass a torque through the limiters to the current loop. Each limiter hides those before it."""
    limiter, rotor_rev_s = 0.0, loop.tracker.rotor_rev_s
    is_capped = abs(torque_nm) > most_nm
    if anywhere(is_capped):  # A negative cap drives the motor.
        torque_nm, limiter = limited(torque_nm, most_nm), where(is_capped, 102.0, limiter)
    loop.control_torque_nm = torque_nm
    if anywhere((position_rev > loop.high_rev) | (position_rev < loop.low_rev)) and not loop.ignore_bounds:
        beyond_rev = where(torque_nm > 0.0, position_rev - loop.high_rev, loop.low_rev - position_rev)
        torque_nm *= where(beyond_rev > 0.0, max(0.0, 1.0 - beyond_rev / loop.derate_rev), 1.0)
        limiter = where(beyond_rev > 0.0, 103.0, limiter)
    current_a = torque_nm * loop.a_per_nm
    too_fast_rev_s = abs(rotor_rev_s * loop.rev_per_rotor_rev) - loop.max_rev_s
    is_too_fast = (too_fast_rev_s > 0.0) & (current_a * rotor_rev_s > 0.0)
    if anywhere(is_too_fast):
        current_a *= where(is_too_fast, max(0.0, 1.0 - too_fast_rev_s / _MAX_VELOCITY_FADE_REV_S), 1.0)
        limiter = where(is_too_fast, 96.0, limiter)
    is_too_much = abs(current_a) > loop.max_current_a
    if anywhere(is_too_much):
        current_a, limiter = limited(current_a, loop.max_current_a), where(is_too_much, loop.current_limiter, limiter)
    lack_v2 = regulate(loop.drive, current_a, loop.trajectory.velocity_rev_s / loop.rev_per_rotor_rev, step_s)
    loop.limiter = where(lack_v2 > 0.0, modes.VOLTAGE_LIMITER, limiter)
