"""Whether the motor has changed: between its sittings, or since an old scorecard."""

import itertools
import shlex

from acquire.planner.for_a_class import starting_afresh
from acquire.scorecard.result import Case, Check

RANK, UNCHECKED = 30, "drift"
_LOOK = "Look for wear, heat or a loose part."
# They move with the load, the frame or the calibration, and not with wear.
_NOT_WEAR = "gravity", "gravity_bottom", "spring", "inertia", "actuator_inertia", "camera_ratio", "torque_scale"
_WORTH_NAMING = 0.05  # A change of friction.


def checks(case: Case) -> dict[str, Check]:
    return {"no_drift": _check(case)}


def _remedy(case: Case) -> str:
    dataset, apart = (
        case.dataset,
        {run for sitting in case.findings.sittings if not sitting.pooled for run in sitting.runs},
    )
    newest = dict.fromkeys(
        each.files.folder for each in dataset.entries if each.label in case.findings.sittings[-1].runs
    )
    older = (each.files.folder for each in dataset.entries if each.label in apart)
    if any(one.is_relative_to(other) for one, other in itertools.product(older, newest)):
        if dataset.station:
            return f"{_LOOK} Then measure it afresh: {starting_afresh(dataset)}"
        return f"{_LOOK} Then import the newest logs into a folder of their own, and score that."
    flags = dataset.entries[-1].record["adapter"].get("flags", ()) if dataset.station else ()
    words = [word for folder in newest for word in ("--evidence", str(folder))]
    words += [word for pair in itertools.pairwise(flags) if pair[0] == "--stations" for word in pair]
    command = shlex.join(["acquire", "scorecard", *words, "--out", f"{case.findings.stem}_newest"])
    return f"{_LOOK} Then score the newest runs by themselves: {command}"


def _check(case: Case) -> Check:
    older, against = case.findings.sittings[:-1], case.findings.against
    if apart := next((sitting for sitting in older if not sitting.pooled), None):
        change, multiple = apart.friction_change or 0.0, apart.floor_multiple
        figures = [f"friction is {change:+.0%}"] if abs(change) > _WORTH_NAMING or not multiple else []
        figures += [f"repeats are {multiple:.1f} floors apart"] if multiple else []
        finding = f"The motor has drifted since its runs of {apart.when}: {', and '.join(figures)}."
        return Check("failed", finding, _remedy(case))
    if against and (changed := ", ".join(name for name in against.changed if name not in _NOT_WEAR)):
        if others := ", ".join(against.conditions_changed or ()):
            return Check("undecided", f"Since the old scorecard, {changed} moved, but so did this: {others}.")
        return Check("failed", f"Since the old scorecard, these have moved: {changed}.", _LOOK)
    if any(sitting.friction_change is not None or sitting.floor_multiple for sitting in older):
        return Check("passed", "Its sittings agree.")
    if against and (compared := ", ".join(name for name in against.compared if name not in _NOT_WEAR)):
        return Check("passed", f"These have not moved since the old scorecard: {compared}.")
    lack = "No motion was repeated in two sittings" if older else "There is no earlier sitting to compare with"
    return Check("not_run", f"{lack}.")
