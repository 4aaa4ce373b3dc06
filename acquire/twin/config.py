"""The config that `apply` writes beside a model for training."""

import math
from typing import Annotated

from pydantic import BeforeValidator

from acquire.twin.schema import Schema, SizeOrInfinity

Range = tuple[int, int] | tuple[float, float]


class JointConfig(Schema):
    """All at the joint, in true torque. Files are named from the config's folder."""

    twin: str
    same_part: list[str]
    kp_nm_rad: float
    kd_nm_s_rad: float
    cap_nm: SizeOrInfinity
    armature_kg_m2: float
    damping_nm_s_rad: float
    friction_nm: float
    delay_s: float
    delay_steps: int
    target_range_rad: tuple[
        Annotated[float, BeforeValidator(lambda low: -math.inf if low is None else low)], SizeOrInfinity
    ]
    links_kg_m2: float  # The least inertia that they add to the armature.
    ranges: dict[str, Range]


class Config(Schema):
    simulator: str
    model: str
    timestep_s: float
    joints: dict[str, JointConfig]
