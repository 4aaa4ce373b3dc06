"""Every ending in virtual time, judged by what the board saw. `test_processes.py` repeats them for real."""

import errno
import os
import signal

import numpy as np
import pytest

from acquire.evidence import writer
from acquire.evidence.journal import Journal
from acquire.safety import guards
from acquire.session.host import ring
from acquire.session.session import Session
from acquire.sim.virtual import VirtualPort
from tests.support.bench import once_moving
from tests.support.wire import after_last_motion, assert_ends_with_confirmed_stop, motion

ABORTS = [
    *((f"fault:{code}", "fault") for code in range(32, 51)),
    ("watchdog", "watchdog"),
    ("overspeed", "overspeed"),
    ("push", "travel"),
    ("block", "stall"),
    ("heat", "temperature"),
    ("nan", "bad_reply"),
    ("incomplete", "bad_reply"),
    ("stopped", "mode"),
]


def send_at(after_s, *signals):
    return once_moving(after_s, lambda _: [os.kill(os.getpid(), number) for number in signals])


@pytest.mark.parametrize(("failure", "reason"), ABORTS)
def test_the_next_frame_is_stop(bench, failure, reason):
    outcome = bench.run("tape", "--tape", "fast", "--repeat", 2, "--inject", f"{failure}@0.8")
    assert (outcome.exit, outcome.reason, outcome.record["stop_confirmed"]) == (4, reason, True)
    assert [record["status"] for record in outcome.records] == ["aborted", "skipped"]
    stop = after_last_motion(outcome.wire)[0]
    assert stop.is_stop
    assert stop.t_s - motion(outcome.wire)[-1].t_s < 0.001
    assert_ends_with_confirmed_stop(outcome.wire)
    assert sum(frame.mode != 10 for frame in motion(outcome.wire)[20:]) <= 1
    if reason == "fault":
        code = int(failure[6:])
        assert outcome.record["fault_at_stop"] == code
        assert f"fault {code} (" in outcome.error
        assert "unknown" not in outcome.error


@pytest.mark.parametrize("code", range(96, 106))
def test_a_limiter_is_counted_and_the_run_goes_on(bench, code):
    outcome = bench.tape("--inject", f"limiter:{code}@1")
    assert outcome.exit == 0
    assert outcome.record["limiter_counts"] == {str(code): pytest.approx(40, abs=1)}


@pytest.mark.parametrize(
    ("failure", "event"),
    [
        ("spike", "speed_samples_over"),
        ("lose", "missed"),
        ("late", "late"),
        ("late:0.3", "late"),
        ("double", "doubled"),
        ("garble", "garbled"),
        ("chatter", "foreign"),
    ],
)
def test_a_hiccup_is_counted_and_no_reply_is_misfiled(bench, failure, event):
    outcome = bench.tape("--inject", f"{failure}@1")
    assert outcome.exit == 0
    assert outcome.record["events"][event] >= 1
    rows = outcome.rows
    replied = rows["replied"]
    board_s = (rows["board_ms"][replied] - rows["board_ms"][0]) / 1003
    assert board_s == pytest.approx(rows["t_s"][replied], abs=0.0011)
    for missed in np.flatnonzero(~replied):
        assert rows["cmd_mode"][missed + 1] == -1
        assert (rows["mode"][missed], rows["board_ms"][missed]) == (-1, -1)
        assert np.isnan([rows["position_rev"][missed], rows["t_reply_s"][missed]]).all()


@pytest.mark.parametrize("arguments", [["tape", "--speed", "slow"], ["friction", "--speeds-rad-s", 0.3]])
def test_a_blocked_shaft_does_not_snap_when_it_is_freed(bench, arguments):
    outcome = bench.run(*arguments, "--inject", "block@3+1.5")
    assert outcome.reason == "stall"
    assert np.nanmax(np.abs(outcome.rows["torque_nm"])) < 0.5
    board = outcome.adapter.boards[0]
    blocked_at_rad = board.plant.joint.angle_rad
    board.advance(board.now_s + 3)
    assert board.plant.joint.angle_rad == pytest.approx(blocked_at_rad, abs=1e-3)


def test_a_one_sided_station_pushed_toward_its_stop_aborts_before_it_gets_there(bench):
    outcome = bench.tape("--inject", "push:-0.3@0.1", can_id=1)
    assert outcome.reason == "travel"
    assert -0.035 < outcome.adapter.boards[0].plant.joint.angle_rad < -0.025


@pytest.mark.parametrize("failure", ["mute", "silence", "err", "unplug", "jam", "ignore-stop"])
def test_an_unconfirmed_stop_is_tried_throughout_and_exits_5(bench, failure):
    outcome = bench.tape("--inject", f"{failure}@0.3", "--inject", "heat@0.6")
    assert (outcome.exit, outcome.record["stop_confirmed"]) == (5, False)
    assert "CUT THE POWER" in outcome.screen
    rows = outcome.rows
    stops_s = rows["t_s"][rows["cmd_mode"] == 0]
    assert stops_s[-1] - stops_s[0] == pytest.approx(2.0, abs=0.05)
    assert np.diff(stops_s).max() < 0.03
    assert np.count_nonzero((rows["cmd_mode"] == 10) & ~rows["replied"]) <= 1


