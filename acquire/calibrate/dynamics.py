"""The torques that a robot's links need for a motion, and how they depend on each link's figures."""

from collections.abc import Sequence

import mujoco
import numpy as np

from acquire.backends.model_file import set_armature, warnings_heard
from acquire.calibrate.links import PAIRS
from acquire.plan.tape import Floats

_KEPT = ("xpos", "xmat", "cvel", "cacc", "cdof", "subtree_com")


class Dynamics:
    """Of the bodies and springs alone. `states` have, for each row, the angles, the speeds and the accelerations."""

    def __init__(self, fixed: mujoco.MjSpec) -> None:
        with warnings_heard():
            self.model = model = fixed.compile()
        set_armature(model, slice(None), 0.0)
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT) | int(mujoco.mjtDisableBit.mjDSBL_DAMPER)
        self._data = mujoco.MjData(model)

    def needed_nm(self, states: Floats) -> Floats:
        data, needed_nm = self._data, np.empty(states[:, 0].shape)
        angles, speeds, accels, torques = data.qpos, data.qvel, data.qacc, data.qfrc_inverse
        for row, (angles[:], speeds[:], accels[:]) in enumerate(states):
            mujoco.mj_inverse(self.model, data)
            needed_nm[row] = torques
        return needed_nm

    def inertias_kg_m2(self, angles_rad: Floats) -> Floats:
        """That each joint turns, with the others locked."""
        count = len(angles_rad)
        states = np.zeros((count + 1, 3, count))
        states[:, 0], states[1:, 2] = angles_rad, np.eye(count)
        needed_nm = self.needed_nm(states)
        return np.diag(needed_nm[1:] - needed_nm[0])

    def slopes(self, states: Floats, carries: Floats, bodies: Sequence[int]) -> dict[tuple[int, int], Floats]:
        """By joint and body: for each row, the torque for a unit of each of `Link.linear`."""
        model, data = self.model, self._data
        now = [getattr(data, name) for name in _KEPT]
        kept = [np.empty((len(states), *array.shape)) for array in now]
        for row, (data.qpos, data.qvel, data.qacc) in enumerate(states):
            mujoco.mj_inverse(model, data)
            mujoco.mj_rnePostConstraint(model, data)
            for rows, array in zip(kept, now, strict=True):
                rows[row] = array
        places_m, turns, speeds, accels, axes, centres_m = kept
        slopes = {}
        for body in bodies:
            frame = turns[:, body].reshape(-1, 3, 3), places_m[:, body] - centres_m[:, model.body_rootid[body]]
            speed, accel = _at_the_body(speeds[:, body], *frame), _at_the_body(accels[:, body], *frame)
            for joint in np.flatnonzero(carries[:, body]).tolist():
                axis = _at_the_body(axes[:, joint], *frame)
                turning = np.cross(speed[0], axis[0]), np.cross(speed[0], axis[1]) + np.cross(speed[1], axis[0])
                slopes[joint, body] = _through_inertia(axis, accel) - _through_inertia(turning, speed)
        return slopes


_Twist = tuple[Floats, Floats]  # Its angular part, and its linear one.


def _at_the_body(twists: Floats, turns: Floats, offsets_m: Floats) -> _Twist:
    """MuJoCo has them in the world's axes, and at the centre of the whole tree."""
    angular, linear = twists[:, :3], twists[:, 3:] + np.cross(twists[:, :3], offsets_m)
    return np.einsum("rij,ri->rj", turns, angular), np.einsum("rij,ri->rj", turns, linear)


def _through_inertia(one: _Twist, other: _Twist) -> Floats:
    """`one`ᵀ × the spatial inertia × `other`, for a unit of each of its ten figures."""
    products = one[0][:, :, None] * other[0][:, None]
    by_inertia = (products + products.mT - products * np.eye(3))[:, *PAIRS]
    by_moment = np.cross(other[1], one[0]) - np.cross(other[0], one[1])
    return np.column_stack([np.sum(one[1] * other[1], axis=1), by_moment, by_inertia])
