"""The q-axis winding and the current loop that drives it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

_SHORTEST_STEP_S = 2e-5
_MODULATION = 0.5  # Of the supply, the most that reaches a phase.


@dataclass(frozen=True)
class Motor:
    """Per phase, at the rotor."""

    kt_nm_a: float
    resistance_ohm: float
    inductance_h: float

    def longest_step_s(self, rotor_kg_m2: float) -> float:
        """Back-EMF brakes a light rotor quickly. A step much longer than that takes would blow up."""
        braking_s = 1.5 * rotor_kg_m2 * self.resistance_ohm / self.kt_nm_a**2
        return max(_SHORTEST_STEP_S, 1.5 * braking_s)


class Drive:
    def __init__(self, motor: Motor, supply_v: float) -> None:
        self.motor = motor
        self.supply_v = supply_v
        self.current_a = 0.0
        self.saturated = False
        self._back_emf_v_per_rev_s = motor.kt_nm_a / 1.5 * math.tau
        self._kp = self._ki = self._slew_a_s = self._feedforward_ohm = self._bemf_feedforward = 0.0
        self._desired_a = self._integral_v = 0.0
        self._applied_v: float | None = None  # None is an open circuit.
        self._next_v: float | None = None
        self._decay = 0.0
        self._delayed = False

    def configure(self, settings: Mapping[str, float]) -> None:
        if "servo.pid_dq_hz" in settings:
            bandwidth_rad_s = math.tau * settings["servo.pid_dq_hz"]
            self._kp = bandwidth_rad_s * self.motor.inductance_h
            self._ki = bandwidth_rad_s * self.motor.resistance_ohm
        else:
            self._kp, self._ki = settings["servo.pid_dq.kp"], settings["servo.pid_dq.ki"]
        if settings["servo.voltage_mode_control"]:  # The current is not fed back at all.
            self._kp = self._ki = 0.0
        self._slew_a_s = settings["servo.max_current_desired_rate"]
        self._feedforward_ohm = settings["servo.current_feedforward"] * self.motor.resistance_ohm
        self._bemf_feedforward = settings["servo.bemf_feedforward"] * self._back_emf_v_per_rev_s

    @property
    def top_rotor_rev_s(self) -> float:
        return _MODULATION * self.supply_v / self._back_emf_v_per_rev_s

    def set_step(self, step_s: float, cycle_s: float) -> None:
        self._decay = math.exp(-step_s * self.motor.resistance_ohm / self.motor.inductance_h)
        # A voltage reaches the motor one cycle late. A longer step holds more delay than that already.
        self._delayed = step_s < 1.5 * cycle_s

    def regulate(self, wanted_a: float, control_rotor_rev_s: float, step_s: float) -> None:
        change_a, most_a = wanted_a - self._desired_a, self._slew_a_s * step_s
        self._desired_a += most_a if change_a > most_a else -most_a if change_a < -most_a else change_a
        error_a = self._desired_a - self.current_a
        integral_v = self._integral_v + self._ki * error_a * step_s
        volts = integral_v + self._kp * error_a + self._feedforward_ohm * wanted_a
        volts += self._bemf_feedforward * control_rotor_rev_s
        most_v = _MODULATION * self.supply_v
        self.saturated = abs(volts) > most_v
        if self.saturated:
            volts = math.copysign(most_v, volts)
        else:
            self._integral_v = integral_v
        self._next_v = volts

    def release(self, *, shorted: bool = False) -> None:
        self._desired_a = self._integral_v = 0.0
        self._next_v = 0.0 if shorted else None

    def conduct(self, rotor_rev_s: float) -> float:
        """Advance the winding by one step. Return the rotor's torque."""
        volts = self._applied_v if self._delayed else self._next_v
        self._applied_v = self._next_v
        if volts is None:
            self.current_a = 0.0
            return 0.0
        before_a = self.current_a
        settled_a = (volts - self._back_emf_v_per_rev_s * rotor_rev_s) / self.motor.resistance_ohm
        self.current_a = settled_a + (before_a - settled_a) * self._decay
        return self.motor.kt_nm_a * (before_a + self.current_a) / 2.0


class IdealDrive(Drive):
    """The current is whatever is asked for, at once."""

    def regulate(self, wanted_a: float, control_rotor_rev_s: float, step_s: float) -> None:
        self.current_a = wanted_a

    def release(self, *, shorted: bool = False) -> None:
        self.current_a = 0.0

    def conduct(self, rotor_rev_s: float) -> float:
        return self.motor.kt_nm_a * self.current_a
