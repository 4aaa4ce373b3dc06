"""The firmware's control cycle: modes, watchdog, position loop and limiters. All in the board's frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from acquire.model.drive import Drive
from acquire.model.encoder import Encoder
from acquire.model.settings import torque_constant_nm_a
from acquire.model.trajectory import Trajectory
from acquire.protocol import firmware, modes
from acquire.protocol.encoder import POSITION_STEPS_PER_REV

NAN = math.nan
EVERYDAY_STEP_S = 1 / 5000
_ENABLING_S = 0.0045
_CALIBRATING_CYCLES = 258
_MAX_VELOCITY_FADE_REV_S = 2.0


class Shaft(Protocol):
    rotor_rev: float
    rotor_rev_s: float

    @property
    def output_in_rotor_rev(self) -> float:
        """The output behind the gear's play, in turns of the rotor."""

    def step(self, rotor_torque_nm: float, step_s: float) -> None: ...


@dataclass(frozen=True)
class ServoCommand:
    """A mode write and the registers written with it. The defaults are what an omitted register means."""

    mode: int = modes.STOPPED
    position_rev: float = 0.0
    velocity_rev_s: float = 0.0
    feedforward_nm: float = 0.0
    kp_scale: float = 1.0
    kd_scale: float = 1.0
    max_torque_nm: float = 100.0
    stop_position_rev: float = NAN
    watchdog_s: float = 0.0
    velocity_limit: float = NAN
    accel_limit: float = NAN
    fixed_voltage: float = NAN
    ilimit_scale: float = 1.0
    fixed_current: float = NAN
    ignore_bounds: float = 0.0


