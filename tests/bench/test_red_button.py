import contextlib
import os
import socket
import termios
import uuid

from acquire.bus import adapters
from acquire.clock import steady_s
from acquire.processes import holders
from acquire.session.host import stop_socket
from tests.support.rig import HostStalled, on_a_rig, until
from tests.support.wire import assert_ends_with_confirmed_stop, motion


@on_a_rig
def test_it_ends_a_run_at_once_and_stops_every_board_whatever_the_stations_say(rig):
    process = rig.serve(can_ids=(14, 21)).start_moving(can_id=21)
    (rig.stations / "can14.toml").write_text("[[broken")
    stopped = rig.acquire("stop", "--port", rig.port)
    ended = rig.finish(process)
    assert (stopped.exit, stopped.result["ended"]) == (0, [process.pid])
    assert (ended.exit, ended.reason, ended.record["abort"]["detail"]) == (143, "signal", "SIGTERM")
    assert [(board["can_id"], board["confirmed"]) for board in stopped.result["boards"]] == [(14, True), (21, True)]
    assert_ends_with_confirmed_stop([frame for frame in rig.wire() if frame.can_id == 21])


@on_a_rig
def test_a_board_that_ignores_stop_is_exit_5(rig):
    process = rig.serve("--inject", "ignore-stop@0").start_moving()
    stopped = rig.acquire("stop", "--port", rig.port, "--stations", "absent")
    assert (stopped.exit, rig.finish(process).exit) == (5, 5)
    assert "CUT THE POWER" in stopped.screen


@on_a_rig
def test_the_socket_has_no_other_verb(rig):
    process = rig.serve().start_moving()
    for words in (b"go\n", b"", b"\xff" * 100):
        with socket.socket(socket.AF_UNIX) as caller:
            caller.connect(f"\0{stop_socket.NAMESPACE}/{stop_socket.bus_digest(f'fdcanusb:{rig.port}')}")
            caller.send(words)
    rig.await_motion(process, len(motion(rig.wire())) + 100)
    assert rig.acquire("stop", "--port", rig.port).result["ended"] == [process.pid]


@on_a_rig
def test_with_no_port_it_finds_every_run_and_every_adapter(rig, bench, monkeypatch):
    monkeypatch.setattr(stop_socket, "NAMESPACE", f"test-{uuid.uuid4().hex}")
    assert bench.acquire("stop").exit == 5

    ours, dead = os.openpty()
    attached = [adapters.Adapter(os.ttyname(dead)), adapters.Adapter(rig.serve().port)]
    monkeypatch.setattr(adapters, "attached_fdcanusbs", lambda: attached)
    monkeypatch.setattr("acquire.bench.stop._ANSWER_WITHIN_S", 0.5)
    monkeypatch.setattr("acquire.bench.stop._FREED_WITHIN_S", 0.1)
    pressed = []
    with contextlib.ExitStack() as stack:
        for key in "ab":
            stack.enter_context(stop_socket.listening(key, lambda key=key: pressed.append(key)))
        outcome = bench.acquire("stop")
    os.close(ours)
    os.close(dead)
    assert (outcome.exit, sorted(pressed)) == (5, ["a", "b"])
    assert f"{attached[0].name}, and no board answered" in outcome.error
    assert [board["confirmed"] for board in outcome.result["boards"]] == [True]


DROPS_OFF = """
from acquire.sim.board import SimBoard
hears = SimBoard.hears
def until_it_moves(self, identifier):
    self.cut_off = getattr(self, "cut_off", False) or self.plant.joint.angle_rad > 0.2
    return hears(self, identifier) and not self.cut_off
SimBoard.hears = until_it_moves
"""


@on_a_rig
def test_a_running_board_that_has_dropped_off_the_bus_is_exit_5_though_the_others_stop(rig):
    process = rig.serve(can_ids=(4, 14), patch=DROPS_OFF).start_moving("tape", "--speed", "fast")
    until(lambda: process.poll() or steady_s() - [frame.t_s for frame in motion(rig.wire())][-1] > 0.2)
    stopped = rig.acquire("stop", "--port", rig.port)
    ended = rig.finish(process, expect=["link"])
    if not stopped.result["ended"] or ended.exit != 5:
        raise HostStalled
    assert (stopped.exit, stopped.result["silent_ids"], "that board 14 stopped" in stopped.error) == (5, [14], True)


@on_a_rig
def test_a_broken_station_file_still_gives_its_prefix(rig):
    rig.serve(can_prefix=5)
    with (rig.stations / "can14.toml").open("a") as file:
        file.write("oops = ")
    assert [board["confirmed"] for board in rig.acquire("stop", "--port", rig.port).result["boards"]] == [True]


@on_a_rig
def test_a_frozen_terminal_does_not_keep_the_port(rig):
    ours, theirs = os.openpty()
    process = rig.await_motion(rig.spawn(rig.serve().command(), stdout=theirs, stderr=theirs))
    termios.tcflow(theirs, termios.TCOOFF)
    stopped = rig.acquire("stop", "--port", rig.port)
    assert (stopped.exit, process.poll(), holders({rig.port})) == (0, None, [rig.simulator.pid])
    os.close(ours)
    os.close(theirs)
