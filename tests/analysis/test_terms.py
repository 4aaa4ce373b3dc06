"""What is measured and what is refused, on plants made to be awkward."""

import dataclasses
import math

import numpy as np
import pytest

import acquire
from acquire.identify.setting import Setting
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.plan.rack import Rack
from acquire.plan.station import Load
from acquire.plan.station_file import load_station
from tests.support.bench import station


def logs_of(bench, can_id, *commands, **changes):
    from acquire.data.runs import log_of

    bench.station(can_id, **changes)
    paths = [
        path
        for words in commands
        for path in bench.run(*words.split(), *([] if "--rate" in words else ["--rate-hz", 200]), can_id=can_id).paths
    ]
    runs = list(map(acquire.load, paths))
    assert {run.verdict for run in runs} == {"usable"}
    return [log_of(run, run.name, "train") for run in runs]


def fitted(bench, can_id, *commands, **changes):
    from acquire.identify.fit import identify

    return identify(
        logs_of(bench, can_id, *commands, **changes), Setting.of_station(load_station(Rack(bench.stations), can_id))
    )


@pytest.mark.slow
def test_friction_that_falls_with_speed_is_no_damping(bench):
    sim = {"viscous_nm_s_rad": 0.0, "weakening_nm": 0.03, "weakening_rad_s": 1.0, "friction_wander": 0.02}
    fit = fitted(bench, 14, "multisine", "multisine --seed 1 --speed-share 0.3", sim=sim | {"backlash_rad": 0.0})
    assert fit.terms["viscous"].status == "refused"
    assert "weakening" in fit.actuator.by_name
    for speed_rad_s in (0.2, 1.0, 2.5):
        shaft = Plant(fit.actuator.without("presliding", "gear_stiffness").terms, Joint(0.0, 0.1))
        shaft.joint.speed_rad_s = speed_rad_s
        shaft.step(0.0, 1e-6)
        friction_nm = shaft.joint.friction_nm + shaft.joint.viscous_nm
        assert friction_nm == pytest.approx(0.041 + 0.03 * math.exp(-speed_rad_s), rel=0.06)


@pytest.mark.slow
def test_stick_slip_is_fitted_as_a_breakaway(bench):
    sim = {"weakening_nm": 0.04, "weakening_rad_s": 0.05, "backlash_rad": 0.0}
    terms = fitted(bench, 14, "friction --speeds-rad-s 0.03,0.25", "multisine --rests 4", sim=sim).terms
    assert terms["breakaway"].measured == pytest.approx(0.04, rel=0.2)
    fading = terms["stribeck_velocity"]  # Two runs pin it to about ±50%, which is where a term is refused.
    assert (fading.value, fading.low < 0.05 < fading.high) == (pytest.approx(0.05, rel=0.4), True)
    assert terms["coulomb"].low < 0.041 < terms["coulomb"].high


@pytest.mark.slow
def test_over_a_short_travel_gravity_and_a_spring_are_both_refused_and_their_sum_is_kept(bench):
    from acquire.backends.replay import replay

    changes = {"load": {"pendulum": False}, "sim": {"cogging": []}}
    fit = fitted(bench, 21, "gravity --amplitude-rad 0.15 --sweeps 1", "multisine --amplitude-rad 0.15", **changes)
    for name in ("gravity", "spring"):
        assert fit.terms[name].status == "refused"
        assert "cannot tell" in fit.terms[name].reason
    (test,) = logs_of(bench, 21, "sine --amplitude-rad 0.15 --cycles 1", **changes)
    kept, dropped = (
        np.nanstd(replay(each, test).position_rad - test.position_rad)
        for each in (fit.actuator, fit.actuator.without("gravity", "spring"))
    )
    assert kept < dropped / 4


@pytest.mark.slow
def test_cogging_with_under_a_cycle_in_the_travel_is_not_taken_for_gravity(bench):
    sim = {"gravity_nm": 0.0, "coulomb_nm": 0.1, "cogging": [[8, 0.035], [16, 0.015]]}
    changes = {"limits": {"amplitude_rad": 0.35}, "gains": {"kp_nm_rad": 20.0}, "load": {"pendulum": False}}
    terms = fitted(bench, 21, "gravity", sim=sim, **changes).terms
    assert (terms["gravity"].status, terms["spring"].status) == ("refused", "refused")


@pytest.mark.slow
def test_high_harmonics_are_mapped_as_far_as_the_rate_can_show_them(bench):
    sim = {"cogging": [[14, 0.006], [84, 0.005]], "backlash_rad": 0.0}
    fine, coarse = (
        fitted(bench, 14, f"gravity --sweeps 4 --speed-rad-s 0.3 --rate-hz {rate_hz}", sim=sim).terms["ripple"].details
        for rate_hz in (400, 100)
    )
    largest = sorted(fine["harmonics"], key=lambda each: -each["amplitude_nm"])[:2]
    assert {each["order"]: each["amplitude_nm"] for each in largest} == pytest.approx({14: 0.006, 84: 0.005}, rel=0.25)
    assert 14 < coarse["highest_order"] < 84
    assert max(coarse["harmonics"], key=lambda each: each["amplitude_nm"])["order"] == 14


