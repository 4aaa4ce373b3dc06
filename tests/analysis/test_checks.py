"""The datasheet, and the checks that every motor gets."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from acquire.plan.station import Datasheet
from tests.support.bench import station
from tests.support.camera import the_camera

FORMAT_1 = Path(__file__).parents[1] / "evidence/format1"


def verdicts(sheet, **measured):
    """On CAN 14: 10:1, with a cap of 1 N·m, and here a Kt of 0.06 N·m/A."""
    from acquire.scorecard.datasheet import compared_with_datasheet
    from acquire.uncertainty.estimate import TermSpec

    spec, names = TermSpec("", "", ""), ("camera_ratio", "torque_scale", "actuator_inertia", "backlash")
    terms = {name: spec.between(*measured[name]) if name in measured else spec.not_run("") for name in names}
    found = compared_with_datasheet(dataclasses.replace(station(14), datasheet=Datasheet(**sheet)), terms, 0.06)
    return [each.verdict for each in found]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sheet", "measured", "verdict"),
    [
        ({"ratio": 10}, {}, "not_run"),
        ({"ratio": 6}, {}, "disagrees"),
        ({"ratio": 10}, {"camera_ratio": (1.25, 1.24, 1.26)}, "disagrees"),
        ({"ratio": 8}, {"camera_ratio": (1.25, 1.24, 1.26)}, "agrees"),
        ({"ratio": 10}, {"camera_ratio": (1.0, 0.9, 1.1)}, "undecided"),
        ({"peak_torque_nm": 1.2}, {}, "not_run"),
        ({"peak_torque_nm": 0.8}, {}, "disagrees"),
        ({"peak_torque_nm": 1.2}, {"torque_scale": (1.0, 0.9, 1.1)}, "agrees"),
        ({"peak_torque_nm": 1.2}, {"torque_scale": (1.36, 1.3, 1.4)}, "disagrees"),
        ({"torque_constant_nm_a": 0.62}, {}, "agrees"),
        ({"torque_constant_nm_a": 0.62}, {"torque_scale": (0.7, 0.68, 0.72)}, "disagrees"),
        ({"rotor_inertia_kg_m2": 1e-6}, {}, "not_run"),
        ({"rotor_inertia_kg_m2": 1e-6}, {"actuator_inertia": (1.1e-4, 1e-4, 1.2e-4)}, "agrees"),
        ({"rotor_inertia_kg_m2": 1e-4}, {"actuator_inertia": (1.1e-4, 1e-4, 1.2e-4)}, "disagrees"),
        ({"backlash_rad": 0.004}, {"backlash": (0.001, 0.0005, 0.0015)}, "agrees"),
        ({"backlash_rad": 0.004}, {"backlash": (0.006, 0.005, 0.007)}, "disagrees"),
    ],
)
def test_a_measurement_against_the_datasheet(sheet, measured, verdict):
    assert verdicts(sheet, **measured) == [verdict]


@pytest.mark.slow
def test_a_datasheet_added_after_the_runs_and_a_damaged_file_each_become_the_next_step(bench):
    shutil.copytree(FORMAT_1, "evidence")
    bench.station(1, datasheet={"ratio": 6.0})
    next(Path("evidence").glob("can14*.npz")).write_bytes(b"cut short")
    geared, damaged = bench.acquire("scorecard", "--evidence", "evidence").result["stations"]
    assert (geared["next_step"]["check"], damaged["next_step"]["check"]) == ("datasheet", "evidence_whole")
    assert "ratio is 6, and here it is 10.0" in geared["next_step"]["finding"]
    assert list(geared["checks"]) == list(damaged["checks"])
    assert (geared["checks"]["evidence_whole"]["status"], geared["part"]) == ("passed", "GIM4305-10")
    assert (geared["board"]["kv_rpm_v"], geared["board"]["current_loop_hz"]) == (130, 200)
    assert json.loads(Path("scorecard/scorecard.json").read_text())["stations"][0]["checks"] == geared["checks"]


@pytest.mark.slow
def test_a_damaged_film_fails_its_motors_evidence_and_no_training_run_is_said_first(bench):
    with the_camera():
        bench.tape("--rate-hz", 100, "--camera", "--out", "evidence", can_id=1)
    bench.tape("--rate-hz", 100, "--out", "evidence")
    filmed = bench.acquire("scorecard", "--evidence", "evidence").result["stations"][0]
    assert (filmed["next_step"]["state"], "no training run" in filmed["next_step"]["finding"]) == ("incomplete", True)
    next(Path("evidence").glob("can1_*.camera.npz")).write_bytes(b"cut short")
    filmed, other = bench.acquire("scorecard", "--evidence", "evidence").result["stations"]
    assert [each["checks"]["evidence_whole"]["status"] for each in (filmed, other)] == ["failed", "passed"]
