"""A twin's MuJoCo scene, with the terms that MuJoCo has."""

import math
import xml.etree.ElementTree as xml
from dataclasses import dataclass, field

import mujoco

from acquire.analysis.twin.arm import Arm
from acquire.model.actuator import Actuator
from acquire.model.controllers.position_loop import EVERYDAY_STEP_S
from acquire.plan.station import GRAVITY_M_S2

JOINT = "output"
_LONGEST_ARM_M = 0.1
_LOAD_SHARE = 0.1  # Of the inertia, what is given to a load that is not known.
_LEAST_KG_M2 = 1e-14  # MuJoCo refuses a body with much less.
_LEAST_SHARE = 1e-3  # MuJoCo needs every body to have some inertia.
_PLAY_SETTLING_S = 0.01
# With MuJoCo's soft default, a light hinge creeps at 0.4 rad/s under a torque that it should hold.
_STIFF_REFERENCE, _STIFF_IMPEDANCE = f"{2 * EVERYDAY_STEP_S:g} 1", "0.9999 0.9999 0.001"


@dataclass(frozen=True, kw_only=True)
class Mechanics:
    """At the joint output. Each harmonic of the ripple is (cycles per 2π rad, N·m, phase in rad)."""

    inertia_kg_m2: float
    gravity_nm: float = 0.0
    gravity_bottom_rad: float = 0.0
    coulomb_nm: float = 0.0
    viscous_nm_s_rad: float = 0.0
    weakening_nm_s_rad: float = 0.0
    weakening_until_rad_s: float = 0.0
    ripple: tuple[tuple[float, float, float], ...] = ()
    backlash_rad: float = 0.0
    spring_nm_rad: float = 0.0
    steady_nm: float = 0.0  # The spring's torque at an angle of 0.
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scene:
    """The joint's angle is `sign` × the output's + `offset_rad`."""

    text: str
    joint: str = JOINT
    sign: int = 1
    offset_rad: float = 0.0
    # A user's model is replayed as it was compiled: as text it is rounded.
    compiled: mujoco.MjModel | None = field(default=None, compare=False)


def _add(parent: xml.Element, tag: str, **attributes: str | float | tuple[float, ...]) -> xml.Element:
    def text(value: str | float | tuple[float, ...]) -> str:
        if isinstance(value, tuple):
            return " ".join(map(text, value))
        return value if isinstance(value, str) else f"{value:.9g}"

    return xml.SubElement(parent, tag, {name: text(value) for name, value in attributes.items()})


def mechanics_of(actuator: Actuator) -> Mechanics:
    exported = {term.name: term.export() for term in actuator.without("torque_scale").terms}
    fields = {field: value for each in exported.values() for field, value in each.items()}
    return Mechanics(**fields, left_out=tuple(name for name, each in exported.items() if not each))


def twin_scene(mechanics: Mechanics, name: str = "twin", arm: Arm = Arm()) -> Scene:  # noqa: B008 - It is frozen.
    root = xml.Element("mujoco", model=name)
    root.append(xml.Comment(" This is the test bench. To put the actuator into a robot, use acquire apply. "))
    if mechanics.left_out:
        root.append(xml.Comment(f" The twin that was scored also has: {', '.join(mechanics.left_out)}. "))
    _add(root, "compiler", angle="radian")
    _add(root, "option", timestep=EVERYDAY_STEP_S, gravity=(0, 0, -GRAVITY_M_S2))
    _add_mechanism(_add(root, "worldbody"), mechanics, arm)
    _add(_add(root, "actuator"), "motor", name=JOINT, joint=JOINT)
    custom = _add(root, "custom")
    if mechanics.weakening_nm_s_rad:
        custom.append(xml.Comment(" Each step, lower frictionloss by a * min(|qvel|, b). "))
        _add(custom, "numeric", name="weakening", data=(mechanics.weakening_nm_s_rad, mechanics.weakening_until_rad_s))
    if mechanics.ripple:
        custom.append(xml.Comment(" Each step, for each three (n, a, p), apply the torque -a * sin(n * qpos + p). "))
        _add(custom, "numeric", name="ripple", data=tuple(value for each in mechanics.ripple for value in each))
    xml.indent(root)
    return Scene(xml.tostring(root, "unicode") + "\n")


def _add_mechanism(world: xml.Element, mechanics: Mechanics, arm: Arm) -> None:
    """Of an unknown arm only mass × length is measured, so it gets a small part of the inertia."""
    whole_kg_m2, bottom_rad = mechanics.inertia_kg_m2, mechanics.gravity_bottom_rad
    moment_kg_m = mechanics.gravity_nm / GRAVITY_M_S2
    load_kg_m2 = arm.inertia_kg_m2 + _LEAST_SHARE * whole_kg_m2
    if not arm.known or (mechanics.backlash_rad and not arm.inertia_kg_m2):
        load_kg_m2 = _LOAD_SHARE * whole_kg_m2
    arm_m = (arm.length_m or min(_LONGEST_ARM_M, load_kg_m2 / 2 / moment_kg_m)) if moment_kg_m else 0.0
    body = _add(world, "body", name="load")
    _add(
        body,
        "joint",
        name=JOINT,
        axis=(0, 1, 0),
        armature=whole_kg_m2 - load_kg_m2,
        frictionloss=mechanics.coulomb_nm,
        damping=mechanics.viscous_nm_s_rad,
        stiffness=mechanics.spring_nm_rad,
        springref=mechanics.steady_nm / mechanics.spring_nm_rad if mechanics.spring_nm_rad else 0.0,
        solreffriction=_STIFF_REFERENCE,
        solimpfriction=_STIFF_IMPEDANCE,
    )
    if half_rad := mechanics.backlash_rad / 2:
        stiff = {"solreflimit": _STIFF_REFERENCE, "solimplimit": _STIFF_IMPEDANCE}
        damping = load_kg_m2 / _PLAY_SETTLING_S
        _add(body, "joint", name="backlash", axis=(0, 1, 0), range=(-half_rad, half_rad), damping=damping, **stiff)
    centre_m = (arm_m * math.sin(bottom_rad), 0.0, -arm_m * math.cos(bottom_rad))
    own_kg_m2 = max(load_kg_m2 - moment_kg_m * arm_m, _LEAST_SHARE * load_kg_m2, _LEAST_KG_M2)
    _add(body, "inertial", pos=centre_m, mass=moment_kg_m / arm_m if arm_m else 0.1, diaginertia=(own_kg_m2,) * 3)
    pointer_m = (0, 0, 0, _LONGEST_ARM_M * math.sin(bottom_rad), 0, -_LONGEST_ARM_M * math.cos(bottom_rad))
    _add(body, "geom", type="capsule", fromto=pointer_m, size=0.005, contype=0, conaffinity=0)
