"""`move` and `tune` let go of no load that they raised, and stop no healthy rig. The simulated shaft is the judge."""

import os
import signal

import numpy as np
import pytest

from tests.support.loads import HANGING, LIMITS, Truth, arm, gains, upright, write

pytestmark = pytest.mark.slow
ONE_SIDED = {"limits": LIMITS | {"side": "positive"}}
ON_ITS_STOP = arm(0.22, 0.02, -1.2, stop_rad=-0.001)


@pytest.fixture(params=[1, 2])
def any_seed(request, monkeypatch):
    monkeypatch.setenv("ACQUIRE_SIM_SEED", str(request.param))


def assert_nothing_fell(seen, within_rad):
    assert seen.furthest_rad < within_rad
    assert (seen.limp_rad_s < 0.3, abs(seen.ends_rad) < 0.03) == (True, True)


@pytest.mark.parametrize(
    ("sim", "keys", "by_rad", "within_rad"),
    [
        (HANGING, {}, 0.8, 0.3),
        (arm(0.3, 0.16), {}, -0.8, 0.85),  # Only the last of the way is too steep.
        (arm(0.1, 0.01, viscous_nm_s_rad=0.2), {}, 0.5, 0.55),
        (arm(0.6, 0.1), gains(1.0, 0.1), 0.8, 0.3),  # It would soon lag by the following error.
        (arm(1.5, 0.45), {}, 0.8, 0.35),  # It would soon need more than the cap.
        (upright(0.5, 0.05), {}, 0.8, 0.3),
        (upright(3.0, 0.3), {}, 0.8, 0.2),
        (upright(0.7, 0.3), {}, 0.45, 0.5),  # Friction would just about hold it.
        (ON_ITS_STOP, ONE_SIDED, 0.8, 0.05),
    ],
)
def test_move_takes_a_load_back_that_would_not_stay(bench, any_seed, sim, keys, by_rad, within_rad):
    write(bench, sim=sim, **keys)
    seen = Truth(bench, "move", "--by-rad", by_rad)
    assert (seen.outcome.exit, "taken back" in seen.outcome.error) == (1, True), seen.outcome.error
    assert_nothing_fell(seen, within_rad)


@pytest.mark.parametrize(
    ("sim", "keys"),
    [
        (upright(0.5, 0.05), {"gains": None}),
        (upright(0.9, 0.05), gains(1.0, 0.1)),
        (upright(1.7, 0.15, inertia_kg_m2=0.02), gains(2.6, 0.23) | ONE_SIDED),  # It cannot be pulled past its origin.
    ],
)
def test_move_catches_an_arm_that_its_gains_cannot_hold(bench, any_seed, sim, keys):
    write(bench, sim=sim, **keys)
    seen = Truth(bench, "move", "--by-rad", 0.8)
    assert any(words in seen.outcome.error for words in ("pulled back", "taken back")), seen.outcome.error
    assert (seen.furthest_rad < 0.35, seen.limp_rad_s < 0.1, abs(seen.ends_rad) < 0.05) == (True, True, True)


@pytest.mark.parametrize(
    ("sim", "by_rad"),
    [
        (arm(0.1, 0.3), 0.3),
        (arm(0.0, 0.004, inertia_kg_m2=0.02, viscous_nm_s_rad=0.0), 0.3),
        (arm(0.0, 0.5), 0.3),  # It lags by a sixth of the way.
        (arm(0.0, 0.05), 0.01),
        (arm(0.0, 0.05), -0.02),
        (arm(0.0, 0.1), 0.03),
        (arm(0.0, 0.0, viscous_nm_s_rad=0.05), 0.3),
        (arm(0.0, 0.02, cogging=[[14, 0.025]], start_rad=-0.102), 0.45),  # From one detent to the next.
    ],
)
def test_move_parks_a_shaft_that_will_stay(bench, any_seed, sim, by_rad):
    write(bench, sim=sim)
    seen = Truth(bench, "move", "--by-rad", by_rad)
    assert seen.outcome.exit == 0, seen.outcome.error
    assert seen.ends_rad - sim.get("start_rad", 0.0) == pytest.approx(by_rad, rel=0.1, abs=0.0015)
    assert [{run["kind"] for run in seen.outcome.result[key]} for key in ("probes", "runs")] == [{"probe"}, {"move"}]


