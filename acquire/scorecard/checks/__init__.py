"""The checks that every motor gets, one to a file, and the one thing to do next.

A file that is put here is found. Its `checks(case)` returns each of its own by name. Its `RANK` places
it: a failure may be the cause of those after it, and so is named first. If it has `UNCHECKED`, those are the words
that a ready motor gets where the check was not passed. If `is_needed(case)`, no motor is ready without it.
"""

from typing import NamedTuple

from acquire.data.dataset import Dataset
from acquire.discovery import modules_in
from acquire.planner.for_a_class import how_to_start
from acquire.scorecard.into_a_robot import finding_and_remedy
from acquire.scorecard.result import Case, Check, Findings, MotorResult, NextStep
from acquire.twin.schema import SavedTwin


class _Found(NamedTuple):
    name: str
    check: Check
    is_needed: bool
    unchecked: str | None


def checked(findings: Findings, twin: SavedTwin, dataset: Dataset) -> MotorResult:
    case = Case(findings, twin.terms, dataset, twin.is_trained)
    found = [
        _Found(name, check, hasattr(file, "is_needed") and file.is_needed(case), getattr(file, "UNCHECKED", None))
        for file in sorted(modules_in(__name__), key=lambda file: file.RANK)
        for name, check in file.checks(case).items()
    ]
    checks = {name: check for name, check, *_ in found}
    return MotorResult(**dict(findings), checks=checks, next_step=_next_step(case, found, twin))


def _next_step(case: Case, found: list[_Found], twin: SavedTwin) -> NextStep:
    for name, check, *_ in found:
        if check.status == "failed" and (case.is_trained or name not in case.findings.classes):
            return NextStep("needs_work", name, check.finding, check.remedy)
    if not case.is_trained:
        lack = "There is no training run" if case.dataset.logs else "None of its runs can be replayed"
        return NextStep("incomplete", None, f"{lack}, so no twin was fitted.", how_to_start(case.dataset, "train"))
    lacking = [one for one in found if one.check.status != "passed"]
    for name, check, is_needed, _ in sorted(lacking, key=lambda one: bool(one.unchecked)):
        if is_needed and (check.remedy or check.status != "not_run"):
            return NextStep("incomplete", name, check.finding, check.remedy)
    if not case.findings.gate:
        return NextStep("incomplete", None, next(iter(case.findings.notes), "The twin was not judged."), None)
    unchecked = ", ".join(one.unchecked for one in lacking if one.unchecked)
    finding, remedy = finding_and_remedy(case.findings, twin)
    return NextStep("ready", None, finding, (f"Not checked: {unchecked}. " if unchecked else "") + remedy)
