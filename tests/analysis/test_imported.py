"""Scorecards of imported logs, whose plants are known."""

import json
import math
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import acquire
from tests.support import foreign
from tests.support.browser import read_on_a_phone
from tests.support.foreign import pd_log, registers, write_bam, write_pace, write_table


def take(bench, *arguments, name="knee"):
    outcome = bench.acquire("import", *arguments, "--name", name, "--out", "logs")
    assert outcome.exit == 0, outcome.error


def scored(bench, name="knee"):
    outcome = bench.acquire("scorecard", "--evidence", "logs")
    assert outcome.exit == 0, outcome.error
    stations = json.loads(Path("scorecard/scorecard.json").read_text())["stations"]
    terms = json.loads(Path(f"scorecard/identified/imported_{name}.json").read_text())["terms"]
    return next(each for each in stations if each["name"] == name), terms


def measured(terms, *names):
    assert [terms[name]["status"] for name in names] == ["measured"] * len(names)
    return [terms[name]["value"] for name in names]


def on_a_coarse_clock(name, log):
    return write_table(Path(name), registers(log) | {"TIME": (log["t"] // 0.0156 * 0.0156).round(3)})


@pytest.mark.slow
def test_a_pd_loop_on_a_coarse_clock_with_a_stretch_of_weak_torque(bench):
    take(bench, on_a_coarse_clock("train.csv", pd_log(12.0)), "--bare-shaft")
    take(bench, on_a_coarse_clock("test.csv", pd_log(phase=2.0, weak_from_s=2.0)), "--role", "held_out")
    station, terms = scored(bench)
    truth = foreign.INERTIA, foreign.COULOMB, foreign.VISCOUS
    assert measured(terms, "inertia", "coulomb", "viscous") == pytest.approx(truth, rel=0.1)
    assert measured(terms, "actuator_inertia") == measured(terms, "inertia")
    assert (station["imported"], station["gate"]) == (True, None)
    assert station["twin_mae_mrad"] < 0.5 < 3 < station["delayed_command_mae_mrad"]
    assert station["models"]["full"]["runs"]["knee_test"]["angle_rad"]["mae"] * 1e3 == station["twin_mae_mrad"]
    assert "falls short" in " ".join(station["notes"])


@pytest.mark.slow
def test_a_voltage_servo_is_predicted_under_a_load_and_a_gain_that_it_was_not_taught(bench):
    take(
        bench, *(write_bam(Path(f"{kp}.json"), kp, mass, kp, 6.0) for kp, mass in ((150, 0.1), (300, 0.2), (700, 0.2)))
    )
    take(bench, write_bam(Path("test.json"), 450, 0.4, 1.0), "--role", "held_out")
    station, terms = scored(bench)
    truth = foreign.NM_PER_V, foreign.BACK_EMF, foreign.ROTOR
    assert measured(terms, "torque_scale", "back_emf", "inertia") == pytest.approx(truth, rel=0.1)
    assert terms["torque_scale"]["unit"] == "N·m/V"
    assert station["twin_mae_mrad"] < 10 < 200 < station["delayed_command_mae_mrad"]


@pytest.mark.slow
def test_joints_that_moved_together_are_predicted_and_their_terms_refused(bench):
    log = pd_log(8.0)
    both = {name: np.column_stack([log[key], -log[key]]) for name, key in (("dof_pos", "q"), ("des_dof_pos", "goal"))}
    gains = "--kp-nm-rad", foreign.KP, "--kd-nm-s-rad", 0.01
    take(bench, write_pace(Path("leg.pt"), {"time": log["t"], **both}), *gains, "--hold-out-last", 0.3)
    station, terms = scored(bench, "knee_01")
    assert station["twin_mae_mrad"] < station["delayed_command_mae_mrad"]
    assert "measured" not in {term["status"] for term in terms.values()}
    assert "Other joints moved with it" in terms["coulomb"]["reason"]


@pytest.mark.slow
def test_repeats_give_a_floor_and_a_gate(bench):
    take(bench, write_table(Path("train.csv"), registers(pd_log(12.0))))
    tests = (write_table(Path(f"{seed}.csv"), registers(pd_log(phase=2.0, seed=seed))) for seed in range(3))
    take(bench, *tests, "--role", "held_out")
    station, _ = scored(bench)
    assert (station["gate"], station["floor_mrad"]) == ("pass", pytest.approx(0.141, rel=0.1))


@pytest.mark.slow
def test_a_log_with_no_repeat_borrows_a_floor_and_can_fail(bench, monkeypatch):
    take(bench, *(write_table(Path(f"{seed}.csv"), registers(pd_log(6.0, seed=seed))) for seed in range(3)))
    monkeypatch.setattr(foreign, "COULOMB", 1.2 * foreign.COULOMB)
    take(bench, write_table(Path("test.csv"), registers(pd_log.__wrapped__(phase=2.0))), "--role", "held_out")
    station, _ = scored(bench)
    (found,) = station["classes"].values()
    assert (station["gate"], found["floor_stand_in"], station["next_step"]["state"]) == ("fail", True, "needs_work")


@pytest.mark.slow
def test_an_imported_motor_has_classes_a_history_drift_and_an_old_twin_to_be_held_against(bench, monkeypatch):
    def day(out, *more):
        table = write_table(Path(f"{out}.csv"), registers(pd_log.__wrapped__(10.0)))
        assert bench.acquire("import", table, "--name", "knee", "--hold-out-last", 0.3, "--out", out).exit == 0
        outcome = bench.acquire("scorecard", "--evidence", out, *more)
        assert outcome.exit == 0, outcome.error
        return outcome.result["stations"][0]

    may = day("may", "--out", "old")
    assert ([found["runs"] for found in may["classes"].values()], len(may["history"])) == ([["knee_may_last"]], 1)
    monkeypatch.setattr(foreign, "COULOMB", 1.6 * foreign.COULOMB)
    june = day("june", "--evidence", "may", "--against", "old")
    assert [sitting["pooled"] for sitting in june["drift"]["sittings"]] == [False, True]
    assert 0.2 < june["drift"]["sittings"][0]["friction_change"] < 0.7
    assert ("coulomb" in june["against"]["changed"], june["against"]["conditions_changed"]) == (True, {})
    assert june["against"]["twin_error_mrad"] > 3 * june["twin_error_mrad"]
    assert [entry["twin_sha256"] for entry in june["history"]][:-1] == [may["history"][0]["twin_sha256"]]
    views = read_on_a_phone("scorecard/report.html")
    assert all(words in views["time"] for words in ("Old against new", "Each round's twin", "no: it disagrees"))
    assert ("imported" in views["overview"], "Best model" in views["leaderboard"]) == (True, True)
    assert bench.acquire(*shlex.split(june["checks"]["no_drift"]["remedy"].partition(": acquire ")[2])).exit == 0


@pytest.mark.slow
def test_other_motions_in_another_folder_are_no_drift_even_with_no_torque_and_a_wrong_gain(bench):
    for folder, phase, kd in (("may", 0.0, foreign.KD), ("june", 2.0, foreign.KD / 2)):
        columns = {name: line for name, line in registers(pd_log(8.0, phase)).items() if "TORQUE" not in name}
        table = write_table(Path(f"{folder}.csv"), columns)
        gains = "--kp-nm-rad", foreign.KP, "--kd-nm-s-rad", kd
        assert bench.acquire("import", table, "--name", "knee", *gains, "--out", folder).exit == 0
    (station,) = bench.acquire("scorecard", "--evidence", "may", "--evidence", "june").result["stations"]
    assert (station["drift"], station["checks"]["no_drift"]["status"]) == (None, "not_run")
    assert "soft_gains" not in station["classes_not_tested"]


def torques(name, t_s, angle_rad, torque_nm, noise_nm):
    noisy_nm = torque_nm + np.random.default_rng(0).normal(0, noise_nm, len(t_s))
    return write_table(
        Path(name), {"TIME": t_s, "POSITION": angle_rad / math.tau, "TORQUE": noisy_nm, "Q_CURRENT": noisy_nm}
    )


def test_logs_with_no_command_give_what_they_can(bench):
    t_s = np.arange(0, 40, 0.01)
    speed_rad_s, accel_rad_s2 = 8 * np.sin(t_s * math.tau / 40), 8 * math.tau / 40 * np.cos(t_s * math.tau / 40)
    angle_rad = np.cumsum(speed_rad_s) * 0.01
    ramp_nm = 2.0 * np.sign(speed_rad_s) + 0.1 * speed_rad_s + 0.3 * accel_rad_s2 + 1.5 * np.sin(angle_rad)
    take(bench, torques("ramp.csv", t_s, angle_rad, ramp_nm, 0.5))
    wound_nm = 30 * np.sin(t_s * math.tau / 10)
    # Friction of 3 N·m holds the shaft until the gear, with 40 mrad of play and 400 N·m/rad, pulls it along.
    through_nm = [0.0]
    for each in wound_nm[1:].tolist():
        through_nm.append(min(each + 3, max(each - 3, through_nm[-1])))
    take(bench, torques("locked.csv", t_s, np.array(through_nm) / 400 + 0.02 * np.sign(through_nm), wound_nm, 0.1))
    station, terms = scored(bench)
    assert measured(terms, "coulomb", "viscous") == pytest.approx([2.0, 0.1], rel=0.06)
    assert measured(terms, "backlash", "gear_stiffness") == pytest.approx([0.04, 400], rel=0.03)
    assert (station["twin_error_mrad"], terms["inertia"]["status"]) == (None, "not_run")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--gear-ratio", 9)])
def test_a_steady_run_gives_its_ripple_with_or_without_the_ratio(bench, flags):
    t_s = np.arange(0, 10, 0.002)
    angle_rad = 2.5 * t_s
    torque_nm = 4 + 0.6 * np.sin(9 * angle_rad + 1) + 0.9 * np.sin(27 * angle_rad) + 0.5 * np.sin(angle_rad)
    take(bench, torques("steady.csv", t_s, angle_rad, torque_nm, 0.3), *flags)
    terms = scored(bench)[1]
    assert [each["amplitude_nm"] for each in terms["ripple"]["harmonics"][:3]] == pytest.approx([0.6, 0, 0.9], abs=0.04)
    assert ("--gear-ratio" in (terms["ripple"]["reason"] or "")) == (not flags)
    assert measured(terms, "friction_at_speed") == pytest.approx([4], rel=0.02)
    assert "one speed" in terms["coulomb"]["reason"]


def test_a_coast_another_days_steady_run_and_a_still_log_change_no_friction(bench):
    t_s = np.arange(0, 40, 0.01)
    speed_rad_s, is_driven = 8 * np.sin(t_s * math.tau / 30), t_s < 30
    ramp = {"TIME": t_s, "POSITION": np.cumsum(speed_rad_s) * 0.01 / math.tau, "MODE": 10 * is_driven, "FAULT": 0 * t_s}
    take(bench, torques("a.csv", t_s, 3 * t_s, np.full(len(t_s), 9.0), 0.1))
    take(bench, write_table(Path("b.csv"), ramp | {"TORQUE": (np.sign(speed_rad_s) + 0.1 * speed_rad_s) * is_driven}))
    still = {"TIME": t_s} | dict.fromkeys(("POSITION", "CONTROL_POSITION", "CONTROL_VELOCITY"), 0 * t_s)
    take(bench, write_table(Path("c.csv"), still), "--kp-nm-rad", 1, "--kd-nm-s-rad", 0)
    station, terms = scored(bench)
    assert measured(terms, "coulomb", "viscous") == pytest.approx([1.0, 0.1], rel=0.03)
    assert "knee_c is not replayed" in " ".join(station["notes"])


@pytest.mark.parametrize("lowest_rad", [-0.4, 0.0])
def test_a_pendulum_or_a_ramp_one_way_is_taken_for_neither_a_gear_nor_friction(bench, lowest_rad):
    t_s = np.arange(0, 20, 0.01)
    angle_rad = np.interp(np.sin(t_s), [-1, 1], [lowest_rad, 0.4])
    take(bench, torques("swing.csv", t_s, angle_rad, 5 * np.sin(angle_rad) + 0.2 * np.sign(np.cos(t_s)), 0.05))
    assert "measured" not in {term["status"] for term in scored(bench)[1].values()}


def hanging(name, phase, zero_rad=0.0, seconds=6.0, **plant):
    log = pd_log(seconds, phase, gravity=1.5, **plant)
    return write_table(Path(name), registers(log | {key: log[key] + zero_rad for key in ("q", "goal")}))


@pytest.mark.slow
def test_files_with_zeros_of_their_own_give_one_gravity(bench):
    take(bench, hanging("a.csv", 0.0, 0.7), hanging("b.csv", 1.0))
    take(bench, hanging("c.csv", 2.0, -1.9), "--role", "held_out")
    station, terms = scored(bench)
    assert measured(terms, "gravity", "gravity_bottom") == pytest.approx([1.5, 0.0], abs=0.03)
    assert station["twin_mae_mrad"] < 0.6
    notes = " ".join(station["notes"])
    assert ("knee_a has another zero" in notes, "knee_c has another zero" in notes, "knee_b has" in notes) == (
        True,
        True,
        False,
    )


@pytest.mark.slow
def test_a_load_that_changes_midway_fails_and_the_note_says_when(bench):
    take(bench, hanging("a.csv", 0.0, seconds=30.0, heavier_from_s=16.0), "--hold-out-last", 0.2)
    station, terms = scored(bench)
    when_s = float(re.search(r"load changed about (\d+) s into knee_a_first", station["notes"][0])[1])
    assert (station["gate"], station["next_step"]["check"], when_s) == (
        "fail",
        "twin_believable",
        pytest.approx(16, abs=2),
    )
    assert terms["gravity"]["status"] == "refused"


@pytest.mark.slow
def test_a_twin_that_is_no_better_than_the_delayed_command_fails(bench):
    take(bench, write_table(Path("taught.csv"), registers(pd_log(gravity=5.0))))
    take(bench, write_table(Path("unloaded.csv"), registers(pd_log(phase=2.0))), "--role", "held_out")
    station, terms = scored(bench)
    assert (station["gate"], "does not beat the delayed command" in station["notes"][0]) == ("fail", True)
    assert all(term["status"] != "measured" for term in terms.values())


@pytest.mark.slow
def test_a_tight_spot_is_learned_and_drawn_where_it_is(bench):
    take(bench, hanging("taught.csv", 0.0, seconds=20.0, tight_at=0.25))
    take(bench, hanging("test.csv", 0.3, tight_at=0.25), "--role", "held_out")
    station, terms = scored(bench)
    errors = {name: station["models"][name]["held_out"]["angle_rad"]["rms"] for name in ("full", "without_residual")}
    assert errors["full"] < errors["without_residual"] / 2
    assert [name for name, model in station["models"].items() if model["group"] == "ladder"][-2:] == [
        "residual",
        "full",
    ]
    for name, truth in {"gravity": 1.5, "inertia": foreign.INERTIA, "viscous": foreign.VISCOUS}.items():
        assert terms[name]["low"] <= truth <= terms[name]["high"], name
    drawn = json.loads(next(Path("scorecard/curves").iterdir()).read_text())["physics"]["learned_by_angle"]["friction"]
    assert drawn["x"][np.argmax(drawn["y"])] == pytest.approx(0.25, abs=0.1)


def test_a_heavier_load_is_no_new_zero(bench):
    from acquire.data.imported import log_of_imported
    from acquire.data.zeros import zero_shifts_rad

    sources = hanging("a.csv", 0.0), hanging("b.csv", 1.0, heavier_from_s=-1.0), hanging("c.csv", 1.0, zero_rad=0.7)
    paths = bench.acquire("import", *sources, "--name", "knee", "--out", "logs").paths
    first, heavier, moved = (log_of_imported(acquire.load(path), str(path)) for path in paths)
    assert zero_shifts_rad({"b": heavier, "a": first}) == {}
    assert list(zero_shifts_rad({"c": moved, "a": first}).values()) == [pytest.approx(-0.7, abs=0.05)]
