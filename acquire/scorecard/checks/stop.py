"""Whether the hard stop is good enough to home against."""

from acquire.scorecard.result import Case, Check
from acquire.scorecard.wording import figure

RANK = 80


def checks(case: Case) -> dict[str, Check]:
    return {"stop": _check(case)}


def _check(case: Case) -> Check:
    if not (terms := {name: case.terms[name] for name in ("stop_repeat", "stop_stiffness") if name in case.terms}):
        return Check("not_run", "Imported logs have no stop.")
    if all(term.status == "not_run" for term in terms.values()):
        return Check("not_run", terms["stop_repeat"].finding, terms["stop_repeat"].advice)
    gates = {term.details.get("gate") for term in terms.values()}
    finding = " ".join(
        f"{name} is {figure(term.value)} {term.unit}, against {figure(term.details['gate_value'])}."
        if "gate" in term.details
        else term.finding
        for name, term in terms.items()
    )
    if "fail" in gates:
        return Check("failed", finding, "Stiffen or tighten the stop before you home against it.")
    return Check("passed", finding) if gates == {"pass"} else Check("undecided", finding, "Touch it more often.")
