"""`acquire duty`, on a twin whose figures are round, against sums done by hand."""

import json
import math
import warnings
from pathlib import Path

import numpy as np
import pytest

import acquire
from tests.support.foreign import write_table
from tests.support.round_twin import OHM, RTH_K_W, TIME_S, with_round_limits

T_S = np.arange(0, 2, 0.005)


@pytest.fixture
def twin(saved_twin):
    return with_round_limits(saved_twin)


def duty(bench, path, columns, *arguments, **form):
    return bench.acquire("duty", path, write_table(Path("gait.csv"), {"t_s": T_S} | columns, **form), *arguments)


def steady(torque_nm, speed_rad_s=0.0):
    return {"torque_nm": torque_nm + 0 * T_S, "speed_rad_s": speed_rad_s + 0 * T_S}


def test_a_steady_torque_warms_the_winding_as_the_sum_says_and_a_larger_one_is_not_survived(bench, twin):
    path, nm_per_a, _ = twin
    for current_a, exit_code in ((3.0, 0), (6.0, 1)):
        outcome = duty(bench, path, steady(current_a * nm_per_a), "--minutes", 2)
        (joint,), cold_k = outcome.result["joints"], 1.5 * OHM * current_a**2 * RTH_K_W
        slowing = 1 - 0.0039 * cold_k
        assert (outcome.exit, joint["survives"]) == (exit_code, not exit_code)
        assert joint["rise_k"]["value"] == pytest.approx(
            cold_k / slowing * -math.expm1(-120 * slowing / TIME_S), rel=0.01
        )
        assert joint["rise_k"]["low"] < joint["rise_k"]["value"] < joint["rise_k"]["high"]
    assert joint["time_to_limit_s"]["value"] == pytest.approx(
        -TIME_S / slowing * math.log(1 - 75 * slowing / cold_k), rel=0.01
    )
    assert "reaches 100 °C after" in outcome.error
    assert Path(outcome.result["files"][0]["path"]).read_bytes().startswith(b"\x89PNG")
    for share, is_reached in ((0.98, False), (1.02, True)):
        (at_the_edge,) = duty(bench, path, steady(share * joint["continuous_torque_nm"]), "--minutes", 1).result[
            "joints"
        ]
        assert (at_the_edge["time_to_limit_s"]["value"] is not None) == is_reached


@pytest.mark.slow
def test_a_lower_supply_or_a_warmer_room_leaves_less(bench, twin):
    path, nm_per_a, v_per_rad_s = twin
    speed_rad_s = np.where(T_S < 0.5, 5.8 / v_per_rad_s, 0.0)
    gait = steady(nm_per_a) | {"speed_rad_s": speed_rad_s}
    fine, starved, hot = (
        duty(bench, path, gait, *flags) for flags in (["--supply-v", 13], ["--supply-v", 12], ["--ambient-c", 98])
    )
    assert [(each.exit, each.result["joints"][0]["outside_share"]) for each in (fine, starved)] == [(0, 0), (1, 0.25)]
    assert (hot.exit, hot.result["joints"][0]["overheats"]) == (1, True)
    assert fine.result["joints"][0]["energy_j"] == pytest.approx(600 * 1.5 * (OHM + 5.8 / 4), rel=0.02)


@pytest.mark.slow
def test_joints_come_from_columns_or_files_in_any_units(bench, twin):
    path, wave = twin[0], np.sin(math.tau * T_S)
    (plain,) = duty(bench, path, {"torque_nm": 0.2 * wave, "speed_rad_s": 3 * wave}).result["joints"]
    wide = {"Left knee torque (N·m)": 0.2 * wave, "Left knee speed (rpm)": 90 / math.pi * wave, "note": 0 * wave}
    wide |= {"/joint_states/hip/effort": 0.1 * wave, "/joint_states/hip/velocity": wave}
    board = write_table(Path("ankle.csv"), {"TIME": T_S, "POSITION": wave, "VELOCITY": wave, "TORQUE": 0.1 * wave})
    (in_rad,) = bench.acquire("duty", path, board, "--position-unit", "rad").result["joints"]
    assert in_rad["peak_speed_rad_s"] == pytest.approx(1)
    registers = {"TIME": T_S, "POSITION": wave, "VELOCITY": wave, "TORQUE": 0.1 * wave, "Q_CURRENT": wave}
    board = write_table(board, registers)
    outcome = duty(bench, path, wide, board, separator=";", decimal=",")
    assert [joint["joint"] for joint in outcome.result["joints"]] == ["Left_knee", "hip", "ankle"]
    knee, _, ankle = outcome.result["joints"]
    assert [knee[key] for key in ("energy_j", "peak_speed_rad_s")] == pytest.approx([plain["energy_j"], 3])
    assert (ankle["peak_speed_rad_s"], "not read: note" in outcome.screen) == (pytest.approx(math.tau), True)


