"""The compiled model: that it is the simulator's own, that each term does what it says, and that MuJoCo agrees."""

import dataclasses
import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import acquire
from acquire.data.runs import log_of
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.plain import PlainPD, VoltageP
from acquire.model.terms import known_terms
from acquire.model.terms.ripple import Ripple

FORMAT_1 = Path(__file__).parents[1] / "evidence/format1"
EVERY_TERM = {
    "inertia": {"kg_m2": 1e-3},
    "gravity": {"sin_nm": 0.1, "cos_nm": 0.02},
    "spring": {"stiffness_nm_rad": 0.05, "pull_nm": 0.01},
    "coulomb": {"torque_nm": 0.03},
    "viscous": {"slope_nm_s_rad": 0.01},
    "asymmetry": {"share": 0.1},
    "breakaway": {"extra_nm": 0.004, "bell": 0.5, "tail": 0.5},
    "weakening": {"slope_nm_s_rad": 0.003},
    "load_friction": {"share": 0.1, "imbalance": 0.2},
    "presliding": {"give_rad": 1e-3, "damping_ratio": 0.3},
    "capture": {"extra_nm": 0.01},
    "ripple": dataclasses.asdict(Ripple.of([(3, 0.003, 1.0)], 0.1)),
    "gear_stiffness": {"twist_rad_per_nm": 0.02, "drag_nm": 0.005},
    "backlash": {"play_rad": 1e-3},
    "warm_up": {"dry_share": 0.3, "viscous_share": 0.2},
    "wander": {"share": 0.1, "seed": 12345},
    "delay": {"late_s": 0.004},
    "torque_scale": {"factor": 1.2},
    "thinning": {"share": 0.8},
    "eccentricity": {"sin_rad": 0.02, "cos_rad": 0.01},
    "transmission_error": {"once_sin_rad": 2e-3, "twice_cos_rad": 2e-3},
    "residual": {"by_angle_nm": (0.01, -0.01) * 5, "by_speed_nm": (0.002,) * 7, "by_load_nm": (0.01,) * 4},
    "residual_load": {"fine_pull_nm": (0.01, 0.0, -0.01) * 11, "inertia_kg_m2": (1e-4, 4e-4, 2e-4, 0.0, 1e-4)},
}
AT_THE_LIMITS = {
    "saturation": {"bend_per_nm": 5.0, "knee_nm": 0.02},
    "kt": {"nm_a": 0.7},
    "resistance": {"ohm": 40.0},
    "supply_resistance": {"ohm": 20.0},
    "modulation": {"share": 0.3},
    "winding_rth": {"k_w": 300.0, "time_s": 2.0},
    "housing_rth": {"k_w": 3000.0, "time_s": 1.0},
    "magnet_fade": {"per_k": 0.002},
}
OF_PLAIN_LOOPS = {
    "weight": {"unit_nm": 0.9, "bottom_rad": 0.1},
    "back_emf": {"slope_nm_s_rad": 0.02},
    "sag": {"share": 20.0},
    "speed_filter": {"lag_s": 0.01},
    "gain_error": {"kp_log": 0.2},
    "setpoint_hold": {},
    "torque_delay": {"late_s": 0.003},
    "slew_limit": {"s_per_rad": 20.0},
}


@pytest.fixture
def log():
    return log_of(acquire.load(FORMAT_1 / "can14_tape_r1.json"), "released", "held_out")


def actuator(log, *names):
    return Actuator(log.controller, tuple(known_terms()[name](**EVERY_TERM[name]) for name in names or EVERY_TERM))


@pytest.mark.slow
def test_every_term_is_the_same_compiled_and_as_python_and_each_has_an_effect(log):
    from acquire.backends.replay import replay, replay_as_python

    assert {*EVERY_TERM, *AT_THE_LIMITS, *OF_PLAIN_LOOPS, "torque_hold"} == set(known_terms())
    whole = actuator(log)
    compiled = replay(whole, log).position_rad
    assert compiled == pytest.approx(replay_as_python(whole, log).position_rad, abs=1e-7)
    for name in set(EVERY_TERM) - {"inertia"}:
        assert np.abs(replay(whole.without(name), log).position_rad - compiled).max() > 2e-5, name


