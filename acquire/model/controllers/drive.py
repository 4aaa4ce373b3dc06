"""The q-axis winding and the current loop that drives it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from acquire.model.compilable import anywhere, compilable, limited, where
from acquire.model.heat import COPPER_PER_K, PHASES
from acquire.model.joint import Joint

_SHORTEST_STEP_S = 2e-5
_MODULATION = 0.5  # Of the supply, the most that reaches a phase. The firmware's releases give from 0.47 to 0.54.
_LEAST_SUPPLY_SHARE = 0.25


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
    """An ideal one gives whatever current is asked for, at once. A voltage of NaN is an open circuit."""

    def __init__(self, motor: Motor, supply_v: float, *, ideal: bool = False) -> None:
        self.motor, self.supply_v, self.ideal = motor, supply_v, ideal
        self.bus_v, self.supply_ohm, self.modulation = supply_v, 0.0, _MODULATION
        self.resistance_ohm, self.back_emf_v_per_rev_s = motor.resistance_ohm, motor.kt_nm_a / PHASES * math.tau
        self.reactance_ohm_per_rev_s, self.across_share, self.rotor_rev_s = 0.0, 1.0, 0.0
        self.top_rotor_rev_s = _MODULATION * supply_v / self.back_emf_v_per_rev_s
        self.kp = self.ki = self.slew_a_s = self.feedforward_ohm = self.bemf_feedforward = 0.0
        self.current_a = self.desired_a = self.integral_v = self.decay = 0.0
        self.applied_v = self.next_v = math.nan
        self.step_cycles = 1.0

    def configure(self, settings: Mapping[str, float]) -> None:
        if "servo.pid_dq_hz" in settings:
            bandwidth_rad_s = math.tau * settings["servo.pid_dq_hz"]
            self.kp = bandwidth_rad_s * self.motor.inductance_h
            self.ki = bandwidth_rad_s * self.motor.resistance_ohm
        else:
            self.kp, self.ki = settings["servo.pid_dq.kp"], settings["servo.pid_dq.ki"]
        if settings["servo.voltage_mode_control"]:  # The current is not fed back at all.
            self.kp = self.ki = 0.0
        self.slew_a_s = settings["servo.max_current_desired_rate"]
        self.feedforward_ohm = settings["servo.current_feedforward"] * self.motor.resistance_ohm
        self.bemf_feedforward = settings["servo.bemf_feedforward"] * self.motor.kt_nm_a / PHASES * math.tau
        self.reactance_ohm_per_rev_s = math.pi * settings["motor.poles"] * self.motor.inductance_h

    def connect(self, joint: Joint) -> None:
        """The joint's terms may know the motor better than its board does."""
        joint.kt_nm_a = joint.kt_nm_a or self.motor.kt_nm_a
        joint.resistance_ohm = joint.resistance_ohm or self.motor.resistance_ohm
        joint.a_per_nm = 1.0 / (self.motor.kt_nm_a * math.tau * joint.rotor_rev_per_rad)
        self.supply_ohm, self.modulation = joint.supply_ohm, joint.modulation or _MODULATION
        self.across_share = joint.across_share
        follow_heat(self, joint)


@compilable
def follow_heat(drive: Drive, joint: Joint) -> None:
    drive.resistance_ohm = joint.resistance_ohm * (1.0 + COPPER_PER_K * joint.winding_k)
    drive.back_emf_v_per_rev_s = joint.flux_share * joint.kt_nm_a / PHASES * math.tau


@compilable
def set_winding_step(drive: Drive, step_s: float, cycle_s: float) -> None:
    drive.decay = math.exp(-step_s * drive.resistance_ohm / drive.motor.inductance_h)
    drive.step_cycles = step_s / cycle_s


@compilable
def regulate(drive: Drive, wanted_a: float, control_rotor_rev_s: float, step_s: float) -> float:
    """Returns by how much the square of the voltage that it needs is more than it has."""
    if drive.ideal:
        drive.current_a = wanted_a
        return 0.0
    drive.desired_a += limited(wanted_a - drive.desired_a, drive.slew_a_s * step_s)
    error_a = drive.desired_a - drive.current_a
    integral_v = drive.integral_v + drive.ki * step_s * error_a
    volts = integral_v + drive.kp * error_a + drive.feedforward_ohm * wanted_a
    volts += drive.bemf_feedforward * control_rotor_rev_s
    # At speed, the d axis takes a part of the voltage.
    most_v, across_v = (
        drive.modulation * drive.bus_v,
        drive.reactance_ohm_per_rev_s * drive.rotor_rev_s * drive.current_a,
    )
    room_v2 = most_v * most_v - drive.across_share * across_v * across_v
    lack_v2 = volts * volts - room_v2
    if anywhere(lack_v2 > 0.0):
        volts = limited(volts, math.sqrt(max(room_v2, 0.0)))
        integral_v = where(lack_v2 > 0.0, drive.integral_v, integral_v)
    drive.integral_v, drive.next_v = integral_v, volts
    return lack_v2


@compilable
def release(drive: Drive, shorted: bool) -> None:
    drive.desired_a = drive.integral_v = 0.0
    drive.next_v = 0.0 if shorted else math.nan
    if drive.ideal:
        drive.current_a = 0.0


@compilable
def conduct(drive: Drive, rotor_rev_s: float) -> float:
    """Advance the winding by one step. Return the rotor's torque."""
    motor, before_a = drive.motor, drive.current_a
    if drive.ideal:
        return motor.kt_nm_a * before_a
    # A voltage reaches the motor one cycle late. A longer step holds more delay than that already.
    volts = where(drive.step_cycles < 1.5, drive.applied_v, drive.next_v)
    drive.applied_v = drive.next_v
    settled_a = (volts - drive.back_emf_v_per_rev_s * rotor_rev_s) * (1.0 / drive.resistance_ohm)
    drive.current_a, drive.rotor_rev_s = settled_a + (before_a - settled_a) * drive.decay, rotor_rev_s
    if anywhere(drive.supply_ohm != 0.0):
        sag_v = drive.supply_ohm * PHASES * volts * drive.current_a / drive.bus_v
        drive.bus_v = max(drive.supply_v - sag_v, _LEAST_SUPPLY_SHARE * drive.supply_v)
    if anywhere(volts != volts):
        is_closed = volts == volts
        drive.current_a, before_a = where(is_closed, drive.current_a, 0.0), where(is_closed, before_a, 0.0)
        drive.bus_v = where(is_closed, drive.bus_v, drive.supply_v)
    return 0.5 * motor.kt_nm_a * (before_a + drive.current_a)
