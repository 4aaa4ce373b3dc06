"""A station's `[sim.terms]` takes every term that the fit knows."""

import numpy as np
import pytest

import acquire

QUIET = {
    "friction_wander": 0.0,
    "encoder_noise_counts": 0.0,
    "current_noise_a": 0.0,
    "backlash_rad": 0.0,
    "cogging": [],
}


def sine(bench, **terms):
    bench.station(14, sim=QUIET | {"terms": terms})
    return bench.run("sine", "--cycles", 1, "--freq-hz", 1, "--amplitude-rad", 0.2, "--rate-hz", 200)


def test_a_term_with_no_short_key_acts_and_one_with_a_short_key_is_changed(bench):
    plain, pulled, rough = (
        acquire.load(sine(bench, **terms).paths[0])
        for terms in ({}, {"spring": {"pull_nm": 0.02}}, {"coulomb": {"torque_nm": 0.061}})
    )
    moving = np.abs(plain.cmd_velocity_rad_s) > 0.5
    assert np.median((pulled.torque_nm - plain.torque_nm)[moving]) == pytest.approx(0.02, rel=0.1)
    along_nm = (rough.torque_nm - plain.torque_nm) * np.sign(plain.cmd_velocity_rad_s)
    assert np.median(along_nm[moving]) == pytest.approx(0.02, rel=0.15)


def test_a_delay_makes_the_shaft_follow_that_much_later(bench):
    plain, late = (acquire.load(sine(bench, **terms).paths[0]) for terms in ({}, {"delay": {"late_s": 0.012}}))
    speed_rad_s = np.gradient(plain.position_rad, plain.t_s)
    behind_rad = plain.position_rad - late.position_rad
    assert behind_rad @ speed_rad_s / (speed_rad_s @ speed_rad_s) == pytest.approx(0.012, rel=0.1)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"sprng": {}}, "Did you mean spring?"),
        ({"spring": {"pull": 1.0}}, "Did you mean pull_nm?"),
        ({"spring": {"pull_nm": [1.0]}}, "must be a number"),
        ({"ripple": {"waves_nm": [1.0]}}, "cannot be simulated"),
        ({"inertia": {"kg_m2": 0.0}}, "cannot be simulated"),
        ({"inertia": {"kg_m2": 1e-12}}, "cannot be simulated"),
        ({"inertia": {"kg_m2": -0.01}}, "is negative"),
        ({"viscous": {"slope_nm_s_rad": -500.0}}, "is negative"),
        ({"gear_stiffness": {"twist_rad_per_nm": -1.0}}, "is negative"),
        ({"delay": {"late_s": -0.01}}, "is negative"),
        ({"sag": {"share": 0.1}}, "only imported motors"),
        ({"backlash": {"play_rad": 0.01}}, "Add [sim.terms.gear_stiffness]"),
    ],
)
def test_a_wrong_table_is_named_before_anything_moves(bench, terms, words):
    outcome = sine(bench, **terms)
    assert (outcome.exit, words in outcome.error, outcome.paths) == (2, True, [])
