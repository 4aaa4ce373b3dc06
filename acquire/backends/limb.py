"""The joints that a group's stations name in one model of the user's."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import mujoco
import numpy as np
import scipy

from acquire.backends.cad import isolate
from acquire.backends.model_file import (
    LOADING_ERRORS,
    hinges_of,
    one_line,
    read_model,
    set_armature,
    warnings_heard,
)
from acquire.data.dataset import Take
from acquire.errors import BadInput
from acquire.evidence.run import Run
from acquire.plan.options import user_path
from acquire.plan.station import Cad
from acquire.plan.tape import Floats

_SMOOTHING_S = 0.003  # The σ of a Gaussian, for the accelerations.


@dataclass(frozen=True)
class Limb:
    """Angles and torques are those of the stations' outputs, in the order of `cads`."""

    path: Path
    cads: tuple[Cad, ...]

    @staticmethod
    def cads_of(take: Take) -> tuple[Cad, ...]:
        stations = [dataset.station for dataset in take.datasets if dataset.station]
        if lacking := [str(station.can_id) for station in stations if not station.cad]:
            raise BadInput(f"CAN {', '.join(lacking)} has no [cad]. Name its hinge in the limb's model there.")
        cads = tuple(station.cad for station in stations if station.cad)
        if len({cad.joint for cad in cads}) < len(cads):
            raise BadInput("Two of the stations' [cad] name the same hinge. Give each its own.")
        return cads

    @classmethod
    def of(cls, take: Take) -> Self:
        cads, folder = cls.cads_of(take), take.datasets[0].folder
        if len(paths := {(folder / user_path(cad.mjcf)).resolve() for cad in cads}) > 1:
            raise BadInput("The stations' [cad] name different files. Give them all the model of the whole limb.")
        limb = cls(paths.pop(), cads)
        _ = limb._links  # So that a model that does not load is refused here.
        return limb

    def spec(self) -> mujoco.MjSpec:
        """With these hinges alone, and no actuator."""
        spec = read_model(self.path)
        for cad in (cad for cad in self.cads if cad.joint not in hinges_of(spec)):
            raise BadInput(f"{self.path} has no hinge called {cad.joint}. Correct cad.joint.")
        isolate(spec, [cad.joint for cad in self.cads])
        return spec

    @functools.cached_property
    def _links(self) -> mujoco.MjModel:
        """The bodies, with nothing of the actuators."""
        try:
            with warnings_heard():
                model = self.spec().compile()
        except LOADING_ERRORS as error:
            raise BadInput(f"MuJoCo cannot load {self.path}: {one_line(error)}. Mend it, or cad.mjcf.") from error
        set_armature(model, slice(None), 0.0)
        model.dof_damping[:] = 0.0
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
        return model

    @functools.cached_property
    def dofs(self) -> list[int]:
        return [self._links.joint(cad.joint).id for cad in self.cads]

    @property
    def signs(self) -> Floats:
        return np.array([cad.sign for cad in self.cads], float)

    @property
    def offsets_rad(self) -> Floats:
        return np.array([cad.offset_rad for cad in self.cads])

    def fixed_beyond(self, joint: int) -> list[str]:
        """The model's other joints that this one carries."""
        spec, own = read_model(self.path), {cad.joint for cad in self.cads}
        carried = spec.joint(self.cads[joint].joint).parent.find_all(mujoco.mjtObj.mjOBJ_JOINT)
        return [link.name or "one with no name" for link in carried if link.name not in own]

    def inertia_kg_m2(self, joint: int, angles_rad: Floats) -> float:
        """Of the links that this joint turns, with the others locked."""
        rest, pushed = np.zeros((2, len(self.cads)))
        pushed[joint] = 1.0
        states = np.array([[angles_rad, rest, pushed], [angles_rad, rest, rest]])
        return float(np.subtract(*self._needed_nm(joint, states)))

    def pull_on(self, joint: int, runs: Sequence[Run], t_s: Floats) -> Floats:
        """The torque that the other joints put on this one by not being quite still, on the way to each time."""
        step_s = 1 / runs[joint].record["rate_hz"]
        grid_s = np.arange(t_s[0], t_s[-1] + 3 * step_s, step_s)
        known = ((run, np.isfinite(run.position_rad)) for run in runs)
        angles_rad = np.transpose([np.interp(grid_s, run.t_s[rows], run.position_rad[rows]) for run, rows in known])
        smooth_rad = scipy.ndimage.gaussian_filter1d(angles_rad, max(0.7, _SMOOTHING_S / step_s), 0, mode="nearest")
        accels_rad_s2 = np.pad(np.diff(smooth_rad, 2, axis=0), ((1, 1), (0, 0))) / step_s**2
        moved = np.stack([smooth_rad, np.gradient(smooth_rad, step_s, axis=0), accels_rad_s2], axis=1)
        locked = np.zeros_like(moved)
        locked[:, 0] = [run.origin_rad for run in runs]
        locked[:, :, joint] = moved[:, :, joint]
        pulled_nm = self._needed_nm(joint, locked) - self._needed_nm(joint, moved)
        return np.asarray(np.interp(t_s - step_s / 2, grid_s, pulled_nm))

    def _needed_nm(self, joint: int, states: Floats) -> Floats:
        """For each row of angles, speeds and accelerations."""
        model, data, needed_nm = self._links, mujoco.MjData(self._links), np.empty(len(states))
        in_model = np.empty_like(states)
        in_model[:, :, self.dofs] = states * self.signs
        in_model[:, 0, self.dofs] += self.offsets_rad
        for row, (data.qpos, data.qvel, data.qacc) in enumerate(in_model):
            mujoco.mj_inverse(model, data)
            needed_nm[row] = data.qfrc_inverse[self.dofs[joint]]
        return self.cads[joint].sign * needed_nm
