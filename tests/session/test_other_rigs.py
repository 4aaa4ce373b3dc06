"""Boards set up as real robots have them: healthy ones run, and the guards still catch what they must."""

import numpy as np
import pytest

from acquire.clock import VirtualClock
from acquire.session.sources.tape import TapeSource
from tests.support.drawn_rigs import draw_rig, outcome_when_healthy, play
from tests.support.wire import after_last_motion

SOURCE = "motor_position.sources.0"
HALLS = {f"{SOURCE}.type": 4, f"{SOURCE}.cpr": 48, f"{SOURCE}.pll_filter_hz": 100}
NO_BREAKAWAY = {"breakaway_nm": None}
HEALTHY = {
    "friction at 60% of the cap": (
        14,
        {"limits": {"cap_nm": 0.3} | NO_BREAKAWAY, "gains": {"kp_nm_rad": 16.0}, "sim": {"coulomb_nm": 0.18}},
    ),
    "stiff gains": (
        14,
        {
            "frame": {"board_ratio": 0.02},
            "limits": {"cap_nm": 0.3, "amplitude_rad": 0.2} | NO_BREAKAWAY,
            "gains": {"kp_nm_rad": 3000.0, "kd_nm_s_rad": 8.0},
            "sim": {"inertia_kg_m2": 0.03},
        },
    ),
    "halls": (
        4,
        {"limits": {"amplitude_rad": 1.5}, "gains": {"kp_nm_rad": 0.5, "kd_nm_s_rad": 0.01}, "sim": {"config": HALLS}},
    ),
    "an encoder on the output": (14, {"sim": {"config": {"motor_position.output.source": 1}, "backlash_rad": 0.0}}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HEALTHY)
@pytest.mark.parametrize("rate_hz", [50, 400])
def test_a_free_shaft_completes_and_a_blocked_one_names_the_keys(bench, name, rate_hz):
    can_id, changes = HEALTHY[name]
    bench.station(can_id, **changes)
    free = bench.tape("--rate-hz", rate_hz, can_id=can_id)
    assert (free.exit, free.result["runs"][0]["verdict"]) == (0, "usable"), free.error
    blocked = bench.tape("--rate-hz", rate_hz, "--inject", "block@1", can_id=can_id)
    assert blocked.reason == "stall"
    assert all(words in blocked.screen for words in ("breakaway_nm", "cap of", "Likely causes"))


def test_a_travel_of_too_few_counts_is_refused_as_that(bench):
    bench.station(4, sim={"config": HALLS})
    outcome = bench.tape(can_id=4)
    assert (outcome.codes, "131 mrad" in outcome.error, "3.8 counts" in outcome.error) == (
        ["coarse_encoder"],
        True,
        True,
    )


@pytest.mark.parametrize("rate_hz", [50, 400])
def test_an_unstable_gain_is_stopped_promptly_and_named(bench, rate_hz):
    bench.station(4, gains={"kd_nm_s_rad": 0.4})
    outcome = bench.tape("--rate-hz", rate_hz, can_id=4)
    assert (outcome.exit, outcome.reason, "gains.kd_nm_s_rad at 0.4" in outcome.error) == (4, "oscillation", True)
    assert outcome.record["abort"]["t_s"] < 1.2


def test_a_chirp_that_reaches_the_cap_is_no_oscillation(bench):
    outcome = bench.run("chirp", "--f0-hz", 8, "--duration-s", 2, "--amplitude-rad", 0.04, "--cap-nm", 0.05, can_id=4)
    assert (outcome.exit, outcome.record["limiter_counts"]["102"] > 100) == (0, True)


def test_a_board_with_no_velocity_is_guarded_by_position(bench):
    bench.station(14, sim={"config": {f"{SOURCE}.pll_filter_hz": 0}, "viscous_nm_s_rad": 0.05})
    outcome = bench.tape("--rate-hz", 50, "--inject", "push:-14@1.4")
    assert (outcome.reason, np.nanmax(np.abs(outcome.rows["velocity_rev_s"]))) == ("overspeed", 0)
    assert "no velocity" in outcome.screen


def test_wild_temperatures_end_no_run_and_a_hot_motor_does(bench):
    spikes = ",".join(f"heat-spike@{0.5 + 0.01 * each:.2f}" for each in range(30))
    assert bench.tape("--inject", spikes).exit == 0
    assert bench.tape("--rate-hz", 50, "--inject", "motor-heat@0.5").exit == 0  # It has no sensor.
    bench.station(14, sim={"config": {"servo.enable_motor_temperature": 1}})
    outcome = bench.tape("--inject", "motor-heat@0.5")
    assert (outcome.reason, "limits.max_motor_temperature_c is 80" in outcome.error) == ("temperature", True)
    assert outcome.rows["motor_temperature_c"][[0, -3]] == pytest.approx([25, 110], abs=1)
    hot = bench.tape(prepare=lambda adapter: setattr(adapter.boards[0].servo, "motor_temperature_c", 79.0))
    assert (hot.codes, "The motor is at" in hot.error) == (["temperature"], True)


def test_the_gate_drivers_own_words_are_kept_by_the_first_stop(bench):
    outcome = bench.tape("--inject", "fault:33@0.3")
    assert (outcome.record["driver_faults_at_stop"], "0x0480" in outcome.error) == ([0x480, 0], True)
    assert after_last_motion(outcome.wire)[0].is_stop


def test_a_pause_between_the_tick_and_the_gate_only_skips_ahead(bench, monkeypatch):
    clock, next_setpoint = VirtualClock(), TapeSource.next

    def pausing(source, tick, sample):
        clock.wait(clock.now() + (0.015 if tick % 20 == 0 else 0.0))
        return next_setpoint(source, tick, sample)

    monkeypatch.setattr("acquire.bench.job.chosen_clock", lambda fast: clock)
    monkeypatch.setattr(TapeSource, "next", pausing)
    outcome = bench.run("sine", "--freq-hz", 2, "--cycles", 1, "--amplitude-rad", 0.45, can_id=4)
    assert (outcome.exit, outcome.record["timing"]["ticks_missed"] > 100) == (0, True), outcome.error


def test_retries_are_no_ticks(bench):
    timing = bench.tape("--rate-hz", 50, "--inject", "lose@1,lose@1.5,lose@2,lose@2.5").record["timing"]
    assert (timing["achieved_rate_hz"], timing["replies_missed"]) == (pytest.approx(50, abs=0.01), 4)
    assert (timing["ticks_missed"], timing["ticks_unsampled"]) == (0, 0)


def test_a_swings_own_release_is_no_limiting(bench):
    assert bench.run("swing", "--amplitude-rad", 0.1, "--rate-hz", 100, can_id=21).record["limiter_counts"] == {}


def test_each_verdict_short_of_usable_names_its_causes_and_a_key(bench):
    outcome = bench.tape("--kp-scale", 0.01, "--amplitude-rad", 0.1, "--rate-hz", 50)
    assert outcome.result["runs"][0]["verdict"] == "did-not-move"
    assert "gains.kp_nm_rad" in outcome.result["runs"][0]["advice"]
    assert "Likely causes" in outcome.screen
    assert "gains.kp_nm_rad" in bench.text("runs")[1]


def test_a_board_that_reads_nan_is_a_finding(bench):
    def blind(adapter):
        for board in adapter.boards:
            board._state = lambda state=board._state: state() | dict.fromkeys((1, 2, 3, 4, 13, 14), float("nan"))

    report = bench.acquire("doctor", "--can-id", 14, "--dry-run", "--fast", prepare=blind).result["boards"][0]
    assert [finding["code"] for finding in report["findings"]] == ["no_position", "bad_reading"]
    assert bench.tape(prepare=blind).codes == ["no_position", "bad_reading"]


def test_the_simulator_is_as_noisy_as_a_real_board(bench):
    """Measured on a real one: 0.32 mrad at the rotor, and 0.1 A while driving."""
    outcome = bench.run("sine", "--freq-hz", 4, "--cycles", 1, "--kd-scale", 0.01, can_id=4)
    resting = outcome.rows["segment"] == 0
    assert outcome.rows["position_rev"][resting].std() * np.pi * 2e3 == pytest.approx(0.32, abs=0.08)
    assert outcome.rows["q_current_a"][resting].std() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    ("seed", "failure"), [(1053, "unstable"), (1055, "unstable"), (1042, "unstable"), (1075, "blocked")]
)
def test_a_loop_that_buzzes_under_noise_or_a_short_travel_that_is_blocked_never_completes(seed, failure):
    assert play(draw_rig(seed), failure, speed="fast").exit in (3, 4)


