"""Whether the motor is what its datasheet says."""

from acquire.scorecard.result import Case, Check
from acquire.scorecard.wording import figure

RANK = 40


def checks(case: Case) -> dict[str, Check]:
    return {"datasheet": _check(case)}


def _check(case: Case) -> Check:
    comparisons = case.findings.datasheet
    if wrong := [found for found in comparisons if found.verdict == "disagrees"]:
        finding = " ".join(
            f"The datasheet's {found.key} is {found.datasheet:g}, and here it is {figure(found.value)} ({found.basis})."
            for found in wrong
        )
        if wrong[0].key == "ratio":
            return Check("failed", f"Wrong ratio. {finding}", "Correct [frame] or [datasheet] in the station's file.")
        return Check("failed", finding, "Check the part, the board's calibration and the station's file.")
    loose, agreeing = (
        ", ".join(f"{found.key} ({found.basis})" for found in comparisons if found.verdict == verdict)
        for verdict in ("undecided", "agrees")
    )
    if loose or agreeing:
        return (
            Check("undecided", f"Too loose to tell: {loose}.")
            if loose
            else Check("passed", f"These agree: {agreeing}.")
        )
    lack = (
        "Nothing contradicts it, but none of its figures was measured." if comparisons else "There is no [datasheet]."
    )
    return Check("not_run", lack)
