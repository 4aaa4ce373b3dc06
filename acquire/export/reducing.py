"""A saved twin reduced for a model's time step, and how well that predicts."""

import dataclasses
import functools
import math
import statistics
from dataclasses import dataclass

from acquire.backends.mounting import Solving
from acquire.export.on_bench import MOST_ARMATURE_FACTOR, OnBench
from acquire.export.opened import OpenedTwin
from acquire.twin.reduced import Reduced, Stepping


@dataclass(frozen=True)
class Cost:
    """The median RMS error on held-out runs, and that of each."""

    error_mrad: float | None
    runs_mrad: dict[str, float]


@functools.lru_cache(32)
def refitted(twin: OpenedTwin, stepping: Stepping) -> Reduced:
    """To make up for the terms that are left out, at this step."""
    export, own = twin.export, Reduced.of(twin.actuator, twin.export.arm, stepping)
    is_inflated = export.mujoco.armature_kg_m2 > MOST_ARMATURE_FACTOR * own.armature_kg_m2  # By an earlier release.
    if not is_inflated and (not twin.logs or stepping == export.stepping):
        return dataclasses.replace(export.mujoco, delay_steps=own.delay_steps)
    training = [log for log in twin.logs if log.role == "train"]
    return OnBench(twin.actuator, export.arm, export.gains, stepping, own).refitted(training).reduced


@functools.lru_cache(32)
def cost_of(twin: OpenedTwin, reduced: Reduced, stepping: Stepping, solving: Solving) -> Cost:
    export = twin.export
    if not twin.logs:
        is_as_saved = (reduced, stepping, solving) == (export.mujoco, export.stepping, Solving())
        return Cost(export.error_mrad if is_as_saved else None, {})
    model = OnBench(twin.actuator, export.arm, export.gains, stepping, reduced, solving)
    held_out = [log for log in twin.logs if log.role == "held_out"]
    if held_out and model.rings_on(held_out):
        return Cost(None, {log.name: math.inf for log in held_out})
    runs_mrad = {log.name: log.rms_miss_mrad(model.replay(log).position_rad) for log in held_out}
    median_mrad = statistics.median(runs_mrad.values()) if runs_mrad else math.inf
    return Cost(median_mrad if math.isfinite(median_mrad) else None, runs_mrad)
