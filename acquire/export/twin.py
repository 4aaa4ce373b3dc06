"""A twin, as a user's own program meets it. What needs more than the base install is imported when it is asked for."""

import dataclasses
import functools
import math
import os
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from acquire.errors import BadInput
from acquire.export.opened import OpenedTwin
from acquire.extras import needing
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.moteus import Moteus
from acquire.model.terms.inertia import Inertia
from acquire.plan.options import user_path
from acquire.plan.tape import Floats
from acquire.twin.arrays import Backend, library
from acquire.twin.batched import BatchedTwin
from acquire.twin.draws import Draw, draws
from acquire.twin.reach import beyond_law
from acquire.twin.reduced import Law, Reduced, Stepping
from acquire.twin.stepper import Mounting, OnJoint, stepper

if TYPE_CHECKING:
    import mujoco

_MOST_SHARED_DRAWS = 1024  # The joints of a batch share this many draws, or one for each environment if that is more.
_LEAST_INERTIA_SHARE = 0.2  # Of the actuator's own, what a draw keeps however uncertain that is.


class SimulatedMotion(NamedTuple):
    """At each of the times, just before its command acts."""

    position_rad: Floats
    velocity_rad_s: Floats
    torque_nm: Floats


class Twin:
    """One motor's twin. Gains and caps are those that its board is given, and all other torques are true ones."""

    def __init__(self, opened: OpenedTwin, draw: Draw | None = None, others: Sequence[OpenedTwin] = ()) -> None:
        self._opened, self._draw, self._others = opened, draw, others
        self.actuator = without_position_bounds(draw.twin if draw else opened.actuator)

    def __repr__(self) -> str:
        return f"<Twin of {self._opened.saved.name!r}{', drawn' if self._draw else ''}>"

    @property
    def terms(self) -> dict[str, dict[str, Any]]:
        """Each term's parameters, by name."""
        return {term.name: dataclasses.asdict(term) for term in self.actuator.terms}

    @property
    def inertia_kg_m2(self) -> float:
        """The actuator's own, without the bench's arm. `load_twin` warns where the two cannot be told apart."""
        return self.figures(Stepping()).armature_kg_m2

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
        with needing("analysis"):
            from acquire.backends.replay import played

        given = zip((kp_nm_rad, kd_nm_s_rad, cap_nm), dataclasses.astuple(self._opened.export.gains), strict=True)
        law = (own if value is None else value for value, own in given)
        scale = self.actuator.torque_scale
        times_s, *lines = _columns(t_s, position_rad, velocity_rad_s, feedforward_nm, *law)
        commands = Commands(*lines)._replace(feedforward_nm=lines[2] / scale)
        most = {name: float(getattr(commands, name).max()) for name in ("kp_nm_rad", "kd_nm_s_rad", "cap_nm")}
        _warn_beyond(self._opened, Law(**most))
        moved = played(self.actuator, times_s, commands, commands.position_rad[0] if start_rad is None else start_rad)
        noise_rad = self._draw.noise_rad(self._opened.export.variation, len(times_s)) if self._draw else 0.0
        return SimulatedMotion(moved.position_rad + noise_rad, moved.speed_rad_s, moved.torque_nm * scale)

    def apply(
        self,
        spec: "mujoco.MjSpec",
        joint: str,
        *,
        kp_nm_rad: float | None = None,
        kd_nm_s_rad: float | None = None,
        cap_nm: float | None = None,
    ) -> str:
        """As `acquire apply` does, for the time step that the spec has now. Returns the name of the actuator."""
        with needing("analysis"):
            from acquire.backends.mounting import check_hinge, mount, stepping_of
            from acquire.backends.wiring import wiring_of
            from acquire.export.laws import chosen_law
            from acquire.export.reducing import refitted

        self._opened.check_fit_for_a_robot()
        check_hinge(spec, joint)
        given = {"kp_nm_rad": kp_nm_rad, "kd_nm_s_rad": kd_nm_s_rad, "cap_nm": cap_nm}
        model, stepping = spec.compile(), stepping_of(spec.option)
        had = wiring_of(model, joint)
        law, _ = chosen_law(model, joint, had, self._opened, given)
        _warn_beyond(self._opened, law.times(1 / self._opened.actuator.torque_scale))
        as_fitted = Reduced.of(self._opened.actuator, self._opened.export.arm, stepping)
        reduced = refitted(self._opened, stepping).moved_like(as_fitted, self.figures(stepping))
        return mount(
            spec, joint, reduced, law.times(self.actuator.torque_scale / self._opened.actuator.torque_scale), had
        )

    def hook(
        self, model: "mujoco.MjModel", joint: str, *, sign: Literal[1, -1] = 1, offset_rad: float = 0.0
    ) -> Callable[["mujoco.MjData"], float]:
        """For a joint that it was applied to. Call the result before each `mj_step`, and the joint has every term.

        This turns the joint's reduced twin off in the `model`. Its angle is `sign` × the bench's + `offset_rad`.
        """
        with needing("analysis"):
            from acquire.export.hook import Hook

        self._opened.check_fit_for_a_robot()
        _check_sign(sign)
        own = functools.partial(stepper, [self._on_joint()], np.zeros(1, np.intp), self.inertia_kg_m2)
        return Hook(own, self.inertia_kg_m2, self.actuator.torque_scale, model, joint, sign, offset_rad)

    def batched(
        self,
        count: int | Sequence[int],
        backend: Backend = "numpy",
        *,
        timestep_s: float = Stepping.timestep_s,
        inertia_kg_m2: ArrayLike | None = None,
        kp_nm_rad: ArrayLike | None = None,
        kd_nm_s_rad: ArrayLike | None = None,
        cap_nm: ArrayLike | None = None,
        drawn: bool = True,
        seed: int | None = None,
        sign: ArrayLike = 1,
        offset_rad: ArrayLike = 0.0,
        dtype: Literal["float32", "float64"] = "float32",
        device: Any = None,
    ) -> BatchedTwin:
        """With every term, for `count` environments, or for a shape such as (environments, joints).

        The simulator's joint has this twin's inertia as its armature, and no friction or damping. `inertia_kg_m2` is
        the least that a torque meets there, with its links: too little costs accuracy, and too much makes it chatter.
        """
        self._opened.check_fit_for_a_robot()
        shape, arrays = tuple(np.ravel(count).tolist()), library(backend, dtype, device)
        if not (shape and all(isinstance(size, int) and size > 0 for size in shape)):
            raise BadInput(f"count = {count}: give a whole number above 0, or a tuple of them.")
        _check_sign(sign)
        given = zip((kp_nm_rad, kd_nm_s_rad, cap_nm), dataclasses.astuple(self._opened.export.gains), strict=True)
        *law, least_kg_m2, signs, offsets_rad = _for_each(
            shape,
            *(own if value is None else value for value, own in given),
            inertia_kg_m2 if inertia_kg_m2 is not None else self.inertia_kg_m2,
            sign,
            offset_rad,
        )
        if not (
            np.isfinite([*law[:2], least_kg_m2, offsets_rad]).all()
            and np.min(law) >= 0
            and (least_kg_m2 >= 0.99 * self.inertia_kg_m2).all()
        ):
            raise BadInput(
                "Only the cap may be infinite, no gain may be negative, and inertia_kg_m2 must include the "
                f"actuator's own {self.inertia_kg_m2:.3g} kg·m²."
            )
        _warn_beyond(self._opened, stiffest := Law(*(float(figure.max()) for figure in law)))
        twins, picks = [self], np.zeros(shape, np.intp)
        if drawn:
            twins = self.draw(min(math.prod(shape), max(shape[0], _MOST_SHARED_DRAWS)), seed)
            picks = np.arange(math.prod(shape)).reshape(shape[::-1]).T % len(twins)
            picks = np.random.default_rng(seed).permuted(picks, axis=0)
        gains = stiffest.kp_nm_rad, stiffest.kd_nm_s_rad
        mounting = Mounting(Stepping(timestep_s).timestep_s, least_kg_m2, gains, signs, offsets_rad)
        program, substeps = stepper([twin._on_joint() for twin in twins], picks, self.inertia_kg_m2, mounting)
        return BatchedTwin(program, substeps, law, arrays)

    def draw(self, count: int, seed: int | None = None) -> list["Twin"]:
        """Twins for domain randomisation: the uncertainty of the terms, and the variation between runs and motors."""
        if count < 1 or (seed or 0) < 0:
            raise BadInput(f"count = {count}, seed = {seed}: draw at least one twin, with a seed of 0 or more.")
        opened, others = self._opened, [_as_on_the_bench_of(self._opened, other) for other in self._others]
        drawn = draws(opened.actuator, opened.covariance, opened.export.variation, count, seed, others)
        return [Twin(opened, draw, self._others) for draw in drawn]

    def figures(self, stepping: Stepping) -> Reduced:
        """Its own armature, damping, dry friction and delay, with nothing added for the other terms."""
        own, fitted = (
            Reduced.of(twin, self._opened.export.arm, stepping) for twin in (self.actuator, self._opened.actuator)
        )
        least_kg_m2 = _LEAST_INERTIA_SHARE * fitted.armature_kg_m2
        return dataclasses.replace(own, armature_kg_m2=max(own.armature_kg_m2, least_kg_m2))

    def _on_joint(self) -> OnJoint:
        gear = self._opened.saved.terms.get("gear_stiffness")
        return OnJoint(self.actuator, self.inertia_kg_m2, bool(gear and gear.measured))