@pytest.mark.slow
def test_position_commands_ask_for_what_the_twin_needs(bench, twin):
    position_rad = 0.5 * np.sin(math.pi * T_S) ** 2
    (joint,) = duty(bench, twin[0], {"knee_cmd_position_rad": position_rad}).result["joints"]
    with warnings.catch_warnings(action="ignore"):
        torque_nm = acquire.load_twin(twin[0]).simulate(T_S, position_rad).torque_nm
    assert (joint["joint"], joint["source"]) == ("knee", "commands")
    assert joint["rms_torque_nm"] == pytest.approx(np.sqrt(np.mean(torque_nm**2)), rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"torque_nm": T_S}, "no joint has a torque and a speed"),
        ({"torque": T_S, "speed_rad_s": T_S}, "--torque-unit"),
        (steady(0.1) | {"hip_torque_nm": T_S}, "'hip_torque_nm' has no speed"),
        (steady(0.1) | {"speed_rpm": T_S}, "--velocity-column"),
        (steady(0.1) | {"t_s": T_S % 1}, "the time goes back"),
        (steady(0.1, np.where(T_S < 1, 0.0, math.nan)), "the velocity of gait is missing for 1 s, from 0.995 s on"),
    ],
)
def test_a_table_that_is_unclear_is_refused(bench, twin, columns, words):
    outcome = duty(bench, twin[0], columns)
    assert (outcome.exit, words in outcome.error, Path("plots").exists()) == (2, True, False)


@pytest.mark.slow
def test_nothing_of_a_table_is_passed_over(bench, twin):
    every_other = np.where(np.arange(len(T_S)) % 2, 1.0, math.nan)
    late = {"t_s": 600 * T_S, "hip_torque_nm": 5 * twin[1] * (T_S > 1.2), "hip_speed_rad_s": every_other}
    whole, cut = (duty(bench, twin[0], late, *flags) for flags in ([], ["--minutes", 10]))
    assert (whole.exit, whole.result["minutes"], cut.exit, "first 10 of 19.9 min" in cut.screen) == (1, 20, 0, True)
    mixed = {"hip_torque_nm": 0 * T_S, "hip_speed_rad_s": T_S, "knee_cmd_rad": 0 * T_S, "knee_cmd_torque_nm": 0 * T_S}
    outcome = duty(bench, twin[0], mixed)
    assert ([joint["source"] for joint in outcome.result["joints"]], "not read" in outcome.screen) == (
        ["torque", "commands"],
        False,
    )


def test_a_twin_that_lacks_the_terms_is_refused(bench, saved_twin):
    outcome = duty(bench, saved_twin, steady(0.1))
    assert (outcome.exit, "lacks the term kt" in outcome.error, "acquire identify" in outcome.error) == (2, True, True)


@pytest.mark.slow
def test_with_no_thermal_terms_only_a_failure_can_be_told(bench, twin):
    saved = json.loads(twin[0].read_text())
    del saved["twin"]["terms"]["winding_rth"], saved["twin"]["terms"]["housing_rth"]
    twin[0].write_text(json.dumps(saved))
    slow, fast = (duty(bench, twin[0], steady(0.1, speed_rad_s)) for speed_rad_s in (1.0, 1e4))
    assert (slow.exit, slow.result["survives"], "winding_rth" in slow.error, fast.exit) == (2, None, True, 1)


@pytest.mark.slow
def test_the_range_is_given_whenever_the_cap_or_the_gains_lie_beyond_it(bench, saved_twin):
    saved = json.loads(saved_twin.read_text())
    kp, kd, cap_nm = saved["export"]["gains"].values()
    shown = {"speed_rad_s": [0, 3], "kp_nm_rad": [kp / 2, kp], "kd_nm_s_rad": [kd / 2, kd], "temperature_c": None}
    saved_twin.write_text(json.dumps(saved | {"shown_to_hold": shown | {"torque_nm": [0, 1.3 * cap_nm]}}))
    with warnings.catch_warnings(action="error"):
        loaded = acquire.load_twin(saved_twin)
        loaded.simulate(T_S, 0.1, kp_nm_rad=kp / 2)
    with pytest.warns(UserWarning, match="not tested at a kp of .* Shown to hold up to 3 rad/s"):
        loaded.simulate(T_S, 0.1, kp_nm_rad=2 * kp)
    saved_twin.write_text(json.dumps(saved | {"shown_to_hold": shown | {"torque_nm": [0, cap_nm / 2]}}))
    with pytest.warns(UserWarning, match="not tested at a torque of"):
        acquire.load_twin(saved_twin)
    Path("arm.xml").write_text(
        '<mujoco><worldbody><body><joint name="j"/><geom size="0.1"/></body></worldbody></mujoco>'
    )
    for cap, is_beyond in ((cap_nm, True), (cap_nm / 3, False)):
        outcome = bench.acquire("apply", "arm.xml", "--joint", f"j={saved_twin}", "--out", "new.xml", "--cap-nm", cap)
        assert ("Shown to hold up to" in " ".join(outcome.result["notes"])) == is_beyond
