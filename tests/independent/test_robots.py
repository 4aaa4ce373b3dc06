"""Twins of plants that we did not write, in a robot of three joints that plain MuJoCo steps."""

from statistics import median

import pytest

import acquire
from tests.support import SHARED, require
from tests.support.batched import simulated_errors_mrad
from tests.support.camera import require_libraries
from tests.support.training import BATCHED, run_in


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seed"), [("can31", 3), ("can31", 7), ("sticky", 3)])
def test_the_robot_is_as_good_as_apply_says(tmp_path, name, seed):
    require_libraries("cv2, mujoco, numba, scipy, jinja2")
    require(SHARED.is_dir(), "set ACQUIRE_SHARED to the folder of the independent rig")
    from tests.support.robots import judged, take

    true_kg_m2, load = take(name, tmp_path / name, seed)
    found = judged(tmp_path / name, load)
    assert found["plain"] == pytest.approx(found["stated"], rel=0.15)
    assert "asymmetry" not in acquire.load_twin(next(tmp_path.glob("*/scorecard/identified/*"))).terms
    assert found["actuator_inertia"]["low"] <= true_kg_m2 <= found["actuator_inertia"]["high"]
    if seed != 3:  # The other seed is for the fit, which must not trade gravity for friction.
        return
    assert found["hooked"] < 1.1 * found["plain"]  # On a plant that plain MuJoCo suits, the two are level.
    assert found["hooked"] <= 1.3 * found["full"]
    (path,) = tmp_path.glob("*/scorecard/identified/*")
    assert median(run_in("mjx", BATCHED, "jax", path)) <= 1.1 * median(simulated_errors_mrad(path))
    assert found["bracketed"] >= 0.85
    assert found["widths"] <= 3