def test_a_move_that_does_not_arrive_fails(bench):
    write(bench, sim={}, **gains(2.0, 0.2))
    outcome = bench.run("move", "--by-rad", 0.2, "--inject", "block@0", can_id=7)
    assert (outcome.exit, "blocked" in outcome.error) == (1, True)
    assert outcome.result["moved_rad"] == pytest.approx(0, abs=0.01)


def test_a_move_that_ends_too_far_says_so(bench):
    def push_on_while_it_parks(adapter, frame):
        if any(bench.folder.rglob("can7_move*")) and adapter.boards[0].plant.joint.angle_rad > 0.02:
            adapter.boards[0].plant.external_nm = 0.2 * frame.is_motion

    write(bench, sim=arm(0.0, 0.05))
    outcome = bench.run("move", "--by-rad", 0.03, can_id=7, on_frame=push_on_while_it_parks)
    assert (outcome.exit, "too far" in outcome.error) == (1, True), outcome.error


def at_height(height_rad):
    """An `on_frame` that presses Ctrl-C once, when the shaft first gets this far."""
    pressed = []

    def on_frame(adapter, _):
        if not pressed and adapter.boards[0].plant.joint.angle_rad > height_rad:
            pressed.append(os.kill(os.getpid(), signal.SIGINT))

    return on_frame


@pytest.mark.parametrize(
    ("words", "sim", "height_rad"),
    [
        (("move", "--by-rad", 0.8), arm(0.3, 0.03), 0.2),
        (("tune", "--yes"), HANGING, 0.25),
        (("tune", "--yes"), HANGING, 0.75),
        (("tune", "--yes"), upright(0.5, 0.05), 0.75),
    ],
)
def test_ctrl_c_lets_a_load_down_that_the_probes_have_found(bench, words, sim, height_rad):
    write(bench, sim=sim)
    seen = Truth(bench, *words, on_frame=at_height(height_rad))
    assert (seen.outcome.exit, "lets it down first" in seen.outcome.screen, seen.limp_rad_s < 0.2) == (130, True, True)


def test_ctrl_c_stops_a_shaft_with_no_load_at_once(bench, any_seed):
    write(bench, sim=arm(0.0, 0.05))
    outcome = bench.run("tune", "--yes", can_id=7, on_frame=at_height(0.75))
    assert (outcome.records[-1]["abort"]["detail"], "may be a load" in outcome.screen) == ("SIGINT", False)


def test_an_explicit_stop_holds_for_a_load_that_was_found(bench):
    write(bench, sim=arm(0.3, 0.03), on_interrupt="stop")
    outcome = bench.run("move", "--by-rad", 0.8, can_id=7, on_frame=at_height(0.2))
    assert (outcome.exit, outcome.record["abort"]["detail"]) == (130, "SIGINT")


@pytest.mark.parametrize(
    ("sim", "amplitude_rad", "exits"),
    [
        (upright(0.5, 0.05), 0.8, {0}),
        (upright(0.5, 0.012), 0.8, {0}),
        (upright(0.1, 0.01), 0.8, {0}),
        (arm(0.5, 0.05, 3.18), 0.8, {0}),
        # Tilted so far that, if their friction wandered, they would fall over with the motor off.
        *((arm(0.5, 0.05, bottom_rad, friction_wander=0.0), 0.8, {0}) for bottom_rad in (3.05, 3.06, 3.22)),
        (upright(3.0, 0.2), 0.8, {3}),
        (upright(3.0, 0.3), 0.8, {3}),
        (upright(4.0, 0.1), 0.8, {3, 4}),
        (upright(4.0, 0.1), 0.15, {0, 3, 4}),
        (arm(3.0, 0.1), 0.8, {3}),
    ],
)
def test_tune_lets_go_of_an_arm_only_where_it_began(bench, any_seed, sim, amplitude_rad, exits):
    write(bench, gains=None, sim=sim, limits=LIMITS | {"amplitude_rad": amplitude_rad})
    seen = Truth(bench, "tune", "--yes")
    assert seen.outcome.exit in exits, seen.outcome.error
    assert np.abs(seen.let_go_rad).max() < 0.008
    assert_nothing_fell(seen, amplitude_rad + 0.1)
