"""`Twin.batched` in numpy, and the draws that it is made of."""

import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import acquire
from acquire.model.controllers.plain import PlainPD
from tests.support.robot_models import manual_blocks
from tests.support.round_twin import with_round_limits

STEP_S = 0.0005
T_S = np.arange(0, 0.25, STEP_S)
RAD, RAD_S = 0.5 * (1 - np.cos(15 * T_S)), 7.5 * np.sin(15 * T_S)
MECHANICAL = {
    "delay": {"late_s": 0.0032},
    "breakaway": {"extra_nm": 0.05},
    "capture": {"extra_nm": 0.05, "slip_rad": 0.03},
    "load_friction": {"share": 0.2},
    "asymmetry": {"share": 0.3},
    "thinning": {"share": 0.9, "at_rad_s": 30.0},
    "presliding": {"give_rad": 0.01},
    "residual": {"by_angle_nm": [0.0, 0.1] * 5, "by_speed_nm": [0.01] * 7, "top_rad_s": 8.0},
}
OF_A_BOARD = {"saturation": {"bend_per_nm": 1.0}, "eccentricity": {"sin_rad": 0.05}, "magnet_fade": {"per_k": 0.1}}
OF_A_PLAIN_LOOP = {
    "speed_filter": {"lag_s": 0.01},
    "torque_delay": {"late_s": 0.004},
    "slew_limit": {"s_per_rad": 0.15},
}
GEAR = {"gear_stiffness": {"twist_rad_per_nm": 0.01}, "backlash": {"play_rad": 0.01}}


def with_terms(path, terms, **twin):
    """With nothing on its shaft."""
    stored = json.loads(path.read_text())
    stored["twin"]["terms"] |= {"gravity": {"sin_nm": 0.0, "cos_nm": 0.0}} | terms
    stored["twin"] |= twin
    stored["export"]["arm"]["inertia_kg_m2"] = 0.0
    path.write_text(json.dumps(stored))
    return acquire.load_twin(path)


def moved(batch, kg_m2, targets=RAD, state=None, pull_nm=0.0):
    state, angles_rad = state or batch.start(), []
    rad = rad_s = np.zeros(batch.shape)
    for command in zip(targets, RAD_S * (targets is RAD), strict=False):
        angles_rad.append(rad)
        torque_nm, state = batch.step(state, command, rad, rad_s)
        rad_s = rad_s + STEP_S * (torque_nm + pull_nm) / kg_m2
        rad = rad + STEP_S * rad_s
    return np.array(angles_rad), state


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terms", "twin"),
    [
        (MECHANICAL | OF_A_BOARD, {}),
        (MECHANICAL | GEAR, {}),
        (MECHANICAL | OF_A_PLAIN_LOOP, {"law": "pd", "controller": dataclasses.asdict(PlainPD(1e-5))}),
    ],
)
def test_each_term_changes_its_motion_as_it_does_that_of_simulate(saved_twin, terms, twin):
    with_round_limits(saved_twin)
    with_terms(saved_twin, terms, **twin)
    angles_rad = {}
    for name in (None, *terms):
        lacking = acquire.load_twin(saved_twin)
        lacking.actuator = lacking.actuator.without(name)
        stepped_rad, state = moved(lacking.batched(1, timestep_s=STEP_S, drawn=False), lacking.inertia_kg_m2)
        angles_rad[name] = np.array([stepped_rad[:, 0], lacking.simulate(T_S, RAD, RAD_S).position_rad])
    assert rms(np.diff(angles_rad[None], axis=0)) < 0.01 * rms(RAD)
    for name in terms:
        own_rad, whole_rad = angles_rad[None] - angles_rad[name]
        assert rms(own_rad - whole_rad) < 0.25 * rms(whole_rad), name
    assert {(array.shape, array.dtype.name) for array in state.values()} == {((1,), "float32")}


def test_a_low_supply_limits_its_speed_and_a_held_torque_warms_it(saved_twin):
    _, nm_per_a, v_per_rad_s = with_round_limits(saved_twin)
    controller = json.loads(saved_twin.read_text())["twin"]["controller"] | {"supply_v": 1.0}
    twin = with_terms(
        saved_twin, {"viscous": {}, "coulomb": {}, "ripple": {"waves_nm": [0.0, 0.0]}}, controller=controller
    )
    batch = twin.batched(1, timestep_s=STEP_S, drawn=False)
    angles_rad, _ = moved(batch, twin.inertia_kg_m2, np.full(800, 100.0))
    assert np.diff(angles_rad[-2:, 0])[0] / STEP_S == pytest.approx(0.5 / v_per_rad_s, rel=0.1)
    state = batch.start()
    for _ in range(400):
        _, state = batch.step(state, acquire.Command(0.0, 0.0, 0.1, 0.0, 0.0), 0.0, 0.0)
    heat_w = 1.5 * 0.5 * (0.1 / nm_per_a) ** 2
    assert state["winding_k"][0] == pytest.approx(heat_w * 4.0 * 400 * STEP_S / 30.0, rel=0.1)


