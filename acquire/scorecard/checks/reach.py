"""Whether the twin holds where a robot will take it: near the station's own cap and speed limit."""

from acquire.judge.classes import AS_IN_A_ROBOT
from acquire.plan.advice import rounded_down
from acquire.planner.for_a_class import going_further
from acquire.scorecard.checks.classes import class_check
from acquire.scorecard.result import Case, Check
from acquire.twin.reach import NEAR_SHARE

RANK = 65


def is_needed(case: Case) -> bool:
    return True


def checks(case: Case) -> dict[str, Check]:
    if not case.dataset.station:
        return dict.fromkeys(("range", *AS_IN_A_ROBOT), Check("not_run", "Only a station has limits to go to."))
    return {"range": _check(case)} | {name: class_check(case, name) for name in AS_IN_A_ROBOT}


def _check(case: Case) -> Check:
    dataset, shown = case.dataset, case.findings.shown_to_hold
    if not (dataset.station and shown and shown["torque_nm"] and shown["speed_rad_s"]):
        return Check("not_run", "No class passes, so the twin has not been shown to hold anywhere.")
    limits, top_rad_s = dataset.station.limits, shown["speed_rad_s"][1]
    top_nm = shown["torque_nm"][1] / (case.terms["torque_scale"].measured or 1.0)  # As the board counts, like the cap.
    finding = (
        f"The twin is shown to hold up to {top_nm / limits.cap_nm:.0%} of the cap of {limits.cap_nm:g} N·m, "
        f"and {top_rad_s / limits.max_speed_rad_s:.0%} of the speed limit of {limits.max_speed_rad_s:g} rad/s."
    )
    is_weak, is_slow = top_nm < NEAR_SHARE * limits.cap_nm, top_rad_s < NEAR_SHARE * limits.max_speed_rad_s
    if not (is_weak or is_slow):
        return Check("passed", finding)
    lunges = (entry for entry in dataset.usable if entry.record["kind"] == "lunge" and entry.record["role"] != "train")
    if not any((entry.record["campaign"] or {}).get("name") == "identify" for entry in lunges):
        return Check("undecided", finding, f"To go further: {going_further(dataset)}")
    needs = ["a heavier load"] * is_weak + ["more travel or clearance"] * is_slow
    lower = [f"cap_nm = {rounded_down(top_nm):g}"] * is_weak + [
        f"max_speed_rad_s = {rounded_down(top_rad_s):g}"
    ] * is_slow
    remedy = (
        f"This bench goes no further. It would take {' and '.join(needs)}, or a higher max_accel_rad_s2. "
        f"If the robot needs no more, set {' and '.join(lower)}. Then: {going_further(dataset)}"
    )
    return Check("undecided", finding, remedy)