@pytest.mark.parametrize("failure", ["mute", "silence", "err", "jam"])
def test_a_link_that_comes_back_gets_stop_and_no_backlog_of_motion(bench, failure):
    outcome = bench.tape("--inject", f"{failure}@1+1.2")
    assert (outcome.exit, outcome.reason) == (4, "link")
    assert motion(outcome.wire)[-1].t_s - motion(outcome.wire)[0].t_s < 1.01
    assert_ends_with_confirmed_stop(outcome.wire)


@pytest.mark.parametrize("failures", ["reboot@1", "stopped@1", "stopped@1,lose@1", "stopped@0.006"])
def test_a_board_that_was_stopped_or_restarted_is_never_energised_again(bench, failures):
    outcome = bench.tape("--inject", failures)
    assert outcome.reason == ("reboot" if "reboot" in failures else "mode")
    struck_s = motion(outcome.wire)[0].t_s + float(failures.split(",")[0].split("@")[1])
    assert all(frame.mode < 10 for frame in outcome.wire if frame.t_s > struck_s + 0.003)
    assert_ends_with_confirmed_stop(outcome.wire)


def freeze(monkeypatch, duration_s, at_s):
    read, frozen = VirtualPort.read, []

    def freezing_read(port, deadline_s):
        board = port.adapter.boards[0]
        if board.servo.mode == 10 and board.now_s > at_s and not frozen:
            frozen.append(port._clock.wait(port._clock.now() + duration_s))
        return read(port, deadline_s)

    monkeypatch.setattr(VirtualPort, "read", freezing_read)


@pytest.mark.parametrize("duration_s", [0.11, 0.4])
def test_after_a_freeze_no_stale_frame_goes_out(bench, monkeypatch, duration_s):
    freeze(monkeypatch, duration_s, 1.5)
    outcome = bench.tape()
    assert (outcome.exit, outcome.reason) == (4, "host_stall")
    assert np.diff([frame.t_s for frame in motion(outcome.wire)]).max() < 0.003
    assert after_last_motion(outcome.wire)[0].is_stop


def test_a_late_tick_skips_ahead_and_never_bursts(bench, monkeypatch):
    freeze(monkeypatch, 0.0512, 1.5)
    outcome = bench.tape()
    rows = outcome.rows
    on_tape = rows["tape_row"] >= 0
    t_s = rows["t_s"][on_tape]
    assert outcome.exit == 0
    assert outcome.record["timing"]["ticks_missed"] in (19, 20)
    assert rows["tape_row"][on_tape] / 400 == pytest.approx(t_s - t_s[0], abs=0.5 / 400)
    assert np.diff(t_s).min() >= 0.5 / 400


def test_an_exception_in_our_code_stops_first_and_keeps_the_samples(bench, monkeypatch):
    def check(self, sample, command, now_s):
        return 1 / 0 if sample.position_rev > 0.02 else None

    monkeypatch.setattr(guards.HeatGuard, "check", check)
    outcome = bench.tape()
    assert (outcome.exit, outcome.reason) == (1, "error")
    assert "ZeroDivisionError" in outcome.error
    assert np.count_nonzero(outcome.rows["cmd_mode"] == 10) == len(motion(outcome.wire))
    assert_ends_with_confirmed_stop(outcome.wire)


def disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_disk_that_falls_behind_aborts_before_a_sample_is_lost(bench, monkeypatch):
    monkeypatch.setattr(ring, "CAPACITY", 2500)
    monkeypatch.setattr("acquire.session.session.SAVE_EVERY_S", 100.0)
    outcome = bench.tape()
    assert (outcome.exit, outcome.reason) == (4, "storage")
    assert np.count_nonzero(outcome.rows["cmd_mode"] == 10) == len(motion(outcome.wire))


def test_when_no_folder_takes_the_evidence_the_journal_is_kept_and_exit_5_still_outranks(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writer.RunWriter, "_write", disk_full)
        outcome = bench.tape("--inject", "mute@0.5")
    assert outcome.exit == 5
    assert "acquire recover" in outcome.error
    assert bench.acquire("recover", "evidence").record["rows"] > 200


def test_rows_that_the_journal_could_not_take_are_still_in_the_evidence(bench, monkeypatch):
    monkeypatch.setattr(Journal, "write", disk_full)
    outcome = bench.tape()
    assert np.count_nonzero(outcome.rows["cmd_mode"] == 10) == len(motion(outcome.wire))


def test_a_fault_from_the_very_last_command_is_not_erased(bench):
    def on_frame(adapter, frame):
        if frame.is_stop and frame.mode == 10:
            adapter.boards[0].servo.latch(34)

    outcome = bench.tape(on_frame=on_frame)
    assert (outcome.exit, outcome.reason, outcome.record["fault_at_stop"]) == (4, "fault", 34)


