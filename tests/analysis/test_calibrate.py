"""`acquire calibrate`, on two legs whose truth is known."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import acquire
from tests.support.camera import require_libraries
from tests.support.foreign import write_pace, write_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def legs():
    require_libraries("mujoco, numba, scipy, jinja2")
    from tests.support import whole_robot

    return whole_robot


@pytest.fixture(scope="module")
def log(legs):
    return legs.logged(20)


@pytest.fixture
def calibrate(bench, legs, log):
    def run(*more, columns=log, model=legs.AS_DRAWN, gains=legs.GAINS, **form):
        Path("robot.xml").write_text(model)
        return bench.acquire("calibrate", "robot.xml", write_table(Path("log.csv"), columns, **form), *gains, *more)

    return run


def changed(log, joint, change):
    return {name: change(line) if name.startswith(joint) else line for name, line in log.items()}


def test_the_truth_is_found_the_worn_knee_named_and_nothing_else_changed(calibrate, legs):
    import mujoco

    outcome = calibrate("--total-mass-kg", 6.3)
    found = outcome.result
    assert (outcome.exit, found["odd_joints"], "right_knee stands out" in outcome.screen) == (0, ["right_knee"], True)
    assert found["held_out"]["corrected"]["rms_mrad"] < found["held_out"]["drawn"]["rms_mrad"] / 8
    assert found["delay"]["low"] < legs.DELAY_S < found["delay"]["high"]
    terms = [
        (joint["terms"][name], truths[at])
        for name, truths in legs.TRUE.items()
        for at, joint in enumerate(found["joints"])
    ]
    masses_kg = [3.0 + 6.3 - 3.0 - legs.MASS_FACTORS @ [0.8, 0.5, 0.8, 0.5], *legs.MASS_FACTORS * [0.8, 0.5, 0.8, 0.5]]
    terms += zip((link["terms"]["mass"] for link in found["links"]), masses_kg, strict=True)
    assert sum(not term["low"] <= truth <= term["high"] for term, truth in terms) <= 3  # Of 25, at 95%.
    assert {joint["terms"]["friction"]["status"] for joint in found["joints"]} == {"measured"}
    assert found["joints"][1]["terms"]["bias"]["confused_with"] == {"figure": "centre", "of": "the link left_shin"}

    was, now = (mujoco.MjModel.from_xml_path(path) for path in ("robot.xml", "calibrated/robot.xml"))
    assert (was.names, Path("robot.xml").read_text()) == (now.names, legs.AS_DRAWN)
    for kept in (
        "key_qpos",
        "key_ctrl",
        "jnt_range",
        "actuator_gainprm",
        "actuator_biasprm",
        "actuator_forcerange",
        "body_pos",
    ):
        assert getattr(now, kept) == pytest.approx(getattr(was, kept), abs=1e-5), kept
    assert now.body_mass.sum() == pytest.approx(6.3, abs=0.03)
    assert now.qpos0[7:] == pytest.approx([joint["written"]["bias"] for joint in found["joints"]], abs=1e-5)
    page = Path("calibrated/report.html").read_text()
    assert ("right_knee stands out" in page, page.count("<img")) == (True, 4)

    # The written model, with nothing but targets, on a motion that no log holds.
    t_s = np.arange(0, 4, 0.01)
    targets_rad = np.array([0.5, -1.1, 0.5, -1.1]) + 0.2 * np.sin(np.outer(t_s, [9.0, 13.0, 4.0, 7.0]))
    real_rad, misses_mrad = legs.true_run(t_s, targets_rad, seed=1)[0], []
    for path in ("robot.xml", "calibrated/robot.xml"):
        data = mujoco.MjData(model := legs.hoisted(Path(path).read_text()).compile())
        data.qpos, angles_rad = targets_rad[0], []
        for data.ctrl in targets_rad:
            angles_rad.append(data.qpos.copy())
            mujoco.mj_step(model, data, 5)
        misses_mrad.append(1e3 * np.sqrt(np.mean((angles_rad - real_rad)[100:] ** 2)))
    assert misses_mrad[1] < min(1.5, misses_mrad[0] / 8)


def test_its_twins_are_applied_loaded_and_started_from(bench, calibrate, legs, log):
    first = calibrate().result["joints"][3]
    path = f"calibrated/{first['twin']}"
    (applied,) = bench.acquire("apply", "robot.xml", "--joint", f"right_knee={path}", "--out", "one.xml").result[
        "joints"
    ]
    assert (applied["armature_kg_m2"], applied["kp_nm_rad"]) == (pytest.approx(first["written"]["armature"]), legs.KP)
    with warnings.catch_warnings(action="ignore"):
        twin, t_s = acquire.load_twin(path), np.arange(0, 2, 0.005)
        lag_rad = 0.5 * t_s[-1] - twin.simulate(t_s, 0.5 * t_s).position_rad[-1]
    assert lag_rad == pytest.approx((0.4 + 0.5 * (legs.KD + 0.08)) / legs.KP + 0.5 * legs.DELAY_S, rel=0.15)

    # A knee that is never moved keeps what it starts from.
    targets_rad = np.column_stack([log[f"{joint}_target_rad"] for joint in legs.JOINTS])[:800]
    targets_rad[:, 2:] = 0.0, -0.3
    angles_rad = legs.true_run(log["time_s"][:800], targets_rad)[0]
    still = {"time_s": log["time_s"][:800]}
    for at, joint in enumerate(legs.JOINTS):
        still |= {f"{joint}_cmd": targets_rad[:, at], joint: angles_rad[:, at]}
    again = calibrate("--twin", f"right_k*={path}", "--out", "again", columns=still).result["joints"]
    assert again[3]["written"]["armature"] == pytest.approx(first["written"]["armature"], rel=0.1)
    assert (again[2]["written"]["armature"], again[2]["terms"]["armature"]["status"]) == (
        pytest.approx(0.008, rel=0.3),
        "refused",
    )


def test_every_form_of_a_log_gives_the_same_model(bench, calibrate, legs, log):
    log = {name: line[:1000] for name, line in log.items() if "torque" not in name}
    clean = calibrate(columns=log).result
    juggled = {"__time": log["time_s"] + 1.7e9, "/imu/roll": log["time_s"]}
    in_degrees = {"": np.arange(1000), "Time (ms)": 1e3 * log["time_s"]}
    for joint in legs.JOINTS:
        angle_rad, target_rad = log[f"{joint}_position_rad"], log[f"{joint}_target_rad"]
        juggled |= {f"/joint_states/{joint}/position": angle_rad, f"/command/{joint}/position": target_rad}
        sign, words = -1 if joint == "left_knee" else 1, joint.replace("_", " ").title()
        in_degrees |= {
            f"{words} q (deg)": sign * np.degrees(angle_rad),
            f"{words} q_des (deg)": sign * np.degrees(target_rad),
        }
    order = legs.JOINTS[::-1]
    tensors = {
        key: np.column_stack([log[f"{joint}_{what}_rad"] for joint in order])
        for key, what in (("dof_pos", "position"), ("des_dof_pos", "target"))
    }
    write_pace(Path("log.pt"), {"time": log["time_s"]} | tensors)
    outcomes = [
        calibrate(columns=juggled, gains=("--kp-nm-rad", "1,*_hip=25,*knee=25", "--kd-nm-s-rad", "0.6,0.6,0.6,0.6")),
        calibrate("--reversed", "left_knee", columns=in_degrees, separator=";", decimal=","),
        bench.acquire("calibrate", "robot.xml", "log.pt", *legs.GAINS, "--joints", ",".join(order)),
    ]
    assert "match no joint of the model, and were not read: '/imu/roll'" in outcomes[0].screen
    for outcome in outcomes:
        assert outcome.exit == 0, outcome.error
        for joint, expected in zip(outcome.result["joints"], clean["joints"], strict=True):
            assert joint["written"] == pytest.approx(expected["written"], rel=0.05, abs=0.002)


@pytest.mark.parametrize(
    ("change", "more", "words"),
    [
        (
            lambda log: {name.replace("left_knee", "left_kne"): line for name, line in log.items()},
            (),
            "no position of left_knee. These columns match no joint: 'left_kne_target_rad'",
        ),
        (
            lambda log: {name: line for name, line in log.items() if name != "right_hip_target_rad"},
            (),
            "no target of right_hip",
        ),
        (lambda log: changed(log, "left_knee", np.negative), (), "--reversed left_knee"),
        (lambda log: changed(log, "right", np.degrees), (), "seem to be degrees"),
        (lambda log: changed(log, "left_hip", lambda line: line + 2), (), "from the model's zero"),
        (lambda log: log | {"left_hip_pos": log["time_s"]}, (), "give the same thing"),
        (lambda log: {name: line[:80] for name, line in log.items()}, (), "Log 10 s or more"),
        (dict, ("--held-out", "log.csv"), "is no test"),
        (dict, ("--kp-nm-rad", "*_elbow=3"), "*_elbow matches no joint"),
        (dict, ("--kp-nm-rad", "right_hip=50"), "right_hip follows 0.5"),
        (dict, ("--kp-nm-rad", "3"), "2 values for 4 joints"),
        (dict, ("--total-mass-kg", 5600), "the drawing weighs 5.6 kg"),
        (dict, ("--out", "."), "is an input"),
        (dict, ("--seconds", 20), "does nothing without --plan"),
    ],
)
def test_what_cannot_be_fitted_is_named(calibrate, log, change, more, words):
    outcome = calibrate(*more, columns=change(log))
    assert (outcome.exit, words in outcome.error, Path("calibrated").exists()) == (2, True, False), outcome.error


def test_a_model_or_headings_that_would_mislead_are_refused(calibrate, legs, log):
    tendon = '<tendon><fixed damping="0.3"><joint joint="left_knee" coef="1"/></fixed></tendon><actuator>'
    assert "acts on left_knee" in calibrate(model=legs.AS_DRAWN.replace("<actuator>", tendon)).error
    numbered, columns = legs.AS_DRAWN, {"time_s": log["time_s"], "q0": log["time_s"]}
    for number, joint in enumerate(legs.JOINTS, 1):
        numbered = numbered.replace(joint, f"joint{number}")
        columns |= {f"q{number}": log[f"{joint}_position_rad"], f"q_des{number}": log[f"{joint}_target_rad"]}
    assert "may count from 0" in calibrate(model=numbered, columns=columns).error


def test_doubled_gains_with_no_torque_to_check_them_measure_no_mass(calibrate, log):
    columns = {name: line for name, line in log.items() if "torque" not in name}
    outcome = calibrate(columns=columns, gains=("--kp-nm-rad", 50, "--kd-nm-s-rad", 1.2))
    assert "as if the gains were wrong" in outcome.screen
    assert {link["terms"]["mass"]["status"] for link in outcome.result["links"]} == {"refused"}


def test_a_plan_for_a_fixed_arm_keeps_off_its_floor_and_its_limits(bench, legs):
    Path("arm.xml").write_text("""<mujoco><worldbody><geom type="plane" size="1 1 0.1"/>
      <body pos="2 2 1"><freejoint/><geom size="0.05"/></body>
      <body pos="0 0 0.2"><geom size="0.02"/><body><joint name="lift" axis="0 1 0" range="5 90"/>
      <geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.01"/></body></body></worldbody></mujoco>""")
    (joint,) = bench.acquire("calibrate", "arm.xml", "--plan", "motion.csv", "--seconds", 10).result["joints"]
    assert np.radians(13) < joint["least_rad"] < joint["most_rad"] < np.arcsin(0.2 / 0.4)


