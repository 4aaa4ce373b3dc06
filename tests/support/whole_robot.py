"""Two legs whose drawing is wrong, and their logs. To write the shipped example: python -m tests.support.whole_robot"""

import sys
import tempfile
from pathlib import Path

import mujoco
import numpy as np

from acquire.cli import main

JOINTS = ("left_hip", "left_knee", "right_hip", "right_knee")
KP, KD, CAP_NM, DELAY_S = 25.0, 0.6, 10.0, 0.006
GAINS = ("--kp-nm-rad", KP, "--kd-nm-s-rad", KD, "--cap-nm", CAP_NM)
TRUE = {
    "armature": np.array([0.012, 0.013, 0.0125, 0.012]),
    "damping": np.array([0.08, 0.07, 0.09, 0.08]),
    "friction": np.array([0.2, 0.19, 0.21, 0.4]),
    "load_friction": np.full(4, 0.04),
    "bias": np.array([0.03, 0.0, -0.02, 0.0]),
}
MASS_FACTORS = np.array([1.1, 1.3, 0.9, 1.15])
_STEP_S, _COUNT_RAD = 0.0005, 1e-4
_LEG = """      <body name="{side}_thigh" pos="0 {y} 0">
        <joint name="{side}_hip" range="-40 90"/>
        <geom fromto="0 0 0 0 0 -0.22" mass="0.8"/>
        <body name="{side}_shin" pos="0 0 -0.22">
          <joint name="{side}_knee" range="-140 -10"/>
          <geom fromto="0 0 0 0 0 -0.24" mass="0.5"/>
          <site name="{side}_foot" pos="0 0 -0.24"/>
        </body>
      </body>
"""
_ACTUATORS = "".join(f'    <position name="{joint}" joint="{joint}"/>\n' for joint in JOINTS)
AS_DRAWN = f"""<mujoco model="legs">
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" armature="0.008" damping="0.02"/>
    <geom type="capsule" size="0.02"/>
    <position kp="25" kv="0.6" forcerange="-10 10"/>
  </default>
  <worldbody>
    <body name="pelvis" pos="0 0 0.6">
      <freejoint name="root"/>
      <geom type="box" size="0.05 0.06 0.03" mass="3"/>
{_LEG.format(side="left", y=0.09)}{_LEG.format(side="right", y=-0.09)}    </body>
  </worldbody>
  <actuator>
{_ACTUATORS}  </actuator>
  <sensor>
    <framepos name="left_foot" objtype="site" objname="left_foot"/>
  </sensor>
  <keyframe>
    <key name="home" qpos="0 0 0.6 1 0 0 0 0.5 -1.1 0.5 -1.1" ctrl="0.5 -1.1 0.5 -1.1"/>
  </keyframe>
</mujoco>
"""


def hoisted(text):
    spec = mujoco.MjSpec.from_string(text)
    spec.delete(spec.key("home"))
    spec.delete(spec.joint("root"))
    return spec


def true_run(t_s, targets_rad, seed=0):
    """The encoders' angles and the loops' torques. Each target holds until the next."""
    spec, rng = hoisted(AS_DRAWN), np.random.default_rng(seed)
    for name, factor in zip(JOINTS, MASS_FACTORS, strict=True):
        spec.joint(name).parent.geoms[0].mass *= factor
    for name, armature, damping in zip(JOINTS, TRUE["armature"], TRUE["damping"], strict=True):
        spec.joint(name).armature, spec.joint(name).damping[0] = armature, damping
    spec.option.timestep, spec.option.disableflags = _STEP_S, int(mujoco.mjtDisableBit.mjDSBL_ACTUATION)
    data = mujoco.MjData(model := spec.compile())
    model.dof_solref, model.dof_solimp = (2 * _STEP_S, 1), (0.9999, 0.9999, 0.001, 0.5, 2)
    data.qpos, every, rows = targets_rad[0] - TRUE["bias"], round(t_s[1] / _STEP_S), []
    for step in range(len(t_s) * every):
        angles_rad = data.qpos + TRUE["bias"]
        wanted_rad = targets_rad[max(0, step - round(DELAY_S / _STEP_S)) // every]
        data.qfrc_applied = (KP * (wanted_rad - angles_rad) - KD * data.qvel).clip(-CAP_NM, CAP_NM)
        if step % every == 0:
            rows.append(
                [np.round(angles_rad / _COUNT_RAD + rng.normal(0, 0.4, 4)) * _COUNT_RAD, data.qfrc_applied.copy()]
            )
            # Each gear has tight spots, which no figure describes.
            rubbing_nm = TRUE["friction"] * (1 + 0.08 * np.sin(23 * data.qpos))
            model.dof_frictionloss = rubbing_nm + TRUE["load_friction"] * np.abs(data.qfrc_applied)
        mujoco.mj_step(model, data)
    return np.transpose(rows, (1, 0, 2))


def logged(seconds=30):
    """The columns of a log, at 100 Hz, of the motion that `--plan` writes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "robot.xml").write_text(AS_DRAWN)
        assert (
            main.run(["calibrate", f"{folder}/robot.xml", "--plan", f"{folder}/plan.csv", "--seconds", str(seconds)])
            == 0
        )
        plan = np.loadtxt(f"{folder}/plan.csv", delimiter=",", skiprows=1)[::2]
    t_s, targets_rad = plan[:, 0], plan[:, 1:].round(4)
    lines = zip(("target_rad", "position_rad", "torque_nm"), (targets_rad, *true_run(t_s, targets_rad)), strict=True)
    return {"time_s": t_s} | {f"{joint}_{what}": line[:, at] for what, line in lines for at, joint in enumerate(JOINTS)}


def write_example(folder="examples/legs"):
    columns = {name: line for name, line in logged().items() if "torque" not in name}
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "robot.xml").write_text(AS_DRAWN)
    np.savetxt(
        Path(folder, "log.csv"), np.transpose([*columns.values()]), "%.4f", ",", header=",".join(columns), comments=""
    )


if __name__ == "__main__":
    write_example(*sys.argv[1:])