def test_a_heavy_geared_shaft_that_cannot_follow_a_chirp_is_not_blocked(bench):
    limits = {"cap_nm": 10.0, "max_speed_rad_s": 2.0, "amplitude_rad": 0.23} | NO_BREAKAWAY
    sim = {"inertia_kg_m2": 0.8, "coulomb_nm": 5.0, "weakening_nm": 0.5, "backlash_rad": 0.0, "cogging": []}
    bench.station(14, frame={"board_ratio": 0.01}, limits=limits, gains={"kp_nm_rad": 1400, "kd_nm_s_rad": 8}, sim=sim)
    outcome = bench.run("chirp", "--f0-hz", 2, "--duration-s", 5, "--rate-hz", 200)
    assert (outcome.exit, outcome.record["limiter_counts"]["102"] > 50) == (0, True), outcome.error


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 13))
def test_a_drawn_rig_has_no_false_abort_and_each_failure_is_stopped(seed):
    rig = draw_rig(seed)
    outcome, ending = outcome_when_healthy(rig, speed="fast")
    assert not outcome.startswith("FALSE"), ending.words
    for failure in ("blocked", "runaway", "unstable") if ending.exit != 3 else ():
        assert play(rig, failure, speed="fast").exit in ((3, 4) if failure == "unstable" else (4,)), failure
