"""The checks that every motor gets, and the one thing to do next. They read the JSON that the scorecard saves."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from acquire.analysis.classes import FAST, REVERSING, SLOW, SOFT, SWING, in_words
from acquire.analysis.report.wording import figure
from acquire.analysis.verdict import TWIN_GRADE

Json = Mapping[str, Any]
Status = Literal["passed", "failed", "undecided", "not_run"]
CLASSES = (SLOW, FAST, REVERSING, SOFT, SWING)

# A failure may be the cause of those after it.
_CAUSES_FIRST = ("evidence_whole", "frame_confirmed", "no_drift", "datasheet", "torque_calibrated", *CLASSES, "stop")
_NEEDED_FOR_A_VERDICT = ("evidence_whole", *CLASSES, "floor_from_repeats")
# They move with the load, the frame or the calibration, and not with wear.
_NO_SIGN_OF_WEAR = (
    "gravity",
    "gravity_bottom",
    "spring",
    "inertia",
    "actuator_inertia",
    "camera_ratio",
    "torque_scale",
)
_WORTH_NAMING = 0.05  # A change of friction.
_OPTIONAL = {"no_drift": "drift", "frame_confirmed": "the ratio", "torque_calibrated": "true torque"}
_STATUS: dict[str | None, Status] = {
    **dict.fromkeys(("pass", "confirmed", "agrees"), "passed"),
    **dict.fromkeys(("fail", "contradicted", "disagrees"), "failed"),
}


@dataclass(frozen=True)
class Check:
    status: Status
    finding: str
    remedy: str | None = None


@dataclass(frozen=True)
class Advice:
    """What only the runs themselves can say. `test` gives the sentence that runs a class, for a purpose."""

    damaged: Sequence[str]
    unowned: Sequence[str]  # Files that are too damaged to say whose they are.
    untrained: Check | None  # Why no twin was fitted.
    test: Callable[[str, bool], str] | None  # Imported logs have no classes. True asks for training.


def checked(head: Json, terms: Mapping[str, Json], advice: Advice) -> dict[str, Any]:
    """`head` is a headline, with `sittings` and `datasheet`."""
    checks = {
        "evidence_whole": _evidence(advice),
        "floor_from_repeats": _floor(head, advice),
        **{name: _class(name, head, advice) for name in CLASSES},
        "no_drift": _drift(head),
        "frame_confirmed": _frame(head, terms.get("camera_ratio")),
        "torque_calibrated": _torque(terms["torque_scale"]),
        "stop": _stop([{**terms[name], "name": name} for name in ("stop_repeat", "stop_stiffness") if name in terms]),
        "datasheet": _datasheet(head["datasheet"]),
    }
    return {
        "checks": {name: dataclasses.asdict(check) for name, check in checks.items()},
        "next_step": _next_step(head, checks, advice.untrained),
    }


def check_in_words(name: str) -> str:
    return in_words(name) if name in CLASSES else name.replace("_", " ")


def _next_step(head: Json, checks: Mapping[str, Check], untrained: Check | None) -> dict[str, Any]:
    def step(state: str, name: str | None, check: Check) -> dict[str, Any]:
        return {"state": state, "check": name, "finding": check.finding, "remedy": check.remedy}

    for name in _CAUSES_FIRST:
        if checks[name].status == "failed" and not (untrained and name in CLASSES):
            return step("needs_work", name, checks[name])
    if untrained:
        return step("incomplete", None, untrained)
    if head["gate"] == "fail":  # Of imported logs, which have no classes to fail.
        finding = f"The twin errs by up to {figure(head['worst_multiple'])} floors."
        return step("needs_work", None, Check("failed", finding, "Import more logs to train on."))
    for name in (*_NEEDED_FOR_A_VERDICT, *(["frame_confirmed"] if head["assumed_frame"] else [])):
        if checks[name].status != "passed" and (checks[name].remedy or name not in CLASSES):
            return step("incomplete", name, checks[name])
    if not head["gate"]:
        return step("incomplete", None, Check("not_run", next(iter(head["notes"]), "The twin was not judged.")))
    unchecked = [words for name, words in _OPTIONAL.items() if checks[name].status != "passed"]
    remedy = "Put it into your robot with acquire apply." + (
        f" Not checked: {', '.join(unchecked)}." if unchecked else ""
    )
    return step("ready", None, Check("passed", "The twin passes its gate.", remedy))


def _evidence(advice: Advice) -> Check:
    remedy = "Restore the files from a copy, or move them away. acquire verify names them."
    if advice.damaged:
        return Check("failed", f"Damaged, and left out: {_some(advice.damaged)}.", remedy)
    if advice.unowned:
        return Check("undecided", f"Too damaged to say which motor it is of: {_some(advice.unowned)}.", remedy)
    return Check("passed", "Every file matches its hash.")


def _some(names: Sequence[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")


def _floor(head: Json, advice: Advice) -> Check:
    borrowing = [name for name, result in head["classes"].items() if result["floor_stand_in"]]
    remedy = advice.test(next(iter(borrowing), FAST), False) if advice.test else "Import three repeats of one motion."
    if not head["floor_mrad"]:
        return Check("not_run", "No run was repeated, so there is no floor.", remedy)
    if borrowing or head["floor_stand_in"]:
        which = f" for {', '.join(map(in_words, borrowing))}" if borrowing else ""
        return Check("undecided", f"There are under three repeats{which}, so a stand-in floor is used.", remedy)
    return Check("passed", f"Repeats differ by {figure(head['floor_mrad'])} mrad.")


def _class(name: str, head: Json, advice: Advice) -> Check:
    if not advice.test:
        return Check("not_run", "Imported logs are not put into classes.")
    if name in head["classes_not_tested"]:
        return Check("not_run", f"One class of motion was not tested: {in_words(name)}.", advice.test(name, False))
    if not (result := head["classes"].get(name)):
        return Check("not_run", "Only a pendulum can swing.")
    if not result["gate"]:
        return Check("undecided", f"The class {in_words(name)} has no floor.", advice.test(name, False))
    if math.isinf(result["floor_multiple"]):
        return Check("failed", f"In the class {in_words(name)}, the twin blew up.", advice.test(name, True))
    finding = f"In the class {in_words(name)}, the twin errs by {figure(result['floor_multiple'])} floors."
    if result["gate"] == "pass":
        return Check("passed", finding)
    return Check("failed", f"{finding} The gate is at {TWIN_GRADE}.", advice.test(name, True))


def _drift(head: Json) -> Check:
    remedy = "Look for wear, heat or a loose part. Then score the newest runs by themselves."
    older = head["sittings"][:-1]
    if apart := [each for each in older if not each["pooled"]]:
        change, multiple = apart[0]["friction_change"] or 0.0, apart[0]["floor_multiple"]
        figures = [f"friction is {change:+.0%}"] if abs(change) > _WORTH_NAMING or not multiple else []
        figures += [f"repeats are {multiple:.1f} floors apart"] if multiple else []
        when = apart[0]["began"][:16].replace("T", " ")
        return Check("failed", f"The motor has drifted since its runs of {when}: {', and '.join(figures)}.", remedy)
    against = head.get("against") or {}
    if changed := ", ".join(name for name in against.get("changed", ()) if name not in _NO_SIGN_OF_WEAR):
        if others := ", ".join(against["conditions_changed"] or ()):
            return Check("undecided", f"Since the old scorecard, {changed} moved, but so did this: {others}.")
        return Check("failed", f"Since the old scorecard, these have moved: {changed}.", remedy)
    if any(each["friction_change"] is not None or each["floor_multiple"] for each in older):
        return Check("passed", "Its sittings agree.")
    if compared := [name for name in against.get("compared", ()) if name not in _NO_SIGN_OF_WEAR]:
        return Check("passed", f"These have not moved since the old scorecard: {', '.join(compared)}.")
    return Check("not_run", "There is no earlier sitting to compare with.")


def _reason(term: Json) -> tuple[str, str | None]:
    finding, _, remedy = term["reason"].partition(" To settle it: ")
    return finding, f"To settle it: {remedy}" if remedy else None


def _frame(head: Json, ratio: Json | None) -> Check:
    if not ratio:
        return Check("not_run", "Imported logs have no film.")
    if ratio["status"] != "measured":
        finding, remedy = _reason(ratio)
        assumed = " The station's frame is assumed." if head["assumed_frame"] else ""
        return Check("not_run" if ratio["status"] == "not_run" else "undecided", finding + assumed, remedy)
    seen = f"The camera sees the output turn {ratio['value']:.3f} times as far as the station says."
    remedies = {
        "contradicted": f"Set output_per_board = {ratio['implied_output_per_board']:.4g} in the station's file, "
        "check its limits, and measure again.",
        "undecided": "Film a longer sweep.",
    }
    finding = f"Wrong ratio. {seen}" if ratio["verdict"] == "contradicted" else seen
    return Check(_STATUS.get(ratio["verdict"], "undecided"), finding, remedies.get(ratio["verdict"]))


def _torque(scale: Json) -> Check:
    if scale["status"] == "measured":
        return Check("passed", f"True torque is {figure(scale['value'])} times the controller's figure.")
    if scale["status"] == "not_run":
        return Check("not_run", *_reason(scale))
    return Check("undecided" if scale["value"] is None else "failed", *_reason(scale))  # A figure that cannot be.


def _stop(terms: Sequence[Json]) -> Check:
    if not terms or all(term["status"] == "not_run" for term in terms):
        return Check("not_run", *(_reason(terms[0]) if terms else ("Imported logs have no stop.",)))
    statuses = {_STATUS.get(term.get("gate"), "undecided") for term in terms}
    finding = " ".join(
        f"{term['name']} is {figure(term['value'])} {term['unit']}, against {figure(term['gate_value'])}."
        if "gate" in term
        else _reason(term)[0]
        for term in terms
    )
    if "failed" in statuses:
        return Check("failed", finding, "Stiffen or tighten the stop before you home against it.")
    return Check("passed", finding) if statuses == {"passed"} else Check("undecided", finding, "Touch it more often.")


def _datasheet(comparisons: Sequence[Json]) -> Check:
    by_verdict = {
        verdict: [each for each in comparisons if each["verdict"] == verdict]
        for verdict in ("disagrees", "undecided", "agrees")
    }
    if wrong := by_verdict["disagrees"]:
        finding = " ".join(
            f"The datasheet's {it['key']} is {it['datasheet']:g}, and here it is {figure(it['value'])} ({it['basis']})."
            for it in wrong
        )
        if wrong[0]["key"] == "ratio":
            return Check("failed", f"Wrong ratio. {finding}", "Correct [frame] or [datasheet] in the station's file.")
        return Check("failed", finding, "Check the part, the board's calibration and the station's file.")
    for verdict, words in (("undecided", "Too loose to tell"), ("agrees", "These agree")):
        if keys := [f"{each['key']} ({each['basis']})" for each in by_verdict[verdict]]:
            return Check(_STATUS.get(verdict, "undecided"), f"{words}: {', '.join(keys)}.")
    return Check(
        "not_run",
        "Nothing contradicts it, but none of its figures was measured." if comparisons else "There is no [datasheet].",
    )
