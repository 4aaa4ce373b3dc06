"""What is measured and what is refused, on plants made to be awkward."""

import dataclasses
import math
import re
import shlex

import pytest

import acquire
from acquire.bench.steps import build_step, find_kind
from acquire.plan.rack import Rack
from acquire.plan.station import Load
from acquire.plan.station_file import load_station
from tests.support.bench import SHIPPED, station

# For effects of a few mN·m, which a real board's noise hides in so short a run.
QUIET_CURRENT = {"current_noise_a": 0.02}


def identified(bench, can_id, *commands, **changes):
    from acquire.analysis.fit.identify import identify

    bench.station(can_id, **changes)
    paths = [path for words in commands for path in bench.run(*words.split(), "--rate-hz", 200, can_id=can_id).paths]
    runs = list(map(acquire.load, paths))
    assert {run.verdict for run in runs} == {"usable"}
    by_role = [[run for run in runs if (run.kind == "hardstop") is stop] for stop in (False, True)]
    return identify(*by_role, load_station(Rack(bench.stations), can_id))


@pytest.mark.slow
def test_friction_that_falls_with_speed_is_weakening_and_not_damping(bench):
    sim = {"viscous_nm_s_rad": 0.0, "weakening_nm": 0.03, "weakening_rad_s": 1.0, "friction_wander": 0.02}
    terms = identified(bench, 14, "friction", sim=sim | QUIET_CURRENT)
    assert terms["weakening"].measured == pytest.approx(0.022, rel=0.25)
    assert (terms["viscous"].status, terms["viscous"].value) == ("refused", None)
    assert terms["coulomb"].measured == pytest.approx(0.071, rel=0.05)
    assert (terms["gravity"].status, terms["inertia"].status) == ("not_run", "not_run")
    assert terms["inertia"].reason.endswith("acquire chirp --can-id 14")


def test_one_speed_cannot_tell_coulomb_from_viscous(bench):
    terms = identified(bench, 14, "friction --speeds-rad-s 0.3")
    for name in ("coulomb", "viscous"):
        assert terms[name].status == "refused"
        assert re.match(r"It rests on one speed.*acquire friction --can-id 14 --speeds", terms[name].reason)


@pytest.mark.slow
def test_plateaus_that_stick_and_slip_are_left_out(bench):
    sim = {"weakening_nm": 0.04, "weakening_rad_s": 0.03}
    terms = identified(bench, 14, "friction --speeds-rad-s 0.03", sim=sim)
    assert "sticks and slips" in terms["coulomb"].reason
    terms = identified(bench, 14, "friction --speeds-rad-s 0.02,0.25,0.45", sim=sim)
    assert terms["coulomb"].low < 0.041 < terms["coulomb"].high


def test_gravity_over_a_short_travel_is_ill_conditioned(bench):
    terms = identified(bench, 21, "gravity --amplitude-rad 0.15 --sweeps 1")
    assert "ill-conditioned" in terms["gravity"].reason
    assert terms["gravity_bottom"].status == "refused"


@pytest.mark.slow
def test_cogging_with_under_a_cycle_in_the_travel_is_not_taken_for_gravity(bench):
    sim = {"gravity_nm": 0.0, "coulomb_nm": 0.1, "cogging": [[8, 0.035], [16, 0.015]]}
    terms = identified(bench, 21, "gravity", sim=sim, limits={"amplitude_rad": 0.35}, gains={"kp_nm_rad": 20.0})
    assert terms["gravity"].status == "refused"
    assert terms["gravity"].low < 0


@pytest.mark.slow
def test_a_high_harmonic_needs_a_second_run_to_show_its_gain(bench):
    sim, words = {"cogging": [[14, 0.006], [42, 0.005]]} | QUIET_CURRENT, "friction --speeds-rad-s 0.2 --plateau-s 4.2"
    once, twice = (identified(bench, 14, *[words] * count, sim=sim)["ripple"].details for count in (1, 2))
    assert [each["order"] for each in once["harmonics"]] == [14]
    assert [each["order"] for each in twice["harmonics"]] == [14, 42]


