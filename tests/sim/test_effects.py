"""Each term's effect, against what its physics gives by other reasoning."""

import math
import subprocess

import numpy as np
import pytest

from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.model.terms import known_terms
from tests.support.rig import program

STEP_S = 1e-4


def plant(powered_s=0.0, **terms):
    terms = {"inertia": {"kg_m2": 1e-3}} | terms
    return Plant([known_terms()[name](**fields) for name, fields in terms.items()], Joint(0.0, 1.0, powered_s))


def driven(shaft, torques_nm):
    return np.array([shaft.step(each, STEP_S) or shaft.joint.angle_rad for each in torques_nm])


def breaks_away_nm(shaft, sign=1, from_nm=0.0):
    """Under a torque that rises by 1 N·m a second."""
    torques_nm = from_nm + sign * np.arange(10_000) * STEP_S
    before_rad = shaft.joint.angle_rad
    return torques_nm[np.argmax(driven(shaft, torques_nm) != before_rad)]


def test_friction_differs_by_direction_and_when_cold():
    terms = {"coulomb": {"torque_nm": 0.1}, "asymmetry": {"share": 0.2}}
    assert [breaks_away_nm(plant(**terms), sign) for sign in (1, -1)] == pytest.approx([0.12, -0.08], abs=3e-4)
    terms = {"coulomb": {"torque_nm": 0.1}, "warm_up": {"dry_share": 0.5, "fading_s": 100.0}}
    assert [breaks_away_nm(plant(s, **terms)) for s in (0, 69.3, 1e4)] == pytest.approx([0.15, 0.125, 0.1], abs=3e-4)


def test_a_gear_loses_more_when_it_lifts_than_when_it_lowers():
    terms = {"spring": {"pull_nm": 0.5}, "load_friction": {"share": 0.2, "imbalance": 0.5}}
    lifts, lowers = (breaks_away_nm(plant(**terms), sign, 0.5) for sign in (1, -1))
    assert (lifts, lowers) == pytest.approx((0.5 * 1.3, 0.5 * 0.9), abs=3e-4)


def test_stiction_is_lost_by_sliding_and_grows_again_at_rest():
    def after_a_rest(rest_s):
        shaft = plant(coulomb={"torque_nm": 0.1}, capture={"extra_nm": 0.1, "dwell_s": 2.0})
        driven(shaft, [0.25] * 300 + [0.0] * round(rest_s / STEP_S))
        return breaks_away_nm(shaft, from_nm=0.1)

    assert 0.1 < after_a_rest(0.1) < 0.115 < 0.16 < after_a_rest(2.0) < 0.17


def test_presliding_gives_under_a_small_torque_and_springs_back():
    shaft = plant(coulomb={"torque_nm": 0.1}, presliding={"give_rad": 1e-3, "softening": 0.0, "damping_ratio": 0.7})
    assert driven(shaft, [0.05] * 2000)[-1] == pytest.approx(5e-4, rel=0.01)
    assert driven(shaft, [0.0] * 2000)[-1] == pytest.approx(0.0, abs=1e-6)


def test_two_masses_ring_at_their_own_frequency_and_keep_their_momentum():
    inertia = {"kg_m2": 0.012, "output_share": 2 / 3}
    shaft = plant(inertia=inertia, gear_stiffness={"twist_rad_per_nm": 1 / 30, "damping_ratio": 0.01})
    speeds = np.diff(driven(shaft, [1.0] * 10 + [0.0] * 40_000)) / STEP_S
    ringing_hz = np.abs(np.fft.rfft(speeds - speeds.mean())).argmax() / 4
    assert ringing_hz == pytest.approx(math.sqrt(30 / 0.004 + 30 / 0.008) / math.tau, abs=0.25)
    assert speeds.mean() == pytest.approx(10 * STEP_S / 0.012, rel=0.01)


def test_within_the_play_the_motor_turns_alone_and_beyond_it_the_load_acts_back():
    shaft = plant(inertia={"kg_m2": 0.01, "output_share": 0.9}, gear_stiffness={}, backlash={"play_rad": 0.02})
    driven(shaft, [0.1] * 100)
    assert (shaft.joint.speed_rad_s, shaft.joint.output_rad) == (pytest.approx(1.0), 0.0)
    driven(shaft, [0.1] * 9900)
    assert shaft.joint.speed_rad_s == pytest.approx(10.0, rel=0.01)


def test_a_dry_run_needs_nothing_of_the_analysis():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['numba', 'scipy', 'mujoco']))"
    words = "tape --speed fast --can-id 14 --dry-run --fast --countdown 0 --rate-hz 50"
    assert subprocess.run([*program(blocked), *words.split()], capture_output=True).returncode == 0
