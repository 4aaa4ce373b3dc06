"""The joints of a config that `apply` wrote, in groups that share a twin and gains and so are stepped as one."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from acquire.errors import BadInput
from acquire.export.twin import Twin, load_twin
from acquire.plan.options import user_path
from acquire.review.results import MALFORMED, read_json
from acquire.twin.arrays import Backend
from acquire.twin.batched import BatchedTwin
from acquire.twin.config import Config, JointConfig
from acquire.twin.reduced import Law

ConfigPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Group:
    twin: Twin
    law: Law  # At the joint.
    joints: dict[str, JointConfig]
    number: int

    def batched(
        self, count: int, joints: Sequence[str], backend: Backend, timestep_s: float, seed: int | None, **more: Any
    ) -> BatchedTwin:
        """Of the shape (count, joints)."""
        return self.twin.batched(
            (count, len(joints)),
            backend,
            timestep_s=timestep_s,
            inertia_kg_m2=self.twin.inertia_kg_m2 + np.array([self.joints[joint].links_kg_m2 for joint in joints]),
            seed=None if seed is None else int(np.random.default_rng([seed, self.number]).integers(2**32)),
            **vars(self.law.times(1 / self.twin.actuator.torque_scale)) | more,
        )


def groups_of(config: ConfigPath, number: int | None = None) -> list[Group]:
    """With a `number`, that one alone."""
    path, alike = user_path(os.fspath(config)), dict[tuple[Law, tuple[str, ...]], dict[str, JointConfig]]()
    remedy = "Give the .json that acquire apply --for mjx, mjlab or isaaclab wrote beside the model."
    try:
        joints = Config.model_validate(read_json(path)).joints
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. {remedy}") from error
    except json.JSONDecodeError as error:
        raise BadInput(f"{path} is no JSON: {error}. Mend that, or run acquire apply again.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadInput(f"{path}: {where}: {first['msg']}. {remedy}") from error
    except MALFORMED as error:
        raise BadInput(f"{path} is no config. {remedy}") from error
    for name, joint in joints.items():
        law = Law(joint.kp_nm_rad, joint.kd_nm_s_rad, joint.cap_nm)
        alike.setdefault((law, (joint.twin, *joint.same_part)), {})[name] = joint
    return [
        Group(load_twin(*(path.parent / file for file in files)), law, own, at)
        for at, ((law, files), own) in enumerate(alike.items())
        if number in (None, at)
    ]
