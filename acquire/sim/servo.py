"""The firmware around the position loop: modes, start-up, the watchdog and faults. All in the board's frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from acquire.model.controllers.drive import Drive, conduct, follow_heat, release
from acquire.model.controllers.position_loop import (
    EVERYDAY_STEP_S,
    PositionLoop,
    apply_torque,
    capture,
    follow,
    go_limp,
    position_of,
    recapture,
    set_step,
)
from acquire.model.controllers.tracking_filter import track
from acquire.model.controllers.trajectory import aim, chase, glide
from acquire.protocol import firmware, modes
from acquire.sim.encoder import Encoder
from acquire.sim.plant import SimPlant

NAN = math.nan
_ENABLING_S = 0.0045
_CALIBRATING_CYCLES = 258
_MOTOR_MARGIN_C = 20.0
_DERATED_SHARE = 1.2  # The current heads for a negative figure, and stops at zero.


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
        plant: SimPlant,
        max_step_s: float = EVERYDAY_STEP_S,
    ) -> None:
        self.version, self.encoder, self.drive, self._plant = version, encoder, drive, plant
        self.loop = PositionLoop(drive, plant.joint.angle_rad * plant.joint.rotor_rev_per_rad, stepped=True)
        self.trajectory = self.loop.trajectory
        self.command = ServoCommand()
        self.mode = modes.STOPPED
        self._latched_fault = 0
        self.temperature_c = self.motor_temperature_c = 25.0
        self._max_step_s = max_step_s
        self._watchdog_left_s = self._starting_left_s = 0.0
        drive.connect(plant.joint)
        self.configure(settings)

    def configure(self, settings: Mapping[str, float]) -> None:
        self.settings = settings
        self.encoder.configure(settings, self.version)
        self.loop.configure(settings, self.version)

    @property
    def position_rev(self) -> float:
        return position_of(self.loop)

    @property
    def velocity_rev_s(self) -> float:
        return self.loop.tracker.rotor_rev_s * self.loop.rev_per_rotor_rev

    @property
    def fault(self) -> int:
        return self._latched_fault or (int(self.loop.limiter) if self.version >= firmware.LIMITER_CODES else 0)

    @property
    def driving(self) -> bool:
        return self.mode > modes.CALIBRATED

    def torque_nm(self, current_a: float) -> float:
        return current_a * self.loop.nm_per_a if self.driving else 0.0

    def obey(self, command: ServoCommand) -> None:
        if command.mode != modes.STOPPED and self.mode in (modes.FAULTED, modes.TIMEOUT):
            return
        changed_mode = command.mode != self.command.mode
        self.command = command
        self._weigh_by(command)
        if command.mode == modes.STOPPED:
            self._go_limp(modes.STOPPED, 0)
            return
        watchdog_s = command.watchdog_s or self.settings["servo.default_timeout_s"]
        self._watchdog_left_s = watchdog_s if math.isfinite(watchdog_s) else math.inf
        velocity_limit = self._limit(command.velocity_limit, "servo.default_velocity_limit")
        accel_limit = self._limit(command.accel_limit, "servo.default_accel_limit")
        aim(self.trajectory, command.position_rev, command.velocity_rev_s, velocity_limit, accel_limit)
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

    def expire_watchdog(self) -> None:
        self.mode, self._latched_fault, self.loop.limiter = modes.TIMEOUT, 0, 0
        limits = (self.settings[f"servo.default_{name}_limit"] for name in ("velocity", "accel"))
        aim(self.trajectory, NAN, 0.0, *limits)

    def _go_limp(self, mode: int, fault: int) -> None:
        self.mode, self._latched_fault, self.loop.limiter = mode, fault, 0
        go_limp(self.loop)

    def _enter_commanded_mode(self) -> None:
        outside = self.position_rev < self.loop.low_rev or self.position_rev > self.loop.high_rev
        if self.command.mode == modes.POSITION and outside and not self.command.ignore_bounds:
            self.latch(39)
        else:
            self.mode = self.command.mode
            recapture(self.loop)

    def advance(self, span_s: float, clock_rate: float = 1.0) -> None:
        """Run the controller and the plant together. The board counts `clock_rate` seconds to a true one."""
        if span_s <= 0.0:
            return
        steps = max(1, math.ceil(span_s / self._max_step_s - 1e-6))
        true_step_s = span_s / steps
        step_s = true_step_s * clock_rate
        loop, drive, plant, joint = self.loop, self.drive, self._plant, self._plant.joint
        follow_heat(drive, joint)
        set_step(loop, true_step_s)
        self._supervise()
        turn = plant.step_disturbed if plant.external_nm or plant.forced_rad_s is not None else plant.step
        read, on_output, tracker = self.encoder.read, self.encoder.on_output, loop.tracker
        rev_per_rad, nm_per_rotor_nm = joint.rotor_rev_per_rad, math.tau * joint.rotor_rev_per_rad
        for _ in range(steps):
            turn(conduct(drive, joint.speed_rad_s * rev_per_rad) * nm_per_rotor_nm, true_step_s)
            seen_rad = (joint.output_rad if on_output else joint.angle_rad) + joint.misread_rad
            track(tracker, read(seen_rad * rev_per_rad), step_s)
            self._watchdog_left_s -= step_s
            if self.mode == modes.POSITION:
                if self._watchdog_left_s < 0.0:
                    self.expire_watchdog()
                else:
                    self._hold_position(step_s)
            elif self.mode > modes.FAULTED:
                self._other_mode(step_s)

    def _hold_position(self, step_s: float) -> None:
        loop = self.loop
        capture(loop)
        (chase if loop.trajectory.limited else glide)(loop.trajectory, step_s, loop.top_rev_s)
        follow(loop, step_s)

    def _supervise(self) -> None:
        """What changes too slowly to need a look in every cycle."""
        settings = self.settings
        fault_c = settings["servo.fault_temperature"]
        margin_c = settings.get("servo.temperature_margin") or fault_c - settings["servo.derate_temperature"]
        # By limiter code, how far each temperature is through its margin.
        through = {99: 0.0, 100: 1.0 + (self.temperature_c - fault_c) / margin_c}
        if settings["servo.enable_motor_temperature"] and math.isfinite(settings["servo.motor_fault_temperature"]):
            through[101] = (
                1.0 + (self.motor_temperature_c - settings["servo.motor_fault_temperature"]) / _MOTOR_MARGIN_C
            )
        self.loop.current_limiter = limiter = max(through, key=through.__getitem__)
        share = 1.0 - _DERATED_SHARE * through[limiter]
        self.loop.max_current_a = settings["servo.max_current_A"] * max(0.0, share)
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
            damping_nm = -self.loop.kd * self.command.kd_scale * self.velocity_rev_s
            apply_torque(self.loop, damping_nm, most_nm, self.position_rev, step_s)
        elif behaviour == modes.POSITION:
            self._weigh_by(ServoCommand())
            self._hold_position(step_s)
        else:
            # The current and voltage modes are accepted, and not modelled: they leave the shaft free.
            release(self.drive, behaviour == modes.BRAKE)

    def _start_up(self, step_s: float) -> None:
        self._starting_left_s -= step_s
        if self.mode == modes.CALIBRATED:
            self._enter_commanded_mode()
        elif self._starting_left_s <= 0.0:
            self.mode += 1
            self._starting_left_s += _CALIBRATING_CYCLES * self.loop.cycle_s

    def _weigh_by(self, command: ServoCommand) -> None:
        loop = self.loop
        loop.feedforward_nm, loop.max_torque_nm = command.feedforward_nm, command.max_torque_nm
        loop.kp_scale, loop.kd_scale, loop.ilimit_scale = command.kp_scale, command.kd_scale, command.ilimit_scale
        loop.ignore_bounds = bool(command.ignore_bounds)
