"""The shaft that the terms act on, and the one place where its motion is integrated."""

import math

from acquire.model.compilable import compilable, limited, where


class Joint:
    """All at the scale of the output. `angle_rad` is the motor's side of the gear, which the encoder sees."""

    def __init__(self, angle_rad: float, output_per_rotor: float, powered_s: float = 0.0) -> None:
        self.rotor_rev_per_rad = 1.0 / (math.tau * output_per_rotor)
        self.angle_rad = self.output_rad = angle_rad
        self.speed_rad_s = self.output_rad_s = 0.0
        self.powered_s = powered_s  # Before this run.
        self.carried_nm = self.carried_kg_m2 = 0.0  # A known load: its true weight when level, and its inertia.
        self.late_s = 0.0  # How late a command acts.
        self.holds_setpoint = self.holds_torque = False  # Of a plain loop, from one command to the next.
        self.slew_s_per_rad = 0.0  # How slowly a plain loop's setpoint must move.
        self.kp_factor = self.kd_factor = 1.0  # A plain loop's gains, over those of its commands.
        self.misread_rad = 0.0  # What the encoder adds to the angle.
        self.mesh_rad = self.mesh_slope = 0.0  # What the gear adds to it, and how that rises with the angle.
        self.powered, self.duty = 1.0, 0.0  # Of a plain loop. The duty is the share of its cap that it gives.
        self.speed_lag_rad_s = 0.0  # How far a plain loop's idea of the speed is behind.
        # The motor, at its rotor and when cold. Where no term says otherwise, these are as its board believes.
        self.kt_nm_a = self.resistance_ohm = self.modulation = self.supply_ohm = 0.0
        self.across_share = 1.0  # How much the d axis's voltage counts against the limit.
        self.a_per_nm = 0.0  # The current for a torque as the controller counts it.
        self.winding_k = self.housing_k = self.room_k = 0.0  # Above the room that it was measured in.
        self.to_housing_w = 0.0
        self.flux_share = 1.0  # Of the cold magnets'.
        self.inertia_kg_m2 = 0.0  # All that moves as one with the motor.
        self.output_kg_m2 = 0.0  # The part of that which lies behind the gear.
        self.rigid = True  # Unless a term moves the output.
        self.apart_kg_m2 = 0.0  # The output's inertia, where a term does.
        self.play_rad = 0.0
        self.sliding_nm = 0.0  # The friction of plain sliding.
        self.gear_nm = 0.0  # What went through the gear in the last step.
        self.nearness_to_rest = 0.0  # From 1 at rest, to 0 at speed.
        # The terms add these up afresh in each step.
        self.torque_nm = 0.0  # On the motor's side.
        self.load_nm = 0.0  # On the output.
        self.viscous_nm = 0.0
        self.friction_nm = 0.0  # The most that dry friction can hold, either way.


@compilable
def begin_step(joint: Joint, motor_nm: float) -> None:
    joint.torque_nm = motor_nm
    joint.load_nm = joint.viscous_nm = joint.friction_nm = 0.0


@compilable
def end_step(joint: Joint, step_s: float) -> None:
    per_nm, before_rad_s = step_s / joint.inertia_kg_m2, joint.speed_rad_s
    free_rad_s = before_rad_s + (joint.torque_nm + joint.load_nm - joint.viscous_nm) * per_nm
    joint.speed_rad_s = speed_rad_s = slowed(free_rad_s, joint.friction_nm * per_nm)
    joint.angle_rad += speed_rad_s * step_s
    joint.gear_nm = joint.output_kg_m2 / step_s * (speed_rad_s - before_rad_s) - joint.load_nm
    if joint.rigid:
        joint.output_rad, joint.output_rad_s = joint.angle_rad, speed_rad_s


@compilable
def shift(joint: Joint, by_rad: float, by_rad_s: float) -> None:
    """All else, such as the gear's twist, stays as it is."""
    joint.angle_rad += by_rad
    joint.output_rad += by_rad
    joint.speed_rad_s += by_rad_s
    joint.output_rad_s += by_rad_s


@compilable
def slowed(speed_rad_s: float, by_rad_s: float) -> float:
    """Friction takes speed away. It never reverses it, and never adds to it."""
    return speed_rad_s - limited(speed_rad_s, where(by_rad_s > 0.0, by_rad_s, 0.0))
