"""A twin on a joint that another simulator moves. All of it is under the rules of `compilable`.

In each of the simulator's steps, the twin takes several short ones under the load that it last met. The joint is given
the torque that takes it to where the twin's encoder ends up. By how much it then missed tells the new load.
"""

import copy
from dataclasses import dataclass
from typing import Any

from acquire.model.closed_loop import ClosedLoop
from acquire.model.compilable import where
from acquire.model.controllers.drive import follow_heat
from acquire.model.controllers.plain import PlainLoop, advance_plain, control
from acquire.model.controllers.position_loop import PositionLoop, set_step
from acquire.model.joint import Joint, shift
from acquire.model.plant import Plant
from acquire.model.rollout import TORQUE_NM, advance
from acquire.model.term import Stage, Term


@dataclass
class Load(Term):
    """What the rest of the robot does to the output."""

    name, shown_by, group = "load", "load", "bench"

    pull_nm: float = 0.0

    def step(self, joint: Joint, step_s: float) -> None:
        joint.load_nm += self.pull_nm


@dataclass
class SuddenLoad(Load):
    """The part that reaches the motor with no twist of the gear."""

    name, stage = "sudden_load", Stage.GEAR


class Coupling:
    """The simulator's angle is `sign` × the twin's + `offset_rad`."""

    def __init__(self, closed: ClosedLoop, plant: Plant, step_s: float, substeps: int, remembered: int) -> None:
        self.loop, self.plant, self.joint = copy.deepcopy(closed.loop), plant, plant.joint
        self.load, self.sudden_load = (
            next(term for term in plant.terms if term.name == kind.name) for kind in (Load, SuddenLoad)
        )
        self.step_s, self.substep_s = step_s, step_s / substeps
        self.per_command, self.per_reply = tuple(closed.per_command.ravel()), tuple(closed.per_reply.ravel())
        self.sign, self.offset_rad, self.torque_scale = 1.0, 0.0, 1.0
        self.inertia_kg_m2 = 1.0  # The least that a torque on the joint meets in the simulator.
        self.motor_share = 0.0  # Of the twin's inertia, what lies before a soft gear.
        # A gear twists under the load only this fast. That holds the links' late reaction, which would make it ring.
        self.twisting_s = 0.0
        self.is_on_output = False  # Whether the simulator's joint is the gear's output, and not the encoder.
        self.is_fresh, self.start_k = 1.0, 0.0
        self.load_nm = self.twisting_nm = self.travel_rad = self.mean_rad_s = self.since_s = 0.0
        self.torque_nm = self.motor_nm = self.encoder_rad = self.winding_k = 0.0
        self.sent = {f"{line}.{age}": 0.0 for line in range(3) for age in range(1, remembered + 1)}
        self.command = dict.fromkeys(map(str, range(6)), 0.0)  # As the loop has it, for this step.
        if isinstance(self.loop, PositionLoop):
            self.loop.drive.connect(self.joint)
            set_step(self.loop, self.substep_s)
            self.loop.drive.applied_v = self.loop.drive.next_v = 0.0
            self.loop.trajectory.position_rev = self.loop.trajectory.velocity_rev_s = 0.0
        else:
            self.loop.followed_rad = 0.0


