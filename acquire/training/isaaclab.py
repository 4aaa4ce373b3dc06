"""The whole twin as an actuator of Isaac Lab. It is written against the source of 3.0.0, and has not run in a scene."""

import math
import re
from pathlib import Path
from typing import Any

from isaaclab.actuators import IdealPDActuator, IdealPDActuatorCfg
from isaaclab.utils import configclass

from acquire.training.groups import ConfigPath, groups_of
from acquire.training.torch_drive import TorchDrive

_NO_LIMIT_NM = 1e9


def actuators(config: ConfigPath, timestep_s: float, **fields: Any) -> dict[str, "TwinActuatorCfg"]:
    """For `ArticulationCfg`. An actuator is not told the physics step, so give `SimulationCfg.dt` here too."""
    return {
        f"twin_{group.number}": TwinActuatorCfg(
            **{
                "joint_names_expr": list(map(re.escape, group.joints)),
                "stiffness": group.law.kp_nm_rad,
                "damping": group.law.kd_nm_s_rad,
                "actuator_effort_limit": group.law.cap_nm if math.isfinite(group.law.cap_nm) else None,
                "joint_effort_limit": _NO_LIMIT_NM,  # The twin's torque holds its friction too.
                "armature": group.twin.inertia_kg_m2,
                **dict.fromkeys(("friction", "dynamic_friction", "viscous_friction"), 0.0),
                "config": str(Path(config).absolute()),
                "group": group.number,
                "timestep_s": timestep_s,
            }
            | fields
        )
        for group in groups_of(config)
    }


class TwinActuator(IdealPDActuator):  # type: ignore[misc]
    def __init__(self, cfg: "TwinActuatorCfg", *args: Any, **kwargs: Any) -> None:
        super().__init__(cfg, *args, **kwargs)
        self.drive = TorchDrive(self.joint_names, self._num_envs, cfg.timestep_s, self._device, cfg)

    def reset(self, env_ids: Any) -> None:
        self.drive.reset(env_ids)

    def compute(self, control_action: Any, joint_pos: Any, joint_vel: Any) -> Any:
        command = control_action.joint_positions, control_action.joint_velocities, control_action.joint_efforts
        law = self.stiffness, self.damping, self.actuator_effort_limit
        control_action.joint_efforts = self.drive.torque_nm(command, law, joint_pos, joint_vel)
        control_action.joint_positions = control_action.joint_velocities = None
        self.drive.advance()
        self.computed_effort = self.applied_effort = self.drive.state["motor_nm"]
        return control_action


@configclass
class TwinActuatorCfg(IdealPDActuatorCfg):  # type: ignore[misc]
    class_type: type = TwinActuator
    config: str = ""
    group: int = 0
    timestep_s: float = 0.0
    seed: int | None = None
    drawn: bool = True
    compiled: bool = False  # By `torch.compile`.
