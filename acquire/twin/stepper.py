"""From drawn twins to the program that steps them all, each on a joint of another simulator."""

import functools
import math
import warnings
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
from acquire.model.terms.gear_stiffness import GearStiffness
from acquire.twin.program import Places, Program, places_in, stacked, traced
from acquire.twin.symbols import known

ARGUMENTS = "angle_rad", "speed_rad_s", *Commands._fields
_MOST_MOTOR_SHARE = 0.97  # Of an inertia, what may lie before the gear.
_LEAST_SHARE = 0.6  # Of the inertia in the simulator. With under half of it, a twin would not be stable there.
_LEAST_TWISTING_S = 0.02
_TWIST = "twist_rad_per_nm"
_TAKEN_AS_RIGID = (
    "The twin's gear is taken as rigid and without play: its stiffness was not measured, and is too low for these "
    "gains and links. Measure it with a load like the robot's."
)
_SOFT_SHARE = 0.2  # Of the position loop's give. A gear that gives more is no detail of the motor's.
_TRIAL_S, _TRIED_INERTIAS = 0.4, (0.9, 4.0, 16.0)
_PUSH_RAD_S, _AT_REST_RAD_S, _BLOWN_UP_RAD_S = 3.0, 0.05, 300.0


class OnJoint(NamedTuple):
    twin: Actuator
    own_kg_m2: float  # Its inertia without the bench's arm.
    has_measured_gear: bool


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
    rings = GearStiffness.name in draws[0].twin.by_name and _rings_at_the_encoder(draws, armature_kg_m2, mounting)
    if rings and not draws[0].has_measured_gear:
        warnings.warn(_TAKEN_AS_RIGID, stacklevel=3)
        draws, rings = [draw._replace(twin=draw.twin.without(GearStiffness.name)) for draw in draws], False
    links, own, substeps = _links(draws, picks, armature_kg_m2, mounting)
    if rings:  # The simulator then steps the gear's spring, and cannot follow one that is too stiff.
        twists = np.array([draw.twin.by_name[GearStiffness.name].value_of(_TWIST) for draw in draws])[picks]
        own[f"{GearStiffness.name}.{_TWIST}"] = np.maximum(twists, mounting.timestep_s**2 / own["joint.apart_kg_m2"])
        links[0].is_on_output = True
    rows = [[holder[key] for holder, key in _places(link).values()] for link in links]
    places = _places(links[0])
    figures = {path: stacked(column, picks) for path, column in zip(places, zip(*rows, strict=True), strict=True)}
    figures |= {path: known(np.broadcast_to(values, picks.shape).astype(float)) for path, values in own.items()}
    for path, (holder, key) in places.items():
        holder[key] = figures[path]
    steps = coupling.meet, coupling.substep, coupling.hand_over
    ends = {"inputs": ("is_fresh", "start_k"), "outputs": ("torque_nm", "motor_nm", "encoder_rad", "winding_k")}
    return traced(steps, ARGUMENTS, links[0], places, **ends, restarts="is_fresh"), substeps