def test_the_terms_of_the_limits_are_the_same_compiled_and_as_python_and_each_has_an_effect(log):
    from acquire.backends.replay import replay, replay_as_python

    terms = (known_terms()[name](**fields) for name, fields in AT_THE_LIMITS.items())
    whole = actuator(log, "inertia", "coulomb", "viscous", "gravity").with_terms(*terms)
    compiled = replay(whole, log).position_rad
    assert compiled == pytest.approx(replay_as_python(whole, log).position_rad, abs=1e-7)
    for name in AT_THE_LIMITS:
        assert np.abs(replay(whole.without(name), log).position_rad - compiled).max() > 2e-5, name


@pytest.mark.slow
def test_twins_that_are_stepped_together_each_move_as_they_do_alone(log):
    """Among them are one that meets the cap, one that sticks, one with other terms, and one that blows up."""
    from acquire.backends.replay import replay, replay_all

    whole = actuator(log).without("wander", "backlash")
    frictions = (known_terms()["coulomb"](torque_nm) for torque_nm in np.geomspace(1e-3, 30, 9))
    twins = [
        *map(whole.with_terms, frictions),
        whole.without("ripple"),
        whole.with_terms(known_terms()["spring"](-1e7)),
    ]
    together = replay_all(twins, log)
    assert np.isnan(together[-1, 0, -1])
    assert np.ptp(together[:-1, 0, -1]) > 0.01
    for twin, lines in zip(twins[:-1], together, strict=False):
        assert lines == pytest.approx(np.array(replay(twin, log)), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_residual_has_learned_a_free_shaft_gains_no_energy_and_beyond_the_data_it_does_nothing(log, seed):
    from acquire.backends.replay import played

    def drawn(count, size):
        return tuple(rng.normal(0, size, count))

    rng, t_s = np.random.default_rng(seed), np.arange(0, 8, 0.005)
    plain = Actuator(PlainPD(1e-4), (known_terms()["inertia"](0.02), known_terms()["coulomb"](0.01)))
    friction = known_terms()["residual"](drawn(10, 0.1), drawn(7, 0.1), drawn(4, 0.1), top_rad_s=2.0, top_nm=1e-9)
    load = known_terms()["residual_load"](drawn(5, 0.1), drawn(33, 0.1), drawn(5, 0.005))
    limp = Commands(*np.zeros((5, len(t_s))), np.ones(len(t_s)))._replace(
        kp_nm_rad=np.full(len(t_s), 1e-9), position_rad=np.full(len(t_s), 0.3)
    )
    assert not played(plain.with_terms(friction), t_s, limp, 0.3).speed_rad_s.any()
    free = played(plain.with_terms(friction, load), t_s, limp, 0.3)
    # Between where it starts and where it is fastest, no such pull can do more work than this.
    most_j = 3.0 * (np.abs(load.broad_pull_nm).max() + np.abs(load.fine_pull_nm).max())
    assert 0.5 * 0.012 * np.abs(free.speed_rad_s).max() ** 2 < most_j
    back = np.abs(free.position_rad - 0.3) < 1e-3
    assert np.abs(free.speed_rad_s[back]).max() < 0.35  # It never comes back with speed to spare.
    far = limp._replace(feedforward_nm=np.full(len(t_s), 0.02))
    assert played(plain.with_terms(load), t_s, far, 2.0).position_rad == pytest.approx(
        played(plain, t_s, far, 2.0).position_rad
    )


def test_a_damped_contact_stays_quiet_where_friction_grows_with_the_load(log):
    from acquire.backends.replay import replay

    plain = actuator(log, "inertia", "coulomb", "load_friction").with_terms(known_terms()["inertia"](1e-2, 0.9))
    giving = plain.with_terms(known_terms()["presliding"](3e-4, 0.7, 0.7))
    assert np.abs(replay(giving, log).position_rad - replay(plain, log).position_rad).max() < 1e-3


def test_a_plain_loop_is_the_same_compiled_as_python_in_true_torque_and_after_being_saved(log):
    from acquire.backends.replay import replay, replay_as_python

    log = dataclasses.replace(log, controller=VoltageP(1e-4), carried_nm=0.1, carried_kg_m2=2e-4)
    log = dataclasses.replace(log, commands=Commands(*np.nan_to_num(log.commands)))
    terms = {name: EVERY_TERM[name] for name in ("inertia", "coulomb")} | OF_PLAIN_LOOPS
    whole = Actuator(log.controller, tuple(known_terms()[name](**fields) for name, fields in terms.items()))
    compiled = replay(whole, log).position_rad
    assert compiled == pytest.approx(replay_as_python(whole, log).position_rad, abs=1e-7)
    saved = Actuator.from_json(json.loads(json.dumps(whole.in_true_torque(1.4).as_json())))
    assert replay(saved, log).position_rad == pytest.approx(compiled, abs=1e-6)
    for name in OF_PLAIN_LOOPS:
        assert np.abs(replay(whole.without(name), log).position_rad - compiled).max() > 2e-5, name


def test_a_twin_moves_the_same_in_true_torque_and_after_being_saved(log):
    from acquire.backends.replay import replay

    counted = actuator(log).without("torque_scale")
    saved = Actuator.from_json(json.loads(json.dumps(counted.in_true_torque(1.4).as_json())))
    assert saved.by_name["coulomb"].torque_nm == pytest.approx(0.042)
    assert replay(saved, log).position_rad == pytest.approx(replay(counted, log).position_rad, abs=1e-6)


def test_mujoco_agrees_on_the_terms_that_both_have(log):
    from acquire.backends.in_mujoco import replay_in_mujoco
    from acquire.backends.replay import replay
    from acquire.backends.scene import twin_scene

    shared = actuator(log, "inertia", "gravity", "spring", "coulomb", "viscous", "torque_scale")
    theirs = replay_in_mujoco(shared, twin_scene(shared), log).position_rad
    assert np.abs(replay(shared, log).position_rad - theirs).max() < 5e-5
    for name in ("gravity", "spring", "coulomb", "viscous", "torque_scale"):
        assert np.abs(replay(shared.without(name), log).position_rad - theirs).max() > 1e-3, name


@pytest.mark.slow
def test_a_new_term_is_one_file_and_is_then_compiled_fitted_and_reported(bench, tmp_path):
    """The term is the example of the manual."""
    manual = (Path(__file__).parents[2] / "docs/model.md").read_text()
    shutil.copytree(Path(acquire.__file__).parent, "copy/acquire", ignore=shutil.ignore_patterns("__pycache__"))
    Path("copy/acquire/model/terms/windage.py").write_text(manual.split("```python\n")[1].split("```")[0])
    from acquire.model.term import Term
    from acquire.sim import plant

    class Fan(Term):
        name = "fan"

        def step(self, joint, step_s):
            joint.torque_nm -= math.copysign(0.01 * joint.speed_rad_s**2, joint.speed_rad_s)

    terms = plant.sim_terms
    bench.monkeypatch.setattr(plant, "sim_terms", lambda *given: [*terms(*given), Fan()])
    bench.run("multisine", "--role", "train", "--out", "evidence")
    bench.tape("--out", "evidence")
    command = [sys.executable, "-m", "acquire", "scorecard", "--evidence", "../evidence", "--out", "../out"]
    subprocess.run(command, cwd="copy", check=True, capture_output=True)
    windage = json.loads(Path("out/identified/can14.json").read_text())["terms"]["windage"]
    assert (windage["status"], windage["value"]) == ("measured", pytest.approx(0.01, rel=0.2))
    assert Path("out/twins/can14_without_windage.xml").exists()
