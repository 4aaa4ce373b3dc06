"""What `acquire apply` keeps of a whole robot, and what it refuses."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import acquire
from tests.support import SHARED, require
from tests.support.hard_plants import rig_module
from tests.support.robot_models import WALKER

ROTOR = """<mujoco><option timestep="0.005"/><worldbody><body><joint name="knee"/><geom size="0.01" mass="0.01"/></body>
  </worldbody><actuator><position joint="knee" kp="30" kv="{kd}"/></actuator></mujoco>"""
URDF = """<robot name="r"><link name="base">{0}</link><link name="imu"/><link name="shin">{0}</link><link name="foot"/>
  <joint name="to_imu" type="fixed"><parent link="base"/><child link="imu"/></joint>
  <joint name="to_foot" type="fixed"><parent link="shin"/><child link="foot"/><origin xyz="0 0 -0.2"/></joint>
  <joint name="knee" type="continuous"><parent link="base"/><child link="shin"/><axis xyz="0 1 0"/></joint>
</robot>""".format(
    '<inertial><mass value="0.3"/><inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/></inertial>'
)
# As light as the simulated CAN 14, with its backlash and its soft gear.
LIGHT = {
    "inertia": {"kg_m2": 8e-5},
    "coulomb": {"torque_nm": 0.04},
    "gear_stiffness": {"twist_rad_per_nm": 0.009, "damping_ratio": 0.03, "drag_nm": 0.009},
    "backlash": {"play_rad": 0.0035},
}


@pytest.fixture
def apply(bench, saved_twin):
    def run(text, *more, joint=f"*={saved_twin}", name="robot.xml"):
        if isinstance(text, str):
            Path(name).write_text(text)
        return bench.acquire(
            "apply", name if isinstance(text, str) else text, "--joint", joint, "--out", "new.xml", *more
        )

    return run


def edit(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


def make_light(stored):
    stored["twin"]["terms"] |= LIGHT
    stored["twin"]["controller"]["settings"] |= {"motor.Kv": 130.0, "motor.resistance_ohm": 0.6}
    stored["twin"]["controller"]["settings"]["motor_position.rotor_to_output_ratio"] = 0.1
    stored["export"]["arm"]["inertia_kg_m2"], stored["export"]["mujoco"] = (
        0.0,
        stored["export"]["mujoco"] | {"armature_kg_m2": 8e-5, "friction_nm": 0.04},
    )
    stored["export"]["logs"]["sha256"] = ""


def at_home(path):
    import mujoco

    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    return model, data


def stepped(model, data, seconds, hooks=()):
    import mujoco

    for _ in range(round(seconds / model.opt.timestep)):
        for hook in hooks:
            hook(data)
        mujoco.mj_step(model, data)
    return data


def field_case(name):
    require((SHARED / "cases").is_dir(), "set ACQUIRE_SHARED to the folder of the cases")
    return SHARED / "cases/field" / name


@pytest.mark.parametrize("simulator", ["mujoco", "mjx"])
def test_a_robots_own_actuators_give_the_same_torques_as_before_and_it_stands(apply, simulator):
    import mujoco

    joints = apply(WALKER, "--for", simulator).result["joints"]
    assert {(joint[when]["kp_nm_rad"], joint[when]["cap_nm"]) for joint in joints for when in ("before", "after")} == {
        (25, 6)
    }
    (old, old_data), (new, new_data) = at_home("robot.xml"), at_home("new.xml")
    for size in (0.0, 0.1, 5.0):  # The last is beyond the ranges of control and of force.
        controls, old_data.qvel = old.key_ctrl[0] + size * np.linspace(-1, 1, 8), np.linspace(-1, 1, old.nv)
        old_data.ctrl, new_data.ctrl[:: new.nu // 8], new_data.qvel = controls, controls, old_data.qvel
        mujoco.mj_forward(old, old_data), mujoco.mj_forward(new, new_data)
        assert new_data.qfrc_actuator == pytest.approx(old_data.qfrc_actuator)
        assert new_data.sensordata == pytest.approx(old_data.sensordata)
    assert new.actuator_ctrlrange[:: new.nu // 8].tolist() == old.actuator_ctrlrange.tolist()
    rested = stepped(*at_home("new.xml"), 4)
    assert (rested.qpos[2] > 0.26, np.abs(rested.qvel).max() < 0.02) == (True, True)


def test_for_training_the_interface_stays_and_the_rest_is_in_a_config(apply, saved_twin):
    edit(saved_twin, lambda it: it["twin"]["terms"].update(delay={"late_s": 0.0081}))
    worn = shutil.copy(saved_twin, saved_twin.with_name("can22.json"))
    edit(worn, lambda it: it["twin"]["terms"].update(coulomb={"torque_nm": 0.03}))
    result = apply(WALKER, "--joint", f"*_knee={saved_twin},{worn}", "--kp-nm-rad", "25,40", "--for", "mjlab").result
    (old, _), (new, _) = at_home("robot.xml"), at_home("new.xml")
    assert (new.names, new.key_ctrl.tolist(), new.actuator_delay.any()) == (old.names, old.key_ctrl.tolist(), False)
    assert new.actuator_gainprm[:2, 0] == pytest.approx([40, 25], rel=0.02)
    assert new.actuator_biasprm[:2, 1] == pytest.approx(-new.actuator_gainprm[:2, 0])
    hip, knee = (json.loads(Path(result["config"]).read_text())["joints"][name] for name in ("fl_hip", "fl_knee"))
    reported = json.loads(saved_twin.read_text())["terms"]
    assert (hip["delay_steps"], Path(hip["twin"]).read_text()) == (2, saved_twin.read_text())
    assert new.joint("fl_hip").armature == pytest.approx(reported["actuator_inertia"]["value"], rel=1e-4)
    low_nm, high_nm = hip["ranges"]["friction_nm"]
    assert (
        low_nm
        <= reported["coulomb"]["low"]
        < reported["coulomb"]["high"]
        <= high_nm
        < 0.03
        < knee["ranges"]["friction_nm"][1]
    )


def test_a_config_that_was_edited_badly_is_refused_with_the_place(apply):
    from acquire.training.groups import groups_of

    config = Path(apply(ROTOR.format(kd=0.1), "--for", "mjx").result["config"])
    text = config.read_text()
    for typed, words in (('"kp_nm_rad": "high", "was":', "joints.knee.kp_nm_rad: "), (', "kp_nm_rad":', "line ")):
        config.write_text(text.replace('"kp_nm_rad":', typed))
        with pytest.raises(acquire.BadInput, match=words):
            groups_of(config)


def test_twins_whose_stations_name_one_part_share_their_spread(apply, saved_twin):
    edit(saved_twin, lambda it: it.update(part="qdd"))
    worn = shutil.copy(saved_twin, saved_twin.with_name("can22.json"))
    edit(worn, lambda it: it["twin"]["terms"].update(coulomb={"torque_nm": 0.03}))
    apply(WALKER, "--joint", f"rl_knee={worn}", "--for", "mjx")
    assert json.loads(Path("new.json").read_text())["joints"]["fl_hip"]["ranges"]["friction_nm"][1] > 0.03


@pytest.mark.parametrize(
    ("old", "new", "more", "words"),
    [
        ("implicitfast", "implicit", (), 'integrator="implicitfast" in place of implicit'),
        ("<option", '<option solver="PGS"', (), "PGS"),
        ("<actuator>", '<actuator><pid joint="fl_hip" kp="1"/>', (), "pid"),
        ("", "", ("--joint", "*_ankle=scorecard/identified/can21.json"), "matches no joint"),
        ("", "", ("--joint", "?*=scorecard/identified/can21.json"), "another --joint takes each"),
    ],
)
def test_what_mjx_lacks_is_refused_and_nothing_is_written(apply, old, new, more, words):
    outcome = apply(WALKER.replace(old, new).partition("<keyframe>")[0] + "</mujoco>", "--for", "mjx", *more)
    assert (outcome.exit, words in outcome.error, list(Path().glob("new*"))) == (2, True, [])


def test_a_model_that_will_not_settle_is_refused_with_changes_that_each_work(apply):
    outcome = apply(text := ROTOR.format(kd=2))
    assert (outcome.exit, Path("new.xml").exists()) == (2, False)
    assert outcome.error.endswith('It settles with --timestep-s 0.002, or with integrator="implicitfast".')
    assert [
        apply(text, "--timestep-s", 0.002).exit,
        apply(text.replace("<option", '<option integrator="implicitfast"')).exit,
    ] == [0, 0]


def test_a_delay_of_whole_steps_never_acts_as_one_more(apply, saved_twin):
    edit(saved_twin, lambda it: it["twin"]["terms"].update(delay={"late_s": 0.004}))
    apply(ROTOR.format(kd=0.1), "--timestep-s", 0.002, "--kp-nm-rad", 0, "--kd-nm-s-rad", 0)
    (model, data), lags = at_home("new.xml"), set()
    for count in range(5000):
        data.ctrl[2] = 1e-6 * count
        lags.add(count - round(1e6 * stepped(model, data, 0.002).qfrc_actuator[0]))
    assert lags == {0, 1, 2}  # The first two are from before anything was sent.


@pytest.mark.parametrize("free", [False, True])
def test_a_urdf_keeps_its_frames_and_its_base_is_fixed_only_with_a_note(apply, free):
    notes = apply(URDF, *["--free-base"] * free, name="robot.urdf").result["notes"]
    model, _ = at_home("new.xml")
    assert ([model.body(name).mass[0] for name in ("base", "imu", "foot")], model.nv) == ([0.3, 0, 0], 1 + 6 * free)
    assert ("--free-base" in " ".join(notes)) is not free


def refuse_all(stored):
    for term in stored["terms"].values():
        term["status"] = "refused"


def contradict(stored):
    seen = {"value": 2.0, "verdict": "contradicted", "implied_output_per_board": 2.0}
    stored["terms"]["camera_ratio"] = stored["terms"]["inertia"] | seen


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (refuse_all, "has no measured term"),
        (contradict, "output_per_board = 2"),
        (lambda it: it["export"]["arm"].update(known=False), "go into your robot's armature"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*The armature")
def test_a_twin_that_would_poison_a_robot_is_refused(apply, saved_twin, change, words):
    edit(saved_twin, change)
    outcome = apply(WALKER)
    assert (outcome.exit, words in outcome.error) == (2, True)
    with pytest.raises(acquire.BadInput, match=words):
        acquire.load_twin(saved_twin).batched(2)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("two_actuators.xml", "torque_p, torque_d"),
        ("attached.xml", 'class "link", and one is attached with an empty prefix'),
        ("cable.xml", "also drives it through a tendon"),
        ("mimic.xml", "also drives it through an equality"),
    ],
)
def test_a_model_from_the_field_gets_its_note(apply, saved_twin, name, words):
    result = apply(field_case(name), joint=f"knee={saved_twin}").result
    assert words in (result["error"] or " ".join(result["notes"]))


@pytest.mark.parametrize("name", ["few_iterations.xml", "long_step.xml"])
def test_a_light_rotor_keeps_its_armature_and_comes_to_rest(apply, saved_twin, name):
    edit(saved_twin, make_light)
    result = apply(field_case(name), "--kp-nm-rad", 4, "--kd-nm-s-rad", 0.04).result
    model, data = at_home("new.xml")
    data.ctrl[::3] = 0.3
    assert np.abs(stepped(model, data, 6).qvel).max() < 0.01
    assert model.dof_armature == pytest.approx([8e-5] * model.nv)
    assert ('iterations="1"' in " ".join(result["notes"])) is (name == "few_iterations.xml")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*taken as rigid")
@pytest.mark.parametrize("is_light", [False, True])
def test_twelve_hooks_hold_the_dog_up_and_at_rest(apply, saved_twin, is_light):
    edit(saved_twin, make_light if is_light else len)
    joints = apply(rig_module("robots").drawn("dog")).result["joints"]
    (model, data), twin = at_home("new.xml"), acquire.load_twin(saved_twin)
    stepped(model, data, 4, [twin.hook(model, joint["joint"]) for joint in joints])
    assert (data.time > 3.9, data.qpos[2] > 0.27, np.abs(data.qvel).max() < 0.01) == (True, True, True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*taken as rigid")
@pytest.mark.parametrize("status", ["refused", "measured"])
def test_dogs_with_draws_of_a_light_motor_behind_a_soft_gear_all_come_to_rest(apply, saved_twin, status):
    import mujoco

    from acquire.training.groups import groups_of

    def doubtful_gear(stored):
        stiffness = {"value": 111.0, "low": -1000.0, "high": 1200.0, "status": status}
        stored["terms"]["gear_stiffness"] = stored["terms"]["inertia"] | stiffness
        stored["terms"]["inertia"] |= {"value": 8e-5, "low": 4e-5, "high": 12e-5}
        stored["twin"]["covariance"] = {}

    edit(saved_twin, make_light), edit(saved_twin, doubtful_gear)
    apply(rig_module("robots").drawn("dog"), "--for", "mjx")
    (group,), (model, _) = groups_of("new.json"), at_home("new.xml")
    batch = group.batched(12, list(group.joints), "numpy", model.opt.timestep, 0)
    model.dof_frictionloss, model.dof_damping, model.actuator_gainprm, model.actuator_biasprm = 0, 0, 0, 0
    dogs, state = [at_home("new.xml")[1] for _ in range(12)], batch.start()
    for _ in range(1600):
        motion = np.array([(dog.qpos[7:], dog.qvel[6:]) for dog in dogs])
        torques_nm, state = batch.step(state, model.key_ctrl[0], motion[:, 0], motion[:, 1])
        for dog, own_nm in zip(dogs, torques_nm, strict=True):
            dog.qfrc_applied[6:] = own_nm
            mujoco.mj_step(model, dog)
    assert [(dog.time > 3.9, dog.qpos[2] > 0.26, np.abs(dog.qvel).max() < 0.1) for dog in dogs] == [(True,) * 3] * 12


def test_a_cap_that_the_models_own_range_undercuts_is_not_claimed_and_a_former_config_goes(apply):
    motor = ROTOR.format(kd=0).replace(
        '<position joint="knee" kp="30" kv="0"/>', '<motor joint="knee" gear="5" ctrlrange="-1 1"/>'
    )
    result = apply(motor, "--for", "mjlab", "--cap-nm", 10).result
    assert (
        result["joints"][0]["after"]["cap_nm"],
        json.loads(Path("new.json").read_text())["joints"]["knee"]["cap_nm"],
    ) == (5, 5)
    assert ["own limit of 5" in " ".join(result["notes"]), "takes only torques" in " ".join(result["notes"])] == [
        True,
        True,
    ]
    assert (apply(motor).exit, list(Path().glob("new*/*")), Path("new.json").exists()) == (0, [], False)
