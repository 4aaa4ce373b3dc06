"""Our models and the whole twin in MJX and in mjlab, each in an environment of its own."""

import shlex
from pathlib import Path

import pytest

import acquire
from tests.support.batched import simulated_errors_mrad
from tests.support.hard_plants import rig_module
from tests.support.robot_models import WALKER, manual_blocks
from tests.support.training import BATCHED, bench_text, python_of, run_in

pytestmark = pytest.mark.slow

AFTER_MJX = """
import importlib.util, json, numpy as np
stood = {"height_m": data.qpos[:, 2].tolist(), "top_rad_s": float(abs(data.qvel).max())}
stood |= {"controls": data.ctrl[0].tolist(), "knees_nm": data.actuator_force[:, 0].tolist()}

model = mujoco.MjModel.from_xml_path("robot_mjx.xml")
plain, apart_rad = mujoco.MjData(model), 0.0
mujoco.mj_resetDataKeyframe(model, plain, 0)
plain.ctrl += 0.05
theirs, step = mjx.put_data(model, plain), jax.jit(lambda now, model=mjx.put_model(model): mjx.step(model, now))
for count in range(800):
    mujoco.mj_step(model, plain)
    theirs = step(theirs)
    apart_rad = max(apart_rad, (count < 60) * float(abs(theirs.qpos[7:] - plain.qpos[7:]).max()))
stood |= {"apart_rad": apart_rad, "plain_rad_s": float(abs(theirs.qvel).max())}
print(json.dumps(stood | {"has_numba": bool(importlib.util.find_spec("numba"))}))
"""
AFTER_MJLAB = """
import json, acquire
stood = {"height_m": robot.data.root_link_pos_w[:, 2].tolist(), "top_rad_s": float(robot.data.joint_vel.abs().max())}
(actuator,) = robot.actuators
before = actuator.drive.state
scene.write_data_to_sim()
stood["waits_for_a_step"] = actuator.drive.state is before
scene.reset(torch.tensor([1]))
stood |= {"fresh": actuator.drive.state["is_fresh"][:, 0].tolist(), "mujoco": mujoco.__version__}
stood["controls"] = sim.mj_model.nu

model = mujoco.MjModel.from_xml_path("walker_mjlab.xml")
data = mujoco.MjData(model)
mujoco.mj_resetDataKeyframe(model, data, 0)
data.ctrl += 0.05
mujoco.mj_step(model, data, 60)
stood["walker"] = data.qpos.tolist()

batch = acquire.load_twin("scorecard/identified/can21.json").batched((3, 2), "torch", seed=0)
given = batch.start(), (torch.full((3, 2), 0.1), 0.0), torch.zeros(3, 2), torch.zeros(3, 2)
compiled = torch.compile(batch.step, fullgraph=True, backend="aot_eager")
stood["compiled_alike"] = torch.allclose(compiled(*given)[0], batch.step(*given)[0])
on_no_host = acquire.load_twin("scorecard/identified/can21.json").batched((3, 2), "torch", device="meta")
state = on_no_host.start()
state = on_no_host.reset(state, state["is_fresh"] > 0)
stood["device"] = str(on_no_host.step(state, 0.1, state["is_fresh"], 0.0)[0].device)

from isaaclab.utils.types import ArticulationActions
from acquire.training.isaaclab import actuators
(cfg,) = actuators("robot_mjlab.json", 0.002, seed=0).values()
cfg.validate()
isaac = cfg.class_type(cfg=cfg, joint_names=robot.joint_names, joint_ids=slice(None), num_envs=2, device="cpu")
rad = rad_s = zeros = torch.zeros(2, 12)
for _ in range(300):
    wanted = ArticulationActions(joint_positions=zeros + 0.3, joint_velocities=zeros, joint_efforts=zeros)
    rad_s = rad_s + 0.002 * isaac.compute(wanted, rad, rad_s).joint_efforts / 0.02
    rad = rad + 0.002 * rad_s
isaac.reset([1])
stood |= {"isaac_rad": rad.flatten().tolist(), "isaac_fresh": isaac.drive.state["is_fresh"][:, 0].tolist()}
print(json.dumps(stood))
"""


