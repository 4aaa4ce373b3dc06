"""Each kind's evidence gives back the simulated plant's known value, with numpy and json alone."""

import math

import numpy as np
import pytest

from tests.support.bench import station


class Run:
    def __init__(self, outcome):
        assert outcome.exit == 0, outcome.error
        rows, self.record = outcome.rows, outcome.record
        k = self.record["station"]["frame"]["output_per_board"]
        self.t, self.segment = rows["t_s"], rows["segment"]
        self.command = (rows["cmd_position_rev"] - self.record["origin_rev"]) * math.tau * k
        self.angle = (rows["position_rev"] - self.record["origin_rev"]) * math.tau * k
        self.commanded_speed = rows["cmd_velocity_rev_s"] * math.tau * k
        self.speed, self.torque = rows["velocity_rev_s"] * math.tau * k, rows["torque_nm"] / k

    def labelled(self, start, after_s=0.0):
        for index, segment in enumerate(self.record["segments"]):
            if segment["label"].startswith(start):
                rows = np.flatnonzero(self.segment == index)
                yield rows[self.t[rows] >= self.t[rows[0]] + after_s]


def fit(target, *columns):
    return np.linalg.lstsq(np.column_stack(columns), target, rcond=None)[0]


def test_tape_shows_the_friction_dead_band(bench):
    run = Run(bench.run("tape", "--speed", "slow", can_id=12))
    out, back = (next(run.labelled(label, 1.0))[:800] for label in ("out", "back"))
    error = run.command - run.angle
    assert (error[out].mean() - error[back].mean()) / 2 * 3.0 == pytest.approx(station(12).sim.coulomb_nm, rel=0.1)


def test_sine_repeats_from_cycle_to_cycle_and_shows_gravity(bench):
    run = Run(bench.run("sine", can_id=21))
    cycles = list(run.labelled("cycle"))
    assert 0.0001 < np.std(run.angle[cycles[1]] - run.angle[cycles[2]]) < 0.003
    rows = np.concatenate(cycles)
    moving_nm = run.torque[rows] + 6e-3 * math.pi**2 * run.angle[rows]
    assert fit(moving_nm, np.sin(run.angle[rows]), np.sign(run.speed[rows]))[0] == pytest.approx(0.3, rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [[], ["--sweep", "linear"], ["--f0-hz", 5, "--f1-hz", 5, "--duration-s", 4]])
def test_chirp_gives_the_inertia(bench, arguments):
    run = Run(bench.run("chirp", *arguments, can_id=21))
    (rows,) = run.labelled("chirp")
    window = np.hanning(15) / np.hanning(15).sum()
    angle, torque = (np.convolve(each, window, "same") for each in (run.angle, run.torque))
    speed = np.gradient(angle, run.t)
    columns = np.gradient(speed, run.t), speed, np.sign(speed)
    assert fit((torque - 0.3 * np.sin(angle))[rows], *(column[rows] for column in columns))[0] == pytest.approx(
        6e-3, rel=0.05
    )


@pytest.mark.slow
@pytest.mark.parametrize("can_id", [4, 21])
def test_friction_gives_coulomb_and_viscous_friction(bench, can_id):
    bench.station(can_id, sim={"friction_wander": 0.0})
    # The slope is small beside the current's noise, so it takes speeds far apart, and many samples of each.
    speeds = "0.2,0.2" + ",1.3" * 8 if can_id == 21 else "0.5,6"
    run = Run(bench.run("friction", "--speeds-rad-s", speeds, "--rate-hz", 1000, can_id=can_id))
    sim = station(can_id).sim
    rows = np.concatenate(list(run.labelled("plateau", 0.5)))
    assert np.isnan(run.command[rows]).all()
    assert all(abs(np.sign(run.speed[each]).mean()) > 0.98 for each in run.labelled("plateau", 0.5))
    speed = run.commanded_speed[rows]
    # A slow plateau spans few cycles of the cogging, which then does not average out.
    cogging = [wave(cycles * run.angle[rows]) for cycles, *_ in sim.cogging for wave in (np.sin, np.cos)]
    coulomb, viscous, *_ = fit(run.torque[rows], np.sign(speed), speed, np.sin(run.angle[rows]), *cogging)
    assert (coulomb, viscous) == (pytest.approx(sim.coulomb_nm, rel=0.05), pytest.approx(sim.viscous_nm_s_rad, rel=0.2))


@pytest.mark.slow
def test_gravity_gives_its_amplitude_and_its_bottom(bench):
    bench.station(21, sim={"gravity_bottom_rad": 0.03})
    run = Run(bench.run("gravity", "--sweeps", 1, can_id=21))
    rows = np.concatenate(list(run.labelled("sweep")))
    sine, cosine = fit(run.torque[rows], np.sin(run.angle[rows]), np.cos(run.angle[rows]))
    assert (math.hypot(sine, cosine), math.atan2(-cosine, sine)) == pytest.approx((0.3, 0.03), abs=0.006)


def test_swing_gives_the_pendulums_period_with_no_torque_and_damping_armed(bench):
    outcome = bench.run("swing", can_id=21)
    run = Run(outcome)
    (rows,) = run.labelled("release", 0.02)
    assert abs(run.torque[rows].mean()) < 0.001
    assert (outcome.rows["cmd_kd_scale"][rows] > 0).all()
    half_swing_s = run.t[rows[run.angle[rows].argmin()]] - run.t[next(run.labelled("release"))[0]]
    assert 2 * half_swing_s == pytest.approx(math.tau * math.sqrt(6e-3 / 0.3), rel=0.03)
    (hold,) = run.labelled("take hold")
    assert run.command[hold[0]] == pytest.approx(run.angle[rows[-1]], abs=0.002)


def test_a_swing_is_still_guarded(bench):
    assert bench.run("swing", "--amplitude-rad", 0.2, "--inject", "overspeed@2", can_id=21).reason == "overspeed"
    assert bench.run("swing", "--wait-s", 1, can_id=21).reason == "not_still"


@pytest.mark.slow
def test_hardstop_gives_the_datum_and_the_stiffness_with_no_wind_up(bench):
    run = Run(bench.run("hardstop", "--touches", 3, can_id=1))
    datums = [run.angle[rows[-1]] for rows in run.labelled("creep")]
    assert datums == pytest.approx([-0.151] * 3, abs=0.001)
    assert np.nanmax(np.abs(run.command - run.angle)) < 0.055
    steps = list(run.labelled("press", 0.3))
    angle, torque = (np.array([each[rows].mean() for rows in steps]) for each in (run.angle, run.torque))
    assert np.polyfit(angle, torque, 1)[0] == pytest.approx(120, rel=0.1)


@pytest.mark.parametrize("creep_rad_s", [0.1, 0.3])
def test_finding_no_stop_is_an_abort(bench, creep_rad_s):
    bench.station(1, sim={"stop_rad": None}, stop={"creep_rad_s": creep_rad_s})
    outcome = bench.run("hardstop", can_id=1)
    assert (outcome.exit, outcome.reason) == (4, "no_contact")
    assert outcome.adapter.boards[0].plant.joint.angle_rad > -0.3
