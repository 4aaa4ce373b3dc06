"""Playing rows of commands through a position loop and a plant."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.model.compilable import anywhere, compilable, read, where, write
from acquire.model.controllers.drive import conduct, follow_heat
from acquire.model.controllers.position_loop import PositionLoop, capture, follow, go_limp, position_of, set_step
from acquire.model.controllers.tracking_filter import track
from acquire.model.controllers.trajectory import glide
from acquire.model.joint import Joint, shift
from acquire.model.plant import Plant, turn
from acquire.plan.tape import Floats

POSITION, TORQUE_NM, SPEED_RAD_S, GEAR_NM = range(4)  # The lines of the replies. The first two are the controller's.
BLOWN_UP_RAD_S = 1e5


class Rows(NamedTuple):
    """In each, time passes, the board replies, and then it takes the command."""

    span_s: Floats
    powered: NDArray[np.bool_]  # Through that span.
    commands: Floats  # A line for each field of `Commands`, in the board's frame.
    external_torque: Floats  # Through that span, by twin: its size at an angle, that angle, and its fall for each rad.
    state_reset: Floats  # The angle and speed that the shaft is given after the reply, or NaN; then the noise of each.


@compilable
def roll_out(loop: PositionLoop, plant: Plant, rows: Rows, most_s: float, clock_rate: float, replies: Floats) -> None:
    """In steps of at most `most_s`. The board counts `clock_rate` seconds to a true one."""
    joint, drive, commands = plant.joint, loop.drive, rows.commands
    rev_per_rad, sound = joint.rotor_rev_per_rad, 1.0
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
            advance(loop, plant, external_nm, step_s, step_s * clock_rate, powered)
        sound = reply(replies, row, joint, position_of(loop), drive.current_a * loop.nm_per_a, sound)
        if not anywhere(sound == 1.0):
            give_up(replies, row)
            return
        if not math.isnan(rows.state_reset[0, row]):
            by_rad, by_rad_s = reset_state(joint, loop.tracker.rotor_rev / rev_per_rad, rows.state_reset[:, row])
            loop.tracker.rotor_rev += by_rad * rev_per_rad
            loop.tracker.rotor_rev_s += by_rad_s * rev_per_rad
        velocity_rev_s = float(commands[1, row])
        loop.trajectory.target_rev = float(commands[0, row])
        loop.trajectory.target_rev_s = 0.0 if math.isnan(velocity_rev_s) else velocity_rev_s
        loop.feedforward_nm, loop.max_torque_nm = float(commands[2, row]), float(commands[5, row])
        loop.kp_scale, loop.kd_scale = float(commands[3, row]), float(commands[4, row])


@compilable
def advance(loop: PositionLoop, plant: Plant, external_nm: float, step_s: float, board_s: float, powered: bool) -> None:
    """By one step, which the board counts as `board_s`."""
    joint, rev_per_rad = plant.joint, plant.joint.rotor_rev_per_rad
    turn(plant, conduct(loop.drive, joint.speed_rad_s * rev_per_rad) * (math.tau * rev_per_rad) + external_nm, step_s)
    track(loop.tracker, (joint.angle_rad + joint.misread_rad) * rev_per_rad, board_s)
    if powered:
        capture(loop)
        glide(loop.trajectory, board_s, loop.top_rev_s)
        follow(loop, board_s)


@compilable
def reply(replies: Floats, row: int, joint: Joint, position: float, torque_nm: float, sound: float) -> float:
    """`sound` is 1 until the twin blows up, and NaN from then on. Returns it."""
    sound = where(abs(joint.speed_rad_s) < BLOWN_UP_RAD_S, sound, math.nan)
    write(replies, POSITION, row, sound * position)
    write(replies, TORQUE_NM, row, sound * torque_nm)
    write(replies, SPEED_RAD_S, row, sound * joint.speed_rad_s)
    write(replies, GEAR_NM, row, sound * joint.gear_nm)
    return sound


@compilable
def give_up(replies: Floats, first_row: int) -> None:
    for line in range(GEAR_NM + 1):
        for row in range(first_row, replies.shape[2]):
            write(replies, line, row, math.nan)


@compilable
def external_torque_nm(rows: Rows, row: int, angle_rad: float) -> float:
    torque = rows.external_torque
    return read(torque, 0, row) - read(torque, 2, row) * (angle_rad - read(torque, 1, row))


@compilable
def reset_state(joint: Joint, seen_rad: float, state_reset: Floats) -> tuple[float, float]:
    """Returns the change of angle and of speed."""
    by_rad, by_rad_s = state_reset[0] - seen_rad, state_reset[1] - joint.speed_rad_s
    # A miss within the noise is left alone. Resetting to noise would favour a twin that is too light.
    by_rad *= by_rad * by_rad / (by_rad * by_rad + state_reset[2] ** 2)
    by_rad_s *= by_rad_s * by_rad_s / (by_rad_s * by_rad_s + state_reset[3] ** 2)
    shift(joint, by_rad, by_rad_s)
    return by_rad, by_rad_s