def test_the_manuals_mjx_example_stands_and_the_plain_model_steps_as_in_mujoco(bench, saved_twin):
    python_of("mjx")
    line, script = manual_blocks("In MJX")
    Path("robot.xml").write_text(WALKER)
    assert bench.acquire(*shlex.split(line)[1:]).exit == 0
    found = run_in("mjx", "-c", script + AFTER_MJX)
    assert found["height_m"] == pytest.approx([0.275] * 8, abs=0.01)
    assert (found["controls"], found["has_numba"]) == ([1, 0.5] * 4, False)
    assert (len(set(found["knees_nm"])), all(-1.2 < nm < -0.2 for nm in found["knees_nm"])) == (8, True)
    assert max(found["top_rad_s"], found["plain_rad_s"]) < 0.05
    assert found["apart_rad"] < 1e-3


def test_the_manuals_mjlab_example_stands_and_its_mujoco_steps_our_model_as_ours_does(bench, saved_twin):
    import mujoco

    python_of("mjlab")
    line, script = manual_blocks("In mjlab")
    Path("robot.xml").write_text(rig_module("robots").drawn("dog"))
    Path("walker.xml").write_text(WALKER)
    for robot in ("robot", "walker"):
        assert bench.acquire(*shlex.split(line.replace("robot", robot))[1:]).exit == 0
    found = run_in("mjlab", "-c", script + AFTER_MJLAB)
    assert found["height_m"] == pytest.approx([0.29] * 4, abs=0.015)
    assert (found["top_rad_s"] < 0.05, found["controls"], found["mujoco"][:4]) == (True, 12, "3.11")
    assert (found["waits_for_a_step"], found["fresh"]) == (True, [0, 1, 0, 0])
    assert (found["compiled_alike"], found["device"]) == (True, "meta")
    assert (found["isaac_rad"], found["isaac_fresh"]) == (pytest.approx([0.3] * 24, abs=0.005), [0, 1])
    model = mujoco.MjModel.from_xml_path("walker_mjlab.xml")
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    data.ctrl += 0.05
    mujoco.mj_step(model, data, 60)
    assert found["walker"] == pytest.approx(data.qpos, abs=1e-3)


@pytest.mark.parametrize("name", ["barkour_v0/assets/barkour_v0_mjx.xml", "shadow_hand/scene_right.xml"])
def test_a_public_model_keeps_its_interface_and_rests_with_hooks(bench, saved_twin, name):
    import mujoco

    (path,) = python_of("mjx").parents[1].glob(f"lib/*/site-packages/mujoco/mjx/test_data/{name}")
    for simulator in ("mjx", "mujoco"):
        result = bench.acquire(
            "apply", path, "--joint", f"*={saved_twin}", "--for", simulator, "--out", f"{simulator}.xml"
        ).result
    old, kept, model = (mujoco.MjModel.from_xml_path(str(file)) for file in (path, "mjx.xml", "mujoco.xml"))
    assert (kept.names, kept.nsensordata) == (old.names, old.nsensordata)
    assert kept.key_ctrl == pytest.approx(old.key_ctrl, abs=1e-5)
    data, twin = mujoco.MjData(model), acquire.load_twin(saved_twin)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    hooks = [twin.hook(model, joint["joint"]) for joint in result["joints"]]
    for _ in range(round(4 / model.opt.timestep)):
        for hook in hooks:
            hook(data)
        mujoco.mj_step(model, data)
    assert (data.time > 3.9, max(abs(data.joint(joint["joint"]).qvel[0]) for joint in result["joints"]) < 0.05) == (
        True,
        True,
    )


def test_jax_and_mjx_predict_held_out_runs_as_the_whole_twin_does(bench, saved_twin):
    python_of("mjx")
    Path("bench.xml").write_text(bench_text(acquire.load_twin(saved_twin)))
    flags = "--joint", f"knee={saved_twin}", "--for", "mjx", "--out", "new.xml"
    (plain,) = bench.acquire("apply", "bench.xml", *flags).result["joints"]
    whole_mrad = simulated_errors_mrad(saved_twin)
    assert run_in("mjx", BATCHED, "jax", saved_twin) == pytest.approx(whole_mrad, rel=0.1)
    in_mjx_mrad = run_in("mjx", BATCHED, "mjx", saved_twin, "new.xml")
    assert in_mjx_mrad == pytest.approx(whole_mrad, rel=0.3)
    assert sum(in_mjx_mrad) < sum(plain["runs_mrad"].values())
