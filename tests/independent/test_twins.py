"""Twins of plants whose physics we did not write, held against the truth by the rig's own judge."""

import pytest

import acquire
from tests.support.camera import require_libraries
from tests.support.deployment import terms_of
from tests.support.hard_plants import in_virtual_time, rig_module


@pytest.mark.slow
@pytest.mark.parametrize("name", ["can14", "cogger", "belt"])  # Other tests fit the others.
def test_the_twin_is_about_as_good_as_the_true_plant(bench, tmp_path, name):
    require_libraries("cv2, mujoco, numba, scipy, jinja2")
    folder = tmp_path / name
    with in_virtual_time(name, folder, seed=11) as options:
        acquire.campaign("characterise", out=folder / "evidence", **options)
    outcome = bench.acquire("scorecard", "--evidence", folder / "evidence", "--out", folder / "scorecard")
    (card,), terms = outcome.result["stations"], terms_of(folder)
    assert (card["next_step"]["state"] != "ready", "acquire identify" in card["checks"]["range"]["remedy"]) == (
        True,
        True,
    )
    assert "measured" not in {terms[name]["status"] for name in ("saturation", "supply_resistance", "winding_rth")}
    judge = rig_module("judge")
    median, worst, covers = judge.judge(folder)
    assert median <= 1.25
    assert worst <= 2
    truth = judge.truth(name)
    assert [term for term in covers if not 0 < truth[term] < float("inf")] == []
    assert {"coulomb", "inertia"} <= set(covers)
    # The benchmark counts the intervals of all six plants. Here, one that is honest may miss.
    assert sum(not each for each in covers.values()) <= 1
