"""Each run against time, with every model's error, in few bytes."""

from typing import Any

import numpy as np

from acquire.judge.scoring import Scoring
from acquire.plan.tape import Floats

_TIME_STEP_S = 1e-4
_STEPS_PER_ERROR = 25


def traces(scoring: Scoring, torque_scale: float) -> dict[str, Any]:
    """By run. A model's angle is the measured one less its miss."""
    found = {}
    for name, misses_rad in scoring.misses_rad.items():
        log, rows, replayed = scoring.drawn[name], scoring.drawn_rows[name], scoring.replays.get(name)
        steps_rad = {model: _step(miss_rad) for model, miss_rad in misses_rad.items()}
        torques_nm = {"measured": log.torque_nm} if log.has_torque else {}
        torques_nm |= {"full": replayed.torque_nm} if replayed else {}
        found[name] = {
            "t_s": _packed(log.t_s[rows], _TIME_STEP_S),
            "angle_rad": _packed(log.position_rad[rows] - log.origin_rad, min(steps_rad.values())),
            "miss_rad": {model: _packed(miss_rad, steps_rad[model]) for model, miss_rad in misses_rad.items()},
            "torque_nm": {
                whose: _packed(torque_scale * line[rows], _step(torque_scale * line[rows]) / 4)
                for whose, line in torques_nm.items()
            },
        }
    return found


def _step(values: Floats) -> float:
    """From the median, which a twin that runs away does not spoil."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(f"{1.5 * np.median(sizes) / _STEPS_PER_ERROR:.1e}") if len(sizes) else 1e-6


def _packed(values: Floats, step: float) -> dict[str, Any]:
    """Each value is `step` times the sum of the `changes` so far. They end where a twin blew up."""
    sound = np.logical_and.accumulate(np.abs(values / step) < 2**52)
    return {"step": step, "changes": np.diff(np.round(values[sound] / step).astype(np.int64), prepend=0).tolist()}
