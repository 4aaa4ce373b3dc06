"""Whether the twin passes in each class of motion."""

import math

from acquire.judge.classes import EVERYDAY, SOFT, SWING, in_words
from acquire.judge.gate import TWIN_GRADE
from acquire.planner.for_a_class import how_to_run
from acquire.scorecard.result import Case, Check
from acquire.scorecard.wording import figure

RANK = 60
_NO_TWIN = "There is no twin to test."
_NOT_EXPECTED = {SWING: "Only a pendulum can swing.", SOFT: "Every log has the same gains."}


def is_needed(case: Case) -> bool:
    return True


def checks(case: Case) -> dict[str, Check]:
    return {name: class_check(case, name) for name in EVERYDAY}


def class_check(case: Case, name: str) -> Check:
    dataset, words = case.dataset, in_words(name)
    if name in case.findings.classes_not_tested:
        return Check("not_run", f"One class of motion was not tested: {words}.", how_to_run(dataset, name, "test"))
    if not (result := case.findings.classes.get(name)):
        return Check("not_run", _NOT_EXPECTED.get(name, _NO_TWIN) if case.findings.classes else _NO_TWIN)
    if result.floor_multiple is None:
        return Check("undecided", f"The class {words} has no floor.", how_to_run(dataset, name, "test"))
    if math.isinf(result.floor_multiple):
        return Check("failed", f"In the class {words}, the twin blew up.", how_to_run(dataset, name, "train on"))
    finding = f"In the class {words}, the twin errs by {figure(result.floor_multiple)} floors."
    if result.gate == "pass":
        return Check("passed", finding)
    return Check("failed", f"{finding} The gate is at {TWIN_GRADE}.", how_to_run(dataset, name, "train on"))
