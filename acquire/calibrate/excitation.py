"""A motion that shows a robot's figures: slow and wide at first, then faster, and different in each joint."""

import math
from dataclasses import dataclass

import numpy as np

from acquire.backends.collisions import Clearance
from acquire.backends.wiring import actuators_on
from acquire.calibrate.dynamics import Dynamics
from acquire.calibrate.robot import Robot
from acquire.errors import BadInput
from acquire.plan.tape import Floats

RATE_HZ = 200
_WIDEST_RAD, _RANGE_SHARE, _CAP_SHARE = 0.6, 0.8, 0.6  # The shares leave room for overshoot, and for friction.
_SLOWEST_HZ, _FASTEST_HZ, _WANDER_HZ = 0.12, 5.0, 0.05
_RISE = (0.0, 0.7, 1.0), (0.0, 1.0, 0.4)  # It slows again, so that holding out its end loses no frequency.
_RAMP_S = 2.0
_SHRINK, _MOST_ROUNDS, _LEAST_RAD = 0.85, 60, 0.01
_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples spread evenly, however many joints there are.
_CHECKED_EVERY_ROWS = 2


@dataclass(frozen=True, eq=False)
class Excitation:
    """Each line has a row for each time, and a column for each joint."""

    t_s: Floats
    angles_rad: Floats
    peak_torques_nm: Floats
    notes: list[str]

    @property
    def peak_speeds_rad_s(self) -> Floats:
        return np.asarray(np.abs(np.diff(self.angles_rad, axis=0)).max(axis=0) * RATE_HZ)

    def as_csv(self, joints: tuple[str, ...], *, is_relative: bool) -> bytes:
        angles_rad = self.angles_rad - is_relative * self.angles_rad[0]
        rows = (
            ",".join([f"{t_s:.3f}", *(f"{angle:.6f}" for angle in row)])
            for t_s, row in zip(self.t_s, angles_rad, strict=True)
        )
        return "\n".join([",".join(["time_s", *(f"{joint}_rad" for joint in joints)]), *rows, ""]).encode()


def drawn_cap_nm(robot: Robot, joint: str) -> float:
    model, hinge = robot.whole, robot.whole.joint(joint).id
    caps_nm = [model.jnt_actfrcrange[hinge, 1]] if model.jnt_actfrclimited[hinge] else []
    for actuator in actuators_on(robot.spec, joint):
        caps_nm += [abs(actuator.gear[0]) * np.abs(actuator.forcerange).min()] if actuator.forcerange.any() else []
        if not actuator.biasprm.any() and actuator.ctrlrange.any():  # Its control is a torque.
            caps_nm.append(abs(actuator.gear[0] * actuator.gainprm[0]) * np.abs(actuator.ctrlrange).min())
    return float(min(caps_nm, default=math.inf))


def excitation(robot: Robot, seconds: float, speed_rad_s: float, caps_nm: Floats) -> Excitation:
    """It starts and ends at rest in the robot's home pose. A joint that is in the way of another moves less."""
    t_s, (lows_rad, highs_rad) = np.arange(round(seconds * RATE_HZ) + 1) / RATE_HZ, robot.ranges_rad
    margins_rad = np.nan_to_num((1 - _RANGE_SHARE) * (highs_rad - lows_rad) / 2, posinf=0.0)
    lows_rad, highs_rad = lows_rad + margins_rad, highs_rad - margins_rad
    home_rad, count = robot.home_rad.clip(lows_rad, highs_rad), len(robot.joints)
    widths_rad = np.minimum(_WIDEST_RAD, (highs_rad - lows_rad) / 2)
    aside_rad = home_rad.clip(lows_rad + widths_rad, highs_rad - widths_rad) - home_rad
    dynamics, clearance = Dynamics(robot.fixed()), Clearance(robot.spec, robot.joints)
    (sizes, paces), cause = np.ones((2, count)), "it is too fast"
    for _ in range(_MOST_ROUNDS):
        angles_rad = home_rad + sizes * _waves_rad(t_s, widths_rad, aside_rad, speed_rad_s * paces)
        speeds_rad_s = np.gradient(angles_rad, t_s, axis=0)
        states = np.stack([angles_rad, speeds_rad_s, np.gradient(speeds_rad_s, t_s, axis=0)], axis=1)[
            ::_CHECKED_EVERY_ROWS
        ]
        rotors_nm = robot.model.dof_armature * states[:, 2]
        found = Excitation(t_s, angles_rad, np.abs(dynamics.needed_nm(states) + rotors_nm).max(axis=0), [])
        if (is_fast := found.peak_speeds_rad_s > speed_rad_s).any():
            sizes[is_fast] *= 0.999 * speed_rad_s / found.peak_speeds_rad_s[is_fast]
        elif (is_hard := found.peak_torques_nm > _CAP_SHARE * caps_nm).any():
            is_coupled = (robot.carries @ robot.carries.T)[is_hard].any(axis=0)
            paces[is_coupled] *= _SHRINK
            sizes[is_coupled & (paces < 0.5)] *= _SHRINK
            cause = f"{robot.joints[is_hard.argmax()]} needs over {_CAP_SHARE:.0%} of its cap"
        elif hit := clearance.first_collision(angles_rad):
            sizes[robot.carries[:, hit.bodies[0]] != robot.carries[:, hit.bodies[1]]] *= _SHRINK
            cause = "{} hits {}".format(*hit.names)
        else:
            if moved := ", ".join(np.array(robot.joints)[home_rad != robot.home_rad]):
                found.notes.append(
                    f"The motion starts away from the model's pose in {moved}, to keep clear of a limit."
                )
            if not clearance.has_shapes:
                found.notes.append("The model gives its links no shapes, so nothing was checked for collisions.")
            if uncapped := [joint for joint, cap_nm in zip(robot.joints, caps_nm, strict=True) if cap_nm == math.inf]:
                found.notes.append(f"No cap is known for {', '.join(uncapped)}. Give --cap-nm to keep within one.")
            return found
        if (sizes * _WIDEST_RAD).min() < _LEAST_RAD:
            break
    raise BadInput(
        f"{robot.path}: however small the motion, {cause}. Give the model a first keyframe in which the limbs hang "
        "clear of each other, and check --cap-nm."
    )


def _waves_rad(t_s: Floats, widths_rad: Floats, aside_rad: Floats, speeds_rad_s: Floats) -> Floats:
    """A sweep, on a slow wander that takes it through many poses."""
    own, other = (np.arange(1, len(widths_rad) + 1) * step % 1 for step in (_GOLDEN, math.sqrt(2)))
    t_s, end_s = t_s[:, None], t_s[-1]
    sweep_hz = (0.75 + 0.5 * own) * _SLOWEST_HZ * (_FASTEST_HZ / _SLOWEST_HZ) ** np.interp(t_s / end_s, *_RISE)
    sweep_rad = 1 / np.hypot(1 / (0.65 * widths_rad), math.tau * sweep_hz / (0.85 * speeds_rad_s))
    waves_rad = sweep_rad * np.sin(math.tau * (np.cumsum(sweep_hz, axis=0) / RATE_HZ + other))
    waves_rad += 0.35 * widths_rad * np.sin(math.tau * (_WANDER_HZ * (1 + other) * t_s + own))
    ramp = np.sin(math.pi / 2 * np.minimum(np.minimum(t_s, end_s - t_s) / _RAMP_S, 1.0)) ** 2
    return np.asarray(ramp * (aside_rad + waves_rad))
