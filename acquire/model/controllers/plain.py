"""The controllers of foreign logs: a plain PD loop, and a P loop that sets a voltage."""

import math
from dataclasses import dataclass
from typing import ClassVar

from acquire.model.compilable import compilable
from acquire.model.joint import Joint
from acquire.model.plant import Plant, turn
from acquire.model.rollout import (
    BLOWN_UP_RAD_S,
    GEAR_NM,
    POSITION,
    SPEED_RAD_S,
    TORQUE_NM,
    Rows,
    external_torque_nm,
    reset_state,
)
from acquire.plan.tape import Floats

_STEP_S, _ROUGH_STEP_S, _SHORTEST_STEP_S = 0.0005, 0.001, 2e-5


class PlainLoop:
    def __init__(self, ki_nm_rad_s: float, ilimit_nm: float, *, setpoint_is_interpolated: bool) -> None:
        """An interpolated setpoint moves from each row's to the next. Any other goes on at its row's velocity."""
        self.ki_nm_rad_s, self.ilimit_nm, self.setpoint_is_interpolated = (
            ki_nm_rad_s,
            ilimit_nm,
            setpoint_is_interpolated,
        )
        self.integral_nm = self.torque_nm = 0.0


@dataclass(frozen=True)
class PlainPD:
    """Its gains and its cap are in the commands. It gives the torque that it asks for, at once."""

    law: ClassVar[str] = "pd"
    own_terms: ClassVar[tuple[str, ...]] = ("speed_filter",)
    torque_unit: ClassVar[str] = "N·m"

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
    own_terms = ("back_emf", "sag")
    torque_unit = "V"


@compilable
def roll_out_plain(loop: PlainLoop, plant: Plant, rows: Rows, most_s: float, _: float, replies: Floats) -> None:
    """As `roll_out`, with commands and replies at the joint."""
    joint, commands = plant.joint, rows.commands
    for row in range(len(rows.span_s)):
        span_s, before = float(rows.span_s[row]), max(0, row - 1)
        external_nm = external_torque_nm(rows, row, joint.angle_rad)
        joint.powered = 1.0 if rows.powered[row] else 0.0
        steps = math.ceil(span_s / most_s)
        step_s = span_s / max(1, steps)
        for step in range(steps):
            _control(loop, joint, commands, before, (step * step_s, span_s), step_s)
            turn(plant, loop.torque_nm + external_nm, step_s)
        if not abs(joint.speed_rad_s) < BLOWN_UP_RAD_S:
            return
        _control(loop, joint, commands, before, (span_s, span_s), 0.0)
        replies[POSITION, row], replies[TORQUE_NM, row] = joint.angle_rad, loop.torque_nm
        replies[SPEED_RAD_S, row], replies[GEAR_NM, row] = joint.speed_rad_s, joint.gear_nm
        if not math.isnan(rows.state_reset[0, row]):
            reset_state(joint, joint.angle_rad, rows.state_reset[:, row])


@compilable
def _control(
    loop: PlainLoop, joint: Joint, commands: Floats, row: int, times_s: tuple[float, float], step_s: float
) -> None:
    """`times_s` are those since this row, and from it to the next."""
    since_s, span_s = times_s
    wanted_rad, wanted_rad_s = commands[0, row] + commands[1, row] * since_s, commands[1, row]
    if loop.setpoint_is_interpolated and span_s > 0.0:
        share, gained_rad_s = since_s / span_s, commands[1, row + 1] - commands[1, row]
        rest_rad = commands[0, row + 1] - commands[0, row] - (wanted_rad_s + 0.5 * gained_rad_s) * span_s
        wanted_rad += (0.5 * gained_rad_s * since_s + rest_rad) * share
        wanted_rad_s += gained_rad_s * share
    error_rad, cap_nm = wanted_rad - joint.angle_rad, commands[5, row]
    gathered_nm = loop.integral_nm + loop.ki_nm_rad_s * error_rad * step_s
    loop.integral_nm = joint.powered * min(loop.ilimit_nm, max(-loop.ilimit_nm, gathered_nm))
    damping_nm = commands[4, row] * (wanted_rad_s - joint.speed_rad_s + joint.speed_lag_rad_s)
    asked_nm = loop.integral_nm + commands[2, row] + commands[3, row] * error_rad + damping_nm
    loop.torque_nm = joint.powered * min(cap_nm, max(-cap_nm, asked_nm))
    joint.duty = loop.torque_nm / cap_nm