class Servo:
    def __init__(
        self,
        settings: Mapping[str, float],
        version: int,
        encoder: Encoder,
        drive: Drive,
        max_step_s: float = EVERYDAY_STEP_S,
    ) -> None:
        self.version = version
        self.encoder = encoder
        self.drive = drive
        self.trajectory = Trajectory()
        self.command = ServoCommand()
        self.mode = modes.STOPPED
        self.fault = 0
        self.temperature_c = self.motor_temperature_c = 25.0
        self.control_torque_nm = self.integral_nm = 0.0
        self.shift_rev = 0.0  # Set by rezeroing.
        self._max_step_s = max_step_s
        self._watchdog_left_s = self._starting_left_s = 0.0
        self.configure(settings)

    def configure(self, settings: Mapping[str, float]) -> None:
        self.settings = settings
        self.encoder.configure(settings, self.version)
        self.drive.configure(settings)
        self._rev_per_rotor_rev = (
            settings["motor_position.rotor_to_output_ratio"] * settings["motor_position.output.sign"]
        )
        self._offset_rev = settings["motor_position.output.offset"] * settings["motor_position.output.sign"]
        self._nm_per_a = torque_constant_nm_a(settings) / self._rev_per_rotor_rev
        self._cycle_s = 1.0 / settings["servo.pwm_rate_hz"]
        self._bounds_rev = settings["servopos.position_min"], settings["servopos.position_max"]
        # The control position stops at a whole position step.
        self._stops_rev = [bound - math.fmod(bound, 1 / POSITION_STEPS_PER_REV) for bound in self._bounds_rev]
        self._slip_rev = settings["servo.max_position_slip"]
        self._max_rev_s = settings["servo.max_velocity"]
        sign = -settings["servo.pid_position.sign"]
        self._kp, self._ki, self._kd = (sign * settings[f"servo.pid_position.{k}"] for k in ("kp", "ki", "kd"))
        self._ilimit_nm = settings["servo.pid_position.ilimit"]
        self._inertia_feedforward = math.tau * settings.get("servo.inertia_feedforward", 0.0)

    @property
    def position_rev(self) -> float:
        exact_rev = self.encoder.rotor_rev * self._rev_per_rotor_rev + self._offset_rev + self.shift_rev
        return exact_rev * POSITION_STEPS_PER_REV // 1 / POSITION_STEPS_PER_REV

    @property
    def velocity_rev_s(self) -> float:
        return self.encoder.rotor_rev_s * self._rev_per_rotor_rev

    @property
    def driving(self) -> bool:
        return self.mode > modes.CALIBRATED

    def torque_nm(self, current_a: float) -> float:
        return current_a * self._nm_per_a if self.driving else 0.0

    def obey(self, command: ServoCommand) -> None:
        if command.mode != modes.STOPPED and self.mode in (modes.FAULTED, modes.TIMEOUT):
            return
        changed_mode = command.mode != self.command.mode
        self.command = command
        if command.mode == modes.STOPPED:
            self._go_limp(modes.STOPPED, 0)
            return
        watchdog_s = command.watchdog_s or self.settings["servo.default_timeout_s"]
        self._watchdog_left_s = watchdog_s if math.isfinite(watchdog_s) else math.inf
        velocity_limit = self._limit(command.velocity_limit, "servo.default_velocity_limit")
        accel_limit = self._limit(command.accel_limit, "servo.default_accel_limit")
        self.trajectory.aim(command.position_rev, command.velocity_rev_s, velocity_limit, accel_limit)
        if not self.settings["motor.poles"]:
            self.latch(36)
        elif command.mode == modes.POSITION and math.isnan(accel_limit) and self._needs_accel_limit():
            self.latch(47)
        elif self.mode == modes.STOPPED:
            self.mode, self._starting_left_s = modes.ENABLING, _ENABLING_S
        elif self.driving and changed_mode:
            self._enter_commanded_mode()

    def _limit(self, commanded: float, default_key: str) -> float:
        if math.isnan(commanded):
            return self.settings[default_key]
        return NAN if commanded < 0 and self.version >= firmware.LIMITS_OFF else commanded

    def _needs_accel_limit(self) -> bool:
        overridden = self.settings.get("servo.bemf_feedforward_override", 1)
        return bool(self.settings["servo.bemf_feedforward"]) and not overridden

    def latch(self, fault: int) -> None:
        self._go_limp(modes.FAULTED, fault)

    def recapture(self) -> None:
        self.trajectory.clear()
        self.integral_nm = 0.0

    def expire_watchdog(self) -> None:
        self.mode, self.fault = modes.TIMEOUT, 0
        limits = (self.settings[f"servo.default_{name}_limit"] for name in ("velocity", "accel"))
        self.trajectory.aim(NAN, 0.0, *limits)

    def _go_limp(self, mode: int, fault: int) -> None:
        self.mode, self.fault, self.control_torque_nm = mode, fault, 0.0
        self.recapture()
        self.drive.release()

    def _enter_commanded_mode(self) -> None:
        low_rev, high_rev = self._bounds_rev
        outside = self.position_rev < low_rev or self.position_rev > high_rev
        if self.command.mode == modes.POSITION and outside and not self.command.ignore_bounds:
            self.latch(39)
        else:
            self.mode = self.command.mode
            self.recapture()

    def advance(self, span_s: float, shaft: Shaft, clock_rate: float = 1.0) -> None:
        """Run the controller and the shaft together. The board counts `clock_rate` seconds to a true one."""
        if span_s <= 0.0:
            return
        steps = max(1, math.ceil(span_s / self._max_step_s - 1e-6))
        true_step_s = span_s / steps
        step_s = true_step_s * clock_rate
        self.drive.set_step(true_step_s, self._cycle_s)
        self._supervise()
        conduct, turn, sample = self.drive.conduct, shaft.step, self.encoder.sample
        on_output = self.encoder.on_output
        for _ in range(steps):
            turn(conduct(shaft.rotor_rev_s), true_step_s)
            sample(shaft.output_in_rotor_rev if on_output else shaft.rotor_rev, step_s)
            self._watchdog_left_s -= step_s
            if self.mode == modes.POSITION:
                if self._watchdog_left_s < 0.0:
                    self.expire_watchdog()
                else:
                    self._hold_position(self.command, step_s)
            elif self.mode > modes.FAULTED:
                self._other_mode(step_s)

    def _supervise(self) -> None:
        """What changes too slowly to need a look in every cycle."""
        settings = self.settings
        fault_c = settings["servo.fault_temperature"]
        margin_c = settings.get("servo.temperature_margin") or fault_c - settings["servo.derate_temperature"]
        share = 1.0 - 1.2 * (self.temperature_c - fault_c + margin_c) / margin_c
        self._max_current_a = settings["servo.max_current_A"] * min(1.0, max(0.0, share))
        self._current_limiter = 100 if share < 1.0 else 99
        self._top_rev_s = self.drive.top_rotor_rev_s * abs(self._rev_per_rotor_rev)
        if self.driving:
            error_rev = abs(self.trajectory.position_rev - self.position_rev)
            error_rev_s = abs(self.trajectory.velocity_rev_s - self.velocity_rev_s)
            motor_is_hot = self.motor_temperature_c >= settings["servo.motor_fault_temperature"]
            if self.temperature_c >= fault_c or (motor_is_hot and settings["servo.enable_motor_temperature"]):
                self.latch(38)
            elif self.drive.supply_v > settings["servo.max_voltage"]:
                self.latch(34)
            elif error_rev > settings.get("servo.fault_position_error", NAN):
                self.latch(49)
            elif error_rev_s > settings.get("servo.fault_velocity_error", NAN):
                self.latch(50)

    def _other_mode(self, step_s: float) -> None:
        if not self.driving:
            self._start_up(step_s)
            return
        behaviour = self.settings["servo.timeout_mode"] if self.mode == modes.TIMEOUT else self.mode
        if behaviour == modes.ZERO_VELOCITY:
            most_nm = self.settings["servo.timeout_max_torque_Nm"]
            self.trajectory.position_rev, self.trajectory.velocity_rev_s = self.position_rev, 0.0
            self._apply(-self._kd * self.command.kd_scale * self.velocity_rev_s, most_nm, step_s)
        elif behaviour == modes.POSITION:
            self._hold_position(ServoCommand(), step_s)
        else:
            # The current and voltage modes are accepted, and not modelled: they leave the shaft free.
            self.drive.release(shorted=behaviour == modes.BRAKE)

    def _start_up(self, step_s: float) -> None:
        self._starting_left_s -= step_s
        if self.mode == modes.CALIBRATED:
            self._enter_commanded_mode()
        elif self._starting_left_s <= 0.0:
            self.mode += 1
            self._starting_left_s += _CALIBRATING_CYCLES * self._cycle_s

    def _hold_position(self, command: ServoCommand, step_s: float) -> None:
        trajectory = self.trajectory
        position_rev = self.position_rev
        velocity_rev_s = self.encoder.rotor_rev_s * self._rev_per_rotor_rev
        if trajectory.position_rev != trajectory.position_rev:
            moving = abs(velocity_rev_s) >= self.settings["servo.velocity_zero_capture_threshold"]
            trajectory.position_rev, trajectory.velocity_rev_s = position_rev, velocity_rev_s if moving else 0.0
        trajectory.advance(step_s, self._top_rev_s)
        error_rev = trajectory.position_rev - position_rev
        if abs(error_rev) > self._slip_rev:
            trajectory.position_rev = position_rev + math.copysign(self._slip_rev, error_rev)
        low_rev, high_rev = self._stops_rev
        if (trajectory.position_rev < low_rev or trajectory.position_rev > high_rev) and not command.ignore_bounds:
            trajectory.position_rev = low_rev if trajectory.position_rev < low_rev else high_rev
            trajectory.velocity_rev_s = 0.0
        error_rev = trajectory.position_rev - position_rev
        if self._ilimit_nm:
            most_nm = self._ilimit_nm * command.ilimit_scale
            self.integral_nm = min(most_nm, max(-most_nm, self.integral_nm + self._ki * error_rev * step_s))
        torque_nm = (
            self._kp * command.kp_scale * error_rev
            + self._kd * command.kd_scale * (trajectory.velocity_rev_s - velocity_rev_s)
            + self.integral_nm
            + command.feedforward_nm
            + self._inertia_feedforward * trajectory.accel_rev_s2
        )
        self._apply(torque_nm, command.max_torque_nm, step_s)

    def _apply(self, torque_nm: float, most_nm: float, step_s: float) -> None:
        """Pass a torque through the limiters to the current loop. Each limiter hides those before it."""
        limiter = 0
        if torque_nm < -most_nm:
            torque_nm, limiter = -most_nm, 102  # With a negative cap, this drives the motor.
        elif torque_nm > most_nm:
            torque_nm, limiter = most_nm, 102
        self.control_torque_nm = torque_nm
        most_a = self._max_current_a
        position_rev = self.position_rev
        beyond_rev = position_rev - self._bounds_rev[1] if torque_nm > 0 else self._bounds_rev[0] - position_rev
        if beyond_rev > 0.0 and not self.command.ignore_bounds:
            torque_nm *= max(0.0, 1.0 - beyond_rev / self.settings["servo.position_derate"])
            limiter = 103
        current_a = torque_nm / self._nm_per_a
        too_fast_rev_s = abs(self.encoder.rotor_rev_s * self._rev_per_rotor_rev) - self._max_rev_s
        if too_fast_rev_s > 0.0 and current_a * self.encoder.rotor_rev_s > 0.0:
            current_a *= max(0.0, 1.0 - too_fast_rev_s / _MAX_VELOCITY_FADE_REV_S)
            limiter = 96
        if abs(current_a) > most_a:
            current_a, limiter = math.copysign(most_a, current_a), self._current_limiter
        self.drive.regulate(current_a, self.trajectory.velocity_rev_s / self._rev_per_rotor_rev, step_s)
        if self.drive.saturated:
            limiter = 98
        self.fault = limiter if self.version >= firmware.LIMITER_CODES else 0
