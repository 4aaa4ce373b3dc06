"""Judging an export as a user would: through a file, plain MuJoCo, and the evidence as `acquire.load` gives it."""

import collections
import contextlib
import io
import json
import os
import shutil
import statistics
from unittest import mock

import mujoco
import numpy as np

import acquire
from acquire.cli import main as cli
from tests.support import SHARED
from tests.support.hard_plants import in_virtual_time, rig_module

PLANTS = ("can31", "planetary", "sticky", "can14")
_STEP_S = 0.002


def take(name, folder, seed):
    """Characterise and score a plant. Returns the true inertia of its actuator, and its load's mass, arm and bottom."""
    if name == "can31":
        truth = 0.004, (0.5, 0.2, 0.7)
    else:
        plant = rig_module("plants").physics(name)
        truth = plant["inertia"], (0.5, 0.2, plant["home"]) if plant["gravity"] else None
    if not (folder / "evidence").exists():
        with (_dry_run if name == "can31" else in_virtual_time)(name, folder, seed) as options:
            acquire.campaign("characterise", out=folder / "evidence", **options)
    if not (folder / "scorecard").exists():
        acquire_json("scorecard", "--evidence", folder / "evidence", "--out", folder / "scorecard")
    return truth


@contextlib.contextmanager
def _dry_run(name, folder, seed):
    (folder / "stations").mkdir(parents=True)
    shutil.copy(SHARED / f"cases/stations/{name}.toml", folder / "stations")
    with mock.patch.dict(os.environ, ACQUIRE_SIM_SEED=str(seed)):
        yield {"can_id": 31, "dry_run": True, "fast": True, "countdown": 0, "stations": folder / "stations"}


def acquire_json(*words):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(io.StringIO()):
        code = cli.run([*map(str, words), "--json"])
    assert code == 0, printed.getvalue()
    return json.loads(printed.getvalue())


def robot_text(load):
    """The knee carries what the bench did. It hangs from the same base as two other joints."""
    mass_kg, arm_m, bottom_rad = load or (1e-4, 0.0, 0.0)
    centre = f"{arm_m * np.sin(bottom_rad)} 0 {-arm_m * np.cos(bottom_rad)}"
    link = '<geom type="capsule" fromto="0 0 0 0 0 -0.1" size="0.01" contype="0" conaffinity="0"/>'
    return f"""<mujoco><option timestep="{_STEP_S}"/><default><joint axis="0 1 0" damping="3"/></default><worldbody>
      <body><joint name="hip"/>{link}<body pos="0 0 -0.1"><joint name="ankle"/>{link}</body></body>
      <body pos="0 1 0"><joint name="knee"/>
        <inertial pos="{centre}" mass="{mass_kg}" diaginertia="1e-9 1e-9 1e-9"/></body>
    </worldbody></mujoco>"""


def judged(folder, load):
    """Errors are medians over the held-out runs, in mrad."""
    (path,) = (folder / "scorecard/identified").iterdir()
    (folder / "robot.xml").write_text(robot_text(load))
    joints = (word for name in ("hip", "knee", "ankle") for word in ("--joint", f"{name}={path}"))
    stated = acquire_json("apply", folder / "robot.xml", *joints, "--out", folder / "applied.xml")["joints"][1]
    runs = [acquire.load(folder / "evidence" / f"{name}.json") for name in stated["runs_mrad"]]
    twin = acquire.load_twin(path)
    bracketed, widths = _bracketing(twin.draw(20, seed=1), runs, stated["torque_scale"])
    return {
        "stated": stated["error_mrad"],
        "plain": statistics.median(_error_mrad(folder / "applied.xml", stated, run) for run in runs),
        "full": stated["full_error_mrad"],
        "hooked": statistics.median(_error_mrad(folder / "applied.xml", stated, run, twin) for run in runs),
        "bracketed": bracketed,
        "widths": widths,
        "armature": stated["armature_kg_m2"],
        "actuator_inertia": json.loads(path.read_text())["terms"]["actuator_inertia"],
    }


def _commands(run):
    """Of the rows from the first position on, with the gaps of the others filled as a board would."""
    columns = "position_rad", "velocity_rad_s", "feedforward_nm", "kp_nm_rad", "kd_nm_s_rad", "max_torque_nm"
    table = np.array([run.t_s, *(getattr(run, f"cmd_{name}") for name in columns)])
    return table[:, np.isfinite(table).all(axis=0)]


def _judged_rows(run):
    return (run.raw["tape_row"] >= 0) & np.isfinite(run.position_rad)


def _error_mrad(path, stated, run, twin=None):
    model = mujoco.MjModel.from_xml_path(str(path))
    data, knee, scale = mujoco.MjData(model), model.actuator(stated["actuator"]), stated["torque_scale"]
    hook = twin.hook(model, "knee") if twin else None
    angle, (sent_s, *commands) = data.joint("knee").qpos, _commands(run)
    angle[0] = run.position_rad[np.isfinite(run.position_rad)][0]
    times_s = np.arange(sent_s[0], sent_s[-1], _STEP_S)
    rows, angles_rad = np.searchsorted(sent_s, times_s, "right") - 1, []
    for since_s, (rad, rad_s, nm, kp, kd, cap_nm) in zip(
        times_s - sent_s[rows], np.array(commands).T[rows], strict=True
    ):
        data.ctrl[stated["controls"]] = rad + rad_s * since_s, rad_s, nm * scale
        knee.biasprm[1:3], knee.forcerange[:] = (-kp * scale, -kd * scale), (-cap_nm * scale, cap_nm * scale)
        angles_rad.append(angle[0])
        if hook:
            hook(data)
        mujoco.mj_step(model, data)
    misses_rad = (np.interp(run.t_s, times_s, angles_rad) - run.position_rad)[_judged_rows(run)]
    return 1e3 * float(np.sqrt(np.mean(misses_rad**2)))


def _bracketing(twins, runs, scale):
    """The share of samples within the draws, and the draws' mean width over that of three repeats."""
    within, widths_rad, repeats = [], [], collections.defaultdict(list)
    for run in runs:
        sent_s, rad, rad_s, nm, kp, kd, cap_nm = _commands(run)
        rows, start_rad = _judged_rows(run), run.position_rad[np.isfinite(run.position_rad)][0]
        given = {"kp_nm_rad": kp, "kd_nm_s_rad": kd, "cap_nm": cap_nm, "start_rad": start_rad}
        moved = (each.simulate(sent_s, rad, rad_s, nm * scale, **given).position_rad for each in twins)
        drawn_rad = np.array([np.interp(run.t_s[rows], sent_s, each) for each in moved])
        within += [
            (drawn_rad.min(axis=0) <= run.position_rad[rows]) & (run.position_rad[rows] <= drawn_rad.max(axis=0))
        ]
        widths_rad.append(np.ptp(drawn_rad, axis=0))
        errors_rad = np.full(run.record["tape"]["rows"], np.nan)
        errors_rad[run.raw["tape_row"][rows]] = (run.position_rad - run.cmd_position_rad)[rows]
        repeats[run.record["tape"]["sha256"], run.record["gains"]["kp_scale"]].append(errors_rad)
    apart_rad = np.hstack([np.ptp(each, axis=0) for each in repeats.values() if len(each) == 3])
    return float(np.hstack(within).mean()), float(np.hstack(widths_rad).mean() / np.nanmean(apart_rad))
