"""The whole twin in place of the reduced one, on one joint of a running MuJoCo model."""

import math
from collections.abc import Callable

import mujoco

from acquire.backends.model_file import hinges_in, set_armature
from acquire.backends.one_joint import OneJoint
from acquire.backends.wiring import control_ranges, controls_of, least_inertias_kg_m2, wiring_of
from acquire.errors import BadInput
from acquire.model.compilable import limited
from acquire.twin.program import Program
from acquire.twin.stepper import ARGUMENTS, Mounting


class Hook:
    """Call it with the data before each step. It returns the motor's torque, in N·m."""

    def __init__(
        self,
        stepper: Callable[[Mounting], tuple[Program, int]],
        armature_kg_m2: float,
        torque_scale: float,
        model: mujoco.MjModel,
        joint: str,
        sign: int,
        offset_rad: float,
    ) -> None:
        if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4:
            raise BadInput("A hook cannot serve the RK4 integrator. Use Euler, implicit or implicitfast.")
        wiring = wiring_of(model, joint) if joint in hinges_in(model) else None
        if not wiring or model.actuator_ctrlnum[wiring.actuators].tolist() != [3] or not wiring.per_control.any():
            raise BadInput(f"The model has no joint {joint} with a twin's actuator and no hook. Apply the twin first.")
        hinge, actuator = model.joint(joint), wiring.actuators[0]
        self._angle, self._dof, self._controls = (
            int(hinge.qposadr[0]),
            int(hinge.dofadr[0]),
            controls_of(model, actuator),
        )
        self._gear, self._scale = float(model.actuator_gear[actuator, 0]), torque_scale
        self._ranges = control_ranges(model)[:, self._controls].T.tolist()
        self._gains, self._forces = model.actuator_biasprm[actuator, 1:3], model.actuator_forcerange[actuator]
        self._is_capped = bool(model.actuator_forcelimited[actuator])
        self._most_nm = abs(model.jnt_actfrcrange[hinge.id]).min() if model.jnt_actfrclimited[hinge.id] else math.inf
        set_armature(model, self._dof, armature_kg_m2)
        model.dof_frictionloss[self._dof] = model.dof_damping[self._dof] = model.actuator_gear[actuator, 0] = 0.0
        self._step_s, self._due_s = float(model.opt.timestep), math.nan
        gains = wiring.kp_nm_rad / torque_scale, wiring.kd_nm_s_rad / torque_scale
        mounting = Mounting(self._step_s, least_inertias_kg_m2(model, [joint])[0], gains, sign, offset_rad)
        self._twin = OneJoint(*stepper(mounting), ARGUMENTS)

    def __call__(self, data: mujoco.MjData) -> float:
        memory, places, now_s = self._twin.memory, self._twin.places, data.time
        if not abs(now_s - self._due_s) < self._step_s / 2:  # The first step, or the first after a reset.
            memory[places["is_fresh"]] = 1.0
        memory[: len(ARGUMENTS)] = data.qpos[self._angle], data.qvel[self._dof], *self._command(data)
        self._twin.step()
        data.qfrc_applied[self._dof], self._due_s = memory[places["torque_nm"]], now_s + self._step_s
        return float(memory[places["motor_nm"]])

    def _command(self, data: mujoco.MjData) -> list[float]:
        """With the gains and the cap that the model has now, as the board would be given them."""
        gear, controls = self._gear, zip(data.ctrl[self._controls].tolist(), self._ranges, strict=True)
        position, velocity, feedforward = (min(max(control, low), high) for control, (low, high) in controls)
        cap_nm = limited(abs(gear * self._forces[1]) if self._is_capped else math.inf, self._most_nm)
        gains = (-gear * gear * gain / self._scale for gain in self._gains.tolist())
        return [position / gear, velocity / gear, feedforward * gear, *gains, cap_nm / self._scale]
