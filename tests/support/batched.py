"""A twin's held-out runs, replayed all at once by the batched twin. It needs only the base install and the backend.

python -P batched.py BACKEND TWIN.json [MODEL.xml]   prints the error of each run, in mrad
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

import acquire
from acquire.export.opened import OpenedTwin

STEP_S = 0.002


def held_out(path):
    """The logs, the times of their steps, and by step and by log each part of the command that is in force mid-step."""
    opened = OpenedTwin(Path(path))
    logs = [log for log in opened.logs if log.role == "held_out"]
    times_s = (
        np.array([log.t_s[0] for log in logs])
        + STEP_S * np.arange(max(log.duration_s for log in logs) / STEP_S)[:, None]
    )
    commands = np.zeros((len(times_s), 6, len(logs)))
    for at, log in enumerate(logs):
        is_sent = np.isfinite(log.commands.position_rad)
        sent_s, lines = log.t_s[is_sent], np.array(log.commands)[:, is_sent]
        rows = np.maximum(np.searchsorted(sent_s, times_s[:, at] + STEP_S / 2, "right") - 1, 0)
        commands[..., at] = lines[:, rows].T
        commands[:, 0, at] += commands[:, 1, at] * (times_s[:, at].clip(0, sent_s[-1]) - sent_s[rows])
    commands[:, 2] *= opened.actuator.torque_scale
    return logs, times_s, commands


def first_angles_rad(logs):
    return np.array([log.position_rad[np.isfinite(log.position_rad)][0] for log in logs])


def errors_mrad(logs, times_s, angles_rad):
    lines = zip(logs, times_s.T, np.asarray(angles_rad).T, strict=True)
    return [log.rms_miss_mrad(np.interp(log.t_s, own_s, own_rad)) for log, own_s, own_rad in lines]


def simulated_errors_mrad(path):
    twin, errors = acquire.load_twin(path), []
    for log in held_out(path)[0]:
        is_sent = np.isfinite(log.commands.position_rad)
        rad, rad_s, nm, kp, kd, cap_nm = np.array(log.commands)[:, is_sent]
        given = {"kp_nm_rad": kp, "kd_nm_s_rad": kd, "cap_nm": cap_nm, "start_rad": first_angles_rad([log])[0]}
        moved = twin.simulate(log.t_s[is_sent], rad, rad_s, nm * twin.actuator.torque_scale, **given)
        errors.append(log.rms_miss_mrad(np.interp(log.t_s, log.t_s[is_sent], moved.position_rad)))
    return errors


def batched_errors_mrad(path, backend):
    """On a rigid joint that carries what the bench did, in float32."""
    twin, (logs, times_s, commands) = acquire.load_twin(path), held_out(path)
    bench = twin.actuator.exported()
    batch = twin.batched(len(logs), backend, timestep_s=STEP_S, inertia_kg_m2=bench.inertia_kg_m2, drawn=False)
    xp = __import__({"jax": "jax.numpy"}.get(backend, backend), fromlist=["_"])

    def step(carried, command):
        state, rad, rad_s = carried
        torque_nm, state = batch.step(state, tuple(command), rad, rad_s)
        pull_nm = bench.gravity_sin_nm * xp.sin(rad) + bench.gravity_cos_nm * xp.cos(rad) + bench.spring_nm_rad * rad
        rad_s = rad_s + (torque_nm - pull_nm + bench.steady_nm) * (STEP_S / bench.inertia_kg_m2)
        return (state, rad + STEP_S * rad_s, rad_s), rad

    first_rad, commands = (xp.asarray(array.astype("float32")) for array in (first_angles_rad(logs), commands))
    carried, angles_rad = (batch.start(), first_rad, 0 * first_rad), []
    if backend == "jax":
        import jax

        carried, angles_rad = jax.jit(lambda start: jax.lax.scan(step, start, commands))(carried)
    for command in commands if backend != "jax" else ():
        carried, rad = step(carried, command)
        angles_rad.append(np.asarray(rad))
    assert all(str(array.dtype).endswith("float32") for array in carried[0].values())
    return errors_mrad(logs, times_s, angles_rad)


def mjx_errors_mrad(path, model_path):
    """The model's one joint has a position, a velocity and a torque actuator, in that order."""
    import jax
    import mujoco
    from mujoco import mjx

    from acquire.training.mjx import Twins

    logs, times_s, commands = held_out(path)
    twins = Twins(
        mujoco.MjModel.from_xml_path(model_path), Path(model_path).with_suffix(".json"), len(logs), drawn=False
    )

    def step(carried, command):
        data, (state,) = carried
        state = state | dict(zip(acquire.Command._fields[3:], command[3:, None], strict=True))
        return twins.step(data.replace(ctrl=command[:3]), [state]), data.qpos[0]

    def play(first_rad, state, own):
        return jax.lax.scan(step, (mjx.make_data(twins.model).replace(qpos=first_rad[None]), state), own)[1]

    played = jax.jit(jax.vmap(play, (0, 0, 2), 1))
    return errors_mrad(logs, times_s, played(first_angles_rad(logs), twins.start(), commands))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    backend, path, *model = sys.argv[1:]
    print(json.dumps(mjx_errors_mrad(path, *model) if backend == "mjx" else batched_errors_mrad(path, backend)))