def test_a_reversed_sign_shows_in_the_torques_where_no_range_shows_it(calibrate, legs, log):
    unlimited = re.sub(r' range="[^"]*"', "", legs.AS_DRAWN)
    for joint in ("left_hip", "right_knee"):
        assert f"--reversed {joint}, or" in calibrate(columns=changed(log, joint, np.negative), model=unlimited).error


def test_a_correction_that_does_not_beat_the_drawing_is_not_offered(calibrate, legs, log):
    import mujoco

    data = mujoco.MjData(model := legs.hoisted(legs.AS_DRAWN).compile())
    targets_rad, angles_rad = np.column_stack([log[f"{joint}_target_rad"] for joint in legs.JOINTS])[:600], []
    data.qpos = targets_rad[0]
    for data.ctrl in targets_rad:
        angles_rad.append(data.qpos.copy())
        mujoco.mj_step(model, data, 5)
    drawn = {name: line[:600] for name, line in log.items() if "target" in name or "time" in name}
    write_table(Path("drawn.csv"), drawn | dict(zip(legs.JOINTS, np.transpose(angles_rad), strict=True)))
    assert calibrate(columns={name: line[:600] for name, line in log.items()}).exit == 0
    outcome = calibrate("--held-out", "drawn.csv")
    assert Path("calibrated/kept/1/robot.xml").exists()
    assert (outcome.exit, "does not beat the drawing" in outcome.error) == (1, True), outcome.error
    assert sorted(path.name for path in Path("calibrated").glob("[!.]*.*")) == ["calibration.json", "report.html"]
    assert json.loads(Path("calibrated/calibration.json").read_text())["model"] is None