def test_friction_holds_a_link_far_heavier_than_it_was_told_without_creeping(saved_twin):
    twin = with_terms(saved_twin, {"ripple": {"waves_nm": [0.0, 0.0]}})
    batch = twin.batched(2, timestep_s=STEP_S, drawn=False, kp_nm_rad=0, kd_nm_s_rad=0)
    angles_rad, _ = moved(batch, 10 * twin.inertia_kg_m2, np.zeros(500), pull_nm=np.array([0.008, 0.02]))
    assert abs(angles_rad[-1, 0] - angles_rad[250, 0]) < 1e-7 < 2e-3 < angles_rad[-1, 1]


def test_a_reset_starts_only_its_environments_afresh_even_after_nan_and_no_step_changes_its_arguments(saved_twin):
    twin = with_terms(saved_twin, MECHANICAL)
    batch = twin.batched((3, 2), timestep_s=STEP_S, seed=1)
    first_rad, used = moved(batch, twin.inertia_kg_m2, RAD[:200] + 0.1)
    assert len(set(first_rad[-1].ravel())) == 6
    with np.errstate(invalid="ignore"):
        _, used = batch.step(used, 0.0, np.array([[np.nan], [0.0], [0.0]]), 0.0)
    kept = {key: array.copy() for key, array in used.items()}
    again_rad, _ = moved(batch, twin.inertia_kg_m2, RAD[:200] + 0.1, batch.reset(used, np.array([True, True, False])))
    assert ((again_rad == first_rad).all(axis=(0, 2)).tolist(), np.isfinite(again_rad).all()) == (
        [True, True, False],
        True,
    )
    assert all(np.array_equal(kept[key], used[key], equal_nan=True) for key in kept)


def test_a_mirrored_and_shifted_joint_moves_as_the_bench_did(saved_twin):
    twin = with_terms(saved_twin, MECHANICAL)
    batch = twin.batched(2, timestep_s=STEP_S, drawn=False, sign=[1, -1], dtype="float64")
    angles_rad, _ = moved(batch, twin.inertia_kg_m2, np.outer(RAD[:300], [1, -1]))
    assert angles_rad[:, 1] == pytest.approx(-angles_rad[:, 0], abs=1e-9)


@pytest.mark.parametrize(
    "given",
    [
        {"count": 0},
        {"count": 2.5},
        {"backend": "tensorflow"},
        {"inertia_kg_m2": 1e-9},
        {"kp_nm_rad": [1, 2, 3]},
        {"timestep_s": 1},
        {"sign": 2},
        {"seed": -1},
        {"offset_rad": np.nan},
    ],
)
def test_a_bad_argument_is_bad_input(saved_twin, given):
    with pytest.raises(acquire.BadInput):
        acquire.load_twin(saved_twin).batched(**{"count": 2} | given)


def test_the_manuals_example_needs_only_the_base_install(saved_twin):
    (script,) = manual_blocks("The batched twin")
    absent = "import sys; sys.modules |= dict.fromkeys(['mujoco', 'scipy', 'numba', 'cv2', 'jinja2', 'platformdirs'])\n"
    done = subprocess.run(
        [sys.executable, "-c", f"{absent}{script}print(angle_rad.mean())"], capture_output=True, text=True
    )
    assert float(done.stdout or "nan") == pytest.approx(0.3, abs=0.01), done.stderr


def test_draws_fill_each_reported_interval(saved_twin):
    drawn, reported = acquire.load_twin(saved_twin).draw(400, seed=0), json.loads(saved_twin.read_text())["terms"]
    figures = {
        "torque_scale": [twin.terms["torque_scale"]["factor"] for twin in drawn],
        "inertia": [twin.terms["inertia"]["kg_m2"] for twin in drawn],
        "ripple": [twin.terms["ripple"]["factor"] * reported["ripple"]["value"] for twin in drawn],
    }
    for name, values in figures.items():
        assert np.ptp(np.quantile(values, [0.025, 0.975])) == pytest.approx(
            reported[name]["high"] - reported[name]["low"], rel=0.15
        )
    for name, field in (("coulomb", "torque_nm"), ("viscous", "slope_nm_s_rad")):
        low, high = np.quantile([twin.terms[name][field] for twin in drawn], [0.01, 0.99])
        assert low < reported[name]["low"] < reported[name]["high"] < high


def test_draws_span_the_motors_of_one_part(saved_twin):
    worn = shutil.copy(saved_twin, saved_twin.with_name("can22.json"))
    with_terms(worn, {"coulomb": {"torque_nm": 0.03}, "inertia": {"kg_m2": 0.003}, "breakaway": {"extra_nm": 0.02}})
    alone, both = (acquire.load_twin(saved_twin, *others).draw(100, seed=0) for others in ([], [worn]))
    frictions_nm = [[twin.terms["coulomb"]["torque_nm"] for twin in drawn] for drawn in (alone, both)]
    assert max(frictions_nm[0]) < 0.02 < 0.03 < max(frictions_nm[1])
    extras_nm = [twin.terms["breakaway"]["extra_nm"] for twin in both]
    assert 0 == min(extras_nm) < 0.02 < max(extras_nm)
    assert np.std([twin.inertia_kg_m2 for twin in both]) < 2 * np.std([twin.inertia_kg_m2 for twin in alone])
