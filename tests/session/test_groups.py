"""Three axes in one run, in virtual time, judged by what each board saw."""

import errno
import json
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest

import acquire
from acquire.bus import adapters, socketcan
from acquire.evidence.journal import Journal
from acquire.protocol import frames
from acquire.session.sources.tape import TapeSource
from acquire.sim.board import SimBoard
from tests.support.bench import once_moving, station
from tests.support.wire import after_last_motion, assert_ends_with_confirmed_stop, motion

IDS = LEAD, MOVED, HELD = 14, 21, 11
GROUP = ("--also", MOVED, "--hold", HELD)


def three(bench, *more, rate_hz=200, **hooks):
    return bench.tape(*GROUP, "--rate-hz", rate_hz, *more, **hooks)


def wire_of(outcome, can_id):
    return [frame for frame in outcome.wire if frame.can_id == can_id]


def assert_all_stopped(outcome, can_ids=IDS):
    for can_id in can_ids:
        assert_ends_with_confirmed_stop(wire_of(outcome, can_id))
    assert [record["stop_confirmed"] for record in outcome.records[:3]] == [can_id in can_ids for can_id in IDS]


def test_the_tapes_begin_on_one_tick_and_none_lets_go_before_all_have_ended(bench):
    outcome = bench.run("multisine", "--duration-s", 2, "--also", 4, "--hold", HELD, "--rate-hz", 200)
    runs = [acquire.load(path) for path in outcome.paths]
    assert [run.name for run in runs] == ["can14_multisine", "can4_multisine", "can11_hold"]
    assert len({(record["group_id"], record["started"], record["status"]) for record in outcome.records}) == 1
    assert [record["role"] for record in outcome.records] == ["held_out", "held_out", None]
    assert np.ptp([run.t_s[run.raw["tape_row"] == 0][0] for run in runs]) < 0.002
    assert np.ptp([run.t_s[run.raw["cmd_mode"] == 10][-1] for run in runs]) < 0.002
    assert np.ptp(runs[2].cmd_position_rad[runs[2].raw["tape_row"] >= 0]) == 0
    for run in runs:  # Each within its own limits.
        assert np.nanmax(run.cmd_max_torque_nm) == pytest.approx(station(run.record["can_id"]).limits.cap_nm)
    assert bench.acquire("verify").exit == 0


def test_a_held_axis_goes_on_holding_for_as_long_as_a_swing_takes(bench):
    outcome = bench.run("swing", "--amplitude-rad", 0.1, "--hold", HELD, "--rate-hz", 100, can_id=21)
    lead, held = (motion(wire_of(outcome, can_id)) for can_id in (21, HELD))
    assert outcome.exit == 0
    assert outcome.records[1]["tape"]["rows"] + 50 < len(held) == len(lead) < outcome.record["tape"]["rows"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["chirp", "multisine"])
def test_joints_that_move_together_move_unlike_each_other(bench, kind):
    outcome = bench.run(kind, "--duration-s", 8, "--also", "12,13", "--rate-hz", 100, can_id=11)
    runs = [acquire.load(path) for path in outcome.paths]
    speeds = [run.cmd_velocity_rad_s[run.raw["tape_row"] >= 0] for run in runs]
    assert np.linalg.eigvalsh(np.corrcoef(speeds)).min() > 0.25  # One sweep in three phases gives 0.


@pytest.mark.parametrize("struck", IDS)
@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        ("fault:33", "fault"),
        ("watchdog", "watchdog"),
        ("overspeed", "overspeed"),
        ("heat", "temperature"),
        ("nan", "bad_reply"),
        ("reboot", "reboot"),
        ("stopped", "mode"),
    ],
)
def test_whatever_ends_one_axis_ends_all(bench, struck, failure, reason):
    outcome = three(bench, "--inject", f"{failure}@0.3/{struck}", rate_hz=100)
    assert (outcome.exit, f"CAN {struck}: " in outcome.error) == (4, True)
    assert {(record["abort"]["reason"], record["abort"]["can_id"]) for record in outcome.records} == {(reason, struck)}
    assert [run["verdict"] for run in outcome.result["runs"] if run["can_id"] != struck] == ["aborted"] * 2
    assert_all_stopped(outcome)
    tail = [frame for frame in after_last_motion(outcome.wire) if frame.is_stop or failure != "reboot"]
    assert {frame.can_id for frame in tail[:3] if frame.is_stop} == set(IDS)


