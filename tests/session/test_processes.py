"""The endings again, with real processes, signals, ptys and files."""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import random
import resource
import select
import signal
import termios
import time

import numpy as np
import psutil
import pytest

from acquire.clock import steady_s
from tests.support.rig import ACQUIRE, HostStalled, is_gone, on_a_rig, until
from tests.support.wire import after_last_motion, assert_ends_with_confirmed_stop, motion

FAST = ("tape", "--speed", "fast")
BRIEF = ("sine", "--freq-hz", 4, "--cycles", 1)


def assert_every_frame_is_in_the_evidence(rig, missing=0):
    logged = sum(np.count_nonzero(np.load(path)["cmd_mode"] == 10) for path in rig.out.glob("*.npz"))
    assert 0 <= len(motion(rig.wire())) - logged <= missing
    assert not list(rig.out.glob("*.journal"))


def assert_kept_its_rate(record):
    """A stall of the host spoils one try. A loop that waits for the screen or the disk spoils them all."""
    if record["timing"]["ticks_missed"] > 0.2 * record["timing"]["ticks"]:
        raise HostStalled(record["timing"])


@pytest.mark.slow
@on_a_rig
def test_the_wire_of_a_real_tape_command(rig):
    process = rig.serve().start_moving("tape", frames=1)
    planned = {path.stem: json.loads(path.read_text())["tape"]["sha256"] for path in rig.out.glob("*.json")}
    outcome = rig.finish(process)
    assert outcome.exit == 0
    frames = motion(outcome.wire)
    first_wall = frames[0].t_s + time.time() - steady_s()
    assert [path.stem for path in outcome.paths] == [f"can14_tape_{speed}" for speed in ("slow", "medium", "fast")]
    for path, record in zip(outcome.paths, outcome.records, strict=True):
        tape = path.with_suffix(".tape.csv")
        assert tape.stat().st_mtime < first_wall
        assert hashlib.sha256(tape.read_bytes()).hexdigest() == record["tape"]["sha256"] == planned[path.stem]
        assert record["simulated"] is True
    assert {(frame.written[0x025], frame.written[0x027]) for frame in frames} == {(1.0, 0.25)}
    assert_ends_with_confirmed_stop(outcome.wire)
    assert_every_frame_is_in_the_evidence(rig)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failures", "exit_code", "reason"),
    [
        ("fault:33@0.3", 4, "fault"),
        ("watchdog@0.3", 4, "watchdog"),
        ("overspeed@0.3", 4, "overspeed"),
        ("push@0.3", 4, "travel"),
        ("block@0.6", 4, "stall"),
        ("heat@0.3", 4, "temperature"),
        ("nan@0.3,nan@0.4", 4, "bad_reply"),
        ("reboot@0.3", 4, "reboot"),
        ("stopped@0.3", 4, "mode"),
        ("limiter@0.2,spike@0.3,lose@0.4,late@0.5,double@0.6,garble@0.7,chatter@0.8", 0, None),
        ("silence@0.3", 5, "link"),
        ("err@0.3", 5, "link"),
        ("unplug@0.3", 5, "link"),
        ("jam@0.3", 5, "link"),
        ("jam@0.3+0.5", 4, "link"),
        ("ignore-stop@0,heat@0.3", 5, "temperature"),
    ],
)
@on_a_rig
def test_each_failure_over_a_pty(rig, failures, exit_code, reason):
    plan = FAST if reason else BRIEF
    outcome = rig.finish(rig.serve("--inject", failures).start(*plan), expect=[reason])
    assert (outcome.exit, outcome.reason) == (exit_code, reason)
    if exit_code != 5:
        assert_ends_with_confirmed_stop(outcome.wire)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"])
