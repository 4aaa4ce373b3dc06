"""`acquire home`, on a geared joint whose stop is 0.05 rad from where it rests."""

import math
import os
import select

import pytest

from acquire.bus import homing
from acquire.cli.output import Output
from acquire.errors import Finding, Refused
from tests.support.bench import nudge, once_moving
from tests.support.rig import HostStalled, on_a_rig
from tests.support.wire import after_last_motion, assert_ends_with_confirmed_stop

NEAREST, EXACT = 0x130, 0x131
GEARED = {"frame": {"board_ratio": 0.1, "output_per_board": None}}
ON_OUTPUT = {"config": {"motor_position.sources.0.reference": 1}}
HALLS = {"config": {"motor_position.sources.0.type": 4, "motor_position.sources.0.cpr": 84}}
SINE = "sine", "--cycles", 1, "--freq-hz", 2, "--amplitude-rad", 0.05


@pytest.fixture(autouse=True)
def quick_station(bench, monkeypatch):
    """Far fewer steps to simulate."""
    write = bench.station
    quick = {
        "sim": {"backlash_rad": 0.0, "inertia_kg_m2": 4e-4, "stop_rad": -0.05},
        "stop": {"creep_rad_s": 0.25, "within_rad": 0.15},
    }

    def station(can_id, **changes):
        own = {
            key: None if changes.get(key, {}) is None else quick[key] | changes.get(key, {})
            for key in quick
            if can_id == 1
        }
        return write(can_id, rate_hz=200, **changes | own)

    monkeypatch.setattr(bench, "station", station)
    station(1)


def home(bench, *flags, yes=True, **hooks):
    return bench.run("home", *["--yes"] * yes, *flags, can_id=1, **hooks)


def settings(outcome):
    return [register for frame in outcome.wire for register in frame.written if register in (NEAREST, EXACT)]


def board_of(outcome):
    return next(board for board in outcome.adapter.boards if board.station.can_id == 1)


def stop_of(board):
    return next(term for term in board.plant.terms if term.name == "stop")


def stop_reads_rad(outcome):
    board = board_of(outcome)
    read_rad = board.servo.position_rev * math.tau * board.station.frame.output_per_board
    return read_rad - board.plant.joint.angle_rad + stop_of(board).at_rad


def assert_nothing_was_set(outcome, exit_code, why):
    assert (outcome.exit, outcome.reason or outcome.codes[0]) == (exit_code, why)
    assert (settings(outcome), board_of(outcome).home_state, outcome.result["homed"]) == ([], 1, False)
    assert not outcome.record.get("homing", {}).get("set")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("station", "at_rad"),
    [
        ({}, 0.0),
        (GEARED | {"sim": {"start_rad": 2.0, "stop_rad": 1.95}}, -1.2),
        ({"limits": {"side": "negative"}, "sim": {"stop_rad": 0.05}}, 0.5),
        ({"sim": {"stop_rad": -0.0005, "gravity_nm": 0.06, "gravity_bottom_rad": -1.5}}, 0.0),
    ],
    ids=["a gear beyond the board", "turns away", "the other side", "lying on its stop"],
)
def test_the_stop_then_reads_as_the_station_says_and_the_shaft_is_where_it_began(bench, station, at_rad):
    bench.station(1, stop={"at_rad": at_rad}, **station)
    outcome = home(bench)
    board, found = board_of(outcome), outcome.record["homing"]
    assert (outcome.exit, board.home_state, settings(outcome), found["set"]) == (0, 2, [EXACT], True)
    assert (len(found["angles_rad"]), outcome.record["purpose"]) == (3, "homing")
    assert stop_reads_rad(outcome) == pytest.approx(at_rad, abs=0.002)
    assert board.plant.joint.angle_rad == pytest.approx(board.station.sim.start_rad, abs=0.03)
    assert_ends_with_confirmed_stop(outcome.wire)
    assert any(EXACT in frame.written for frame in after_last_motion(outcome.wire))
    assert not any(b"conf set" in frame.payload or b"conf write" in frame.payload for frame in outcome.wire)


