"""What the user must know of a joint that was given a twin."""

import math
from collections.abc import Iterator, Mapping, Sequence

import mujoco
import numpy as np

from acquire.backends.mounting import Solving
from acquire.backends.wiring import wiring_of
from acquire.data.log import Log
from acquire.export.choices import Choice
from acquire.twin.reach import beyond_law
from acquire.twin.reduced import Reduced

_CAP_MARGIN, _NOTABLE_SHARE, _SAG_RAD, _ROUNDING = 1.05, 0.02, 0.3, 0.9999


def on_twin(choice: Choice, reduced: Reduced) -> Iterator[str]:
    twin, terms, scale = choice.twin, choice.twin.saved.terms, choice.twin.actuator.torque_scale
    if twin.saved.simulated:
        yield "The twin is of a simulated motor."
    if twin.export.full_error_mrad is None:
        yield "No run was held out, so the twin has not been judged."
    elif twin.saved.gate == "fail":
        yield "The twin failed its gate. See its report."
    yield from filter(None, [beyond_law(twin.saved, choice.on_board, scale), twin.armature_warning])
    own = terms["actuator_inertia"]
    doubt_kg_m2 = (own.high or 0.0) - own.measured if own.measured else _NOTABLE_SHARE * (own.value or 0.0)
    if own.value and abs(reduced.armature_kg_m2 - own.value) > doubt_kg_m2:
        yield f"The armature makes up for the terms left out. The fitted inertia is {own.value:.3g} kg·m²."
    if terms["torque_scale"].status != "measured":
        unit = twin.actuator.controller.torque_unit
        yield f"Torques are in {unit} as the controller counts them, since no known mass has confirmed them."
    elif abs(scale - 1) > _NOTABLE_SHARE:
        yield f"The motor gives {scale:.3g} times the torque that its board counts, so divide the board's gains by it."
    if not twin.export.logs.file:
        yield "The twin and its error come from a whole robot's calibration, so it was not fitted again."
    elif not twin.logs:
        yield f"{twin.logs_path} is missing or changed, so nothing was fitted or scored for this model's time step."
    else:
        yield from _on_cap(choice.on_board.cap_nm, twin.logs)


def _on_cap(cap_nm: float, logs: Sequence[Log]) -> Iterator[str]:
    """The stated error is that of the runs, with their own cap."""
    needed_nm = max(
        (np.quantile(np.abs(log.torque_nm[log.scored]), 0.99) for log in logs if log.has_torque), default=0.0
    )
    if cap_nm * _CAP_MARGIN < needed_nm:
        yield f"The runs needed {needed_nm:.3g} N·m, so the stated error is not shown for this cap."


def on_joint(choice: Choice, model: mujoco.MjModel, sag_rad: float) -> Iterator[str]:
    yield from choice.notes
    if through := _also_driven_through(model, choice.joint):
        yield f"An actuator also drives it through {through}. That was kept, and acts beside the twin."
    had, now = choice.before, wiring_of(model, choice.joint)
    if now.cap_nm < _ROUNDING * choice.law.cap_nm:
        yield f"The model's own limit of {now.cap_nm:g} N·m is under the cap, and was kept."
    if math.isfinite(had.cap_nm) and (len(had.actuators) > 1 or abs(sum(had.range_nm)) > 1e-6):
        yield f"A board has one cap for both ways, so the whole twin may give {choice.law.cap_nm:g} N·m either way."
    if sag_rad > _SAG_RAD:
        yield f"Told to hold its first pose, it gives way by over {_SAG_RAD:g} rad. Check the gains and the cap."


def on_new_actuator(choice: Choice, original: mujoco.MjModel, reduced: Reduced) -> Iterator[str]:
    had = choice.before
    if count := len(had.actuators):
        yield f"Its {'actuator was' if count == 1 else f'{count} actuators were'} replaced by one with three controls."
    senses_it = (original.sensor_objtype == mujoco.mjtObj.mjOBJ_ACTUATOR) & np.isin(
        original.sensor_objid, had.actuators
    )
    if count > 1 and senses_it.any():
        names = ", ".join(original.sensor(sensor).name or f"number {sensor}" for sensor in np.flatnonzero(senses_it))
        yield f"These sensors now each read that whole actuator: {names}."
    if had.gear != 1:
        yield f"The gear of {had.gear:.3g} was kept, so its controls are in the actuator's frame and not the joint's."
    if not had.is_plain:
        yield "Its actuator's filter, offset or own law was dropped."
    if reduced.delay_steps:
        yield "After a reset, a delayed actuator pulls toward zero unless you call mj_initCtrlHistory."


def on_kept_actuators(choice: Choice, simulator: str) -> Iterator[str]:
    had = choice.before
    if not had.is_plain:
        lot = "refuses" if simulator == "mjx" else "drops"
        yield f"The model keeps its actuator's filter, offset or own law, and the whole twin {lot} that."
    if had.position_control is None and choice.law.kp_nm_rad:
        yield "Its gains are only in the config, since the model has no position actuator for it."
    elif had.actuators and not (choice.law.kp_nm_rad or choice.law.kd_nm_s_rad) and simulator != "mjx":
        yield "It is a motor, so the whole twin takes only torques. For positions, give --kp-nm-rad and --kd-nm-s-rad."


def on_soft_friction(model: mujoco.MjModel, joints: Sequence[str], solving: Solving) -> str:
    """A soft constraint gives way at a steady speed, which follows from MuJoCo's own formula for it."""
    dofs = [model.joint(joint).dofadr[0] for joint in joints]
    half_rad_s2 = model.dof_frictionloss[dofs] / 2 * model.dof_invweight0[dofs]
    creep_rad_s = ((1 - solving.impedance) * half_rad_s2 * model.dof_solref[dofs, 0] / 2).max()
    return (
        f'With iterations="{solving.iterations}", a friction that really sticks would chatter, so it is softer: under '
        f"half of its torque, a joint creeps at up to {creep_rad_s * 1e3:.2g} mrad/s. More iterations, or a shorter "
        "time step, allow a stiffer one."
    )


def _also_driven_through(model: mujoco.MjModel, joint: str) -> str | None:
    """In a pose at random, since a tendon may have no lever in the first."""
    data, dof = mujoco.MjData(model), model.joint(joint).dofadr[0]
    mujoco.mj_integratePos(model, data.qpos, np.random.default_rng(0).uniform(-0.2, 0.2, model.nv), 1.0)
    mujoco.mj_fwdPosition(model, data)
    levers = np.zeros((len(data.moment_rownnz), model.nv))
    mujoco.mju_sparse2dense(levers, data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind)
    others = np.ones(model.nactuator, bool)
    others[wiring_of(model, joint).actuators] = False
    others &= model.actuator_trntype != mujoco.mjtTrn.mjTRN_BODY
    drives = np.abs(levers[np.repeat(others, model.actuator_outnum)]) > 1e-9
    if drives[:, dof].any():
        return "a tendon or a site"
    for row in np.eye(data.ne, data.nefc):
        mujoco.mj_mulJacTVec(model, data, tied := np.zeros(model.nv), row)
        if abs(tied[dof]) > 1e-9 and drives[:, np.abs(tied) > 1e-9].any():
            return "an equality"
    return None


def by_joints(notes: Mapping[str, list[str]]) -> Iterator[str]:
    for note in dict.fromkeys(note for own in notes.values() for note in own):
        joints = [joint for joint, own in notes.items() if note in own]
        yield f"{f'All {len(joints)} joints' if 3 < len(joints) == len(notes) else ', '.join(joints)}: {note}"
