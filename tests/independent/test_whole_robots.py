"""`acquire calibrate` on robots that others made up or recorded."""

import pytest

from tests.benchmarks.calibrate import calibrated
from tests.support.camera import require_libraries
from tests.support.hard_plants import rig_module

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def analysis():
    require_libraries("mujoco, numba, scipy, jinja2")


@pytest.mark.parametrize("name", ["dog", "arm"])
def test_it_is_as_good_as_a_plain_model_can_be_and_the_worn_joint_is_named(tmp_path, name):
    found, robots = calibrated(name, tmp_path)[0], rig_module("robots")
    assert found["odd_joints"] == [list(robots.joints(name))[robots.truth(name)["coulomb"].argmax()]]
    for kind, mrad in robots.judge(name, tmp_path / "out/robot.xml").items():
        assert mrad["model"] < (0.65 * mrad["drawn"] if kind == "stand" else 1.2 * mrad["best_plain"]), kind


def test_a_real_quadruped_is_predicted_with_plausible_armatures(tmp_path):
    found = calibrated("go2", tmp_path)[0]
    assert found["held_out"]["corrected"]["mae_mrad"] < 4.5
    assert all(0.002 < joint["written"]["armature"] < 0.04 for joint in found["joints"])
