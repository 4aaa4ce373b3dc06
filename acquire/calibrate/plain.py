"""The robot in plain MuJoCo, which has one friction for each joint: replayed, and written."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import mujoco
import numpy as np
import scipy

from acquire.backends.mounting import give_figures
from acquire.backends.plain_mujoco import Hinge, replay_hinges
from acquire.backends.wiring import actuators_on
from acquire.calibrate.balance import FADING_RAD_S, Smoothed
from acquire.calibrate.dynamics import Dynamics
from acquire.calibrate.motion import Motion
from acquire.calibrate.robot import Robot
from acquire.calibrate.unknowns import BIAS, DAMPING, LOAD_FRICTION, Figures
from acquire.plan.tape import Floats
from acquire.twin.reduced import Law, Reduced

_ALIKE = 0.05


class Replay(NamedTuple):
    """Each line has a row for each time, and a column for each joint. `real_rad` is NaN where it is not scored."""

    t_s: Floats
    real_rad: Floats
    model_rad: Floats

    @property
    def misses_rad(self) -> Floats:
        """A model that blew up misses by a turn."""
        return (np.nan_to_num(self.model_rad, nan=np.inf) - self.real_rad).clip(-2 * np.pi, 2 * np.pi)


@dataclass(frozen=True, eq=False)
class PlainRobot:
    robot: Robot
    spec: mujoco.MjSpec  # With its links and biases.
    joints: Floats  # For each, the armature, the damping and the friction.
    delay_s: float  # As an actuator would be given it.

    @classmethod
    def as_drawn(cls, robot: Robot) -> Self:
        model, delays_s = robot.model, [servo.delay for joint in robot.joints for servo in servos_on(robot.spec, joint)]
        joints = np.column_stack([model.dof_armature, model.dof_damping, model.dof_frictionloss])
        return cls(robot, robot.spec, joints, float(np.median(delays_s or 0.0)))

    @classmethod
    def corrected(cls, robot: Robot, figures: Figures, motions: Sequence[Motion]) -> Self:
        """Its damping and its one friction come as near as they can to all of a joint's friction, while it slid."""
        spec, joints = figures.on(robot), figures.joints[:, :LOAD_FRICTION].copy()
        dynamics, grams = Dynamics(robot.fixed(spec)), np.tile(np.eye(3), (len(joints), 1, 1))
        for piece in (piece for motion in motions for piece in motion.pieces()):
            smoothed = Smoothed(piece, robot, figures.delay_s)
            for joint, links_nm in enumerate(dynamics.needed_nm(smoothed.states).T):
                columns = smoothed.own_columns(joint, links_nm)
                left_out_nm = columns[:, LOAD_FRICTION:] @ figures.joints[joint, LOAD_FRICTION:BIAS]
                table = np.column_stack([columns[:, DAMPING:LOAD_FRICTION], left_out_nm])
                grams[joint] += table.T * smoothed.weights[:, joint] @ table
        for own, gram in zip(joints[:, DAMPING:], grams, strict=True):
            root = np.linalg.cholesky(gram).T
            own[:] = scipy.optimize.nnls(root[:, :2], root @ [*own, 1.0])[0]
        # A step moves a joint at its last speed and not its mean one, and so runs half a step ahead.
        return cls(robot, spec, joints, figures.delay_s + robot.whole.opt.timestep / 2)

    def reduced(self, joint: int) -> Reduced:
        armature, damping, friction = self.joints[joint].tolist()
        return Reduced(armature, damping, friction, round(self.delay_s / self.robot.whole.opt.timestep))

    def replay(self, motion: Motion, whole: Figures | None = None) -> Replay:
        """At the model's time step, with the logs' gains. With `whole`, its friction follows the load."""
        step_s = self.robot.whole.opt.timestep
        logs = motion.on_grid(step_s, self.delay_s - step_s / 2)
        hinges = [
            Hinge(name, dataclasses.replace(self.reduced(joint), delay_steps=0), 1.0)
            for joint, name in enumerate(self.robot.joints)
        ]
        replays = replay_hinges(
            self.robot.fixed(self.spec),
            hinges,
            logs,
            functools.partial(_set_friction, whole.joints.T) if whole else None,
        )
        real_rad = [np.where(log.scored, log.position_rad, np.nan) for log in logs]
        return Replay(logs[0].t_s, np.transpose(real_rad), np.transpose([each.position_rad for each in replays]))

    def written(self) -> mujoco.MjSpec:
        """The user's model, with nothing else changed."""
        spec, step_s = self.spec.copy(), self.robot.whole.opt.timestep
        for joint, name in enumerate(self.robot.joints):
            give_figures(spec.joint(name), self.reduced(joint), step_s)
            for actuator in actuators_on(spec, name):
                actuator.armature, actuator.damping[:] = 0.0, 0.0  # The joint's figures include these.
            for servo in servos_on(spec, name):
                servo.delay, servo.nsample, servo.interp = self.delay_s, int(self.delay_s / step_s) + 3, 1
        return spec

    def notes(self, laws: Sequence[Law]) -> Iterator[str]:
        """On what the written model does otherwise than it was scored."""
        servos = {name: servos_on(self.spec, name) for name in self.robot.joints}
        if bare := [name for name, own in servos.items() if not own]:
            which = "No joint has a" if len(bare) == len(servos) else f"{', '.join(bare)} has no"
            yield f"{which} position actuator, so your own loop must delay its targets by {self.delay_s * 1e3:.3g} ms."
        if self.robot.whole.body_gravcomp.any():
            yield "The model keeps its gravcomp. The logs are taken to have had none, but for their feedforward."
        if len(bare) < len(servos):
            yield "After a reset, a delayed actuator pulls toward zero unless you call mj_initCtrlHistory."
        for (name, own), law in zip(servos.items(), laws, strict=True):
            gains = sum((-servo.biasprm[1:3] * servo.gear[0] ** 2 for servo in own), np.zeros(2))
            if own and not np.allclose(gains, [law.kp_nm_rad, law.kd_nm_s_rad], _ALIKE):
                yield (
                    f"The model's actuators keep their gains, which are not the logs': {name} has kp {gains[0]:g} and "
                    f"kv {gains[1]:g}, and was logged with {law.kp_nm_rad:g} and {law.kd_nm_s_rad:g}. The joints' "
                    "damping is now the mechanism's alone, so set the actuators as the robot is set."
                )
                return


def _set_friction(figures: Floats, model: mujoco.MjModel, data: mujoco.MjData) -> None:
    armature, damping, friction, by_load, by_motor, breakaway, _ = figures
    links_nm = data.qfrc_actuator + data.qfrc_constraint - armature * data.qacc - damping * data.qvel
    model.dof_frictionloss = (
        friction
        + by_load * np.abs(links_nm)
        + by_motor * np.abs(data.qfrc_actuator)
        + breakaway * np.exp(-np.abs(data.qvel) / FADING_RAD_S)
    )


def servos_on(spec: mujoco.MjSpec, joint: str) -> list[mujoco.MjsActuator]:
    """The actuators that close a position loop on it."""
    return [actuator for actuator in actuators_on(spec, joint) if actuator.biasprm[1] < 0]
