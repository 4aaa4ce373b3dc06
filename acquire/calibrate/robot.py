"""The user's model, with its base fixed, and the joints and links that can be corrected."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import mujoco
import numpy as np

from acquire.backends.cad import isolate
from acquire.backends.model_file import body_name, hinges_of, loaded, warnings_heard
from acquire.errors import BadInput
from acquire.plan.options import matching
from acquire.plan.tape import Floats

MOST_JOINTS = 32
_TRIFLING_SHARE = 0.01  # Of the heaviest link's mass.


@dataclass(frozen=True, eq=False)
class Robot:
    path: Path
    spec: mujoco.MjSpec
    whole: mujoco.MjModel
    joints: tuple[str, ...]  # The hinges that move, in the model's order. Any other joint is fixed as it is drawn.

    @classmethod
    def read(cls, path: Path, locked: Sequence[str] = ()) -> Self:
        with warnings_heard():  # Fused, a URDF's base would lose its mass, and bodies their numbers.
            spec, whole = loaded(path, lambda spec: setattr(spec.compiler, "fusestatic", False))
        names = [joint.name for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
        fixed = {name for pattern in locked for name in matching("locked", pattern, names)}
        if others := [name or "a joint with no name" for name in names if name not in {*fixed, *hinges_of(spec)}]:
            raise BadInput(
                f"{path}: only named hinges can be calibrated, and not {', '.join(others)}. "
                "Name it, or give --locked for one that could not move."
            )
        return cls(path, spec, whole, tuple(name for name in names if name not in fixed))

    def check(self) -> None:
        if not 0 < len(self.joints) <= MOST_JOINTS:
            raise BadInput(
                f"{self.path} has {len(self.joints)} hinges that move, and 1 to {MOST_JOINTS} can be calibrated. "
                "Check the model, and --locked."
            )
        self._check_tendons()
        model, data = self.whole, mujoco.MjData(self.whole)
        with warnings_heard():
            mujoco.mj_forward(model, data)
        for joint in self.joints:
            felt = np.zeros(data.nefc)
            mujoco.mj_mulJacVec(model, data, felt, np.eye(model.nv)[model.joint(joint).dofadr[0]])
            if np.abs(felt[: data.ne]).max(initial=0.0) > 1e-3:
                raise BadInput(
                    f"{self.path}: an equality constraint ties {joint}, and only open chains can be calibrated. "
                    "Give --locked for it, or a model without that constraint."
                )

    def _check_tendons(self) -> None:
        """The fit has none, so the written model would count their forces twice."""
        model, data = self.whole, mujoco.MjData(self.whole)
        forces = model.tendon_stiffness, model.tendon_damping, model.tendon_frictionloss, model.tendon_armature
        for joint in self.joints if (acts := np.any(forces, axis=0)).any() else ():
            data.qvel = np.eye(model.nv)[model.joint(joint).dofadr[0]]
            with warnings_heard():
                mujoco.mj_forward(model, data)
            if np.abs(data.ten_velocity[acts]).max() > 1e-9:
                raise BadInput(
                    f"{self.path}: a tendon with a spring, damping or friction acts on {joint}, and cannot be "
                    "calibrated. Give the joint itself that stiffness, or give --locked for it."
                )

    @property
    def base(self) -> int | None:
        """The heaviest body that does not move."""
        still = [body for body in self.bodies if self.model.body_mass[body] and not self.carries[:, body].any()]
        return max(still, key=lambda body: self.model.body_mass[body], default=None)

    @property
    def locked(self) -> list[str]:
        return [name for name in hinges_of(self.spec) if name not in self.joints]

    def fixed(self, spec: mujoco.MjSpec | None = None) -> mujoco.MjSpec:
        """As it hung when it was logged, with no actuators. `spec` is a corrected copy."""
        spec = (spec or self.spec).copy()
        isolate(spec, self.joints)
        spec.option.timestep = self.whole.opt.timestep
        for body in spec.bodies:
            body.gravcomp = 0.0
        return spec

    @functools.cached_property
    def model(self) -> mujoco.MjModel:
        with warnings_heard():
            return self.fixed().compile()

    @functools.cached_property
    def carries(self) -> Floats:
        """For each joint and each body, 1 if the joint moves it."""
        model = self.model
        carries = np.zeros((model.njnt, model.nbody))
        for body in range(1, model.nbody):
            carries[:, body] = carries[:, model.body_parentid[body]] + (model.jnt_bodyid == body)
        return carries

    @functools.cached_property
    def links(self) -> list[int]:
        """The bodies that move, and weigh something."""
        masses_kg = self.model.body_mass * self.carries.any(axis=0)
        return [int(body) for body in np.flatnonzero(masses_kg > _TRIFLING_SHARE * masses_kg.max())]

    @property
    def bodies(self) -> list[int]:
        """All that a scale would weigh."""
        roots = self.model.body_rootid
        return [int(body) for body in np.flatnonzero(np.isin(roots, roots[self.links]))]

    @property
    def mass_kg(self) -> float:
        return float(self.model.body_mass[self.bodies].sum())

    def name_of(self, body: int) -> str:
        return body_name(self.model, body)

    @property
    def ranges_rad(self) -> Floats:
        """The lows and the highs. A joint with no limit has infinite ones."""
        return np.where(self.model.jnt_limited, self.model.jnt_range.T, [[-np.inf], [np.inf]])

    @property
    def home_rad(self) -> Floats:
        """The first keyframe, or else the pose that is drawn."""
        pose = self.whole.key_qpos[0] if self.whole.nkey else self.whole.qpos0
        return np.array([pose[self.whole.joint(joint).qposadr[0]] for joint in self.joints])
