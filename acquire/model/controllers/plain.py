"""The controllers of foreign logs: a plain PD loop, and a P loop that sets a voltage."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from acquire.model.commands import Commands
from acquire.model.compilable import anywhere, compilable, limited, where
from acquire.model.joint import Joint
from acquire.model.plant import Plant, turn
from acquire.model.rollout import Rows, external_torque_nm, give_up, reply, reset_state
from acquire.plan.tape import Floats

_STEP_S, _ROUGH_STEP_S, _SHORTEST_STEP_S = 0.0005, 0.001, 2e-5
_POSITION, _VELOCITY, _FEEDFORWARD, _KP, _KD, _CAP, _GLIDE, _ACCEL = range(8)  # The lines of its commands.


class PlainLoop:
    def __init__(self, ki_nm_rad_s: float, ilimit_nm: float, *, obeys_before_it_replies: bool) -> None:
        self.ki_nm_rad_s, self.ilimit_nm = ki_nm_rad_s, ilimit_nm
        self.obeys_before_it_replies = obeys_before_it_replies
        self.integral_nm = self.torque_nm = 0.0
        self.ahead_rad = 0.0  # A step moves the joint at its last speed and not its mean one, and so this much too far.
        self.followed_rad = math.nan  # The setpoint, after any limit on its speed.


@dataclass(frozen=True)
class PlainPD:
    """Its gains and its cap are in the commands. It gives the torque that it asks for, at once."""

    law: ClassVar[str] = "pd"
    own_terms: ClassVar[tuple[str, ...]] = (
        "speed_filter",
        "torque_delay",
        "setpoint_hold",
        "torque_hold",
        "slew_limit",
    )
    torque_unit: ClassVar[str] = "N·m"
    least_inertia_kg_m2: ClassVar[float] = 0.0

    position_step_rad: float
    output_per_rotor: float = 1.0
    ki_nm_rad_s: float = 0.0
    ilimit_nm: float = 0.0
    current_loop: bool = False

    def longest_step_s(self, inertia_kg_m2: float, kp_nm_rad: float, kd_nm_s_rad: float, *, rough: bool) -> float:
        stable_s = max(_SHORTEST_STEP_S, 0.5 / (kd_nm_s_rad / inertia_kg_m2 + math.sqrt(kp_nm_rad / inertia_kg_m2)))
        # A nudge to the inertia changes no step.
        return float(min(_ROUGH_STEP_S if rough else _STEP_S, 1.2 ** math.floor(math.log(stable_s, 1.2))))


@dataclass(frozen=True)
class VoltageP(PlainPD):
    """What it counts as its torque is its voltage, so `torque_scale` is the torque for each volt, at stall."""

    law = "voltage_p"
    own_terms = ("back_emf", "sag", "slew_limit")
    torque_unit = "V"


def as_received(
    t_s: Floats, commands: Commands, late_s: float, *, is_held: bool, is_interpolated: bool
) -> tuple[Floats, NDArray[np.intp], Floats]:
    """A command acts from the moment at which it arrives, so each such moment becomes a row among the log's own.

    Returns the times of all the rows, which of them are the log's, and the commands with how their setpoint moves on:
    at its velocity, or if it `is_interpolated`, to the next row's, unless it `is_held`.
    """
    wanted_rad, wanted_rad_s = commands[:2]
    glide_rad_s, accel_rad_s2 = wanted_rad_s, np.zeros(len(t_s))
    if is_interpolated:
        spans_s = np.diff(t_s)
        accel_rad_s2[:-1] = np.diff(wanted_rad_s) / spans_s
        glide_rad_s = np.append(np.diff(wanted_rad) / spans_s - np.diff(wanted_rad_s) / 2, wanted_rad_s[-1])
    arrived_s = t_s + late_s
    times_s = np.union1d(t_s, arrived_s[arrived_s < t_s[-1]])
    latest = np.maximum(np.searchsorted(arrived_s, times_s, "right") - 1, 0)
    since_s = np.maximum(times_s - arrived_s[latest], 0.0)
    moving = (not is_held) * np.array([glide_rad_s, accel_rad_s2])
    lines = np.vstack([commands, moving])[:, latest]
    lines[_POSITION] += since_s * (lines[_GLIDE] + since_s * lines[_ACCEL] / 2)
    lines[[_VELOCITY, _GLIDE]] += since_s * lines[_ACCEL]
    return times_s, np.searchsorted(times_s, t_s), np.ascontiguousarray(lines)


@compilable
def roll_out_plain(loop: PlainLoop, plant: Plant, rows: Rows, most_s: float, _: float, replies: Floats) -> None:
    """As `roll_out`, with commands and replies at the joint."""
    joint, commands, sound = plant.joint, rows.commands, 1.0
    for row in range(len(rows.span_s)):
        span_s, before = float(rows.span_s[row]), max(0, row - 1)
        external_nm = external_torque_nm(rows, row, joint.angle_rad)
        joint.powered = 1.0 if rows.powered[row] else 0.0
        steps = math.ceil(span_s / most_s - 1e-6)
        step_s = span_s / max(1, steps)
        for step in range(steps):
            if not joint.holds_torque:
                control(loop, joint, commands, before, (step + 0.5) * step_s, 0.5 * step_s, step_s)
            elif step == 0:
                control(loop, joint, commands, before, 0.0, 0.0, span_s)
            advance_plain(loop, plant, external_nm, step_s)
        at_row, since_s = (row, 0.0) if loop.obeys_before_it_replies else (before, span_s)
        control(loop, joint, commands, at_row, since_s, 0.0, 0.0)
        seen_rad = joint.angle_rad + joint.misread_rad - loop.ahead_rad
        sound = reply(replies, row, joint, seen_rad, loop.torque_nm, sound)
        if not anywhere(sound == 1.0):
            give_up(replies, row)
            return
        if not math.isnan(rows.state_reset[0, row]):
            ahead_rad = 0.5 * step_s * reset_state(joint, seen_rad, rows.state_reset[:, row])[1]
            joint.angle_rad += ahead_rad
            joint.output_rad += ahead_rad
            loop.ahead_rad += ahead_rad


@compilable
def advance_plain(loop: PlainLoop, plant: Plant, external_nm: float, step_s: float) -> None:
    before_rad_s = plant.joint.speed_rad_s
    turn(plant, loop.torque_nm + external_nm, step_s)
    loop.ahead_rad += 0.5 * step_s * (plant.joint.speed_rad_s - before_rad_s)


@compilable
def control(
    loop: PlainLoop, joint: Joint, commands: Floats, row: int, since_s: float, ahead_s: float, step_s: float
) -> None:
    """For the moment that is `since_s` after this row, and `ahead_s` after the joint's."""
    seen_rad = joint.angle_rad + joint.misread_rad - loop.ahead_rad + ahead_s * joint.speed_rad_s
    gained_rad_s = commands[_ACCEL, row] * since_s
    wanted_rad = commands[_POSITION, row] + since_s * (commands[_GLIDE, row] + 0.5 * gained_rad_s)
    is_slowed = joint.slew_s_per_rad > 0.0
    if anywhere(is_slowed):
        from_rad = where((loop.followed_rad == loop.followed_rad) & (joint.powered > 0.0), loop.followed_rad, seen_rad)
        move_rad = limited(wanted_rad - from_rad, step_s / max(joint.slew_s_per_rad, 1e-30))
        loop.followed_rad = wanted_rad = where(is_slowed, from_rad + move_rad, wanted_rad)
    error_rad, cap_nm = wanted_rad - seen_rad, commands[_CAP, row]
    loop.integral_nm = joint.powered * limited(loop.integral_nm + loop.ki_nm_rad_s * error_rad * step_s, loop.ilimit_nm)
    error_rad_s = commands[_VELOCITY, row] + gained_rad_s - joint.speed_rad_s + joint.speed_lag_rad_s
    kp_nm_rad, kd_nm_s_rad = commands[_KP, row] * joint.kp_factor, commands[_KD, row] * joint.kd_factor
    feedback_nm = loop.integral_nm + kp_nm_rad * error_rad + kd_nm_s_rad * error_rad_s
    loop.torque_nm = joint.powered * limited(commands[_FEEDFORWARD, row] + feedback_nm, cap_nm)
    joint.duty = loop.torque_nm / max(cap_nm, 1e-30)