@pytest.mark.slow
def test_an_effect_that_the_model_lacks_is_named_in_a_note(bench, monkeypatch):
    """A tight spot: friction that doubles over a part of the travel."""
    from acquire.model.term import Term
    from acquire.sim import plant

    class TightSpot(Term):
        name = "tight_spot"

        def step(self, joint, step_s):
            joint.friction_nm += 0.04 * (0.1 < joint.angle_rad < 0.3)

    words, sim = ("gravity --sweeps 1", "multisine --speed-share 0.3 --duration-s 12"), {"backlash_rad": 0.0}
    monkeypatch.setattr("acquire.identify.search._LEAST_TO_LEARN_S", math.inf)  # Or the residual would take it.
    terms = plant.sim_terms
    monkeypatch.setattr(plant, "sim_terms", lambda *given: [*terms(*given), TightSpot()])
    assert any("goes with angle" in note for note in fitted(bench, 14, *words, sim=sim).notes)


@pytest.mark.slow
def test_a_hard_stop_is_judged_against_the_stations_gates(bench):
    from acquire.identify.hard_stop import stop_terms
    from acquire.uncertainty.estimate import EXACTLY_ONE

    bench.station(1, stop={"stiffness_gate_nm_rad": 200})
    run = acquire.load(bench.run("hardstop", "--rate-hz", 200, can_id=1).paths[0])
    terms = stop_terms([run], load_station(Rack(bench.stations), 1), EXACTLY_ONE)
    stiffness, repeat = terms["stop_stiffness"], terms["stop_repeat"]
    assert stiffness.measured == pytest.approx(120, rel=0.1)
    assert (stiffness.details["gate"], repeat.details["gate"]) == ("fail", "pass")
    assert repeat.low < repeat.value < repeat.high < 0.001


@pytest.mark.slow
def test_a_twin_that_explains_nothing_gives_no_intervals(bench):
    from acquire.identify.fit import identify

    (log,) = logs_of(bench, 14, "multisine --duration-s 4")
    noise_rad = np.random.default_rng(0).normal(0, 0.05, len(log.t_s))
    terms = identify(
        [dataclasses.replace(log, position_rad=log.position_rad + noise_rad)], Setting.of_station(station(14))
    ).terms
    assert (terms["coulomb"].status, terms["coulomb"].low) == ("refused", None)
    assert "no better than their commands" in terms["coulomb"].reason


@pytest.mark.parametrize(
    ("value", "sd", "objection"),
    [(1, 0.25, None), (1, 0.26, "±51%"), (1, 0.6, "spans zero"), (-1, 0.1, "negative")],
)
def test_an_interval_may_not_span_zero_or_half_the_value(value, sd, objection):
    from acquire.uncertainty.estimate import Estimate, too_loose

    found = too_loose(Estimate(value, sd, math.inf))
    assert objection in found if objection else found is None


@pytest.mark.parametrize("backlash_rad", [0.0, 0.0035])
def test_a_twins_friction_really_sticks_in_anybodys_mujoco(backlash_rad):
    import mujoco

    from acquire.backends.scene import twin_scene
    from acquire.model.actuator import Actuator
    from acquire.model.controllers.plain import PlainPD
    from acquire.model.terms.backlash import Backlash
    from acquire.model.terms.coulomb import Coulomb
    from acquire.model.terms.inertia import Inertia

    twin = Actuator(PlainPD(1e-4), (Inertia(1e-4), Coulomb(0.041), Backlash(backlash_rad)))
    model = mujoco.MjModel.from_xml_string(twin_scene(twin).text)
    data = mujoco.MjData(model)
    data.ctrl = 0.04
    mujoco.mj_step(model, data, 5000)
    assert abs(data.qpos[0]) < 1e-4
    data.ctrl = 0.042
    mujoco.mj_step(model, data, 500)
    assert data.qvel[0] == pytest.approx(0.001 / 1e-4 * 0.1, rel=0.05)


@pytest.mark.slow
def test_a_load_typed_in_the_wrong_unit_is_refused_by_its_keys_and_scales_nothing(bench):
    from acquire.identify.measure import Measuring

    solution = fitted(bench, 21, "gravity --sweeps 1").solution

    def with_load(mass_kg, arm_m):
        loaded = dataclasses.replace(station(21), load=Load(mass_kg=mass_kg, arm_m=arm_m))
        return Measuring(solution, Setting.of_station(loaded)).terms

    assert with_load(0.153, 0.2)["torque_scale"].measured == pytest.approx(1, rel=0.1)
    for mass_kg, arm_m in ((153, 0.2), (0.153, 200), (0.153, 20), (0.000153, 0.2)):
        terms = with_load(mass_kg, arm_m)
        assert terms["torque_scale"].status == "refused"
        assert f"load.mass_kg = {mass_kg} at load.arm_m = {arm_m}" in terms["torque_scale"].reason
        assert terms["gravity"].measured == pytest.approx(0.3, rel=0.1)
