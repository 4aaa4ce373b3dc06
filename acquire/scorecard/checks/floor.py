"""Whether the floor comes from enough repeats."""

from acquire.judge.classes import FAST, in_words
from acquire.planner.for_a_class import how_to_run
from acquire.scorecard.result import Case, Check
from acquire.scorecard.wording import figure

RANK = 70


def is_needed(case: Case) -> bool:
    return True


def checks(case: Case) -> dict[str, Check]:
    return {"floor_from_repeats": _check(case)}


def _check(case: Case) -> Check:
    found = case.findings
    borrowing = [name for name, result in found.classes.items() if result.floor_stand_in]
    if found.floor_mrad and not (borrowing or found.floor_stand_in):
        return Check("passed", f"Repeats differ by {figure(found.floor_mrad)} mrad.")
    remedy = how_to_run(case.dataset, next(iter(borrowing), FAST), "test")
    if not found.floor_mrad:
        return Check("not_run", "No run was repeated, so there is no floor.", remedy)
    which = f" for {', '.join(map(in_words, borrowing))}" if borrowing else ""
    return Check("undecided", f"There are under three repeats{which}, so a stand-in floor is used.", remedy)
