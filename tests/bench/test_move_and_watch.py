import signal

import pytest

from tests.support.rig import ACQUIRE, on_a_rig, until

WATCH = ("watch", "--dry-run", "--fast", "--duration-s", 2)


@pytest.mark.slow
@pytest.mark.parametrize("by_rad", [0.3, -0.3])
def test_a_move_parks_the_shaft_and_is_no_measurement(bench, by_rad):
    outcome = bench.run("move", "--by-rad", by_rad, "--out", "out")
    assert (outcome.exit, outcome.record["stop_confirmed"]) == (0, True)
    assert outcome.result["moved_rad"] == pytest.approx(by_rad, abs=0.02)
    assert bench.acquire("verify", "out").exit == 0
    assert "made for parking" in bench.text("runs", "out")[1]


@pytest.mark.parametrize(
    ("can_id", "changes", "by_rad", "exit_code", "words"),
    [
        (14, {}, 50, 2, "amplitude_rad"),
        (14, {}, 0, 2, "at least"),
        (14, {"limits": {"side": "positive"}}, -0.1, 2, "limits.side"),
        (14, {"limits": {"clearance_rad": 0.6}}, 0.3, 2, "window_rad instead"),
        (21, {}, 0.1, 2, "would fall"),
        (14, {"on_interrupt": "lower"}, 0.1, 2, "would fall"),
        (14, {"limits": {"window_rad": [-0.2, 0.2]}, "sim": {"start_rad": 0.0}}, 0.3, 3, "window_rad"),
        (14, {"sim": {"start_rad": 0.0, "config": {"servopos.position_max": 0.03}}}, 0.3, 3, "position bounds"),
    ],
)
def test_a_move_is_refused_before_anything_moves(bench, can_id, changes, by_rad, exit_code, words):
    bench.station(can_id, **changes)
    outcome = bench.run("move", "--by-rad", by_rad, can_id=can_id)
    assert (outcome.exit, words in outcome.error) == (exit_code, True)
    assert not any(frame.is_motion for frame in outcome.wire)


def test_a_blocked_move_is_aborted(bench):
    outcome = bench.run("move", "--by-rad", 0.4, "--inject", "block@0.8")
    assert (outcome.exit, outcome.reason) == (4, "stall")


def test_watch_finds_the_travel_of_a_shaft_that_is_pushed_and_writes_nothing(bench):
    bench.station(14, sim={"start_rad": 0.0, "stop_rad": -0.4})

    def push(adapter, frame):
        next(board for board in adapter.boards if board.station.can_id == 14).plant.external_nm = -0.1

    outcome = bench.acquire(*WATCH, "--can-id", 14, on_frame=push)
    (board,) = outcome.result["boards"]
    assert (board["least_rad"], board["position_rad"]) == pytest.approx((-0.4, -0.4), abs=0.08)
    assert (board["greatest_rad"] >= board["first_rad"], board["mode"]) == (True, 0)
    assert not any(frame.written for frame in outcome.wire)


def test_watch_names_the_ids_that_do_answer(bench):
    outcome = bench.acquire(*WATCH, "--can-id", 99)
    assert (outcome.codes, "14" in outcome.error) == (["silent_board"], True)


@pytest.mark.slow
@on_a_rig
def test_watch_needs_no_station_and_ends_well_on_ctrl_c(rig):
    rig.serve()
    (rig.stations / "can14.toml").unlink()
    process = rig.spawn([*ACQUIRE, "watch", "--port", rig.port, "--json"])
    until(lambda: len(rig.wire()) > 20 or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    outcome = rig.finish(process)
    assert (outcome.exit, [board["can_id"] for board in outcome.result["boards"]]) == (0, [14])


@pytest.mark.slow
def test_parking_with_the_load_off_supersedes_no_measurement(bench):
    bench.station(14, load={"mass_kg": 0.1, "arm_m": 0.1})
    bench.tape("--out", "out")
    bench.station(14)
    assert bench.run("move", "--by-rad", 0.1, "--out", "out").exit == 0
    assert bench.acquire("runs", "out", "--kind", "tape").result["runs"][0]["verdict"] == "usable"