def meet(link: Any, angle_rad: float, speed_rad_s: float, *command: float) -> None:
    """Take the joint's motion, and the fields of `Commands`."""
    joint, loop, is_fresh = link.joint, link.loop, link.is_fresh > 0.0
    angle_rad = link.sign * (angle_rad - link.offset_rad)
    by_rad, by_rad_s = angle_rad - joint.angle_rad - _read_ahead_rad(link), link.sign * speed_rad_s - link.mean_rad_s
    met_kg_m2, sudden_share = link.inertia_kg_m2, link.motor_share
    if link.is_on_output:  # A miss is then the output's alone.
        joint.output_rad += where(is_fresh, 0.0, by_rad)
        joint.output_rad_s += where(is_fresh, 0.0, by_rad_s)
        met_kg_m2, sudden_share = met_kg_m2 * (1.0 - link.motor_share), 0.0
    link.load_nm += where(is_fresh, 0.0, met_kg_m2 / link.step_s * by_rad_s)
    if link.is_on_output:
        by_rad, by_rad_s = where(is_fresh, by_rad, 0.0), where(is_fresh, by_rad_s, 0.0)
    shift(joint, by_rad, by_rad_s)
    link.mean_rad_s, link.travel_rad, link.since_s = link.sign * speed_rad_s, -_read_ahead_rad(link), 0.0
    link.twisting_nm += (link.load_nm - link.twisting_nm) * (link.step_s / (link.step_s + link.twisting_s))
    link.sudden_load.pull_nm = sudden_share * (link.load_nm - link.twisting_nm)
    link.load.pull_nm = link.load_nm - link.sudden_load.pull_nm
    joint.winding_k, joint.housing_k = (where(is_fresh, link.start_k, k) for k in (joint.winding_k, joint.housing_k))
    _receive(link, is_fresh, command)
    if isinstance(loop, PlainLoop):
        loop.followed_rad = where(is_fresh, angle_rad, loop.followed_rad)
        if joint.holds_torque:
            control(loop, joint, _lines(link), 0, 0.0, 0.0, link.step_s)
        return
    loop.tracker.rotor_rev += by_rad * joint.rotor_rev_per_rad
    loop.tracker.rotor_rev_s += by_rad_s * joint.rotor_rev_per_rad
    loop.trajectory.position_rev, loop.trajectory.target_rev_s, *rest = link.command.values()
    loop.feedforward_nm, loop.kp_scale, loop.kd_scale, loop.max_torque_nm = rest
    follow_heat(loop.drive, joint)
    set_step(loop, link.substep_s)


def _receive(link: Any, is_fresh: bool, command: tuple[float, ...]) -> None:
    """A delay blends the two commands that were sent about that long before."""
    position_rad, velocity_rad_s, feedforward_nm, *law = command
    lines = [link.sign * line for line in (position_rad - link.offset_rad, velocity_rad_s, feedforward_nm)]
    lines[2] /= link.torque_scale
    late_steps, ages = link.joint.late_s / link.step_s, range(1, len(link.sent) // 3 + 1)
    for line, now in enumerate(lines):
        sent = [now, *(where(is_fresh, now, link.sent[f"{line}.{age}"]) for age in ages)]
        lines[line] = sum(value * max(0.0, 1.0 - abs(late_steps - age)) for age, value in enumerate(sent))
        link.sent |= {f"{line}.{age}": sent[age - 1] for age in ages}
    for line, value in enumerate([*lines, *law]):
        link.command[str(line)] = value * link.per_command[line]


def _lines(link: Any) -> Any:
    """As `control` reads them."""
    glide_rad_s = 0.0 if link.joint.holds_setpoint else link.command["1"]
    return {(line, 0): value for line, value in enumerate([*link.command.values(), glide_rad_s, 0.0])}


def _read_ahead_rad(link: Any) -> Any:
    """The simulator's angle, less the motor's."""
    joint, stepped_ahead_rad = link.joint, link.loop.ahead_rad if isinstance(link.loop, PlainLoop) else 0.0
    return joint.output_rad - joint.angle_rad if link.is_on_output else joint.misread_rad - stepped_ahead_rad


def substep(link: Any) -> None:
    joint, loop, step_s = link.joint, link.loop, link.substep_s
    if isinstance(loop, PositionLoop):
        advance(loop, link.plant, 0.0, step_s, step_s, True)
    else:
        if not joint.holds_torque:
            control(loop, joint, _lines(link), 0, link.since_s + 0.5 * step_s, 0.5 * step_s, step_s)
        advance_plain(loop, link.plant, 0.0, step_s)
    link.since_s += step_s
    link.travel_rad += joint.speed_rad_s * step_s


def hand_over(link: Any) -> None:
    """A simulator's speed is the mean of its step, and the twin's is that at the end."""
    loop, mean_rad_s = link.loop, (link.travel_rad + _read_ahead_rad(link)) / link.step_s
    link.torque_nm = link.sign * (link.inertia_kg_m2 / link.step_s * (mean_rad_s - link.mean_rad_s) - link.load_nm)
    counted_nm = loop.torque_nm if isinstance(loop, PlainLoop) else loop.drive.current_a * loop.nm_per_a
    link.motor_nm = link.sign * link.torque_scale * link.per_reply[TORQUE_NM] * counted_nm
    link.encoder_rad = link.sign * (link.joint.angle_rad + link.joint.misread_rad) + link.offset_rad
    link.mean_rad_s, link.winding_k, link.is_fresh = mean_rad_s, link.joint.winding_k, 0.0