@pytest.mark.parametrize("failure", ["block@0.6/21", "push@0.3/11"])
def test_a_shaft_that_is_blocked_or_pushed_ends_all(bench, failure):
    outcome = three(bench, "--inject", failure)
    assert (outcome.exit, outcome.reason in ("stall", "travel")) == (4, True)
    assert_all_stopped(outcome)


def test_hiccups_and_a_limiter_end_nothing_and_keep_the_tapes_in_step(bench):
    outcome = three(
        bench, "--inject", "limiter@0.2/11,spike@0.3/21,lose@0.4,late@0.5,double@0.6,garble@0.7,chatter@0.8"
    )
    assert (outcome.exit, bool(outcome.records[2]["limiter_counts"])) == (0, True)
    for run in map(acquire.load, outcome.paths):
        rows = run.raw["tape_row"] >= 0
        assert np.ptp(run.t_s[rows] - run.raw["tape_row"][rows] / 200) < 1.5 / 200


@pytest.mark.parametrize("silent", [(LEAD,), (HELD,), (LEAD, MOVED)])
def test_silent_boards_delay_no_others_stop_and_exit_5_names_each(bench, silent):
    outcome = three(bench, "--inject", ",".join(f"deaf@0.5/{can_id}" for can_id in silent))
    assert (outcome.exit, f" {', '.join(map(str, silent))} did not confirm STOP" in outcome.error) == (5, True)
    others = [can_id for can_id in IDS if can_id not in silent]
    assert_all_stopped(outcome, others)
    for can_id in others:
        first_stop = next(frame for frame in after_last_motion(wire_of(outcome, can_id)) if frame.is_stop)
        assert first_stop.t_s - motion(outcome.wire)[0].t_s < 0.5 + 0.13


def test_a_lost_stop_is_sent_again_without_waiting_for_a_silent_board(bench):
    outcome = three(bench, "--inject", "deaf@0.5/14,ignore-stop@0.5+0.15/11")
    assert_all_stopped(outcome, [MOVED, HELD])
    assert wire_of(outcome, HELD)[-1].t_s - motion(outcome.wire)[0].t_s < 0.75


@pytest.mark.parametrize("failure", ["silence", "err", "unplug", "jam"])
def test_a_lost_link_names_all_three(bench, failure):
    outcome = three(bench, "--inject", f"{failure}@0.3")
    assert (outcome.exit, "Boards 14, 21, 11 did not confirm STOP" in outcome.error) == (5, True)
    assert all(record["npz_sha256"] for record in outcome.records)


def test_the_oldest_adapter_loses_no_stop(bench):
    outcome = three(bench, "--inject", "fault@0.3/11", prepare=lambda it: setattr(it, "_generation", "2025-07"))
    assert [frame.is_stop for frame in after_last_motion(outcome.wire)] == [True] * 3 + [False] * 3


@pytest.mark.parametrize(("lowered", "is_lowered"), [(IDS, True), ((LEAD, MOVED), True), ((), False)])
def test_ctrl_c_lowers_those_together_that_ask_for_it(bench, lowered, is_lowered):
    for can_id in IDS:
        bench.station(can_id, on_interrupt="lower" if can_id in lowered else None, load=None)
    outcome = three(bench, on_frame=once_moving(1.6, lambda _: os.kill(os.getpid(), signal.SIGINT)))
    assert outcome.exit == 130
    runs = [acquire.load(path) for path in outcome.paths]
    ends_rad = [run.cmd_position_rad[run.raw["cmd_mode"] == 10][-1] - run.origin_rad for run in runs]
    assert (np.abs(ends_rad).max() < 1e-5) == is_lowered
    assert np.ptp([motion(wire_of(outcome, can_id))[-1].t_s for can_id in IDS]) < 0.005
    assert_all_stopped(outcome)


