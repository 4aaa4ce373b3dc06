"""The twin reduced to what plain MuJoCo has."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

from acquire.errors import BadInput
from acquire.model.actuator import Actuator

SHORTEST_STEP_S, LONGEST_STEP_S = 1e-4, 0.02


@dataclass(frozen=True)
class Stepping:
    timestep_s: float = 0.002
    integrator: str = "implicitfast"  # MuJoCo's name, in lower case.

    def __post_init__(self) -> None:
        if not SHORTEST_STEP_S <= self.timestep_s <= LONGEST_STEP_S:
            raise BadInput(
                f"The model's time step is {self.timestep_s:g} s, and a twin is exported for steps of "
                f"{SHORTEST_STEP_S:g} to {LONGEST_STEP_S:g} s. Change it, or give --timestep-s."
            )

    def least_inertia_kg_m2(self, kp_nm_rad: float, kd_nm_s_rad: float) -> float:
        """With less, these gains ring or blow up."""
        damping_sign = -1 if self.integrator.startswith("implicit") else 1
        return self.timestep_s * (kp_nm_rad * self.timestep_s + 2 * damping_sign * kd_nm_s_rad) / 4


@dataclass(frozen=True)
class Law:
    """The gains and the cap of a position loop."""

    kp_nm_rad: float
    kd_nm_s_rad: float
    cap_nm: float

    @classmethod
    def uncapped_if_null(cls, stored: Any) -> Any:
        return stored | {"cap_nm": stored["cap_nm"] or math.inf} if isinstance(stored, dict) else stored

    def with_given(self, **given: float | None) -> Self:
        for name, value in given.items():
            if value is not None and not (value > 0 if name == "cap_nm" else 0 <= value < math.inf):
                raise BadInput(f"{name} = {value}: a gain must be 0 or more, and a cap above 0.")
        return dataclasses.replace(self, **{name: value for name, value in given.items() if value is not None})

    def times(self, torque_scale: float) -> Self:
        """From what the board is set to, to what the joint feels."""
        return type(self)(*(torque_scale * figure for figure in dataclasses.astuple(self)))


@dataclass(frozen=True)
class Arm:
    """The bench's load as the twin has it. Where it is not `known`, its inertia counts as the actuator's."""

    known: bool = False
    inertia_kg_m2: float = 0.0
    length_m: float | None = None


@dataclass(frozen=True)
class Reduced:
    armature_kg_m2: float
    damping_nm_s_rad: float
    friction_nm: float
    delay_steps: int

    @classmethod
    def of(cls, twin: Actuator, arm: Arm, stepping: Stepping) -> Self:
        """The twin's own figures, before they are fitted again to make up for the terms that are left out."""
        own = twin.exported()
        delay_steps = round(own.delay_s / stepping.timestep_s)
        return cls(own.inertia_kg_m2 - arm.inertia_kg_m2, own.damping_nm_s_rad, own.friction_nm, delay_steps)

    def moved_like(self, was: "Reduced", now: "Reduced") -> Self:
        """Each figure changes by as much as it does from `was` to `now`."""
        amounts = zip(*(dataclasses.astuple(figures)[:3] for figures in (self, was, now)), strict=True)
        armature, damping, friction = (max(own + new - old, 0.0) for own, old, new in amounts)
        armature = max(armature, self.armature_kg_m2 * now.armature_kg_m2 / was.armature_kg_m2 / 2)
        return type(self)(armature, damping, friction, max(0, self.delay_steps + now.delay_steps - was.delay_steps))


def left_out(twin: Actuator) -> list[str]:
    """What a robot's joint does not get. Play would need a second joint."""
    exports = twin.without(*twin.in_groups("bench")).exports()
    names = [name for name, export in exports.items() if not export or export.backlash_rad]
    if twin.controller.current_loop:
        names.append("current_loop")
    if getattr(twin.controller, "integrates", False) or getattr(twin.controller, "ilimit_nm", 0.0):
        names.append("integrator")
    return names
