"""The models that are scored: a ladder from bare inertia up to the full twin, and that with each term off."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from acquire.backends.cad import cad_scene, range_notes
from acquire.backends.in_mujoco import replay_in_mujoco
from acquire.backends.replay import Replayed, replay
from acquire.backends.scene import Scene, twin_scene
from acquire.data.log import Log
from acquire.errors import BadInput
from acquire.model.actuator import Actuator
from acquire.model.terms import known_terms
from acquire.plan.options import user_path
from acquire.plan.station import Station
from acquire.twin.measurement import Measurement
from acquire.twin.reduced import Arm

FULL, MUJOCO, RESIDUAL = "full", "mujoco", "residual"
_LEARNED = tuple(name for name, term in known_terms().items() if term.is_learned)  # Together, they are the last rung.
_LEAST_PLAY_RAD = 1e-5  # A fit may keep a backlash and shrink it to nothing.

# Each rung's name, and the terms that it adds. Every other term gets a rung of its own, above these.
_RUNGS = {
    "bare": ("inertia", "gravity", "spring", "weight", "back_emf"),
    "friction": ("coulomb", "viscous"),
    "weakening": ("weakening",),
    "ripple": ("ripple",),
    "backlash": ("backlash", "gear_stiffness"),
}
# But for the first two, these act through the controller alone.
_ON_EVERY_RUNG = (
    "torque_scale",
    "inertia",
    "kt",
    "resistance",
    "supply_resistance",
    "modulation",
    "winding_rth",
    "housing_rth",
    "setpoint_hold",
    "torque_hold",
)


class Predictor(Protocol):
    def replay(self, log: Log) -> Replayed: ...


@runtime_checkable
class Staged(Predictor, Protocol):
    """A predictor that can be saved as a MuJoCo scene."""

    def scene(self, name: str, arm: Arm) -> Scene: ...


@dataclass(frozen=True)
class Modelled:
    actuator: Actuator
    cad: Scene | None = None  # It takes the place of the actuator's mechanics.

    def replay(self, log: Log) -> Replayed:
        return replay_in_mujoco(self.actuator, self.cad, log) if self.cad else replay(self.actuator, log)

    def scene(self, name: str, arm: Arm) -> Scene:
        return self.cad or twin_scene(self.actuator, name, arm)


@dataclass(frozen=True)
class Model:
    name: str
    about: str
    group: Literal["ladder", "cad", "export", "ablation", "baseline"]
    twin: Predictor | None
    reason: str | None = None  # Why there is no twin.
    notes: tuple[str, ...] = ()


def ladder(full: Actuator | None, terms: Mapping[str, Measurement], *others: Model) -> list[Model]:
    """The `others` come after the full twin."""
    present = set(full.by_name) if full else {"inertia"}
    if full and full.exported().backlash_rad < _LEAST_PLAY_RAD:
        present.discard("backlash")
    # A rung that is named after a term holds no other without it.
    named = {name: (name,) if name in wanted and name not in present else wanted for name, wanted in _RUNGS.items()}
    placed = {*_ON_EVERY_RUNG, *_LEARNED, *(term for wanted in named.values() for term in wanted)}
    rungs = {name: wanted for name, wanted in named.items() if wanted[0] in terms}
    rungs |= {name: (name,) for name in known_terms() if name in terms and name not in placed}
    rungs |= {RESIDUAL: _LEARNED} if RESIDUAL in terms else {}
    ideal = full and full.with_ideal_driver()

    models, climbed = [], [*_ON_EVERY_RUNG]
    for name, wanted in rungs.items():
        if added := [term for term in wanted if term in present]:
            climbed += added
            models.append(
                Model(name, f"adds {' and '.join(added)}", "ladder", Modelled(ideal.only(climbed)) if ideal else None)
            )
        else:
            models.append(Model(name, "", "ladder", None, terms[wanted[0]].status.replace("_", " ")))
    has_loop = not full or full.controller.current_loop
    about = "adds the current loop" if has_loop else "every term"
    models += [Model(FULL, about, "ladder", Modelled(full) if full else None), *others]
    for name in (name for name in climbed if name not in _ON_EVERY_RUNG):
        models.append(Model(f"without_{name}", name, "ablation", Modelled(full.without(name)) if full else None))
    if has_loop:
        models.append(Model("without_current_loop", "current loop", "ablation", Modelled(ideal) if ideal else None))
    return models


def is_model_name(name: str) -> bool:
    """Whether any motor could have a scene of this name."""
    return name.removeprefix("without_") in {*_RUNGS, *known_terms(), FULL, "current_loop", "cad", MUJOCO}


def cad_model(full: Actuator | None, station: Station, folder: Path, held_out: Sequence[Log]) -> Model:
    """`folder` is where a relative `cad.mjcf` starts from."""
    ideal = full and full.with_ideal_driver()
    if not station.cad:
        return Model("cad", "as exported", "cad", None, "the station has no [cad] table")
    try:
        scene, notes = cad_scene(station.cad, folder / user_path(station.cad.mjcf))
    except BadInput as error:
        return Model("cad", "as exported", "cad", None, str(error))
    notes += range_notes(scene, (log.position_rad for log in held_out))
    return Model(
        "cad", "as exported", "cad", Modelled(ideal.only(_ON_EVERY_RUNG), scene) if ideal else None, notes=tuple(notes)
    )
