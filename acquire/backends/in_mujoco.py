"""Playing a log's commands into a MuJoCo scene, behind the same controller as any twin."""

import copy
import math

import mujoco

from acquire.backends.replay import Replayed, first_joint, replay_as_python
from acquire.backends.scene import Scene
from acquire.data.log import Log
from acquire.model.actuator import Actuator
from acquire.model.joint import Joint
from acquire.model.plant import Plant


class _ScenePlant(Plant):
    def __init__(self, scene: Scene, joint: Joint, torque_scale: float) -> None:
        super().__init__((), joint)
        mujoco.set_mju_user_warning(lambda _: None)  # Or it would write a log file into the user's folder.
        self._model = copy.copy(scene.compiled) or mujoco.MjModel.from_xml_string(scene.text)
        self._data, self._scene, self._torque_scale = mujoco.MjData(self._model), scene, torque_scale
        state = self._data.joint(scene.joint)
        # Through a memoryview, one number costs a third of what it does through numpy.
        self._angle, self._speed, self._torque = state.qpos.data, state.qvel.data, state.qfrc_applied.data
        self._angle[0] = scene.sign * joint.angle_rad + scene.offset_rad
        self._blown_up, self._step_s = self._data.warning[mujoco.mjtWarning.mjWARN_BADQACC], 0.0
        joint.inertia_kg_m2 = float(self._model.joint(scene.joint).M0[0])

    def step(self, motor_nm: float, step_s: float) -> None:
        scene, joint = self._scene, self.joint
        if step_s != self._step_s:
            self._model.opt.timestep = self._step_s = step_s
        self._torque[0] = scene.sign * motor_nm * self._torque_scale
        mujoco.mj_step(self._model, self._data)
        joint.angle_rad = scene.sign * (self._angle[0] - scene.offset_rad)
        # MuJoCo starts again after blowing up, which would hide it.
        joint.speed_rad_s = math.nan if self._blown_up.number else scene.sign * self._speed[0]


def replay_in_mujoco(actuator: Actuator, scene: Scene, log: Log) -> Replayed:
    """The scene takes the place of the actuator's mechanics."""
    return replay_as_python(actuator, log, _ScenePlant(scene, first_joint(log), actuator.torque_scale))
