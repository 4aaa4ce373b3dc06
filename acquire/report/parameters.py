"""The motors' figures side by side, each with where it is from."""

import typing
from collections.abc import Sequence
from typing import NamedTuple

from acquire.model.terms import known_terms
from acquire.report.motor import MotorView
from acquire.scorecard.board_facts import CALIBRATION
from acquire.scorecard.datasheet import Comparison
from acquire.scorecard.wording import NOTHING, figure, figures_of, remark

_VAGUEST = 10  # An interval of more than so many times its value says nothing.
_GROUPS = ("friction", "capture", "drivetrain", "driver", "bench")
_NOT_OF_A_TERM = {"actuator_inertia": "drivetrain", "lag": "driver"}  # The others are the bench's.
_DATASHEET = {
    "ratio": "ratio",
    "peak_torque_nm": "peak torque",
    "torque_constant_nm_a": "torque constant",
    "rotor_inertia_kg_m2": "rotor inertia",
    "backlash_rad": "backlash, at most",
}


class Cell(NamedTuple):
    value: str = NOTHING
    interval: str = ""
    basis: str = ""
    words: str = ""  # The method, or why there is no value.


class ParameterRow(NamedTuple):
    name: str
    unit: str
    cells: list[Cell]


def parameter_groups(motors: Sequence[MotorView]) -> dict[str, list[ParameterRow]]:
    group_of = _NOT_OF_A_TERM | {
        name: term.group
        for term in known_terms().values()
        for name in (term.name, *(quantity.name for quantity in term.quantities))
    }
    groups: dict[str, list[ParameterRow]] = {name: [] for name in _GROUPS}
    units = {name: term.unit for motor in reversed(motors) for name, term in motor.twin.terms.items()}
    for name, unit in units.items():
        groups[group_of.get(name, "bench")].append(
            ParameterRow(name, unit, [_term(motor, name, unit) for motor in motors])
        )
    groups["driver"] += [
        ParameterRow(*heading, [_setting(motor, key) for motor in motors]) for key, heading in CALIBRATION.items()
    ]
    for key, name in _DATASHEET.items():
        found = [next((row for row in motor.result.datasheet if row.key == key), None) for motor in motors]
        if first := next(filter(None, found), None):
            groups["drivetrain"].append(
                ParameterRow(name, first.unit, [_from_datasheet(comparison) for comparison in found])
            )
    return groups


def _term(motor: MotorView, name: str, unit: str) -> Cell:
    if not (term := motor.twin.terms.get(name)):
        return Cell(words="It does not apply to this motor's logs.")
    chosen = motor.result.twin_inertia
    (value, low, high), own_unit = figures_of(term), "" if term.unit == unit else f" {term.unit}"
    if term.status == "measured":
        words = ". ".join(filter(None, [term.method, remark(term), term.reason]))
        return Cell(value + own_unit, f"{low} to {high}", "measured", words)
    if motor.result.objection and term.status == "refused":
        return Cell(basis="refused", words=term.reason or "")
    if term.value is not None and _is_in_twin(motor, name):
        is_vague = (term.high or 0.0) - (term.low or 0.0) > _VAGUEST * abs(term.value)
        return Cell(
            figure(term.value, digits=2) + own_unit,
            "not pinned" if is_vague else f"{low} to {high}",
            "estimate",
            term.reason or "",
        )
    if name == "inertia" and chosen.chosen_because:
        return Cell(figure(chosen.value), "", "chosen", f"It is chosen: {chosen.chosen_because}.")
    lack = "not found" if term.details.get("absent") else term.status.replace("_", " ")
    return Cell(basis=lack, words=term.reason or "")


def _is_in_twin(motor: MotorView, name: str) -> bool:
    terms = [known_terms()[term] for term in (motor.twin.twin.terms if motor.twin.twin else ())]
    return any(name in (term.name, *(quantity.name for quantity in term.quantities)) for term in terms)


def _setting(motor: MotorView, key: str) -> Cell:
    if (value := (board := motor.result.board) and board.get(key)) is None:
        return Cell(words="The board does not store it." if board else "No board was read.")
    return Cell(
        figure(typing.cast(float, value)),
        "",
        "board setting",
        "From the board's calibration, of the motor before its gear.",
    )


def _from_datasheet(comparison: Comparison | None) -> Cell:
    if not comparison:
        return Cell(words="The station's [datasheet] does not give it.")
    found = f"Here it is {figure(comparison.value)}: {comparison.basis}." if comparison.value else ""
    verdict = comparison.verdict.replace("not_run", "not measured")
    return Cell(f"{comparison.datasheet:g}", verdict, "datasheet", found)
