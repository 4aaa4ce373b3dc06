"""From drawn twins to the program that steps them all, each on a joint of another simulator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.model import coupling
from acquire.model.actuator import Actuator
from acquire.model.closed_loop import closed_loop
from acquire.model.commands import Commands
from acquire.model.coupling import Coupling, Load, SuddenLoad
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.twin.program import Places, Program, places_in, stacked, traced
from acquire.twin.symbols import known

ARGUMENTS = "angle_rad", "speed_rad_s", *Commands._fields
_MOST_MOTOR_SHARE = 0.97  # Of an inertia, what may lie before the gear.
_LEAST_SHARE = 0.6  # Of the inertia in the simulator. With under half of it, a twin would not be stable there.


class OnJoint(NamedTuple):
    twin: Actuator
    own_kg_m2: float  # Its inertia without the bench's arm.


@dataclass(frozen=True)
class Mounting:
    """Each array broadcasts to the environments."""

    timestep_s: float
    inertia_kg_m2: Any  # The least that a torque on the joint meets, with its armature.
    gains: tuple[float, float]  # The stiffest.
    sign: Any = 1
    offset_rad: Any = 0.0


def stepper(
    draws: Sequence[OnJoint], picks: NDArray[np.intp], armature_kg_m2: float, mounting: Mounting
) -> tuple[Program, int]:
    """Each environment has the draw that `picks` gives it, and the same armature in the simulator.

    Also returns how often to repeat the middle phase.
    """
    plants = [_plant(draw.twin) for draw in draws]
    inertias = _inertias(draws, plants, picks, armature_kg_m2, mounting.inertia_kg_m2)
    lightest = Joint(0.0, draws[0].twin.controller.output_per_rotor)
    lightest.inertia_kg_m2 = float(np.min(inertias["joint.inertia_kg_m2"]))
    closed = closed_loop(draws[0].twin, lightest, mounting.gains, obeys_before_it_replies=False, rough=True)
    substeps = math.ceil(mounting.timestep_s / closed.most_s - 1e-6)
    remembered = math.ceil(max(plant.joint.late_s for plant in plants) / mounting.timestep_s)
    rows = []
    for draw, plant in zip(draws, plants, strict=True):
        link = Coupling(closed, plant, mounting.timestep_s, substeps, remembered)
        link.torque_scale = draw.twin.torque_scale
        places = _places(link)
        rows.append([holder[key] for holder, key in places.values()])
    figures = {path: stacked(column, picks) for path, column in zip(places, zip(*rows, strict=True), strict=True)}
    own = inertias | {"inertia_kg_m2": mounting.inertia_kg_m2, "sign": mounting.sign, "offset_rad": mounting.offset_rad}
    figures |= {path: known(np.broadcast_to(values, picks.shape).astype(float)) for path, values in own.items()}
    for path, (holder, key) in places.items():
        holder[key] = figures[path]
    steps = coupling.meet, coupling.substep, coupling.hand_over
    ends = {"inputs": ("is_fresh", "start_k"), "outputs": ("torque_nm", "motor_nm", "winding_k")}
    return traced(steps, ARGUMENTS, link, places, **ends, restarts="is_fresh"), substeps


def _plant(twin: Actuator) -> Plant:
    """Its terms start with the bench's inertia, since that is what their damping was fitted to."""
    terms = (*twin.without(*twin.in_groups("bench")).terms, Load(), SuddenLoad())
    return Plant(terms, Joint(0.0, twin.controller.output_per_rotor, math.inf))


def _inertias(
    draws: Sequence[OnJoint], plants: Sequence[Plant], picks: NDArray[np.intp], armature_kg_m2: float, least_kg_m2: Any
) -> dict[str, Any]:
    """By path. The robot's links take the place of the bench's arm."""
    own_kg_m2 = np.array([draw.own_kg_m2 for draw in draws])[picks]
    whole_kg_m2 = np.maximum(least_kg_m2 - armature_kg_m2 + own_kg_m2, _LEAST_SHARE * least_kg_m2)
    fitted_kg_m2 = np.array([plant.joint.inertia_kg_m2 - plant.joint.output_kg_m2 for plant in plants])[picks]
    motor_kg_m2 = np.minimum(fitted_kg_m2, _MOST_MOTOR_SHARE * np.minimum(own_kg_m2, whole_kg_m2))
    if plants[0].joint.rigid:
        return {"joint.inertia_kg_m2": whole_kg_m2, "joint.output_kg_m2": whole_kg_m2 - motor_kg_m2}
    apart = {"joint.apart_kg_m2": whole_kg_m2 - motor_kg_m2, "motor_share": motor_kg_m2 / whole_kg_m2}
    return {"joint.inertia_kg_m2": motor_kg_m2} | apart


def _places(link: Coupling) -> Places:
    seen = {id(link.plant)}
    return dict([*places_in(vars(link), seen), *places_in({term.name: term for term in link.plant.terms}, seen)])
