"""Twins at their limits, on plants whose physics we did not write."""

import json
import warnings

import numpy as np
import pytest

import acquire
from tests.support.camera import require_libraries
from tests.support.deployment import terms_of, trot, true_peak_c
from tests.support.hard_plants import in_virtual_time, rig_module

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def deployed(folder):
    with warnings.catch_warnings(action="ignore"):
        return [figures["ratio"] for figures in rig_module("deploy").deploy(folder).values()]


def test_identify_takes_a_hot_motor_with_no_thermistor_to_its_limits_and_duty_foretells_its_heat(
    bench, tmp_path, monkeypatch
):
    require_libraries("cv2, mujoco, numba, scipy, jinja2")
    monkeypatch.setitem(rig_module("plants").PLANTS["hot"]["plant"], "thermistor", False)
    with in_virtual_time("hot", folder := tmp_path / "hot", seed=11) as options:
        flags = "--dry-run", "--fast", "--countdown", 0, "--stations", options["stations"], "--max-minutes", 7
        exit_code, screen = bench.text("identify", "--can-id", 14, "--out", folder, *flags)
    assert exit_code == 0, screen
    (card,), terms = json.loads((folder / "scorecard/scorecard.json").read_text())["stations"], terms_of(folder)
    ratios, covers = deployed(folder), rig_module("judge").judge(folder)[2]
    assert (np.median(ratios) <= 1.3, max(ratios) <= 2.5, true_peak_c(folder) < 90) == (True, True, True)
    assert (card["checks"]["range"]["status"], {"policy", "at_limits"} <= set(card["classes"])) == ("passed", True)
    assert (card["shown_to_hold"]["kp_nm_rad"][1], np.mean([*covers.values()]) >= 0.85) == (pytest.approx(70), True)
    assert (terms["saturation"]["status"], terms["winding_rth"]["value"]) == ("measured", pytest.approx(3.0, rel=0.25))
    commands, _, rise_k = trot(folder, 5)
    outcome = bench.acquire("duty", folder / "scorecard/identified/can14.json", commands, "--minutes", 5)
    assert outcome.result["joints"][0]["rise_k"]["value"] == pytest.approx(rise_k, rel=0.15)


def test_the_campaign_finds_the_envelope_of_a_starved_motor_and_no_heat_where_there_is_none(bench, tmp_path):
    require_libraries("cv2, mujoco, numba, scipy, jinja2")
    with in_virtual_time("starved", folder := tmp_path / "starved", seed=11) as options:
        acquire.campaign("limits", out=folder / "evidence", **options)
    assert bench.acquire("scorecard", "--evidence", folder / "evidence", "--out", folder / "scorecard").exit == 0
    terms, ratios = terms_of(folder), deployed(folder)
    assert (np.median(ratios) <= 1.3, max(ratios) <= 2.5) == (True, True)
    found = [terms[name]["value"] for name in ("kt", "resistance", "supply_resistance", "modulation")]
    assert found == pytest.approx([0.0827, 1.2, 0.8, 0.52], rel=0.05)
    assert {terms[name]["status"] for name in ("saturation", "winding_rth", "magnet_fade")} == {"refused"}