def test_an_absolute_encoder_that_agrees_keeps_its_own_reading(bench):
    bench.station(1, stop={"at_rad": -0.04}, sim=ON_OUTPUT, **GEARED)
    outcome = home(bench)
    assert (outcome.exit, settings(outcome), board_of(outcome).home_state) == (0, [NEAREST], 2)
    assert stop_reads_rad(outcome) == pytest.approx(-0.05, abs=0.002)


def test_a_stop_that_is_not_where_an_absolute_encoder_says_sets_nothing(bench):
    bench.station(1, stop={"at_rad": -0.15}, sim=ON_OUTPUT, **GEARED)
    assert_nothing_was_set(outcome := home(bench), 3, "stop_misplaced")
    assert "at -0.0" in outcome.error


@pytest.mark.parametrize(
    ("sim", "exit_code", "why"),
    [
        ({"stop_rad": None}, 4, "no_contact"),
        ({"stop_stiffness_nm_rad": 4.0}, 4, "no_contact"),
        ({"stop_stiffness_nm_rad": 50.0}, 3, "stop_gives"),
    ],
    ids=["no stop", "a hand", "a rubber pad"],
)
def test_what_is_no_hard_stop_sets_nothing(bench, sim, exit_code, why):
    bench.station(1, sim=sim)
    assert_nothing_was_set(home(bench), exit_code, why)


@pytest.mark.slow
def test_a_stop_that_slips_between_touches_sets_nothing(bench):
    def slip(adapter):
        stop_of(adapter.boards[0]).at_rad -= 0.004

    assert_nothing_was_set(home(bench, on_frame=once_moving(4.6, slip)), 3, "touches_differ")


@pytest.mark.parametrize(("failure", "why"), [("fault:33@4", "fault"), ("reboot@4", None)])
def test_an_abort_sets_nothing(bench, failure, why):
    outcome = home(bench, "--inject", failure)
    assert_nothing_was_set(outcome, 4, why or outcome.reason)


@pytest.mark.slow
def test_friction_does_not_pass_for_stiffness_under_a_light_press(bench):
    bench.station(1, sim={"stop_stiffness_nm_rad": 35.0}, stop={"press_nm": 0.2, "creep_cap_nm": 0.12})
    assert_nothing_was_set(home(bench), 3, "stop_gives")


@pytest.mark.slow
def test_yes_does_not_move_a_former_home(bench):
    outcome = home(bench, prepare=lambda adapter: adapter.boards[0]._rezero(0.5, exactly=True))
    assert (outcome.codes, settings(outcome), "homed elsewhere" in outcome.screen) == (["not_set"], [], True)


@pytest.mark.slow
def test_a_position_that_was_sent_and_never_read_back_is_taken_back(bench, monkeypatch):
    def unanswered(*given, **more):
        homing.set_position(*given, **more)
        raise Refused(Finding("silent", "It does not answer.", ""))

    monkeypatch.setattr("acquire.workflows.home.set_position", unanswered)
    outcome = home(bench)
    assert (outcome.exit, board_of(outcome).home_state, outcome.record["homing"]["set"]) == (1, 1, None)


def test_with_no_answer_nothing_is_set(bench):
    assert_nothing_was_set(home(bench, yes=False), 3, "not_set")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("why", "act"), [("rebooted", lambda board: board.reboot()), ("moved", lambda board: nudge(board, 0.2))]
)
def test_a_board_that_changes_while_the_question_stands_is_not_set(bench, monkeypatch, why, act):
    adapters = []
    monkeypatch.setattr(Output, "confirm", lambda *_: act(adapters[0].boards[0]) or True)
    assert_nothing_was_set(home(bench, yes=False, prepare=adapters.append), 3, why)


