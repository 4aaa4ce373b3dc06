"""The sentence that opens each view, for one motor."""

import math

from acquire.judge.classes import in_words
from acquire.judge.gate import TWIN_GRADE
from acquire.judge.ladder import FULL
from acquire.report.motor import MotorView
from acquire.scorecard.wording import figure

_NO_FLOOR = "No held-out run has a floor, so there is nothing to compare."
_DRIFTED = " That is of its newest runs: it has drifted, and so fails."


def benches(motor: MotorView) -> str:
    if objection := motor.result.objection:
        return f"It fails whatever its errors are. {objection.finding}."
    classes, worst = motor.result.classes, motor.worst_multiple
    if worst is None:
        return _NO_FLOOR
    failing = ", ".join(in_words(name) for name, found in classes.items() if found.gate == "fail")
    verdict = f"is over {TWIN_GRADE} floors in: {failing}" if failing else "is within the gate in every class tested"
    how = "where it blew up" if math.isinf(worst) else f"at {figure(worst, digits=2)} floors"
    return f"The twin {verdict}. Its worst is {in_words(str(motor.result.worst_class))}, {how}." + _DRIFTED * bool(
        motor.result.drift
    )


def ladder(motor: MotorView) -> str:
    if objection := motor.result.objection:
        return f"No rung can be trusted. {objection.finding}."
    costs = {
        model.about: cost
        for name, model in motor.models("ablation").items()
        if (cost := motor.cost_of_switching_off(name))
    }
    if not {"bare", FULL} <= set(motor.floors):
        return _NO_FLOOR
    bare, full = (figure(motor.floors[name], digits=2) for name in ("bare", FULL))
    most = max(costs, key=costs.__getitem__, default=None)
    dearest = f" Switching off {most} costs most: {figure(costs[most], digits=2)} times the error." if most else ""
    return f"Its terms take it from {bare} floors to {full}.{dearest}"


def parameters(motor: MotorView) -> str:
    if objection := motor.result.objection:
        return f"Its fitted terms are refused. {objection.finding}."
    measured = [name for name, term in motor.twin.terms.items() if term.status == "measured"]
    return f"Measured: {', '.join(measured)}." if measured else "No term is measured."


def time(motor: MotorView) -> str:
    return motor.result.checks["no_drift"].finding
