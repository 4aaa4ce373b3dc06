"""The whole twin in place of the reduced one, on one joint of a running MuJoCo model.

Before each of MuJoCo's steps, the twin takes many short ones, with the load and the inertia that the joint meets just
then. The joint is given the one torque that takes it to where the twin's encoder ends up.
"""

import collections
import math

import mujoco
import numpy as np

from acquire.backends.kernel import kernel_of
from acquire.backends.model_file import ON_A_JOINT, set_armature
from acquire.backends.mounting import controls_of
from acquire.backends.replay import NO_NOISE, Replayed, closed_loop
from acquire.errors import BadInput
from acquire.model import rollout
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.model.terms.delay import Delay
from acquire.model.terms.inertia import Inertia
from acquire.model.terms.spring import Spring

_MOST_MOTOR_SHARE = 0.97  # Of the actuator's inertia, what may lie before the gear.


class Hook:
    """Call it with the data before each step. It returns the motor's torque, in N·m."""

    def __init__(
        self, twin: Actuator, own_kg_m2: float, model: mujoco.MjModel, joint: str, sign: int, offset_rad: float
    ) -> None:
        actuator = _mounted_actuator(model, joint)
        self._model, self._sign, self._offset_rad = model, sign, offset_rad
        self._angle, self._dof = model.joint(joint).qposadr[0], model.joint(joint).dofadr[0]
        self._hinge = model.joint(joint).id
        self._actuator, self._controls = actuator, controls_of(model, actuator)
        whole = twin.by_name[Inertia.name]
        assert isinstance(whole, Inertia)
        self._motor_kg_m2 = min((1 - whole.output_share) * whole.kg_m2, _MOST_MOTOR_SHARE * own_kg_m2)
        own = Inertia(own_kg_m2, 1 - self._motor_kg_m2 / own_kg_m2)
        # A spring with no stiffness is a plain load on the output, which is how the robot reaches the twin.
        self._twin = twin.without(Delay.name, *twin.in_groups("bench")).with_terms(own, Spring())
        self._late_s = next((term.late_s for term in twin.terms if isinstance(term, Delay)), 0.0)
        set_armature(model, self._dof, own_kg_m2)
        model.dof_frictionloss[self._dof] = model.dof_damping[self._dof] = model.actuator_gear[actuator, 0] = 0.0
        self._unit_torque, self._response = np.eye(1, model.nv, self._dof), np.zeros((1, model.nv))
        self._due_s = math.nan
        self._ahead_rad_s = 0.0  # MuJoCo's speed is the mean of a step, and the twin's is that at its end.

    def __call__(self, data: mujoco.MjData) -> float:
        model, dof, sign, step_s = self._model, self._dof, self._sign, self._model.opt.timestep
        mujoco.mj_forward(model, data)
        mujoco.mj_solveM(model, data, self._response, self._unit_torque)
        inertia_kg_m2 = 1 / self._response[0, dof]
        load_nm = sign * (inertia_kg_m2 * data.qacc[dof] - data.qfrc_applied[dof])
        angle_rad, speed_rad_s = sign * (data.qpos[self._angle] - self._offset_rad), sign * data.qvel[dof]
        command = self._command(data)
        if not abs(data.time - self._due_s) < step_s / 2:  # The first step, or the first after a reset.
            self._start(angle_rad, command)
        self._carry(inertia_kg_m2 - self._motor_kg_m2, load_nm)
        ended = self._advance(angle_rad, speed_rad_s + self._ahead_rad_s, command)
        mean_rad_s = (ended.position_rad - angle_rad) / step_s
        data.qfrc_applied[dof] = sign * (inertia_kg_m2 * (mean_rad_s - speed_rad_s) / step_s - load_nm)
        self._ahead_rad_s, self._due_s = float(ended.speed_rad_s - mean_rad_s), data.time + step_s
        return float(sign * ended.torque_nm * self._twin.torque_scale)

    def _command(self, data: mujoco.MjData) -> list[float]:
        """As the board would be sent it."""
        model, sign, scale = self._model, self._sign, self._twin.torque_scale
        wanted_rad, wanted_rad_s, feedforward_nm = data.ctrl[self._controls].tolist()
        kp_nm_rad, kd_nm_s_rad = (-model.actuator_biasprm[self._actuator, 1:3]).tolist()
        is_capped = model.actuator_forcelimited[self._actuator]
        cap_nm = model.actuator_forcerange[self._actuator, 1] if is_capped else math.inf
        if model.jnt_actfrclimited[self._hinge]:
            cap_nm = min(cap_nm, np.abs(model.jnt_actfrcrange[self._hinge]).min())
        torques = (value / scale for value in (sign * feedforward_nm, kp_nm_rad, kd_nm_s_rad, cap_nm))
        return [sign * (wanted_rad - self._offset_rad), sign * wanted_rad_s, *torques]

    def _start(self, angle_rad: float, command: list[float]) -> None:
        step_s = self._model.opt.timestep
        plant = Plant(self._twin.terms, Joint(angle_rad, self._twin.controller.output_per_rotor, math.inf))
        self._closed = closed_loop(self._twin, plant.joint, (command[3], command[4]), obeys_before_it_replies=False)
        self._kernel, self._is_rigid = kernel_of(self._closed.loop, 1), plant.joint.rigid
        self._state = self._kernel.layout.empty()
        self._kernel.layout.fill(self._state, slice(None), self._closed.loop, plant)
        self._ahead_rad_s = 0.0
        remembered = 2 + math.floor(self._late_s / step_s)
        self._sent, self._sent_s = collections.deque([command] * remembered, remembered), step_s * np.arange(remembered)
        state_reset = np.array([[0.0, np.nan], [0.0, np.nan], [NO_NOISE] * 2, [NO_NOISE] * 2])
        commands = np.zeros((len(command) + 2, 2))  # A plain loop also takes how its setpoint moves on.
        self._rows = rollout.Rows(np.array([0.0, step_s]), np.ones(2, bool), commands, np.zeros((1, 3, 2)), state_reset)

    def _carry(self, output_kg_m2: float, load_nm: float) -> None:
        rigid = {"joint.inertia_kg_m2": self._motor_kg_m2 + output_kg_m2, "joint.output_kg_m2": output_kg_m2}
        inertias = rigid if self._is_rigid else {"joint.apart_kg_m2": output_kg_m2}
        for path, value in (inertias | {"spring.term.pull_nm": -load_nm}).items():
            self._state[self._kernel.layout.row_of(f"plant.{path}")] = value

    def _advance(self, angle_rad: float, speed_rad_s: float, command: list[float]) -> Replayed:
        """From where MuJoCo has the joint. Each figure is that at the end of the step."""
        rows, closed, replies = self._rows, self._closed, np.empty((1, len(Replayed._fields), 2))
        self._sent.append(command)
        received = Commands(*np.array(self._sent).T).delayed(self._sent_s, self._late_s)
        rows.commands[: len(command)] = np.array(received)[:, -1:] * closed.per_command
        rows.commands[len(command)] = received.velocity_rad_s[-1]
        rows.state_reset[:2, 0] = angle_rad, speed_rad_s
        self._kernel.run(self._state, rows, closed.most_s, 1.0, replies)
        return Replayed(*(replies[0] * closed.per_reply)[:, 1])


def _mounted_actuator(model: mujoco.MjModel, joint: str) -> int:
    if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4:
        raise BadInput("A hook cannot serve the RK4 integrator. Use Euler, implicit or implicitfast.")
    hinge = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, joint)
    is_on_it = np.isin(model.actuator_trntype, np.array(ON_A_JOINT, int)) & (model.actuator_trnid[:, 0] == hinge)
    if model.actuator_ctrlnum[is_on_it].tolist() != [3]:
        raise BadInput(f"The model has no joint {joint} with a twin's actuator. Apply the twin to it first.")
    return int(is_on_it.argmax())