URDF = """<robot name="leg"><link name="pelvis"><inertial><mass value="1"/>
<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<link name="thigh"><inertial><origin xyz="0 0 -0.11"/><mass value="0.8"/>
<inertia ixx="0.004" iyy="0.004" izz="0.0002" ixy="0" ixz="0" iyz="0"/></inertial></link>
<link name="shin"><inertial><origin xyz="0 0 -0.1"/><mass value="0.4"/>
<inertia ixx="0.002" iyy="0.002" izz="0.0001" ixy="0" ixz="0" iyz="0"/></inertial></link>
<link name="foot"><inertial><mass value="0.1"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/>
</inertial></link>
<joint name="left_hip_joint" type="continuous"><parent link="pelvis"/><child link="thigh"/><axis xyz="0 1 0"/></joint>
<joint name="left_knee_joint" type="continuous"><parent link="thigh"/><child link="shin"/><origin xyz="0 0 -0.22"/>
<axis xyz="0 1 0"/></joint>
<joint name="ankle" type="fixed"><parent link="shin"/><child link="foot"/><origin xyz="0 0 -0.24"/></joint></robot>"""


def test_a_urdf_and_a_locked_leg(bench, calibrate, legs):
    locked = calibrate("--locked", "right_*")
    Path("leg.urdf").write_text(URDF)
    from_urdf = bench.acquire("calibrate", "leg.urdf", "log.csv", *legs.GAINS, "--total-mass-kg", 2.6, "--out", "urdf")
    for outcome in (locked, from_urdf):
        assert (outcome.exit, outcome.result["held_out"]["corrected"]["rms_mrad"] < 5) == (0, True), outcome.error
        assert [joint["written"]["friction"] for joint in outcome.result["joints"]] == pytest.approx(
            [0.24, 0.21], rel=0.2
        )
    masses_kg = {link["link"]: link["terms"]["mass"]["value"] for link in from_urdf.result["links"]}
    assert (masses_kg["thigh"], sum(masses_kg.values())) == (
        pytest.approx(0.88, rel=0.25),
        pytest.approx(2.6, abs=0.02),
    )
    assert "your own loop must delay" in from_urdf.screen


