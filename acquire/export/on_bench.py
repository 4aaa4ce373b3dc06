"""A reduced twin back on its bench, stepped by plain MuJoCo. That is how it is fitted, and how it is scored."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
import scipy

from acquire.backends.mounting import Solving, mount, set_stepping
from acquire.backends.plain_mujoco import Hinge, replay_hinges
from acquire.backends.replay import Replayed, first_joint
from acquire.backends.scene import JOINT, Scene, bench_spec
from acquire.data.excerpts import excerpts
from acquire.data.log import Log
from acquire.model.actuator import Actuator
from acquire.plan.tape import Floats
from acquire.twin.reduced import Arm, Law, Reduced, Stepping

_MOST_TRAINING_S = 240.0
_NUDGE, _MOST_TRIALS = 0.05, 4  # Stick-slip roughens the error, so its slopes are taken over long steps.
# The armature must stay near the truth, since the robot's load is another than the bench's. With this pull, moving it
# by a fifth costs as much as 1% of the error.
MOST_ARMATURE_FACTOR, _ARMATURE_PULL = 1.5, 0.7
_STABILITY_MARGIN = 1.5


@dataclass(frozen=True)
class OnBench:
    twin: Actuator
    arm: Arm
    law: Law
    stepping: Stepping
    reduced: Reduced
    solving: Solving = dataclasses.field(default_factory=Solving)

    def scene(self, name: str, arm: Arm) -> Scene:
        spec = self._spec(None)
        spec.modelname = name
        mount(spec, JOINT, self.reduced, self.law.times(self.twin.torque_scale))
        return Scene(spec.to_xml())

    def _spec(self, log: Log | None) -> mujoco.MjSpec:
        bench = self.twin.only(["inertia", *self.twin.in_groups("bench")]).exported(first_joint(log) if log else None)
        arm = Arm(True, bench.carried_kg_m2 or self.arm.inertia_kg_m2, self.arm.length_m)
        spec = bench_spec(bench._replace(inertia_kg_m2=arm.inertia_kg_m2 + self.reduced.armature_kg_m2), arm)
        set_stepping(spec, self.stepping)
        return spec

    def replay(self, log: Log) -> Replayed:
        return replay_hinges(
            self._spec(log), [Hinge(JOINT, self.reduced, self.twin.torque_scale)], [log], solving=self.solving
        )[0]

    def rings_on(self, logs: Sequence[Log], margin: float = 1.0) -> bool:
        """Whether these runs' gains are too much for so light a bench, at this step."""
        law = stiffest_law(logs).times(self.twin.torque_scale)
        least_kg_m2 = self.stepping.least_inertia_kg_m2(law.kp_nm_rad, law.kd_nm_s_rad)
        return self.reduced.armature_kg_m2 + self.arm.inertia_kg_m2 < margin * least_kg_m2

    def refitted(self, training: Sequence[Log]) -> "OnBench":
        """The armature, damping and friction that replay these logs best. Each log counts by its own error."""
        if not (logs := excerpts(newest_training(training))):
            return self
        if self.rings_on(logs, _STABILITY_MARGIN):
            return self  # The fit would only calm that.
        stiffest, armature_kg_m2 = stiffest_law(logs).times(self.twin.torque_scale), self.reduced.armature_kg_m2
        start = np.array([armature_kg_m2, self.reduced.damping_nm_s_rad, self.reduced.friction_nm])
        top_rad_s = max(np.nanmax(np.abs(log.commands.velocity_rad_s)) for log in logs) or 1.0
        friction_nm = self.reduced.friction_nm or 0.01 * stiffest.kp_nm_rad * self.twin.controller.position_step_rad
        units = np.array([armature_kg_m2, max(start[1], friction_nm / top_rad_s), friction_nm])

        def trial(scaled: Floats) -> OnBench:  # Each is 1 at the start, since the nudges are shares of it.
            armature, damping, friction = np.maximum(start + (scaled - 1) * units, 0.0).tolist()
            return dataclasses.replace(self, reduced=Reduced(armature, damping, friction, self.reduced.delay_steps))

        @functools.cache
        def misses_rad(*scaled: float) -> list[Floats]:
            misses = ((trial(np.array(scaled)).replay(log).position_rad - log.position_rad)[log.scored] for log in logs)
            return [np.nan_to_num(miss, nan=1.0) for miss in misses]

        norms_rad = [np.linalg.norm(miss) or 1.0 for miss in misses_rad(1.0, 1.0, 1.0)]
        lows = np.r_[1 / MOST_ARMATURE_FACTOR, 1 - (start / units)[1:] - _NUDGE]

        def residuals(scaled: Floats) -> Floats:
            shares = (miss / norm for miss, norm in zip(misses_rad(*scaled), norms_rad, strict=True))
            return np.hstack([*shares, _ARMATURE_PULL * math.sqrt(len(logs)) * (scaled[0] - 1)])

        slopes = scipy.optimize.approx_fprime(np.ones(3), residuals, _NUDGE)  # They change little on the way.
        bounds = lows, [MOST_ARMATURE_FACTOR, np.inf, np.inf]
        best = scipy.optimize.least_squares(
            residuals, np.ones(3), lambda _: slopes, bounds, ftol=0.01, max_nfev=_MOST_TRIALS
        )
        return trial(best.x)


def newest_training(logs: Sequence[Log]) -> list[Log]:
    """As many of the last as an export is fitted to, and at least one."""
    before_s = np.cumsum([0.0, *(log.duration_s for log in reversed(logs))])
    return [log for log, spent_s in zip(reversed(logs), before_s, strict=False) if spent_s < _MOST_TRAINING_S]


def stiffest_law(logs: Sequence[Log]) -> Law:
    return Law(*(float(max(np.median(log.commands[at]) for log in logs)) for at in (3, 4, 5)))
