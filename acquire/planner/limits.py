"""The hardest motions that a twin gets through, within some share of the station's cap and speed limit."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from acquire.judge.floor import FULL_REPEATS
from acquire.plan.station import PLANNED_SPEED_SHARE
from acquire.planner.experiments import Experiment
from acquire.planner.rehearsal import Rehearsal

Rehearse = Callable[[Experiment], Rehearsal | None]
Tried = tuple[Experiment, Rehearsal]

STEP_SHARES = (0.65, 0.95)  # The twin is fitted again after each.
GAINS = (1.0, 0.5, 2.0)  # The stiffest come last, since they are the likeliest to end the command.
_GAIN_MARGIN = 1.4
_SPEEDS, _TRAVELS = (1.0, 0.9, 0.75, 0.55, 0.35), (0.9, 0.65, 0.45, 0.25)
_LEAST_SHARE, _HALVINGS = 0.01, 7
_AS_GOOD = 0.97
_LEAST_HEATING_SHARE = 0.25  # Of the cap, at the peaks.


def _largest(rehearse: Rehearse, experiment: Experiment, option: str, share: float) -> Tried | None:
    """With the option as near to 1 as keeps the twin within the share. A gentler lunge is longer, and no cooler."""
    found, low, high = None, math.log(_LEAST_SHARE), 0.0
    for number in range(1 + _HALVINGS):
        tried = experiment.with_options(**{option: float(f"{math.exp(at := (low + high) / 2 if number else 0):.3g}")})
        rehearsal = rehearse(tried)
        if rehearsal and rehearsal.is_within(share) and (rehearsal.stays_cool or experiment.kind == "lunge"):
            found, low = (tried, rehearsal), at
        else:
            high = at
        if low == high:
            break
    return found


def lunges(rehearse: Rehearse, share: float, **options: object) -> list[Experiment]:
    """The fastest, and then the one with the most torque if that is another."""
    top = min(1.0, share / PLANNED_SPEED_SHARE)
    for travel_share in _TRAVELS:  # The weight of a raised load may take the whole share, or heat the winding.
        lunge = Experiment("lunge", {**options, "travel_share": travel_share})
        at_speeds = (lunge.with_options(speed_share=round(top * part, 2)) for part in _SPEEDS)
        largest = (_largest(rehearse, fast, "accel_share", share) for fast in at_speeds)
        if found := [tried for tried in largest if tried and tried[1].stays_cool]:
            break
    else:
        return []
    speeds, torques = np.transpose([(tried.speed_share, tried.torque_share) for _, tried in found])
    fastest = np.argmax(torques * (speeds >= _AS_GOOD * speeds.max()))
    hardest = (
        fastest if torques[fastest] >= _AS_GOOD * torques.max() else np.argmax(torques >= _AS_GOOD * torques.max())
    )
    return [found[at][0] for at in dict.fromkeys((fastest, hardest))]


def policies(rehearse: Rehearse, share: float, **options: object) -> list[Experiment]:
    found = _largest(rehearse, Experiment("policy", options), "size_share", share)
    return [found[0]] if found else []


def heating(rehearse: Rehearse) -> list[Experiment]:
    """It also spends the most time near the cap. None, where the load needs too little current to warm anything."""
    found = _largest(rehearse, Experiment("heat", {"heat_s": 3, "cool_s": 1}), "speed_share", STEP_SHARES[-1])
    if not found or found[1].torque_share < _LEAST_HEATING_SHARE:
        return []
    return [Experiment("heat", {"speed_share": found[0].options["speed_share"]})]


def robot_tests(rehearse: Rehearse, gain: float, seed: int) -> Iterator[Experiment]:
    """At this multiple of the gains. The twin must stay quiet at more than that, since the motor will differ."""
    options = {"seed": seed, "kp_scale": gain, "kd_scale": gain, "repeat": FULL_REPEATS}
    stiffer = gain * _GAIN_MARGIN
    probe = Experiment("policy", {"kp_scale": stiffer, "kd_scale": stiffer, "size_share": 0.1})
    if gain > 1 and not ((rehearsal := rehearse(probe)) and rehearsal.is_within()):
        return
    yield from policies(rehearse, STEP_SHARES[-1], **options, duration_s=3)
    hardest = lunges(rehearse, STEP_SHARES[-1], **options, duration_s=1.5)
    yield from hardest if gain == 1 else hardest[:1] if gain < 1 else hardest[-1:]