def test_a_plan_keeps_to_the_ranges_the_speed_and_the_cap_and_clear_of_other_links(bench, legs):
    import mujoco

    bar = '<geom type="box" pos="-0.2 0.09 -0.1" size="0.02 0.03 0.02"/>'
    Path("robot.xml").write_text(
        legs.AS_DRAWN.replace('mass="3"/>', f'mass="3"/><body name="bar">{bar}</body>').replace(
            'pos="-0.2 0.09 -0.1"', 'pos="0.17 0.09 -0.36"'
        )
    )
    flags = ("--plan", "motion.csv", "--seconds", 20, "--speed-rad-s", 2, "--cap-nm", 5)
    assert bench.acquire("calibrate", "robot.xml", *flags).exit == 0
    table = np.loadtxt("motion.csv", delimiter=",", skiprows=1)
    t_s, angles_rad = table[:, 0], table[:, 1:]
    speeds_rad_s = np.gradient(angles_rad, t_s, axis=0)
    data = mujoco.MjData(model := legs.hoisted(Path("robot.xml").read_text()).compile())
    for data.qpos, data.qvel, data.qacc in zip(
        angles_rad, speeds_rad_s, np.gradient(speeds_rad_s, t_s, axis=0), strict=True
    ):
        mujoco.mj_inverse(model, data)
        assert (data.nefc, np.abs(data.qfrc_inverse).max() < 5) == (0, True)  # No contact, and no limit.
    assert 1.0 < np.abs(speeds_rad_s).max() <= 2
    assert np.abs(np.corrcoef(speeds_rad_s.T) - np.eye(4)).max() < 0.3
    assert np.ptp(angles_rad[:, 0]) < 0.9 * np.ptp(angles_rad[:, 2])  # The bar is in the left leg's way.
    assert angles_rad[[0, -1]] == pytest.approx(np.tile([0.5, -1.1], (2, 2)))
    assert "of its cap" in bench.acquire("calibrate", "robot.xml", *flags[:4], "--cap-nm", 0.5).error
    Path("motion.csv").write_text("mine")
    assert (bench.acquire("calibrate", "robot.xml", *flags).exit, Path("motion.csv").read_text()) == (2, "mine")


