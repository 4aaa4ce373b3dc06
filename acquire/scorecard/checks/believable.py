"""Whether anything speaks against the twin as a whole: wrong gains, a load that changed, or no lead over no model."""

from acquire.scorecard.result import Case, Check

RANK = 25


def checks(case: Case) -> dict[str, Check]:
    if case.findings.frame_by_camera == "contradicted":
        return {"twin_believable": Check("undecided", "It rests on a wrong ratio, so its terms are refused.")}
    if objection := case.findings.objection:
        return {"twin_believable": Check("failed", f"{objection.finding}.", objection.remedy)}
    if not case.is_trained:
        return {"twin_believable": Check("not_run", "There is no twin to test.")}
    return {"twin_believable": Check("passed", "It does better than its commands, and no load was seen to change.")}
