"""`acquire apply`, judged by what plain MuJoCo makes of its file."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.robot_models import manual_blocks

LEG = """<mujoco><option timestep="0.002" integrator="implicitfast"/><compiler meshdir="meshes"/>
  <default><joint axis="0 1 0" damping="3"/><general ctrlrange="-0.1 0.1" gear="50"/></default>
  <asset><mesh name="foot" file="foot.obj"/></asset>
  <worldbody><body name="thigh"><joint name="hip"/><geom size="0.02" mass="0.2"/><include file="parts/shin.xml"/></body>
    <body pos="1 0 0"><joint name="rail" type="slide"/><geom size="0.02"/></body></worldbody>
  <actuator><motor name="knee_motor" joint="knee"/><motor name="hip_motor" joint="hip"/></actuator>
  <sensor><actuatorfrc actuator="knee_motor"/></sensor>
  <keyframe><key name="crouch" qpos="0.2 -0.4 0" ctrl="0.01 0.05"/></keyframe>
</mujoco>"""
SHIN = """<mujoco><body name="shin" pos="0 0 -0.1"><joint name="knee"/>
  <geom type="mesh" mesh="foot" mass="0.1" contype="0" conaffinity="0"/></body></mujoco>"""
FOOT = "v 0 0 0\nv .02 0 0\nv 0 .02 0\nv 0 0 .02\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
URDF = """<robot name="leg"><link name="base"/><link name="shin"><inertial><mass value="0.3"/><origin xyz="0 0 -0.1"/>
  <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial>
  <collision><geometry><mesh filename="package://leg/meshes/foot.obj"/></geometry></collision></link>
  <joint name="knee" type="revolute"><parent link="base"/><child link="shin"/><axis xyz="0 1 0"/>
  <limit lower="-1" upper="1" effort="20" velocity="10"/></joint></robot>"""


@pytest.fixture
def robot():
    files = {"leg.xml": LEG, "parts/shin.xml": SHIN, "meshes/foot.obj": FOOT, "urdf/leg.urdf": URDF}
    for name, text in files.items():
        Path("robot", name).parent.mkdir(parents=True, exist_ok=True)
        Path("robot", name).write_text(text)
    return Path("robot/leg.xml")


@pytest.fixture
def apply(bench, robot, saved_twin):
    def run(*more, model=robot, joint=f"knee={saved_twin}", out="new/leg.xml"):
        return bench.acquire("apply", model, "--joint", joint, "--out", out, *more)

    return run


def loaded(path="new/leg.xml"):
    import mujoco

    model = mujoco.MjModel.from_xml_path(str(path))
    return model, mujoco.MjData(model)


def step(model, data, count=1):
    import mujoco

    mujoco.mj_step(model, data, count)


def test_the_joint_gets_the_actuator_without_the_bench_and_all_else_survives(apply, robot):
    (joint,) = apply().result["joints"]
    model, _ = loaded()
    assert robot.read_text() == LEG
    assert model.joint("knee").armature == pytest.approx(6e-3 - 0.306 * 0.1**2, rel=0.3)  # With the arm, it is double.
    assert model.joint("knee").frictionloss == pytest.approx(0.012, rel=0.15)
    assert (joint["actuator"], joint["controls"], "ripple" in joint["left_out"]) == ("knee_motor", [0, 1, 2], True)
    assert 0.3 < joint["full_error_mrad"] < joint["error_mrad"] < 1
    assert (model.joint("hip").damping, model.actuator("hip_motor").gear[0]) == (3, 50)
    assert (model.nmesh, model.nsensor, model.nplugin, model.body("shin").mass) == (1, 1, 0, 0.1)
    assert model.key("crouch").ctrl.tolist() == [-0.4, 0, 0, 0.05]


@pytest.mark.parametrize(
    ("controls", "torque_nm"), [((0.02, 0, 0), 0.4), ((0, 0.5, 0), 0.15), ((0, 0, -0.2), -0.2), ((2, 0, 0), 0.7)]
)
def test_the_controls_follow_the_moteus_law_whatever_the_defaults_say(apply, controls, torque_nm):
    apply("--kp-nm-rad", 20, "--kd-nm-s-rad", 0.3, "--cap-nm", 0.7)
    model, data = loaded()
    data.ctrl[:3] = controls
    step(model, data)
    assert data.qfrc_actuator[1] == pytest.approx(torque_nm, rel=0.01)


@pytest.mark.parametrize("timestep_s", [0.002, 0.01])
@pytest.mark.parametrize(("share", "moves"), [(0.8, False), (1.5, True)])
def test_friction_sticks_at_the_models_own_step(apply, timestep_s, share, moves):
    flags = "--kp-nm-rad", 0, "--kd-nm-s-rad", 0, "--timestep-s", timestep_s
    (joint,) = apply(*flags, model="robot/urdf/leg.urdf").result["joints"]
    model, data = loaded()
    model.opt.gravity, data.ctrl[2] = 0, share * joint["friction_nm"]
    step(model, data, round(2 / timestep_s))
    assert (model.opt.timestep, model.nmesh) == (timestep_s, 1)
    assert abs(data.qpos[0]) > 0.1 if moves else abs(data.qpos[0]) < 1e-4


def test_a_delay_holds_the_command_back_by_whole_steps(apply, saved_twin):
    saved = json.loads(saved_twin.read_text())
    saved["twin"]["terms"]["delay"] = {"late_s": 0.0061}
    saved_twin.write_text(json.dumps(saved))
    apply()
    model, data = loaded()
    model.opt.gravity, data.ctrl[2], torques_nm = 0, 0.005, []
    for _ in range(5):
        step(model, data)
        torques_nm.append(data.qfrc_actuator[1])
    assert torques_nm == pytest.approx([0, 0, 0, 0.005, 0.005], abs=1e-5)


def test_each_joint_may_have_its_own_gains_and_what_was_not_shown_is_said(apply, saved_twin):
    result = apply("--joint", f"hip={saved_twin}", "--kp-nm-rad", "10,80").result
    assert [(each["controls"], each["kp_nm_rad"]) for each in result["joints"]] == [([0, 1, 2], 10), ([3, 4, 5], 80)]
    (note,) = (note for note in result["notes"] if "a kp of" in note)
    assert note.startswith("hip: The twin was not tested at")
    assert ("a kp of 80" in note, "Shown to hold up to" in note) == (True, True)


def test_a_twin_without_its_logs_states_no_error_for_another_step(apply):
    shutil.rmtree("scorecard/logs")
    result = apply("--timestep-s", 0.005).result
    assert (result["joints"][0]["error_mrad"], "is missing or changed" in " ".join(result["notes"])) == (None, True)


def test_it_replaces_its_own_file_and_no_other(apply, robot):
    assert [apply().exit, apply().exit] == [0, 0]
    Path("link.xml").symlink_to(robot)
    assert [apply(out=out).exit for out in (robot, "link.xml", "robot/parts/shin.xml")] == [2, 2, 2]
    assert (robot.read_text(), Path("robot/parts/shin.xml").read_text()) == (LEG, SHIN)


@pytest.mark.parametrize("name", ["new/leg.xml", "new/copy.xml"])
def test_an_edited_model_is_never_replaced(apply, name):
    apply()
    Path(name).write_text(edited := Path("new/leg.xml").read_text() + "<!-- tuned by hand -->")
    outcome = apply(out=name)
    assert (outcome.exit, name in outcome.error, Path(name).read_text()) == (2, True, edited)


def test_a_model_from_a_release_that_kept_no_hash_is_kept_beside_the_new_one(apply):
    old = "<!-- Written by acquire apply. Running that again replaces this file. -->\n<mujoco/>"
    Path("old.xml").write_text(old)
    assert [apply(out="old.xml").result["kept_copy"] for _ in range(2)] == ["old.xml.kept", None]
    assert (Path("old.xml.kept").read_text(), "knee" in Path("old.xml").read_text()) == (old, True)


@pytest.mark.parametrize(
    ("given", "more", "words"),
    [
        ({"joint": "kne=scorecard/identified/can21.json"}, (), "knee"),
        ({"joint": "rail=scorecard/identified/can21.json"}, (), "no hinge called rail"),
        ({"joint": "knee"}, (), "give a hinge and a file"),
        ({"joint": "knee=nothing.json"}, (), "nothing.json cannot be read"),
        ({"joint": "knee=robot/leg.xml"}, (), "is no twin"),
        ({"joint": f"knee={Path(__file__).parent}/scorecard1/identified/can14.json"}, (), "acquire scorecard"),
        ({"model": "robot/meshes/foot.obj"}, (), "MuJoCo cannot load"),
        ({"out": "new/leg.urdf"}, (), "ends in .xml"),
        ({}, ("--kp-nm-rad", "1,2"), "2 values for 1 joint"),
        ({}, ("--timestep-s", 2), "0.0001 to 0.02 s"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(apply, given, more, words):
    outcome = apply(*more, **given)
    assert (outcome.exit, words in outcome.error, Path("new").exists()) == (2, True, False)


@pytest.mark.slow
def test_the_manuals_lines_go_from_a_scorecard_to_a_stepping_robot(bench, robot, saved_twin):
    line, script, hooked = *manual_blocks("In plain MuJoCo"), *manual_blocks("In Python")
    assert len((line + script).splitlines()) < 15
    shutil.copytree("robot", ".", dirs_exist_ok=True)
    assert bench.acquire(*line.split()[1:]).exit == 0
    for text in (script, hooked):
        exec(text, names := {})
        assert names["data"].joint("knee").qpos[0] == pytest.approx(0.3, abs=0.01)


def test_a_file_that_the_robot_includes_is_never_overwritten(apply):
    apply()
    before = Path("new/leg.xml").read_text()
    Path("new/scene.xml").write_text('<mujoco><include file="leg.xml"/></mujoco>')
    assert "is a part of" in apply(model="new/scene.xml").error
    assert Path("new/leg.xml").read_text() == before


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('integrator="implicitfast"/>', '><flag frictionloss="disable"/></option>', 'frictionloss="disable"'),
        ('damping="3"', 'springdamper="0.1 1"', "springdamper of knee"),
    ],
)
def test_a_setting_that_would_switch_off_a_part_of_the_twin_is_refused(apply, robot, old, new, words):
    robot.write_text(LEG.replace(old, new))
    assert words in apply().error


def test_a_twin_never_lands_in_a_group_that_is_switched_off_and_a_tendons_actuator_is_named(apply, robot):
    tendon = '<tendon><fixed name="t"><joint joint="knee" coef="1"/></fixed></tendon><actuator><motor tendon="t"/>'
    text = LEG.replace('name="knee_motor"', 'name="knee_motor" group="1"').replace("<actuator>", tendon)
    robot.write_text(text.replace("<option", '<option actuatorgroupdisable="1"').replace('ctrl="', 'ctrl="0 '))
    result = apply().result
    model, data = loaded()
    data.ctrl[result["joints"][0]["controls"][0]] = 0.3
    step(model, data, 500)
    assert data.joint("knee").qpos == pytest.approx(0.3, abs=0.02)
    assert "through a tendon" in " ".join(result["notes"])


def test_gains_and_a_cap_that_no_run_had_are_said_to_be_unproven(apply):
    assert "stated error" not in " ".join(apply().result["notes"])
    notes = apply("--kp-nm-rad", 0.05, "--cap-nm", 0.01).result["notes"]
    assert [words in " ".join(notes) for words in ("a kp of 0.05", "a kd of", "this cap")] == [True, False, True]