def test_an_exception_on_a_full_disk_stops_all_and_keeps_every_axis_samples(bench, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def spoil(_):
        monkeypatch.setattr(Journal, "write", fill_up)
        monkeypatch.setattr(TapeSource, "_at", lambda *_: 1 / 0)

    outcome = three(bench, on_frame=once_moving(0.5, spoil))
    assert outcome.exit in (1, 4)
    assert_all_stopped(outcome)
    assert all(record["rows"] > 90 for record in outcome.records)


@pytest.mark.slow
def test_each_axis_has_its_own_preflight_and_nothing_moves_if_one_fails(bench):
    outcome = three(bench, prepare=lambda adapter: adapter.boards[2].servo.latch(33))
    assert (outcome.exit, outcome.error.startswith("CAN 11: The board has latched"), motion(outcome.wire)) == (
        3,
        True,
        [],
    )


@pytest.mark.slow
def test_preflight_gives_the_highest_rate_for_this_many_axes(bench):
    assert bench.tape("--rate-hz", 1000).exit == 0
    outcome = bench.tape("--hold", "11,12", "--rate-hz", 1000)
    assert (outcome.exit, "serves 3 axes at 9" in outcome.error, "Use --rate-hz 500" in outcome.error) == (
        3,
        True,
        True,
    )
    assert bench.tape("--hold", "11,12", "--rate-hz", 500).record["timing"]["ticks_missed"] == 0


def test_socketcan_needs_room_for_every_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(adapters, "SYS_NET", tmp_path)
    (tmp_path / "can0").mkdir()
    (tmp_path / "can0/tx_queue_len").write_text("10")
    assert [len(list(socketcan.queue_findings("can0", axes))) for axes in (1, 3)] == [0, 1]


def test_a_board_that_another_program_holds_is_named_even_in_a_single_run(bench, monkeypatch):
    def build_rack(*given, build=bench.build_rack, **more):
        adapter = build(*given, **more)
        adapter.boards = [*adapter.boards, SimBoard(station(12), 1), SimBoard(station(13), 1)]
        adapter.boards[1].servo.expire_watchdog()
        return adapter

    bench.build_rack = build_rack
    outcome = bench.tape("--rate-hz", 100)
    assert outcome.record["energised"] == [{"can_id": 12, "can_prefix": 0, "mode": 11}]
    assert ("ENERGISED" in outcome.screen, "CAN 12 is in" in outcome.screen, "CAN 13" in outcome.screen) == (1, 1, 0)
    assert not [frame for frame in wire_of(outcome, 12) if frame.payload == frames.STOP or frame.is_motion]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--hold 11 --also 11", "both --hold and --also"),
        ("--hold 99", "can99.toml"),
        ("--also 11 --role train", "cannot train a twin"),
        ("--also 12 --cap-nm 0.9", "CAN 12: --cap-nm 0.9 is more than station 12 allows"),
        ("--hold 1,2,3,4,5,6,7,8,9,10,11,12", "13 axes"),
        ("--hold 11 --inject fault@1/12", "takes no part"),
    ],
)
def test_bad_input_names_its_cause(bench, flags, words):
    outcome = bench.tape(*flags.split())
    assert (outcome.exit, words in outcome.error, outcome.wire) == (2, True, [])


@pytest.mark.slow
def test_a_campaign_holds_the_others_in_turn_and_resumes_a_group_whole(bench):
    Path("leg.toml").write_text(
        'rate_hz = 100\n[[step]]\nkind = "tape"\nspeed = "fast"\ncan_id = [14, 11]\n'
        '[[step]]\nkind = "tape"\nspeed = "fast"\ncan_id = 14\nalso = [11]\n'
    )
    flags = "campaign", "leg.toml", "--hold", "14,11", "--dry-run", "--fast", "--countdown", 0, "--out", "out"
    first = bench.acquire(*flags, "--inject", "fault@5/14")
    assert [(each["name"], each["status"]) for each in first.records] == [
        *[(name, "complete") for name in ("01_can14_tape", "01_can11_hold")],
        *[(name, "aborted") for name in ("01_can11_tape", "01_can14_hold")],
        *[(name, "skipped") for name in ("02_can14_tape", "02_can11_tape")],
    ]
    second = bench.acquire(*flags, "--resume")
    assert [(each["can_id"], each["kind"]) for each in second.records] == [
        *((11, "tape"), (14, "hold"), (14, "tape"), (11, "tape"))
    ]
    assert (second.exit, bench.acquire(*flags, "--resume").records) == (0, [])