@on_a_rig
def test_a_signal_to_the_terminals_group(rig, name):
    process = rig.serve().start_moving()
    os.killpg(process.pid, signal.Signals[name])
    outcome = rig.finish(process)
    assert (outcome.exit, outcome.reason) == (128 + signal.Signals[name], "signal")
    assert [record["status"] for record in outcome.records] == ["aborted", "skipped", "skipped"]
    assert_ends_with_confirmed_stop(outcome.wire)
    assert_every_frame_is_in_the_evidence(rig)


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["preflight", "planned", "start-up", "moving", "stop"])
@on_a_rig
def test_a_storm_of_signals_at_any_moment(rig, moment):
    process = rig.serve().start(*BRIEF, "--repeat", 2)
    reached = {
        "preflight": rig.wire,
        "planned": lambda: list(rig.out.glob("*.json")),
        "start-up": lambda: motion(rig.wire()),
        "moving": lambda: len(motion(rig.wire())) > 250,
        "stop": lambda: any(frame.is_stop for frame in rig.wire()),
    }[moment]
    until(lambda: reached() or process.poll() is not None)
    rng = random.Random(moment)
    while process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, rng.choice([2, 15, 1, 3, 20]))
        time.sleep(rng.random() / 1000)
    outcome = rig.finish(process)
    assert outcome.exit - 128 in (2, 15, 1, 3, 20)
    assert {record["status"] for record in outcome.records} <= {"complete", "aborted", "skipped"}
    assert_every_frame_is_in_the_evidence(rig)
    if motion(outcome.wire):
        assert_ends_with_confirmed_stop(outcome.wire)


@on_a_rig
def test_when_the_loop_is_killed_the_supervisor_stops_and_finishes(rig):
    process = rig.serve().start_moving()
    rig.loop_of(process).kill()
    outcome = rig.finish(process)
    assert (outcome.exit, outcome.reason, outcome.record["stop_confirmed"]) == (4, "killed", True)
    assert_ends_with_confirmed_stop(outcome.wire)
    assert_every_frame_is_in_the_evidence(rig, missing=1)


@on_a_rig
def test_when_the_supervisor_is_killed_the_loop_stops_keeps_the_lock_and_finishes(rig):
    process = rig.serve("--inject", "ignore-stop@0+1.5").start_moving()
    loop = rig.loop_of(process)
    process.kill()
    process.wait()
    rival = os.open(rig.port, os.O_RDWR | os.O_NOCTTY) if os.geteuid() == 0 else None
    if rival:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            assert rig.wire()[-1].mode == 0, "the lock was let go before STOP was confirmed"
        os.close(rival)
    until(lambda: is_gone(loop))
    fast, medium, slow = rig.records()
    assert (slow["abort"]["reason"], slow["stop_confirmed"]) == ("killed", True)
    assert (fast["status"], medium["status"]) == ("skipped", "skipped")
    assert "STOP was confirmed" in process.stderr.read()
    assert_ends_with_confirmed_stop(rig.wire())
    assert_every_frame_is_in_the_evidence(rig)


@on_a_rig
def test_when_both_are_killed_the_watchdog_acts_and_the_journal_is_recovered(rig):
    process = rig.serve().start_moving(frames=300)
    both = [psutil.Process(process.pid), rig.loop_of(process)]
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for each in reversed(both):
            action(each)
    until(lambda: all(map(is_gone, both)))
    if not motion(rig.wire()[-20:]) or any(frame.is_stop for frame in rig.wire()):
        raise HostStalled
    time.sleep(0.3)
    refused = rig.finish(rig.start())
    assert "latched" in refused.codes
    assert "mode 11" in refused.error
    assert f"acquire recover {rig.out}" in refused.screen

    recovered = rig.acquire("recover", rig.folder)
    assert [record["status"] for record in recovered.records] == ["skipped", "skipped", "aborted"]
    assert (recovered.records[2]["abort"]["reason"], recovered.records[2]["stop_confirmed"]) == ("killed", False)
    if len(motion(rig.wire())) - recovered.records[2]["rows"] > 40:
        raise HostStalled("more than 0.1 s is missing")
    assert_every_frame_is_in_the_evidence(rig, missing=42)
    assert rig.acquire("stop", "--port", rig.port).result["boards"][0]["confirmed"]
    assert rig.finish(rig.start(*BRIEF)).exit == 0