@pytest.mark.slow
def test_a_hard_stop_is_judged_against_the_stations_gates(bench):
    terms = identified(bench, 1, "hardstop", stop={"stiffness_gate_nm_rad": 200})
    stiffness, repeat = terms["stop_stiffness"], terms["stop_repeat"]
    assert stiffness.measured == pytest.approx(120, rel=0.1)
    assert (stiffness.details["gate"], repeat.details["gate"]) == ("fail", "pass")
    assert repeat.low < repeat.value < repeat.high < 0.001


@pytest.mark.parametrize("can_id", SHIPPED.can_ids())
def test_every_remedy_is_a_command_that_the_station_allows(can_id):
    from acquire.analysis.fit import remedies

    names = ("more_gravity", "more_speeds", "smoother_sliding", "more_ripple", "harder_chirp")
    for words in (getattr(remedies, name)(station(can_id)) for name in names):
        _, kind, *flags = shlex.split(words.split(", with ")[0])
        options = {flag[2:].replace("-", "_"): value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
        assert build_step(find_kind(kind), station(can_id), options).runs


@pytest.mark.parametrize(
    ("value", "sd", "objection"),
    [(1, 0.25, None), (1, 0.26, "±51%"), (1, 0.6, "spans zero"), (-1, 0.1, "negative")],
)
def test_an_interval_may_not_span_zero_or_half_the_value(value, sd, objection):
    from acquire.analysis.terms import Estimate, too_loose

    found = too_loose(Estimate(value, sd, math.inf))
    assert objection in found if objection else found is None


def test_a_value_may_not_move_by_a_quarter_with_the_window():
    from acquire.analysis.terms import moves_with_window

    assert not moves_with_window(1.0, [0.76, 1.24])
    assert "filter window" in moves_with_window(1.0, [1.0, 0.74])


@pytest.mark.parametrize("backlash_rad", [0.0, 0.0035])
def test_a_twins_friction_really_sticks_in_anybodys_mujoco(backlash_rad):
    import mujoco

    from acquire.analysis.twin.scene import Mechanics, twin_scene

    mechanics = Mechanics(inertia_kg_m2=1e-4, coulomb_nm=0.041, backlash_rad=backlash_rad)
    model = mujoco.MjModel.from_xml_string(twin_scene(mechanics).text)
    data = mujoco.MjData(model)
    data.ctrl = 0.04
    mujoco.mj_step(model, data, 5000)
    assert abs(data.qpos[0]) < 1e-4
    data.ctrl = 0.042
    mujoco.mj_step(model, data, 500)
    assert data.qvel[0] == pytest.approx(0.001 / 1e-4 * 0.1, rel=0.05)


def test_a_load_typed_in_the_wrong_unit_is_refused_by_its_keys_and_scales_nothing(bench):
    from acquire.analysis.fit.identify import identify

    run = acquire.load(bench.run("gravity", "--sweeps", 1, "--rate-hz", 100, can_id=21).paths[0])

    def with_load(mass_kg, arm_m):
        return identify([run], [], dataclasses.replace(station(21), load=Load(mass_kg=mass_kg, arm_m=arm_m)))

    assert with_load(0.153, 0.2)["torque_scale"].measured == pytest.approx(1, rel=0.1)
    for mass_kg, arm_m in ((153, 0.2), (0.153, 200), (0.153, 20), (0.000153, 0.2)):
        terms = with_load(mass_kg, arm_m)
        assert terms["torque_scale"].status == "refused"
        assert f"load.mass_kg = {mass_kg} at load.arm_m = {arm_m}" in terms["torque_scale"].reason
        assert terms["gravity"].measured == pytest.approx(0.3, rel=0.1)