def test_a_plan_plays_on_our_bench_and_its_evidence_is_calibrated(bench, legs):
    from tests.support import leg

    leg.write_leg(folder := Path("leg"))
    model = folder / "stations/leg.xml"
    plan = ("--plan", "motion.csv", "--relative", "--seconds", 12, "--cap-nm", 4, "--speed-rad-s", 2)
    assert bench.acquire("calibrate", model, *plan).exit == 0
    with leg.coupled(seed=1):
        leg.run_on_the_leg(
            folder, "tape", "--can-id", 11, "--also", "12,13", "--file", "motion.csv", "--out", "evidence"
        )
    outcome = bench.acquire("calibrate", model, "evidence", "--stations", folder / "stations")
    assert (outcome.exit, outcome.result["simulated"]) == (0, True), outcome.error
    assert [joint["written"]["friction"] for joint in outcome.result["joints"]] == pytest.approx(
        leg.FRICTIONS_NM, rel=0.25
    )


def test_a_run_in_which_links_would_collide_is_refused(bench, legs):
    from tests.support import leg

    leg.write_leg(folder := Path("leg"))
    post = '<body name="post" pos="0.15 0 -0.35"><geom type="box" size="0.02 0.05 0.05"/></body></worldbody>'
    (folder / "stations/leg.xml").write_text(leg.AS_DRAWN.replace("</worldbody>", post))
    flags = (
        "--can-id",
        11,
        "--also",
        "12,13",
        "--dry-run",
        "--fast",
        "--countdown",
        0,
        "--stations",
        folder / "stations",
    )
    outcome = bench.acquire("tape", *flags, "--file", folder / "gait.csv", "--cycles", 1)
    assert (outcome.exit, "hits post" in outcome.error) == (3, True), outcome.error
    assert bench.acquire("sine", *flags, "--amplitude-rad", 0.03, "--cycles", 1).exit == 0


def test_one_joint_of_such_a_table_is_imported_with_a_pointer(bench, log):
    columns = ("--position-column", "left_hip_position_rad", "--command-column", "left_hip_target_rad")
    gains = ("--kp-nm-rad", 25, "--kd-nm-s-rad", 0.6)
    outcome = bench.acquire(
        "import", write_table(Path("log.csv"), log), *columns, *gains, "--name", "hip", "--out", "logs"
    )
    assert (len(outcome.records[0]["moved_with"]), "acquire calibrate" in outcome.screen) == (3, True)