@pytest.mark.parametrize("frozen", ["both", "loop", "supervisor"])
@on_a_rig
def test_a_frozen_process_ends_the_run(rig, frozen):
    process = rig.serve().start_moving()
    supervisor, loop = psutil.Process(process.pid), rig.loop_of(process)
    chosen = {"both": [supervisor, loop], "loop": [loop], "supervisor": [supervisor]}[frozen]
    for each in chosen:
        each.suspend()
    if frozen == "both":
        time.sleep(0.15)
    else:
        until(lambda: any(frame.is_stop for frame in rig.wire()))
    thawed_s = steady_s()
    for each in chosen:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.resume()
    outcome = rig.finish(process, expect=["host_stall"])
    if motion(outcome.wire)[-1].t_s > thawed_s:
        raise HostStalled("frozen in the microseconds between the gate and the write")
    assert (outcome.exit, outcome.reason) == (4, "host_stall")
    assert_ends_with_confirmed_stop(outcome.wire)
    before_stop = list(itertools.takewhile(lambda frame: not frame.is_stop, after_last_motion(outcome.wire)))
    assert not any(frame.written for frame in before_stop)
    if len(before_stop) > 1:
        raise HostStalled("replies were late, so the loop was asking for them when the freeze was seen")


@pytest.mark.slow
@on_a_rig
def test_a_frozen_terminal_does_not_hold_up_the_loop(rig):
    ours, theirs = os.openpty()
    rig.environment["TERM"] = "xterm"
    process = rig.spawn(rig.serve().command(*FAST), stdout=theirs, stderr=theirs)
    screen = b""
    while b"Torque  " not in screen and process.poll() is None:
        screen += os.read(ours, 65536) if select.select([ours], [], [], 0.1)[0] else b""
    termios.tcflow(theirs, termios.TCOOFF)
    until(
        lambda: (list(rig.out.glob("*.npz")) and rig.records()[0]["status"] != "running") or process.poll() is not None
    )
    assert [record["status"] for record in rig.records()] == ["complete"]
    assert_kept_its_rate(rig.records()[0])
    assert process.poll() is None
    termios.tcflow(theirs, termios.TCOON)
    while process.poll() is None:
        if select.select([ours], [], [], 0.1)[0]:
            os.read(ours, 65536)
    assert process.returncode == 0
    os.close(ours)
    os.close(theirs)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["reader gone", "never open"])
@on_a_rig
def test_closed_output_changes_nothing(rig, how):
    command = rig.serve().command(*BRIEF)
    if how == "never open":
        process = rig.spawn(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command])
    else:
        process = rig.spawn(command)
        process.stdout.close()
        process.stderr.close()
    process.wait()
    if not rig.records():
        raise HostStalled
    assert (process.returncode, rig.records()[0]["status"]) == (0, "complete")


SLOW_DISK = """
import os, time
pwrite = os.pwrite
os.pwrite = lambda *arguments: time.sleep(0.6) or pwrite(*arguments)
"""


@pytest.mark.slow
@on_a_rig
def test_a_slow_disk_does_not_hold_up_the_loop(rig):
    assert rig.finish(rig.serve().start(*BRIEF, patch=SLOW_DISK)).exit == 0
    assert_kept_its_rate(rig.records()[0])
    assert_every_frame_is_in_the_evidence(rig)


@on_a_rig
def test_a_disk_that_fills_in_mid_run_stops_first_and_keeps_the_samples(rig):
    process = rig.serve().start_moving()
    size = next(rig.out.glob("*slow.journal")).stat().st_size
    # A full disk for the journal, which leaves room for the npz: that is the smaller of the two.
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size + 132_000, size + 132_000))
    outcome = rig.finish(process)
    assert (outcome.exit, outcome.reason) == (4, "storage")
    assert_ends_with_confirmed_stop(outcome.wire)
    kept = outcome if outcome.paths[0].with_suffix(".npz").exists() else rig.acquire("recover", rig.out)
    assert max(record.get("rows", 0) for record in kept.records) >= size // 100 + 1000


FULL_FOLDER = """
import errno, os, pathlib
from acquire.evidence import journal, writer
write, atomically, state = journal.Journal.write, writer.atomically, []
def full():
    state.append(True)
    raise OSError(errno.ENOSPC, "No space left on device")
journal.Journal.write = lambda self, row, data: write(self, row, data) if row < 100 else full()
writer.atomically = lambda path: full() if state and path.parent.name == "out" else atomically(path)
"""