@pytest.mark.slow
def test_a_board_that_takes_another_position_is_left_not_homed(bench):
    def prepare(adapter):
        board, rezero = adapter.boards[0], adapter.boards[0]._rezero
        board._rezero = lambda position_rev, exactly: rezero(position_rev + 0.1, exactly=exactly)

    outcome = home(bench, prepare=prepare)
    assert (outcome.exit, board_of(outcome).home_state, outcome.record["homing"]["set"]) == (1, 1, None)


@pytest.mark.parametrize(
    ("station", "flags", "words"),
    [
        ({"stop": None}, (), "declares no stop"),
        ({"limits": {"window_rad": [-0.5, 0.5]}}, (), "Set stop.at_rad"),
        ({"stop": {"press_nm": 0.15, "creep_cap_nm": 0.15}}, (), "presses too lightly"),
        ({}, ("--touches", 2), "at least 3"),
    ],
)
def test_bad_input_moves_nothing(bench, station, flags, words):
    bench.station(1, **station)
    outcome = home(bench, *flags)
    assert (outcome.exit, words in outcome.error, outcome.wire) == (2, True, [])


@pytest.mark.slow
@pytest.mark.parametrize("station", [{"stop": {"needs_home": True}}, {"limits": {"window_rad": [0.02, 1.0]}}])
def test_a_station_that_needs_it_refuses_other_runs_and_may_be_held_meanwhile(bench, station):
    bench.station(1, **station)
    refused = bench.run(*SINE, can_id=1)
    assert ("not_homed" in refused.codes, "acquire home --can-id 1" in refused.error) == (True, True)
    bench.station(14, limits={"window_rad": [5.0, 6.0]})
    outcome = home(bench, "--hold", 14)
    assert (outcome.exit, [record["purpose"] for record in outcome.records]) == (0, ["homing", "holding"])
    assert [board.home_state for board in outcome.adapter.boards] == [2, 1]


@pytest.mark.slow
def test_halls_are_homed_exactly(bench):
    bench.station(1, sim=HALLS, gains={"kd_nm_s_rad": 0.01})
    outcome = home(bench)
    assert (outcome.codes, settings(outcome), "too coarse" in outcome.error) == (["stop_gives"], [], True)
    bench.station(1, sim=HALLS, gains={"kd_nm_s_rad": 0.01}, stop={"stiffness_gate_nm_rad": 2.0})
    outcome = home(bench)
    assert (outcome.exit, settings(outcome)) == (0, [EXACT])
    assert stop_reads_rad(outcome) == pytest.approx(0.0, abs=0.015)


@pytest.mark.slow
@on_a_rig
def test_over_a_pty_it_asks_and_the_next_command_finds_the_board_homed(rig):
    rig.serve(can_ids=(1,), stop={"needs_home": True, "at_rad": 1.0, "creep_rad_s": 0.2})
    assert rig.finish(rig.start(*SINE, can_id=1)).codes == ["not_homed"]
    ours, theirs = os.openpty()
    process = rig.spawn(rig.command("home", can_id=1), stdin=theirs, stdout=theirs, stderr=theirs)
    screen, set_before_the_answer = b"", None
    while process.poll() is None:
        screen += os.read(ours, 65536) if select.select([ours], [], [], 0.05)[0] else b""
        if b"[y/N]" in screen and set_before_the_answer is None:
            set_before_the_answer = any(EXACT in frame.written for frame in rig.wire())
            os.write(ours, b"y\n")
    os.close(ours)
    os.close(theirs)
    if not rig.records() or b"too-many-gaps" in screen:
        raise HostStalled(screen)
    assert (process.returncode, set_before_the_answer) == (0, False)
    after = rig.finish(rig.start(*SINE, can_id=1))
    assert (after.exit, after.record["origin_rev"] * math.tau * 0.1) == (0, pytest.approx(1.15, abs=0.03))
