"""Which model wins on each motor, and across the rack."""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from acquire.judge.gate import TWIN_GRADE
from acquire.judge.ladder import FULL, MUJOCO
from acquire.model.terms import known_terms
from acquire.report.benches import Dot
from acquire.report.motor import RANKED, MotorView
from acquire.scorecard.wording import figure

_WHOSE = {"export": "The twin in plain MuJoCo, ", "cad": "Your own model, ", "baseline": "No model: "}


class Podium(NamedTuple):
    """In floors, or in mrad where no run has a floor."""

    unit: str
    best: str
    figure: float
    runner_up: str | None
    lead: float | None  # How much larger the runner-up's figure is, as a share.
    simplest: str | None  # The lowest rung that passes.


class Entry(NamedTuple):
    motor: MotorView
    played_by: str  # A twin that lacks a rung is the rung below it.
    multiple: float
    terms: str


class Ranked(NamedTuple):
    model: str
    about: str
    entries: list[Entry]

    @property
    def median(self) -> float:
        return statistics.median(entry.multiple for entry in self.entries)

    @property
    def passes(self) -> int:
        return sum(entry.multiple <= TWIN_GRADE and not entry.motor.result.objection for entry in self.entries)

    @property
    def stand_ins(self) -> int:
        return sum(entry.played_by != self.model for entry in self.entries)

    @property
    def dots(self) -> list[Dot]:
        return [Dot(entry.multiple, entry.motor.label) for entry in self.entries]


def podium_of(motor: MotorView) -> Podium | None:
    errors = motor.floors or {name: model.error_mrad or math.inf for name, model in motor.models(*RANKED).items()}
    ranked = sorted(((name, error) for name, error in errors.items() if 0 < error < math.inf), key=lambda it: it[1])
    if not ranked:
        return None
    (best, least), (runner_up, next_least) = ranked[0], ranked[1] if ranked[1:] else (None, None)
    rungs = () if motor.result.objection else motor.models("ladder")
    simplest = next((name for name in rungs if motor.floors.get(name, math.inf) <= TWIN_GRADE), None)
    return Podium(
        "floors" if motor.floors else "mrad", best, least, runner_up, next_least and next_least / least - 1, simplest
    )


def up_the_ladder(motors: Sequence[MotorView]) -> list[Ranked]:
    about = {name: _about(motor, name) for motor in reversed(motors) for name in motor.floors}
    order: list[str] = []  # Each motor has only some of the rungs, so a rung goes in after the one that it follows.
    for motor in motors:
        for before, name in itertools.pairwise(["", *motor.result.models]):
            if name not in order:
                order.insert(order.index(before) + 1 if before else 0, name)
    rows = {name: Ranked(name, about[name], []) for name in order if name in about}
    rungs = {name for motor in motors for name in motor.models("ladder")}
    for motor in motors:
        below = None
        for name, row in rows.items():
            played_by = name if name in motor.floors else below if name in rungs else None
            below = played_by if name in rungs else below
            if played_by:
                row.entries.append(Entry(motor, played_by, motor.floors[played_by], _terms(motor, played_by)))
    return list(rows.values())


def _about(motor: MotorView, name: str) -> str:
    model = motor.result.models[name]
    if model.group == "ladder":
        return "The whole twin, with every term." if name == FULL else f"The ladder up to the rung that {model.about}."
    return f"{_WHOSE[model.group]}{model.about}."


def _terms(motor: MotorView, model: str) -> str:
    if model == MUJOCO and (export := motor.twin.export):
        plain = export.mujoco
        return (
            f"armature {figure(plain.armature_kg_m2)} kg·m², damping {figure(plain.damping_nm_s_rad)} N·m·s/rad, "
            f"friction {figure(plain.friction_nm)} N·m, and a delay of {plain.delay_steps} steps"
        )
    names = [name for name in motor.result.models[model].terms if name in known_terms()]
    return ", ".join(_with_value(motor, name) for name in names)


def _with_value(motor: MotorView, name: str) -> str:
    if not (term := motor.twin.terms.get(name)) or term.value is None or (motor.result.objection and not term.measured):
        return name
    value = figure(term.value) if term.measured else f"about {figure(term.value, digits=1)}"
    return f"{name} {value} {'' if term.unit == '1' else term.unit}".strip()