def load_twin(path: str | os.PathLike[str], *same_part: str | os.PathLike[str]) -> Twin:
    """From a file of a scorecard's folder `identified/`. Its draws also span the twins of other motors of its part."""
    opened, *others = (OpenedTwin(user_path(os.fspath(file))) for file in (path, *same_part))
    for other in others:
        other.check_fit_for_a_robot()
    if words := opened.armature_warning:
        warnings.warn(f"{opened.path}: {words}", stacklevel=2)
    _warn_beyond(opened, opened.export.gains)
    return Twin(opened, others=others)


def _as_on_the_bench_of(own: OpenedTwin, other: OpenedTwin) -> Actuator:
    inertia, more_kg_m2 = (
        other.actuator.by_name[Inertia.name],
        own.export.arm.inertia_kg_m2 - other.export.arm.inertia_kg_m2,
    )
    twin = other.actuator.without(*other.actuator.in_groups("bench"))
    return twin.with_terms(inertia.with_values({"kg_m2": inertia.value_of("kg_m2") + more_kg_m2}))


def _check_sign(sign: ArrayLike) -> None:
    if not np.isin(sign, (1, -1)).all():
        raise BadInput(f"sign = {sign!r}: give 1 or -1.")


def _for_each(shape: tuple[int, ...], *figures: ArrayLike) -> list[Floats]:
    try:
        return [np.broadcast_to(np.asarray(figure, float), shape) for figure in figures]
    except ValueError as error:
        raise BadInput(f"Give each figure as one number, or as an array that broadcasts to {shape}.") from error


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
