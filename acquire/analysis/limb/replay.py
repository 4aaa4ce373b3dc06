"""All the axes of one run, replayed together in plain MuJoCo."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from acquire.analysis.limb.limb import Limb
from acquire.analysis.robot.mounting import mount
from acquire.analysis.robot.on_bench import controls_at
from acquire.analysis.robot.reduced import Law, Reduced, Stepping
from acquire.analysis.twin.model_file import warnings_heard
from acquire.analysis.twin.replay import first_joint
from acquire.logs.log import Log
from acquire.plan.tape import Floats

_ANY_LAW = Law(1.0, 1.0, 1.0)  # Each step takes the gains and the cap from the log.


class Applied(NamedTuple):
    reduced: Reduced
    torque_scale: float


def replay_limb(limb: Limb, twins: Sequence[Applied | None], logs: Sequence[Log]) -> list[Floats]:
    """Each joint's angle at its log's rows, or NaN if it blew up. A joint with no twin is as it was drawn."""
    step_s, spec = Stepping().timestep_s, limb.spec()
    spec.option.timestep, spec.option.integrator = step_s, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    times_s = step_s * np.arange(math.ceil(max(log.t_s[-1] for log in logs) / step_s) + 1)
    tables = []
    for cad, twin, log in zip(limb.cads, twins, logs, strict=True):
        hinge = spec.joint(cad.joint)
        reduced, scale = twin or Applied(Reduced(hinge.armature, hinge.damping[0], hinge.frictionloss, 0), 1.0)
        mount(spec, cad.joint, dataclasses.replace(reduced, delay_steps=0), _ANY_LAW)
        table = controls_at(log, times_s - reduced.delay_steps * step_s)
        table[2:] *= scale
        table[:3] *= cad.sign
        table[0] += cad.offset_rad
        tables.append(table)
    starts_rad = limb.signs * [first_joint(log).angle_rad for log in logs] + limb.offsets_rad
    with warnings_heard():
        angles_rad = _stepped(spec.compile(), limb.dofs, starts_rad, np.transpose(tables, (2, 1, 0)))
    outputs_rad = (angles_rad - limb.offsets_rad) * limb.signs
    return [np.interp(log.t_s, times_s, each) for log, each in zip(logs, outputs_rad.T, strict=True)]


def _stepped(model: mujoco.MjModel, dofs: list[int], starts_rad: Floats, commands: Floats) -> Floats:
    """`commands` goes by step, then by field, then by joint."""
    data, angles_rad = mujoco.MjData(model), np.empty((len(commands), len(dofs)))
    controls = data.ctrl.reshape(-1, 3)
    data.qpos[dofs] = controls[:, 0] = starts_rad
    for step, (wanted_rad, wanted_rad_s, feedforward_nm, kp, kd, cap_nm) in enumerate(commands):
        angles_rad[step] = data.qpos[dofs]
        led_on_rad = np.where(cap_nm > 0, controls[:, 0] + wanted_rad_s * model.opt.timestep, angles_rad[step])
        controls.T[:] = np.where(np.isnan(wanted_rad), led_on_rad, wanted_rad), wanted_rad_s, feedforward_nm
        model.actuator_biasprm.T[1:3], model.actuator_forcerange.T[:] = (-kp, -kd), (-cap_nm, cap_nm)
        mujoco.mj_step(model, data)
    return angles_rad * np.nan if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number else angles_rad
