"""The whole twin in MJX."""

import copy
from typing import Any, NamedTuple

import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

from acquire.backends.wiring import Wiring, control_ranges, wiring_of
from acquire.errors import BadInput
from acquire.training.groups import ConfigPath, groups_of
from acquire.twin.arrays import Arrays
from acquire.twin.batched import BatchedTwin


class _Part(NamedTuple):
    batch: BatchedTwin
    angles: Any
    dofs: Any
    per_control: Any  # By line of the command, and by joint.
    per_motor_nm: Any  # The controls that give each joint a torque of 1 N·m.
    has_motor: Any


class Twins:
    """`step` takes the place of `mjx.step`, for one environment. The controls, the gains and the cap are the model's.

    `mj_model` is a copy whose joints are left to the twins, and `model` is that copy in MJX.
    """

    def __init__(
        self,
        mj_model: mujoco.MjModel,
        config: ConfigPath,
        count: int,
        *,
        seed: int | None = None,
        drawn: bool = True,
        prefix: str = "",
        **put_model: Any,
    ) -> None:
        """`prefix` is that with which the robot was attached. Other keywords go to `mjx.put_model`."""
        if mj_model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4:
            raise BadInput("The whole twin cannot serve the RK4 integrator. Use Euler or implicitfast.")
        self.mj_model, self._parts = copy.copy(mj_model), list[_Part]()
        self._ranges, self._is_others = control_ranges(mj_model), np.ones(mj_model.nu)
        for group in groups_of(config):
            names = [prefix + joint for joint in group.joints]
            wirings = [_checked_wiring(mj_model, name) for name in names]
            laws = [vars(wiring.law.times(1 / group.twin.actuator.torque_scale)) for wiring in wirings]
            gains = {name: [law[name] for law in laws] for name in laws[0]}
            batch = group.batched(count, list(group.joints), "jax", mj_model.opt.timestep, seed, drawn=drawn, **gains)
            per_motor_nm = np.array(
                [self._hand_over(*joint, group.twin.inertia_kg_m2) for joint in zip(names, wirings, strict=True)]
            )
            places = np.array([(hinge.qposadr[0], hinge.dofadr[0]) for hinge in map(mj_model.joint, names)]).T
            per_control = np.stack([wiring.per_control for wiring in wirings], axis=1)
            self._parts.append(_Part(batch, places[0], places[1], per_control, per_motor_nm, per_motor_nm.any(axis=1)))
        mujoco.mj_setConst(self.mj_model, mujoco.MjData(self.mj_model))
        self.model = mjx.put_model(self.mj_model, **put_model)

    def _hand_over(self, joint: str, wiring: Wiring, armature_kg_m2: float) -> Any:
        """Its first actuator becomes a plain motor, so that `actuator_force` and its sensors tell its torque."""
        model, hinge, own = self.mj_model, self.mj_model.joint(joint), wiring.actuators
        hinge.armature[0], hinge.frictionloss[0], hinge.damping[0] = armature_kg_m2, 0.0, 0.0
        model.jnt_actfrclimited[hinge.id] = model.actuator_forcelimited[own] = model.actuator_ctrllimited[own] = False
        model.actuator_gainprm[own], model.actuator_biasprm[own], self._is_others[own] = 0.0, 0.0, 0.0
        per_motor_nm = np.zeros(model.nu)
        for first in own[:1]:
            model.actuator_gainprm[first, 0], per_motor_nm[first] = 1.0, 1 / model.actuator_gear[first, 0]
        return per_motor_nm

    def start(self) -> list[Arrays]:
        """The state of all the environments, each array with those along its first axis."""
        return [part.batch.start() for part in self._parts]

    def reset(self, state: list[Arrays], mask: Any, warm_k: Any = 0.0) -> list[Arrays]:
        return [part.batch.reset(own, mask, warm_k) for part, own in zip(self._parts, state, strict=True)]

    def step(self, data: Any, state: list[Arrays], model: Any = None) -> tuple[Any, list[Arrays]]:
        """Give a `model` if you have randomised `self.model`."""
        controls = jnp.clip(data.ctrl, *self._ranges)
        motors, applied_nm, ended = data.ctrl * self._is_others, data.qfrc_applied, []
        for part, own in zip(self._parts, state, strict=True):
            command = tuple((part.per_control * controls).sum(axis=-1))  # A GPU's matrix product keeps fewer digits.
            torque_nm, own = part.batch.step(own, command, data.qpos[part.angles], data.qvel[part.dofs])
            motors += (own["motor_nm"][:, None] * part.per_motor_nm).sum(axis=0)
            applied_nm = applied_nm.at[part.dofs].add(torque_nm - part.has_motor * own["motor_nm"])
            ended.append(own)
        stepped = mjx.step(self.model if model is None else model, data.replace(ctrl=motors, qfrc_applied=applied_nm))
        return stepped.replace(ctrl=data.ctrl, qfrc_applied=data.qfrc_applied), ended


def _checked_wiring(model: mujoco.MjModel, joint: str) -> Wiring:
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, joint) < 0:
        raise BadInput(
            f"The model has no joint {joint}. Give the model of this config, or the prefix that it has here."
        )
    if not (wiring := wiring_of(model, joint)).is_plain:
        raise BadInput(f"The actuator of {joint} has a filter, an offset or a law of its own. Make it a plain one.")
    return wiring