def _links(
    draws: Sequence[OnJoint], picks: NDArray[np.intp], armature_kg_m2: float, mounting: Mounting
) -> tuple[list[Coupling], dict[str, Any], int]:
    """One for each draw; by path, what they have from each environment's joint; and the number of substeps."""
    plants, step_s, first = [_plant(draw.twin) for draw in draws], mounting.timestep_s, draws[0].twin
    own = _inertias(draws, plants, picks, armature_kg_m2, mounting.inertia_kg_m2)
    lightest = Joint(0.0, first.controller.output_per_rotor)
    lightest.inertia_kg_m2 = float(np.min(own["joint.inertia_kg_m2"]))
    closed = closed_loop(first, lightest, mounting.gains, obeys_before_it_replies=False, rough=True)
    substeps = math.ceil(step_s / closed.most_s - 1e-6)
    remembered = math.ceil(max(plant.joint.late_s for plant in plants) / step_s)
    links = [Coupling(closed, plant, step_s, substeps, remembered) for plant in plants]
    for link, draw in zip(links, draws, strict=True):
        link.torque_scale = draw.twin.torque_scale
    if not plants[0].joint.rigid:
        gears = [draw.twin.by_name[GearStiffness.name] for draw in draws]
        twists, dampings = (
            np.array([gear.value_of(name) for gear in gears])[picks] for name in (_TWIST, "damping_ratio")
        )
        reduced_kg_m2 = own["joint.apart_kg_m2"] * own["motor_share"]
        ringing_s = np.sqrt(twists * reduced_kg_m2 + (step_s / substeps) ** 2) / dampings
        own["twisting_s"] = np.maximum(_LEAST_TWISTING_S, ringing_s)
    own |= {"inertia_kg_m2": mounting.inertia_kg_m2, "sign": mounting.sign, "offset_rad": mounting.offset_rad}
    return links, own, substeps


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
    # The lighter a motor, the shorter its steps must be. So a very light one takes some of the output's inertia.
    least_motor_kg_m2 = max(
        np.median(motor_kg_m2) / 2, draws[0].twin.controller.least_inertia_kg_m2 * draws[0].twin.torque_scale
    )
    motor_kg_m2 = np.maximum(motor_kg_m2, np.minimum(least_motor_kg_m2, whole_kg_m2 / 2))
    apart = {"joint.apart_kg_m2": whole_kg_m2 - motor_kg_m2, "motor_share": motor_kg_m2 / whole_kg_m2}
    return {"joint.inertia_kg_m2": motor_kg_m2} | apart


def _rings_at_the_encoder(draws: Sequence[OnJoint], armature_kg_m2: float, mounting: Mounting) -> bool:
    """A heavy link that is made to follow a light motor behind a soft gear can ring, or blow up."""
    twist_rad_per_nm = np.median([draw.twin.by_name[GearStiffness.name].value_of(_TWIST) for draw in draws])
    if twist_rad_per_nm * mounting.gains[0] > _SOFT_SHARE:
        return True
    lightest = min(draws, key=lambda draw: min(draw.own_kg_m2, _plant(draw.twin).joint.inertia_kg_m2))
    for least_kg_m2 in {np.min(mounting.inertia_kg_m2), np.max(mounting.inertia_kg_m2)}:
        alone = Mounting(mounting.timestep_s, least_kg_m2, mounting.gains)
        for factor in _TRIED_INERTIAS:
            trial = functools.partial(_shake_rad_s, lightest, armature_kg_m2, alone, factor * least_kg_m2)
            if (shake_rad_s := trial(at_encoder=True)) > _AT_REST_RAD_S and shake_rad_s > 2 * trial(at_encoder=False):
                return True
    return False


def _shake_rad_s(draw: OnJoint, armature_kg_m2: float, mounting: Mounting, kg_m2: float, *, at_encoder: bool) -> float:
    """What is left of a push, on a joint of this inertia."""
    (link,), own, substeps = _links([draw], np.zeros((), np.intp), armature_kg_m2, mounting)
    link.is_on_output = not at_encoder
    for path, (holder, key) in _places(link).items():
        holder[key] = float(own[path]) if path in own else holder[key]
    angle_rad, speeds_rad_s, step_s = 0.0, [0.0], mounting.timestep_s
    steps = round(_TRIAL_S / step_s)
    for step in range(steps):
        coupling.meet(link, angle_rad, speeds_rad_s[-1] + _PUSH_RAD_S * (step == 1), 0, 0, 0, *mounting.gains, math.inf)
        for _ in range(substeps):
            coupling.substep(link)
        coupling.hand_over(link)
        speeds_rad_s.append(speeds_rad_s[-1] + _PUSH_RAD_S * (step == 1) + link.torque_nm * step_s / kg_m2)
        angle_rad += speeds_rad_s[-1] * step_s
        if not abs(speeds_rad_s[-1]) < _BLOWN_UP_RAD_S:
            return math.inf
    return float(np.ptp(speeds_rad_s[-steps // 4 :]))


def _places(link: Coupling) -> Places:
    seen = {id(link.plant)}
    return dict([*places_in(vars(link), seen), *places_in({term.name: term for term in link.plant.terms}, seen)])
