"""Models of the kinds that people train on, and the manual's examples."""

import re

from tests.support import DOCS

_LEG = """<body name="{0}_thigh" pos="{1} 0"><joint name="{0}_hip" class="hip"/><geom fromto="0 0 0 0 0 -0.15"/>
  <body pos="0 0 -0.15"><joint name="{0}_knee" class="knee"/><geom fromto="0 0 0 0 0 -0.15"/>
    <geom type="sphere" size="0.02" pos="0 0 -0.15" mass="0" contype="1" solimp="0.015 1 0.02"/></body></body>"""
_PLACES = {"fl": "0.15 0.1", "fr": "0.15 -0.1", "rl": "-0.15 0.1", "rr": "-0.15 -0.1"}
_ACTUATORS = "".join(
    f'<position name="{leg}_{joint}" joint="{leg}_{joint}" class="{joint}"/>'
    for leg in _PLACES
    for joint in ("knee", "hip")
)
# Default classes, a mirrored gear, a tendon, sensors, a keyframe, and one iteration of the solver.
WALKER = f"""<mujoco><compiler angle="radian"/>
  <option timestep="0.004" iterations="1" ls_iterations="5" integrator="implicitfast"/>
  <default><joint axis="0 1 0" armature="0.01" damping="0.2" frictionloss="0.1"/>
    <geom type="capsule" size="0.015" mass="0.2" contype="0" conaffinity="0"/>
    <position kp="25" kv="0.5" forcerange="-6 5" ctrlrange="-2 2"/>
    <default class="hip"><joint range="-1.5 1.5"/></default>
    <default class="knee"><position gear="-1"/></default></default>
  <worldbody><geom type="plane" size="2 2 0.1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.4"><freejoint/><site name="imu"/><geom type="box" size="0.15 0.1 0.03" mass="2"/>
      {"".join(_LEG.format(*leg) for leg in _PLACES.items())}</body></worldbody>
  <tendon><fixed name="spring" stiffness="0.5"><joint joint="fl_hip" coef="1"/>
    <joint joint="fr_hip" coef="-1"/></fixed></tendon>
  <actuator>{_ACTUATORS}</actuator>
  <sensor><gyro name="gyro" site="imu"/><actuatorfrc name="knee_torque" actuator="fl_knee"/></sensor>
  <keyframe><key name="home" qpos="0 0 0.285 1 0 0 0 {"0.5 -1 " * 4}" ctrl="{"1 0.5 " * 4}"/></keyframe></mujoco>"""


def manual_blocks(heading):
    """The code under one heading of docs/robot.md."""
    section = (DOCS / "robot.md").read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.S)