def test_python_takes_a_list():
    paths = acquire.run("tape", can_id=14, hold=[11], speed="fast", rate_hz=100, dry_run=True, fast=True, name="leg")
    assert [json.loads(path.read_text())["name"] for path in paths] == ["leg", "leg_can11"]


def test_an_axis_that_was_held_is_counted_down_for_before_it_moves(bench):
    step = '[[step]]\nkind = "tape"\nspeed = "fast"\n'
    Path("leg.toml").write_text(f"can_id = 14\nrate_hz = 100\nhold = [11]\n{step}{step}{step}also = [11]\n")
    screen = bench.acquire("campaign", "leg.toml", "--dry-run", "--fast", "--countdown", 1).screen
    assert re.findall("moves in 1. (.*)", screen) == ["Held: CAN 11", "ALSO MOVING: CAN 11"]


def test_a_cut_chain_is_named_and_does_not_hold_up_a_stop_that_must_be_repeated(bench):
    cut = 4, 11, 12, 13, 15
    failures = ",".join(["ignore-stop@0.5+0.13/14", *(f"deaf@0.5/{can_id}" for can_id in cut)])
    outcome = bench.tape("--hold", ",".join(map(str, cut)), "--rate-hz", 200, "--inject", failures)
    assert (outcome.exit, outcome.reason, outcome.record["stop_confirmed"]) == (5, "link", True)
    stops_s = [frame.t_s for frame in wire_of(outcome, 14) if frame.is_stop]
    assert 0 < np.diff(stops_s).max() < 0.035  # By itself, it would be asked every 20 ms.


def test_a_run_whose_neighbour_did_not_hold_is_left_out(bench):
    bench.tape("--hold", 11, "--rate-hz", 100, "--inject", "limiter@0.1+9/11")
    _, text = bench.text("runs", "--can-id", 14)
    assert "CAN 11's part of the run is mostly-at-limiter" in text


@pytest.mark.slow
@pytest.mark.parametrize(("generation", "most"), [("2025-07", 1), ("2025-09", 3), ("2026", 3)])
def test_only_an_adapter_that_queues_gets_several_frames_at_once_and_never_over_three(bench, generation, most):
    unanswered = []

    def count(adapter, frame):
        if frame.is_motion:
            unanswered.append(1 + sum(line.startswith(b"rcv") for _, _, line in adapter._output))

    hooks = {"prepare": lambda adapter: setattr(adapter, "_generation", generation), "on_frame": count}
    outcome = bench.tape("--hold", "4,11,12,13", "--rate-hz", 100, **hooks)
    assert (outcome.exit, max(unanswered)) == (0, most)
    assert [record["timing"]["replies_missed"] for record in outcome.records] == [0] * 5


def test_a_cut_cable_leaves_room_for_every_stop_in_the_adapters_queue(bench):
    outcome = bench.tape("--hold", "1,4,11,12,13,15,21", "--rate-hz", 100, "--inject", "silence@0.5+0.15")
    assert (outcome.exit, outcome.reason) == (4, "link")
    late = [frame for frame in outcome.wire if frame.t_s > motion(outcome.wire)[0].t_s + 0.6]
    assert len(motion(late)) <= 8
    assert len({frame.can_id for frame in late[:35] if frame.is_stop}) == 8


@pytest.mark.parametrize("other", ["deaf@0.5+0.05/14", "mute@0.5+0.004"])
def test_a_board_that_was_stopped_gives_no_torque_again_while_anothers_reply_is_missing(bench, other):
    outcome = three(bench, "--inject", f"stopped@0.5/{HELD},{other}")
    after = [frame for frame in wire_of(outcome, HELD) if frame.t_s > motion(outcome.wire)[0].t_s + 0.502]
    assert (outcome.exit, outcome.reason, 10 in {frame.mode for frame in after}) == (4, "mode", False)


@pytest.mark.parametrize(("rate_hz", "slow_s"), [(400, 0.002), (100, 0.007)])
def test_a_link_that_has_become_slow_still_confirms_every_stop(bench, rate_hz, slow_s):
    outcome = three(bench, "--inject", f"slow:{slow_s}@0.2,fault@0.3/{HELD}", rate_hz=rate_hz)
    assert outcome.exit == 4
    assert_all_stopped(outcome)
