"""Whether the camera bears out the station's ratio."""

from acquire.scorecard.result import Case, Check

RANK, UNCHECKED = 20, "the ratio"


def is_needed(case: Case) -> bool:
    return case.findings.assumed_frame


def checks(case: Case) -> dict[str, Check]:
    return {"frame_confirmed": _check(case)}


def _check(case: Case) -> Check:
    if not (ratio := case.terms.get("camera_ratio")):
        return Check("not_run", "Imported logs have no film.")
    if ratio.status != "measured":
        assumed = " The station's frame is assumed." if case.findings.assumed_frame else ""
        return Check("not_run" if ratio.status == "not_run" else "undecided", ratio.finding + assumed, ratio.advice)
    seen = f"The camera sees the output turn {ratio.value:.3f} times as far as the station says."
    if ratio.details["verdict"] == "contradicted":
        implied = f"output_per_board = {ratio.details['implied_output_per_board']:.4g}"
        remedy = f"Set {implied} in the station's file, check its limits, and measure again."
        return Check("failed", f"Wrong ratio. {seen}", remedy)
    is_confirmed = ratio.details["verdict"] == "confirmed"
    return Check("passed", seen) if is_confirmed else Check("undecided", seen, "Film a longer sweep.")
