"""Whether a known mass has confirmed the scale of torque."""

from acquire.scorecard.result import Case, Check
from acquire.scorecard.wording import figure

RANK, UNCHECKED = 50, "true torque"


def checks(case: Case) -> dict[str, Check]:
    return {"torque_calibrated": _check(case)}


def _check(case: Case) -> Check:
    if (scale := case.terms["torque_scale"]).status == "measured":
        return Check("passed", f"True torque is {figure(scale.value)} times the controller's figure.")
    if scale.status == "not_run":
        return Check("not_run", scale.finding, scale.advice)
    return Check("undecided" if scale.value is None else "failed", scale.finding, scale.advice)  # It cannot be so.
