"""Twins that were found joint by joint, on a leg whose joints pull on each other."""

import json
from pathlib import Path

import pytest

from tests.support.browser import read_on_a_phone
from tests.support.camera import require_libraries

TRAINING = """role = "train"
[[step]]
kind = "multisine"
duration_s = 12
[[step]]
kind = "multisine"
seed = 2
duration_s = 12
speed_share = 0.25
rests = 3
[[step]]
kind = "chirp"
f0_hz = 1
duration_s = 8
"""


@pytest.mark.slow
def test_they_predict_an_unseen_gait_within_twice_its_floor(bench, few_terms):
    require_libraries("cv2, mujoco, numba, scipy, jinja2, vl_convert")
    from tests.support import leg

    leg.write_leg(folder := Path("leg"))
    Path("training.toml").write_text(TRAINING)
    with leg.coupled(seed=1):
        joints = ["--can-id", "11,12,13", "--hold", "11,12,13", "--out", folder / "evidence"]
        leg.run_on_the_leg(folder, "campaign", "training.toml", *joints)
        leg.walk(folder)
    (test,) = bench.acquire("scorecard", "--evidence", folder / "evidence", "--stations", "leg/stations").result[
        "limbs"
    ]
    assert [joint["joint"] for joint in test["joints"]] == ["hip", "knee", "ankle"]
    for joint, armature_kg_m2 in zip(test["joints"], leg.ARMATURES_KG_M2, strict=True):
        assert joint["twin_error_mrad"] < min(2 * joint["floor_mrad"], joint["drawn_error_mrad"] / 3), joint
        found = json.loads(Path(f"scorecard/identified/can{joint['can_id']}.json").read_text())
        assert found["terms"]["actuator_inertia"]["value"] == pytest.approx(armature_kg_m2, rel=0.3)
        assert "taken to be" not in " ".join(found["notes"])
        assert len(found["runs"]) == 3  # The gait taught it nothing.
    assert "with the twins, mrad" in read_on_a_phone("scorecard/report.html")["overview"].partition("The whole limb")[2]
