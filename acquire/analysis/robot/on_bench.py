"""A reduced twin back on its bench, stepped by plain MuJoCo. That is how it is fitted, and how it is scored."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy import optimize

from acquire.analysis.robot.mounting import mount
from acquire.analysis.robot.reduced import Law, Reduced, Stepping
from acquire.analysis.twin.arm import Arm
from acquire.analysis.twin.model_file import warnings_heard
from acquire.analysis.twin.replay import Replayed, first_joint
from acquire.analysis.twin.scene import JOINT, Scene, mechanics_of, twin_scene
from acquire.logs.log import Log
from acquire.model.actuator import Actuator
from acquire.model.terms.gravity import Gravity
from acquire.model.terms.weight import Weight
from acquire.plan.tape import Floats

_MOST_TRAINING_S = 240.0
_NUDGE, _MOST_TRIALS = 0.05, 5  # Stick-slip roughens the error, so its slopes are taken over long steps.
# The armature must stay near the truth, since the robot's load is another than the bench's. With this pull, moving it
# by a fifth costs as much as 1% of the error.
_MOST_ARMATURE_FACTOR, _ARMATURE_PULL = 1.5, 0.7


@dataclass(frozen=True)
class OnBench:
    twin: Actuator
    arm: Arm
    law: Law
    stepping: Stepping
    reduced: Reduced

    def scene(self, name: str, arm: Arm) -> Scene:
        spec = self._spec(self.reduced, None)
        spec.modelname = name
        return Scene(spec.to_xml())

    def _spec(self, reduced: Reduced, log: Log | None) -> mujoco.MjSpec:
        bench, arm = self.twin.only(["inertia", *self.twin.in_groups("bench")]), self.arm
        if log and isinstance(weight := bench.by_name.get(Weight.name), Weight):
            carried, own = Gravity.hanging(weight.unit_nm * log.carried_nm, weight.bottom_rad), Gravity()
            own = next((term for term in bench.terms if isinstance(term, Gravity)), own)
            bench = bench.with_terms(Gravity(own.sin_nm + carried.sin_nm, own.cos_nm + carried.cos_nm))
            arm = Arm(True, weight.unit_nm * log.carried_kg_m2)
        mechanics = dataclasses.replace(mechanics_of(bench), left_out=())
        mechanics = dataclasses.replace(mechanics, inertia_kg_m2=arm.inertia_kg_m2 + reduced.armature_kg_m2)
        spec = mujoco.MjSpec.from_string(twin_scene(mechanics, arm=dataclasses.replace(arm, known=True)).text)
        spec.option.timestep = self.stepping.timestep_s
        spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{self.stepping.integrator.upper()}")
        spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        mount(spec, JOINT, reduced, self.law.times(self.twin.torque_scale))
        return spec

    def replay(self, log: Log) -> Replayed:
        """With the gains that the log had. The delay is put into the controls, whose history would start at zero."""
        model = self._spec(dataclasses.replace(self.reduced, delay_steps=0), log).compile()
        step_s, scale = self.stepping.timestep_s, self.twin.torque_scale
        times_s = log.t_s[0] + step_s * np.arange(math.ceil(log.duration_s / step_s) + 1)
        table = controls_at(log, times_s - self.reduced.delay_steps * step_s)
        table[2:] *= scale
        with warnings_heard():
            states = _stepped(model, log, table, _outside_at(log, times_s))
        angle_rad, speed_rad_s, torque_nm = (np.interp(log.t_s, times_s, each) for each in states)
        return Replayed(angle_rad, torque_nm / scale, speed_rad_s, np.full(len(log.t_s), np.nan))

    def refitted(self, training: Sequence[Log]) -> "OnBench":
        """The armature, damping and friction that replay these logs best. Each log counts by its own error."""
        if not (logs := newest_within(training, _MOST_TRAINING_S)):
            return self
        stiffest = Law.stiffest_of(logs).times(self.twin.torque_scale)
        least_kg_m2 = self.stepping.least_inertia_kg_m2(stiffest.kp_nm_rad, stiffest.kd_nm_s_rad)
        armature_kg_m2 = max(self.reduced.armature_kg_m2, least_kg_m2 - self.arm.inertia_kg_m2)
        start = np.array([armature_kg_m2, self.reduced.damping_nm_s_rad, self.reduced.friction_nm])
        top_rad_s = max(np.nanmax(np.abs(log.commands.velocity_rad_s)) for log in logs) or 1.0
        friction_nm = self.reduced.friction_nm or 0.01 * stiffest.kp_nm_rad * self.twin.controller.position_step_rad
        units = np.array([armature_kg_m2, max(start[1], friction_nm / top_rad_s), friction_nm])

        def trial(places: Floats) -> OnBench:  # Each place is 1 at the start, since the nudges are shares of it.
            armature, damping, friction = np.maximum(start + (places - 1) * units, 0.0).tolist()
            return dataclasses.replace(self, reduced=Reduced(armature, damping, friction, self.reduced.delay_steps))

        def misses_rad(places: Floats) -> list[Floats]:
            misses = ((trial(places).replay(log).position_rad - log.position_rad)[log.scored] for log in logs)
            return [np.nan_to_num(each, nan=1.0) for each in misses]

        norms_rad = [np.linalg.norm(each) or 1.0 for each in misses_rad(np.ones(3))]
        lows = np.r_[1 / _MOST_ARMATURE_FACTOR, 1 - (start / units)[1:] - _NUDGE]

        def residuals(places: Floats) -> Floats:
            shares = (each / norm for each, norm in zip(misses_rad(places), norms_rad, strict=True))
            return np.hstack([*shares, _ARMATURE_PULL * math.sqrt(len(logs)) * (places[0] - 1)])

        best = optimize.least_squares(
            residuals,
            np.ones(3),
            bounds=(lows, [_MOST_ARMATURE_FACTOR, np.inf, np.inf]),
            diff_step=_NUDGE,
            ftol=0.01,
            max_nfev=_MOST_TRIALS,
        )
        return trial(best.x)


def newest_within(logs: Sequence[Log], most_s: float) -> list[Log]:
    """The last of them that together last this long, and at least one."""
    before_s = np.cumsum([0.0, *(log.duration_s for log in reversed(logs))])
    return [log for log, spent_s in zip(reversed(logs), before_s, strict=False) if spent_s < most_s]


def controls_at(log: Log, times_s: Floats) -> Floats:
    """A line for each field of `Commands`. Between two commands, a board moves its setpoint on at the velocity."""
    rows = np.maximum(np.searchsorted(log.t_s, times_s, "right") - 1, 0)
    table = np.array(log.commands)[:, rows]
    table[0] += table[1] * (times_s - log.t_s[rows])
    if log.glides:
        table[:2] = [np.interp(times_s, log.t_s, each) for each in log.commands[:2]]
    table[2:, ~log.powered[np.minimum(rows + 1, len(log.t_s) - 1)]] = 0.0
    return table


def _outside_at(log: Log, times_s: Floats) -> Floats:
    """The angle and the speed of the real shaft where it leads the twin, and elsewhere NaN. Then `pulled_nm`."""
    puts = np.full((2, len(times_s)), np.nan)
    if log.led is not None:
        led = np.interp(times_s, log.t_s, log.led) > 0
        puts[:, led] = [np.interp(times_s[led], log.t_s, each) for each in (log.position_rad, log.speed_rad_s)]
    return np.vstack([puts, 0 * times_s if log.pulled_nm is None else np.interp(times_s, log.t_s, log.pulled_nm)])


def _stepped(model: mujoco.MjModel, log: Log, table: Floats, outside: Floats) -> Floats:
    """The angle, the speed and the torque at each step, or NaN if it blew up."""
    data = mujoco.MjData(model)
    states: list[float] = []
    # Through a memoryview, one number costs a third of what it does through numpy.
    angle, speed, control, torque = data.qpos.data, data.qvel.data, data.ctrl.data, data.actuator_force.data
    bias, caps, applied = model.actuator_biasprm[0].data, model.actuator_forcerange[0].data, data.qfrc_applied.data
    angle[0] = control[0] = first_joint(log).angle_rad
    board_step_s = model.opt.timestep * log.clock_rate
    for wanted_rad, wanted_rad_s, feedforward_nm, kp, kd, cap_nm, put_rad, put_rad_s, pulled_nm in zip(
        *table.tolist(), *outside.tolist(), strict=True
    ):
        if put_rad == put_rad:
            angle[0], speed[0] = put_rad, put_rad_s
        if wanted_rad != wanted_rad:
            wanted_rad = control[0] + wanted_rad_s * board_step_s if cap_nm else angle[0]
        control[0], control[1], control[2] = wanted_rad, wanted_rad_s, feedforward_nm
        bias[1], bias[2], caps[0], caps[1], applied[0] = -kp, -kd, -cap_nm, cap_nm, pulled_nm
        states += angle[0], speed[0]
        mujoco.mj_step(model, data)
        states.append(torque[0])
    has_blown_up = data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number
    return np.full((3, table.shape[1]), np.nan) if has_blown_up else np.reshape(states, (-1, 3)).T
