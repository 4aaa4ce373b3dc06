"""Whether the motor has changed: between its sittings, or since an old scorecard."""

from acquire.scorecard.result import Case, Check

RANK, UNCHECKED = 30, "drift"
_REMEDY = "Look for wear, heat or a loose part. Then score the newest runs by themselves."
# They move with the load, the frame or the calibration, and not with wear.
_NOT_WEAR = "gravity", "gravity_bottom", "spring", "inertia", "actuator_inertia", "camera_ratio", "torque_scale"
_WORTH_NAMING = 0.05  # A change of friction.


def checks(case: Case) -> dict[str, Check]:
    return {"no_drift": _check(case)}


def _check(case: Case) -> Check:
    older, against = case.findings.sittings[:-1], case.findings.against
    if apart := next((sitting for sitting in older if not sitting.pooled), None):
        change, multiple = apart.friction_change or 0.0, apart.floor_multiple
        figures = [f"friction is {change:+.0%}"] if abs(change) > _WORTH_NAMING or not multiple else []
        figures += [f"repeats are {multiple:.1f} floors apart"] if multiple else []
        finding = f"The motor has drifted since its runs of {apart.when}: {', and '.join(figures)}."
        return Check("failed", finding, _REMEDY)
    if against and (changed := ", ".join(name for name in against.changed if name not in _NOT_WEAR)):
        if others := ", ".join(against.conditions_changed or ()):
            return Check("undecided", f"Since the old scorecard, {changed} moved, but so did this: {others}.")
        return Check("failed", f"Since the old scorecard, these have moved: {changed}.", _REMEDY)
    if any(sitting.friction_change is not None or sitting.floor_multiple for sitting in older):
        return Check("passed", "Its sittings agree.")
    if against and (compared := ", ".join(name for name in against.compared if name not in _NOT_WEAR)):
        return Check("passed", f"These have not moved since the old scorecard: {compared}.")
    lack = "No motion was repeated in two sittings" if older else "There is no earlier sitting to compare with"
    return Check("not_run", f"{lack}.")
