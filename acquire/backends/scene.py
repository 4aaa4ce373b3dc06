"""A twin on its bench as a MuJoCo scene, with the terms that MuJoCo has."""

import math
from dataclasses import dataclass, field

import mujoco
import numpy as np

from acquire.model.actuator import Actuator
from acquire.model.controllers.position_loop import EVERYDAY_STEP_S
from acquire.model.term import Exported
from acquire.plan.station import GRAVITY_M_S2
from acquire.twin.reduced import Arm

JOINT = "output"
_ABOUT = "This is the test bench. To put the actuator into a robot, use acquire apply."
# With MuJoCo's soft default, a light hinge creeps under a torque that it should hold. Two steps is its stiffest.
STICKING_STEPS, STICKING_IMPEDANCE = 2, (0.9999, 0.9999, 0.001, 0.5, 2.0)
_LONGEST_ARM_M = 0.1
_LOAD_SHARE = 0.1  # Of the inertia, what is given to a load that is not known.
_LEAST_KG_M2 = 1e-14  # MuJoCo refuses a body with much less.
_LEAST_SHARE = 1e-3  # MuJoCo needs every body to have some inertia.
_PLAY_SETTLING_S = 0.01


@dataclass(frozen=True)
class Scene:
    """The joint's angle is `sign` × the output's + `offset_rad`."""

    text: str
    joint: str = JOINT
    sign: int = 1
    offset_rad: float = 0.0
    # A user's model is replayed as it was compiled: as text it is rounded.
    compiled: mujoco.MjModel | None = field(default=None, compare=False)


def twin_scene(twin: Actuator, name: str = "twin", arm: Arm | None = None) -> Scene:
    spec, lacking = bench_spec(twin.exported(), arm or Arm()), []
    for term, export in zip(twin.terms, twin.exports().values(), strict=True):
        if (recipe := term.recipe()) and recipe.numbers:
            spec.add_numeric(name=term.name, data=recipe.numbers, size=len(recipe.numbers))
            spec.comment += f" For {term.name}, at each step, {recipe.words}."
        elif not export or export.delay_s:
            lacking.append(term.name)
    spec.comment += f" The twin that was scored also has: {', '.join(lacking)}." if lacking else ""
    spec.modelname = name
    return Scene(spec.to_xml())


def bench_spec(twin: Exported, arm: Arm) -> mujoco.MjSpec:
    """Of an unknown arm only mass × length is measured, so it gets a small part of the inertia."""
    spec = mujoco.MjSpec()
    spec.comment, spec.compiler.degree = _ABOUT, False
    spec.option.timestep, spec.option.gravity = EVERYDAY_STEP_S, (0, 0, -GRAVITY_M_S2)
    bottom_rad = math.atan2(-twin.gravity_cos_nm, twin.gravity_sin_nm)
    moment_kg_m = math.hypot(twin.gravity_cos_nm, twin.gravity_sin_nm) / GRAVITY_M_S2
    load_kg_m2 = arm.inertia_kg_m2 + _LEAST_SHARE * twin.inertia_kg_m2
    if not arm.known or (twin.backlash_rad and not arm.inertia_kg_m2):
        load_kg_m2 = _LOAD_SHARE * twin.inertia_kg_m2
    arm_m = (arm.length_m or min(_LONGEST_ARM_M, load_kg_m2 / 2 / moment_kg_m)) if moment_kg_m else 0.0
    down = np.array([math.sin(bottom_rad), 0.0, -math.cos(bottom_rad)])
    own_kg_m2 = max(load_kg_m2 - moment_kg_m * arm_m, _LEAST_SHARE * load_kg_m2, _LEAST_KG_M2)
    body = spec.worldbody.add_body(name="load", explicitinertial=True, ipos=arm_m * down, inertia=[own_kg_m2] * 3)
    body.mass = moment_kg_m / arm_m if arm_m else 0.1
    pointer = body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=(0.005, 0, 0), contype=0, conaffinity=0)
    pointer.fromto = 0, 0, 0, *_LONGEST_ARM_M * down
    stiff = STICKING_STEPS * EVERYDAY_STEP_S, 1.0
    hinge = body.add_joint(name=JOINT, axis=(0, 1, 0), solref_friction=stiff, solimp_friction=STICKING_IMPEDANCE)
    hinge.armature, hinge.frictionloss = twin.inertia_kg_m2 - load_kg_m2, twin.friction_nm
    hinge.damping[0], hinge.stiffness[0] = twin.damping_nm_s_rad, twin.spring_nm_rad
    hinge.springref = twin.steady_nm / twin.spring_nm_rad if twin.spring_nm_rad else 0.0
    if half_rad := twin.backlash_rad / 2:
        play = body.add_joint(name="backlash", axis=(0, 1, 0), solref_limit=stiff, solimp_limit=STICKING_IMPEDANCE)
        play.range, play.damping[0] = (-half_rad, half_rad), load_kg_m2 / _PLAY_SETTLING_S
    spec.add_actuator(name=JOINT, target=JOINT, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    return spec
