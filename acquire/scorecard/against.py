"""Old against new: the old twin on the new held-out runs, and what has changed since."""

import math
from collections.abc import Mapping

from acquire.judge.gate import HeldOut
from acquire.model.actuator import Actuator
from acquire.scorecard.result import Against
from acquire.scorecard.saved import SavedScorecard
from acquire.twin.measurement import Measurement, is_torque
from acquire.twin.schema import SavedTwin

_OF_THE_RUNS = ("lag", "camera_latency")  # They say nothing of the motor.
_FIGURES = ("value", "low", "high", "status")


def against(today: SavedTwin, held_out: HeldOut, saved: SavedScorecard) -> Against:
    old, new, was, now = saved.twin.terms, today.terms, saved.twin.conditions, today.conditions
    compared = [name for name in new if name in old and name not in _OF_THE_RUNS and _are_known(old[name], new[name])]
    changed = [name for name in compared if _has_moved(name, old, new)]
    twin = None
    # Behind today's controller, since that is what the new runs met. Volts and N·m cannot stand for each other.
    if saved.actuator and today.twin and (controller := today.twin.actuator.controller):
        is_alike = controller.torque_unit == saved.actuator.controller.torque_unit
        twin = Actuator(controller, saved.actuator.terms) if is_alike else None
    sides = {"was": old, "now": new}
    return Against(
        **dict(held_out.summary(held_out.errors_mrad(twin))),
        scorecard=str(saved.path),
        compared=compared,
        changed=changed,
        terms={
            name: {when: {key: getattr(terms[name], key) for key in _FIGURES} for when, terms in sides.items()}
            for name in changed
        },
        conditions_changed=(
            {key: {"was": was[key], "now": now[key]} for key in now if was.get(key, now[key]) != now[key]}
            if was and now
            else None
        ),
    )


def _are_known(old: Measurement, new: Measurement) -> bool:
    """One that is refused still bounds the effect, so a term that appears or vanishes counts too."""
    return "measured" in (old.status, new.status) and None not in (old.low, new.low)


def _has_moved(name: str, old: Mapping[str, Measurement], new: Mapping[str, Measurement]) -> bool:
    # Where only one of them knew the true torque, both are compared as the board counts it.
    converts = is_torque(new[name].unit) and old["torque_scale"].status != new["torque_scale"].status
    was, now = (
        terms[name].in_torque_times(1 / (terms["torque_scale"].measured or 1.0)) if converts else terms[name]
        for terms in (old, new)
    )
    was_low, was_high, low, high = (end or 0.0 for end in (was.low, was.high, now.low, now.high))
    apart = (low + high - was_low - was_high) / 2
    if name == "gravity_bottom":
        apart = math.remainder(apart, math.tau)
    return bool(abs(apart) > (high - low + was_high - was_low) / 2)
