"""Plants with effects that no term describes, and a board whose power is cycled."""

import json
import math

import numpy as np
import pytest

import acquire
from tests.support.camera import require_libraries
from tests.support.hard_plants import in_virtual_time, rig_module

pytestmark = pytest.mark.slow


def scored(bench, folder):
    assert bench.acquire("scorecard", "--evidence", folder / "evidence", "--out", folder / "scorecard").exit == 0
    return json.loads((folder / "scorecard/scorecard.json").read_text())["stations"][0]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", ["fourbar", "strainwave"])
def test_a_linkage_and_a_strain_wave_gear_hold_when_deployed(bench, tmp_path, name):
    """With no residual and no transmission error, their medians are 5.8 and 1.3, and their worst 8.4 and 2.6."""
    require_libraries("mujoco, numba, scipy, jinja2")
    with in_virtual_time(name, tmp_path / name) as options:
        acquire.campaign("characterise", out=tmp_path / name / "evidence", **options)
    station = scored(bench, tmp_path / name)
    ratios = [figures["ratio"] for figures in rig_module("deploy").deploy(tmp_path / name).values()]
    assert (np.median(ratios) <= 1.5, max(ratios) <= {"fourbar": 4.5, "strainwave": 2.5}[name]) == (True, True), ratios
    assert list(rig_module("judge").judge(tmp_path / name)[2].values()).count(False) <= 1
    assert (station["objection"], bool(station["models"]["residual"]["reason"])) == (None, name == "strainwave")


def test_a_geared_board_that_wakes_a_rotor_turn_away_gives_the_same_gravity(bench, tmp_path):
    require_libraries("mujoco, numba, scipy, jinja2")
    plant, folder = rig_module("plants").physics("planetary"), tmp_path / "planetary"
    turn_rad = math.tau * plant["ratio"]
    for seed, home_rad in ((1, plant["home"] - turn_rad), (2, plant["home"])):
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(rig_module("plants").PLANTS["planetary"]["plant"], "home", home_rad)
            with in_virtual_time("planetary", folder, seed) as options:
                for kind, more in (("gravity", {}), ("multisine", {"role": "train", "seed": seed})):
                    acquire.run(kind, out=folder / f"evidence/{seed}", **options, **more)
    notes = " ".join(scored(bench, folder)["notes"])
    assert f"{turn_rad:+.3f} rad is added" in notes
    terms = json.loads((folder / "scorecard/identified/can14.json").read_text())["terms"]
    assert terms["gravity_bottom"]["value"] == pytest.approx(plant["home"], abs=0.06)
