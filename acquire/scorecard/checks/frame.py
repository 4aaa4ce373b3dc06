"""Whether the camera bears out the station's ratio."""

from collections.abc import Mapping

from acquire.data.dataset import Dataset
from acquire.planner.for_a_class import starting_afresh
from acquire.scorecard.result import Case, Check
from acquire.twin.measurement import Measurement, Objection, contradicting_ratio

RANK, UNCHECKED = 20, "the ratio"


def is_needed(case: Case) -> bool:
    return case.findings.assumed_frame


def checks(case: Case) -> dict[str, Check]:
    return {"frame_confirmed": _check(case)}


def wrong_ratio(terms: Mapping[str, Measurement], dataset: Dataset) -> Objection | None:
    """Every angle and torque at the output is reckoned through the station's ratio."""
    if not (ratio := contradicting_ratio(terms)):
        return None
    implied = f"output_per_board = {ratio.details['implied_output_per_board']:.4g}"
    return Objection(
        f"Wrong ratio. {_seen(ratio)}",
        f"Set {implied} in the station's file, check its limits, and measure again: {starting_afresh(dataset)}",
    )


def _seen(ratio: Measurement) -> str:
    return f"The camera sees the output turn {ratio.value:.3f} times as far as the station says"


def _check(case: Case) -> Check:
    if not (ratio := case.terms.get("camera_ratio")):
        return Check("not_run", "Imported logs have no film.")
    if ratio.status != "measured":
        assumed = " The station's frame is assumed." if case.findings.assumed_frame else ""
        return Check("not_run" if ratio.status == "not_run" else "undecided", ratio.finding + assumed, ratio.advice)
    if objection := wrong_ratio(case.terms, case.dataset):
        return Check("failed", f"{objection.finding}.", objection.remedy)
    if ratio.details["verdict"] == "confirmed":
        return Check("passed", f"{_seen(ratio)}.")
    return Check("undecided", f"{_seen(ratio)}.", "Film a longer sweep.")