def test_ctrl_c_in_the_countdown_moves_nothing(bench, monkeypatch):
    def watch(self, event):
        if getattr(event, "seconds_left", None) == 1:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr("acquire.cli.screen.RunScreen.__call__", watch)
    outcome = bench.run("tape", "--countdown", 3)
    assert (outcome.exit, motion(outcome.wire)) == (130, [])
    assert [record["status"] for record in outcome.records] == ["skipped"] * 3


@pytest.mark.parametrize("at_s", [1.0, 1.7, 2.5])
def test_ctrl_c_lowers_a_raised_arm_smoothly_within_3_s(bench, at_s):
    outcome = bench.tape(can_id=21, on_frame=send_at(at_s, signal.SIGINT))
    assert (outcome.exit, outcome.reason) == (130, "signal")
    frames = motion(outcome.wire)
    assert at_s + 0.3 < frames[-1].t_s - frames[0].t_s <= at_s + 3.0
    assert np.abs(np.diff([frame.written[0x021] for frame in frames])).max() < 0.01
    assert abs(outcome.adapter.boards[0].plant.joint.angle_rad) < 0.01
    assert_ends_with_confirmed_stop(outcome.wire)


@pytest.mark.parametrize(
    ("can_id", "signals"), [(21, [signal.SIGINT] * 2), (21, [signal.SIGTERM]), (14, [signal.SIGINT])]
)
def test_every_other_interrupt_goes_straight_to_stop(bench, can_id, signals):
    outcome = bench.tape(can_id=can_id, on_frame=send_at(1.7, *signals))
    assert outcome.exit == 128 + signals[0]
    assert motion(outcome.wire)[-1].t_s - motion(outcome.wire)[0].t_s < 1.71


def test_the_guards_stay_on_while_lowering(bench):
    outcome = bench.tape("--inject", "block@2.2", can_id=21, on_frame=send_at(1.7, signal.SIGINT))
    assert (outcome.exit, outcome.reason) == (4, "stall")


def test_a_lost_reply_to_the_last_stop_is_no_abort(bench):
    def on_frame(adapter, frame):
        adapter.loss_share = float(frame.is_stop and frame.mode == 10)

    outcome = bench.tape(on_frame=on_frame)
    assert (outcome.exit, sum(frame.is_stop for frame in outcome.wire)) == (0, 2)


def test_a_lost_reply_does_not_make_ctrl_c_drop_the_arm(bench):
    outcome = bench.tape("--inject", "lose@1.699", can_id=21, on_frame=send_at(1.699, signal.SIGINT))
    assert (outcome.exit, outcome.record["timing"]["replies_missed"]) == (130, 1)
    assert abs(outcome.adapter.boards[0].plant.joint.angle_rad) < 0.01


def test_a_brief_block_at_speed_aborts_before_much_pull_is_stored(bench):
    outcome = bench.tape("--inject", "block@1+0.14")
    assert (outcome.reason, outcome.record["tracking"]["error_max_rad"] < 0.08) == ("stall", True)


def test_a_small_move_that_stays_blocked_is_not_usable(bench):
    outcome = bench.run("tape", "--speed", "medium", "--amplitude-rad", 0.05, "--inject", "block@2")
    assert outcome.result["runs"][0]["verdict"] == "did-not-move"


def test_after_a_pause_between_runs_there_is_another_countdown(bench, monkeypatch):
    assert bench.tape("--repeat", 2, "--countdown", 1).screen.count("moves in 1") == 1
    conclude = Session._conclude

    def slowly(session, *arguments):
        conclude(session, *arguments)
        session.clock.wait(session.clock.now() + 6)

    monkeypatch.setattr(Session, "_conclude", slowly)
    assert bench.tape("--repeat", 2, "--countdown", 1).screen.count("moves in 1") == 2


def test_the_warning_to_cut_the_power_does_not_wait_for_the_disk(bench, monkeypatch):
    happened, finish = [], writer.RunWriter.finish
    monkeypatch.setattr("acquire.cli.screen._write_stderr", happened.append)
    monkeypatch.setattr(
        writer.RunWriter, "finish", lambda *given, **more: happened.append("disk") or finish(*given, **more)
    )
    outcome = bench.tape("--inject", "ignore-stop@0,heat@0.5")
    assert ("CUT THE POWER" in happened[0], happened[1]) == (True, "disk")
    assert outcome.result["runs"][0]["verdict_figure"].startswith("STOP was not confirmed")


@pytest.mark.parametrize(
    ("sim", "words"),
    [
        ({"coulomb_nm": 0.16, "friction_wander": 0.0}, "never crept"),
        ({"coulomb_nm": 0.16}, ""),  # It wanders about the creep's cap of 0.15 N·m, so either check may be first.
        ({"cogging": [[1, 0.115]], "start_rad": 0.0}, "gave way"),
    ],
)
def test_friction_is_not_taken_for_the_stop(bench, sim, words):
    bench.station(1, sim={"stop_rad": None} | sim)
    outcome = bench.run("hardstop", can_id=1)
    assert (outcome.exit, outcome.reason, words in outcome.error) == (4, "no_contact", True)
