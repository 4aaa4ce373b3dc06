"""The whole twin as an actuator of mjlab."""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
from mjlab.actuator import IdealPdActuator, IdealPdActuatorCfg

from acquire.backends.wiring import ON_A_JOINT, actuators_on
from acquire.training.groups import ConfigPath, groups_of
from acquire.training.torch_drive import TorchDrive


def actuators(config: ConfigPath, **fields: Any) -> tuple["TwinActuatorCfg", ...]:
    """For `EntityArticulationInfoCfg`. The `fields` of `TwinActuatorCfg` go to each."""
    return tuple(
        dataclasses.replace(
            TwinActuatorCfg(
                target_names_expr=tuple(map(re.escape, group.joints)),
                stiffness=group.law.kp_nm_rad,
                damping=group.law.kd_nm_s_rad,
                effort_limit=group.law.cap_nm,
                armature=group.twin.inertia_kg_m2,
                config=str(Path(config).absolute()),
                group=group.number,
            ),
            **fields,
        )
        for group in groups_of(config)
    )


@dataclass(kw_only=True)
class TwinActuatorCfg(IdealPdActuatorCfg):  # type: ignore[misc]
    config: str
    group: int
    seed: int | None = None
    drawn: bool = True
    compiled: bool = False  # By `torch.compile`.

    def build(self, entity: Any, target_ids: list[int], target_names: list[str]) -> "TwinActuator":
        return TwinActuator(self, entity, target_ids, target_names)


class TwinActuator(IdealPdActuator):  # type: ignore[misc]
    """Its gains and its cap can be randomised as those of any `IdealPdActuator`."""

    def edit_spec(self, spec: mujoco.MjSpec, target_names: list[str]) -> None:
        """An actuator that the model has keeps its name and its place, and becomes a plain motor."""
        for name in target_names:
            joint = spec.joint(name)
            joint.armature, joint.frictionloss, joint.damping[:] = self.cfg.armature, 0.0, 0.0
            joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
            own = actuators_on(spec, name) or [spec.add_actuator(name=name, target=name, trntype=ON_A_JOINT[0])]
            for actuator in own:
                actuator.set_to_motor()
                actuator.gear[0], actuator.gainprm[0], actuator.inheritrange = 1.0, float(actuator is own[0]), 0.0
                actuator.ctrllimited = actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
            self._mjs_actuators.append(own[0])

    def initialize(self, mj_model: mujoco.MjModel, model: Any, data: Any, device: str) -> None:
        super().initialize(mj_model, model, data, device)
        self.drive = TorchDrive(self.target_names, data.nworld, mj_model.opt.timestep, device, self.cfg)

    def compute(self, cmd: Any) -> Any:
        """mjlab also calls this after a reset, with no step to follow."""
        command, law = (
            (cmd.position_target, cmd.velocity_target, cmd.effort_target),
            (self.stiffness, self.damping, self.force_limit),
        )
        return self.drive.torque_nm(command, law, cmd.pos, cmd.vel)

    def update(self, dt: float) -> None:
        self.drive.advance()

    def reset(self, env_ids: Any = None) -> None:
        super().reset(env_ids)
        self.drive.reset(env_ids)
