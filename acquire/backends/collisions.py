"""Whether the links of a model would hit each other in a motion."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from acquire.backends.model_file import body_name, warnings_heard
from acquire.plan.tape import Floats

_EVERY_RAD = 0.01


class Collision(NamedTuple):
    row: int
    bodies: tuple[int, int]
    names: tuple[str, str]


def _is_free(body: mujoco.MjsBody) -> bool:
    return any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in body.joints)


def _joints_within(body: mujoco.MjsBody) -> list[str]:
    return [joint.name for joint in body.find_all(mujoco.mjtObj.mjOBJ_JOINT)]


class Clearance:
    """A body counts with the geoms that collide in the model, or with all of its geoms if none does.

    Neighbours, pairs that the model excludes, and pairs that overlap in the first pose do not count.
    """

    def __init__(self, spec: mujoco.MjSpec, joints: Sequence[str]) -> None:
        spec = spec.copy()
        moved = {joint for body in spec.worldbody.bodies if _is_free(body) for joint in _joints_within(body)}
        floats = not moved.isdisjoint(joints)
        for body in spec.bodies:
            solid = [geom for geom in body.geoms if geom.contype or geom.conaffinity]
            if body.name != spec.worldbody.name:
                solid = solid or list(body.geoms)
            elif floats:
                solid = []  # A robot that can walk is hoisted clear of its floor.
            for geom in body.geoms:
                geom.contype = geom.conaffinity = int(geom in solid)
        spec.option.disableflags = 0
        with warnings_heard():
            self.model = spec.compile()
        self._places = [self.model.joint(joint).qposadr[0] for joint in joints]

    @property
    def has_shapes(self) -> bool:
        return len(set(self.model.body_weldid[self.model.geom_bodyid[self.model.geom_contype > 0]])) > 1

    def first_collision(self, angles_rad: Floats) -> Collision | None:
        """There is a row of angles for each moment."""
        travel = np.cumsum(np.abs(np.diff(angles_rad, axis=0, prepend=angles_rad[:1])).max(axis=1)) // _EVERY_RAD
        data = mujoco.MjData(self.model)
        with warnings_heard():
            at_first = self._touching(data, angles_rad[0])
            for row in np.unique(travel, return_index=True)[1].tolist():
                for one, other in sorted(self._touching(data, angles_rad[row]) - at_first):
                    return Collision(row, (one, other), (body_name(self.model, one), body_name(self.model, other)))
        return None

    def _touching(self, data: mujoco.MjData, angles_rad: Floats) -> set[tuple[int, int]]:
        model = self.model
        data.qpos[self._places] = angles_rad
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        if not data.ncon:
            return set()
        bodies = np.sort(model.geom_bodyid[data.contact.geom[data.contact.dist < 0]], axis=1)
        welds = model.body_weldid[bodies]
        # MuJoCo lets a link hit its parent where that is fixed to the world.
        are_neighbours = (model.body_weldid[model.body_parentid[welds[:, 1]]] == welds[:, 0]) & (bodies[:, 0] > 0)
        return {(one, other) for one, other in bodies[~are_neighbours].tolist()}
