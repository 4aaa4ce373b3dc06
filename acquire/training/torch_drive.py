"""A group's twins with their state, as the actuators of mjlab and of Isaac Lab hold them."""

from collections.abc import Sequence
from typing import Any

import torch

from acquire.errors import BadInput
from acquire.training.groups import groups_of


class TorchDrive:
    def __init__(self, joints: Sequence[str], count: int, timestep_s: float, device: str, cfg: Any) -> None:
        """`cfg` has `config`, `group`, `seed`, `drawn` and `compiled`."""
        if not (found := groups_of(cfg.config, cfg.group)) or set(joints) - set(found[0].joints):
            raise BadInput(f"{cfg.config} no longer fits this cfg. Make it again with actuators().")
        (group,) = found
        self._batch = group.batched(count, joints, "torch", timestep_s, cfg.seed, drawn=cfg.drawn, device=device)
        self._step = torch.compile(self._batch.step, dynamic=False) if cfg.compiled else self._batch.step
        self._scale = group.twin.actuator.torque_scale
        self._ranges_rad = torch.tensor([group.joints[joint].target_range_rad for joint in joints], device=device).T
        self.state = self._next = self._batch.start()

    def torque_nm(self, command: Sequence[Any], law: Sequence[Any], position_rad: Any, velocity_rad_s: Any) -> Any:
        """The `law` is at the joint. No time passes until `advance`."""
        whole = command[0].clamp(*self._ranges_rad), *command[1:], *(figure / self._scale for figure in law)
        torque_nm, self._next = self._step(self.state, whole, position_rad, velocity_rad_s)
        return torque_nm

    def advance(self) -> None:
        self.state = self._next

    def reset(self, environments: Any) -> None:
        mask = torch.zeros_like(self.state["is_fresh"])
        mask[slice(None) if environments is None else environments] = 1.0
        self.state = self._next = self._batch.reset(self.state, mask)