@on_a_rig
def test_evidence_that_its_folder_cannot_take_goes_elsewhere(rig):
    rig.environment["TMPDIR"] = str(rig.folder)
    outcome = rig.finish(rig.serve().start(*FAST, patch=FULL_FOLDER))
    assert (outcome.exit, outcome.reason) == (4, "storage")
    assert outcome.paths[0].parent.name.startswith("acquire-rescued-")
    assert str(outcome.paths[0].parent) in outcome.error
    assert np.count_nonzero(outcome.rows["cmd_mode"] == 10) == len(motion(outcome.wire))


@pytest.mark.parametrize(
    "broken", ["acquire.session.host.ring.Ring.latest", "acquire.safety.tracking_guards.StallGuard.check"]
)
@on_a_rig
def test_an_exception_in_either_process(rig, broken):
    module = broken.rsplit(".", 2)[0]
    patch = f"import {module}, itertools; calls = itertools.count(-3)\n"
    patch += f"{broken} = lambda *given, real={broken}: 1 / next(calls) and real(*given)"
    outcome = rig.finish(rig.serve().start(*FAST, patch=patch))
    assert (outcome.exit, outcome.reason) == (1, "error")
    assert_ends_with_confirmed_stop(outcome.wire)
    assert_every_frame_is_in_the_evidence(rig)


@on_a_rig
def test_a_dry_run_in_real_time_leaves_no_process_behind(rig):
    rig.environment.pop("ACQUIRE_STATIONS")
    process = rig.start()
    until(
        lambda: (
            any(json.loads(path.read_text())["status"] != "planned" for path in rig.out.glob("*.json"))
            or process.poll()
        )
    )
    children = until(lambda: process.poll() or (len(found := psutil.Process(process.pid).children()) == 2 and found))
    process.kill()
    if not isinstance(children, list):
        raise HostStalled
    until(lambda: all(map(is_gone, children)))
    assert (rig.records()[2]["abort"]["reason"], rig.records()[2]["stop_confirmed"]) == ("killed", True)
    assert rig.finish(rig.spawn([*ACQUIRE, "recover", rig.out, "--json"])).result["runs"] == []


@pytest.mark.slow
@pytest.mark.parametrize("blow", ["SIGTERM", "kill the loop", "kill the supervisor", "freeze the loop", "acquire stop"])
@on_a_rig
def test_three_axes_are_all_stopped_and_keep_their_evidence(rig, blow):
    can_ids = 14, 12, 11
    group = "--also", 12, "--hold", 11, "--rate-hz", 50, "--cycles", 30
    process = rig.serve(can_ids=can_ids).start_moving("sine", *group, frames=60)
    loop = rig.loop_of(process)
    {
        "SIGTERM": process.terminate,
        "kill the loop": loop.kill,
        "kill the supervisor": process.kill,
        "freeze the loop": loop.suspend,
        "acquire stop": lambda: rig.acquire("stop", "--port", rig.port),
    }[blow]()
    process.wait()
    until(lambda: is_gone(loop))
    records = rig.records(expect=["host_stall"] if blow == "freeze the loop" else [])
    assert [(record["status"], record["stop_confirmed"]) for record in records] == [("aborted", True)] * 3
    for can_id in can_ids:
        assert_ends_with_confirmed_stop([frame for frame in rig.wire() if frame.can_id == can_id])
    assert_every_frame_is_in_the_evidence(rig, missing=3)


@pytest.mark.slow
@on_a_rig
def test_when_both_are_killed_each_of_three_axes_is_recovered(rig):
    process = rig.serve(can_ids=(14, 12, 11)).start_moving("sine", "--hold", "11,12", "--rate-hz", 50, frames=150)
    loop = rig.loop_of(process)
    for blow in (loop.suspend, process.kill, loop.kill, process.wait):
        blow()
    until(lambda: is_gone(loop))
    assert rig.spawn([*ACQUIRE, "recover", rig.out]).wait() == rig.spawn([*ACQUIRE, "verify", rig.out]).wait() == 0
    assert len({record["group_id"] for record in rig.records(expect=["host_stall"]) if record["rows"]}) == 1
