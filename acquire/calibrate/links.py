"""A link's mass, centre and inertia, in forms that stay physically possible."""

from typing import NamedTuple, Self

import mujoco
import numpy as np

from acquire.plan.tape import Floats

LINK_FIGURES = 10
PAIRS = np.triu_indices(3)
# One standard deviation of a drawing's error: of the mass and the spread as logarithms, and of the centre in sizes.
_MASS_SD, _SPREAD_SD, _CENTRE_SD = 0.2, 0.1, 0.05
_THINNEST_SHARE = 1e-4


class Link(NamedTuple):
    """In the frame of its body."""

    mass_kg: float
    centre_m: Floats
    inertia_kg_m2: Floats  # About the centre.

    @classmethod
    def of(cls, model: mujoco.MjModel, body: int) -> Self:
        axes = np.zeros((3, 3))
        mujoco.mju_quat2Mat(axes.ravel(), model.body_iquat[body])
        return cls(float(model.body_mass[body]), model.body_ipos[body].copy(), axes * model.body_inertia[body] @ axes.T)

    def changed(self, scaled: Floats) -> "Link":
        """Whatever the ten numbers are, some real body has the result. Zeros give this link."""
        spread_m2 = (np.trace(self.inertia_kg_m2) / 2 * np.eye(3) - self.inertia_kg_m2) / self.mass_kg
        squares_m2, axes = np.linalg.eigh(spread_m2)
        root_m = axes * np.sqrt(squares_m2.clip(_THINNEST_SHARE * squares_m2.max())) @ axes.T
        stretch = np.zeros((3, 3))
        stretch[PAIRS] = stretch.T[PAIRS] = _SPREAD_SD * scaled[4:]
        logarithms, ways = np.linalg.eigh(stretch)
        spread_m2 = root_m @ (ways * np.exp(logarithms) @ ways.T) @ root_m
        size_m = np.linalg.norm(self.centre_m) + 2 * np.sqrt(squares_m2.sum())
        mass_kg = self.mass_kg * float(np.exp(_MASS_SD * scaled[0]))
        centre_m = self.centre_m + _CENTRE_SD * size_m * scaled[1:4]
        return Link(mass_kg, centre_m, mass_kg * (np.trace(spread_m2) * np.eye(3) - spread_m2))

    @property
    def linear(self) -> Floats:
        """The ten figures in which torque is linear: the mass, its moment, and the inertia about the body's origin."""
        mass_kg, centre_m, own_kg_m2 = self
        inertia_kg_m2 = own_kg_m2 + mass_kg * (centre_m @ centre_m * np.eye(3) - np.outer(centre_m, centre_m))
        return np.concatenate([[mass_kg], mass_kg * centre_m, inertia_kg_m2[PAIRS]])

    def give_to(self, body: mujoco.MjsBody) -> None:
        moments_kg_m2, axes = np.linalg.eigh(self.inertia_kg_m2)
        turn = np.zeros(4)
        mujoco.mju_mat2Quat(turn, (axes * np.linalg.det(axes)).ravel())
        body.explicitinertial, body.mass, body.ipos = True, self.mass_kg, self.centre_m
        body.inertia, body.iquat, body.fullinertia[0] = moments_kg_m2.clip(0.0), turn, np.nan
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
