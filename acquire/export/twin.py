"""A twin, as a user's own program meets it."""

import dataclasses
import os
import warnings
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from acquire.backends.mounting import check_hinge, mount, stepping_of
from acquire.backends.replay import played
from acquire.errors import BadInput
from acquire.export.hook import Hook
from acquire.export.opened import OpenedTwin
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.moteus import Moteus
from acquire.plan.options import user_path
from acquire.plan.tape import Floats
from acquire.twin.draws import Draw, draws
from acquire.twin.reach import beyond_law
from acquire.twin.reduced import Law, Reduced, Stepping

_LEAST_INERTIA_SHARE = 0.2  # Of the actuator's own, what a draw keeps however uncertain that is.


class SimulatedMotion(NamedTuple):
    """At each of the times, just before its command acts."""

    position_rad: Floats
    velocity_rad_s: Floats
    torque_nm: Floats


class Twin:
    """One motor's twin. Gains and caps are those that its board is given, and all other torques are true ones."""

    def __init__(self, opened: OpenedTwin, draw: Draw | None = None) -> None:
        self._opened, self._draw = opened, draw
        self._actuator = without_position_bounds(draw.twin if draw else opened.actuator)

    def __repr__(self) -> str:
        return f"<Twin of {self._opened.saved.name!r}{', drawn' if self._draw else ''}>"

    @property
    def terms(self) -> dict[str, dict[str, Any]]:
        """Each term's parameters, by name."""
        return {term.name: dataclasses.asdict(term) for term in self._actuator.terms}

    @property
    def inertia_kg_m2(self) -> float:
        """The actuator's own, without the bench's arm. `load_twin` warns where the two cannot be told apart."""
        return self._own_figures(Stepping()).armature_kg_m2

    def simulate(
        self,
        t_s: ArrayLike,
        position_rad: ArrayLike,
        velocity_rad_s: ArrayLike = 0.0,
        feedforward_nm: ArrayLike = 0.0,
        *,
        kp_nm_rad: ArrayLike | None = None,
        kd_nm_s_rad: ArrayLike | None = None,
        cap_nm: ArrayLike | None = None,
        start_rad: float | None = None,
    ) -> SimulatedMotion:
        """With every term, on its own bench. It starts at rest, with warm grease and a cold winding."""
        given = zip((kp_nm_rad, kd_nm_s_rad, cap_nm), dataclasses.astuple(self._opened.export.gains), strict=True)
        law = (own if value is None else value for value, own in given)
        scale = self._actuator.torque_scale
        times_s, *lines = _columns(t_s, position_rad, velocity_rad_s, feedforward_nm, *law)
        commands = Commands(*lines)._replace(feedforward_nm=lines[2] / scale)
        most = {name: float(getattr(commands, name).max()) for name in ("kp_nm_rad", "kd_nm_s_rad", "cap_nm")}
        _warn_beyond(self._opened, Law(**most))
        moved = played(self._actuator, times_s, commands, commands.position_rad[0] if start_rad is None else start_rad)
        noise_rad = self._draw.noise_rad(self._opened.export.variation, len(times_s)) if self._draw else 0.0
        return SimulatedMotion(moved.position_rad + noise_rad, moved.speed_rad_s, moved.torque_nm * scale)

    def apply(
        self,
        spec: mujoco.MjSpec,
        joint: str,
        *,
        kp_nm_rad: float | None = None,
        kd_nm_s_rad: float | None = None,
        cap_nm: float | None = None,
    ) -> str:
        """As `acquire apply` does, for the time step that the spec has now. Returns the name of the actuator."""
        check_hinge(spec, joint)
        law = self._opened.export.gains.with_given(kp_nm_rad=kp_nm_rad, kd_nm_s_rad=kd_nm_s_rad, cap_nm=cap_nm)
        _warn_beyond(self._opened, law)
        stepping = stepping_of(spec.option)
        as_fitted = Reduced.of(self._opened.actuator, self._opened.export.arm, stepping)
        reduced = self._opened.on_bench(stepping).reduced.moved_like(as_fitted, self._own_figures(stepping))
        return mount(spec, joint, reduced, law.times(self._actuator.torque_scale))

    def hook(
        self, model: mujoco.MjModel, joint: str, *, sign: Literal[1, -1] = 1, offset_rad: float = 0.0
    ) -> Callable[[mujoco.MjData], float]:
        """For a joint that it was applied to. Call the result before each `mj_step`, and the joint has every term.

        This turns the joint's reduced twin off in the `model`. Its angle is `sign` × the bench's + `offset_rad`.
        """
        if sign not in (1, -1):
            raise BadInput(f"sign = {sign}: give 1 or -1.")
        return Hook(self._actuator, self.inertia_kg_m2, model, joint, sign, offset_rad)

    def draw(self, count: int, seed: int | None = None) -> list["Twin"]:
        """Twins for domain randomisation. They hold the uncertainty of the terms, and the variation from run to run."""
        if count < 1:
            raise BadInput(f"count = {count}: draw at least one twin.")
        opened = self._opened
        return [
            Twin(opened, drawn)
            for drawn in draws(opened.actuator, opened.covariance, opened.export.variation, count, seed)
        ]

    def _own_figures(self, stepping: Stepping) -> Reduced:
        own, fitted = (
            Reduced.of(twin, self._opened.export.arm, stepping) for twin in (self._actuator, self._opened.actuator)
        )
        least_kg_m2 = _LEAST_INERTIA_SHARE * fitted.armature_kg_m2
        return dataclasses.replace(own, armature_kg_m2=max(own.armature_kg_m2, least_kg_m2))


def load_twin(path: str | os.PathLike[str]) -> Twin:
    """From a file of a scorecard's folder `identified/`."""
    opened = OpenedTwin(user_path(os.fspath(path)))
    if words := opened.armature_warning:
        warnings.warn(f"{opened.path}: {words}", stacklevel=2)
    _warn_beyond(opened, opened.export.gains)
    return Twin(opened)


def _warn_beyond(opened: OpenedTwin, law: Law) -> None:
    """Each warning comes once for a file that was loaded."""
    if (words := beyond_law(opened.saved, law, opened.actuator.torque_scale)) and words not in opened.warnings:
        opened.warnings.add(words)
        warnings.warn(f"{opened.path}: {words}", stacklevel=3)


def without_position_bounds(twin: Actuator) -> Actuator:
    if isinstance(twin.controller, Moteus):
        return dataclasses.replace(twin, controller=twin.controller.unbounded())
    return twin


def _columns(t_s: ArrayLike, *others: ArrayLike) -> Floats:
    try:
        table = np.array(np.broadcast_arrays(t_s, *others), float)
    except ValueError as error:
        raise BadInput("Give each part of the command as one number, or as one for each of the times.") from error
    if table.ndim != 2 or table.shape[1] < 2 or not (np.diff(table[0]) > 0).all():
        raise BadInput("t_s must be a list of two or more rising times.")
    if not np.isfinite(table[:-1]).all() or not (table[4:] >= 0).all():
        raise BadInput("A command must be finite, and its gains and its cap 0 or more.")
    return table
