"""Playing rows of commands through a position loop and a plant."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.model.compilable import compilable
from acquire.model.controllers.drive import conduct, follow_heat
from acquire.model.controllers.position_loop import PositionLoop, go_limp, hold_position, position_of, set_step
from acquire.model.controllers.tracking_filter import track
from acquire.model.controllers.trajectory import aim
from acquire.model.joint import Joint
from acquire.model.plant import Plant, turn
from acquire.plan.tape import Floats

POSITION, TORQUE_NM, SPEED_RAD_S, GEAR_NM = range(4)  # The lines of the replies. The first two are the controller's.
BLOWN_UP_RAD_S = 1e5


class Rows(NamedTuple):
    """In each, time passes, the board replies, and then it takes the command."""

    span_s: Floats
    powered: NDArray[np.bool_]  # Through that span.
    commands: Floats  # A line for each field of `Commands`, in the board's frame.
    external_torque: Floats  # Through that span: its size at an angle, that angle, and its fall for each rad.
    state_reset: Floats  # The angle and speed that the shaft is given after the reply, or NaN; then the noise of each.


@compilable
def roll_out(loop: PositionLoop, plant: Plant, rows: Rows, most_s: float, clock_rate: float, replies: Floats) -> None:
    """In steps of at most `most_s`. The board counts `clock_rate` seconds to a true one. It ends if it blows up."""
    joint, drive, commands = plant.joint, loop.drive, rows.commands
    rev_per_rad, nm_per_rotor_nm = joint.rotor_rev_per_rad, math.tau * joint.rotor_rev_per_rad
    for row in range(len(rows.span_s)):
        # As Python, plain numbers are several times quicker than numpy's.
        span_s, powered = float(rows.span_s[row]), bool(rows.powered[row])
        external_nm = external_torque_nm(rows, row, joint.angle_rad)
        if not powered:
            go_limp(loop)
        steps = math.ceil(span_s / most_s)
        step_s = span_s / max(1, steps)
        follow_heat(drive, joint)
        set_step(loop, step_s)
        for _ in range(steps):
            turn(plant, conduct(drive, joint.speed_rad_s * rev_per_rad) * nm_per_rotor_nm + external_nm, step_s)
            track(loop.tracker, joint.angle_rad * rev_per_rad, step_s * clock_rate)
            if powered:
                hold_position(loop, step_s * clock_rate)
        if not abs(joint.speed_rad_s) < BLOWN_UP_RAD_S:
            return
        replies[POSITION, row], replies[TORQUE_NM, row] = position_of(loop), drive.current_a * loop.nm_per_a
        replies[SPEED_RAD_S, row], replies[GEAR_NM, row] = joint.speed_rad_s, joint.gear_nm
        if not math.isnan(rows.state_reset[0, row]):
            by_rad, by_rad_s = reset_state(joint, loop.tracker.rotor_rev / rev_per_rad, rows.state_reset[:, row])
            loop.tracker.rotor_rev += by_rad * rev_per_rad
            loop.tracker.rotor_rev_s += by_rad_s * rev_per_rad
        aim(loop.trajectory, float(commands[0, row]), float(commands[1, row]), math.nan, math.nan)
        loop.feedforward_nm, loop.max_torque_nm = float(commands[2, row]), float(commands[5, row])
        loop.kp_scale, loop.kd_scale = float(commands[3, row]), float(commands[4, row])


@compilable
def external_torque_nm(rows: Rows, row: int, angle_rad: float) -> float:
    torque = rows.external_torque
    return float(torque[0, row] - torque[2, row] * (angle_rad - torque[1, row]))


@compilable
def reset_state(joint: Joint, seen_rad: float, state_reset: Floats) -> tuple[float, float]:
    """Returns the change of angle and of speed. All else, such as the gear's twist, stays as it is."""
    by_rad, by_rad_s = state_reset[0] - seen_rad, state_reset[1] - joint.speed_rad_s
    # A miss within the noise is left alone. Resetting to noise would favour a twin that is too light.
    by_rad *= by_rad**2 / (by_rad**2 + state_reset[2] ** 2)
    by_rad_s *= by_rad_s**2 / (by_rad_s**2 + state_reset[3] ** 2)
    joint.angle_rad += by_rad
    joint.output_rad += by_rad
    joint.speed_rad_s += by_rad_s
    joint.output_rad_s += by_rad_s
    return by_rad, by_rad_s
