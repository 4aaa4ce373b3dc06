import os
import signal
import sys
from types import SimpleNamespace

import pytest

from acquire.bus import adapters
from tests.support.rig import ACQUIRE, HostStalled, as_another_user, can_switch_user, on_a_rig, until


@pytest.mark.slow
@on_a_rig
def test_of_twenty_at_once_under_two_users_by_path_and_symlink_one_gets_the_bus(rig):
    if not can_switch_user():
        pytest.skip("only root can be two users")
    rig.serve()
    os.chmod(rig.port, 0o666)  # noqa: PTH101
    (rig.folder / "link").symlink_to(rig.port)
    processes = []
    for index in range(20):
        command = rig.command("tape", "--speed", "fast", "--rate-hz", 50, "--countdown", 600, "--json")
        command[command.index("--port") + 1] = rig.folder / "link" if index % 2 else rig.port
        command += ["--out", rig.folder / str(index)]
        processes.append(rig.spawn(as_another_user(command) if index % 4 > 1 else command))
    until(lambda: sum(process.poll() is None for process in processes) <= 1)
    losers = [rig.finish(process) for process in processes if process.poll() is not None]
    if any(outcome.codes != ["port_busy"] and "answers" in outcome.error for outcome in losers):
        raise HostStalled
    (winner,) = (process for process in processes if process.poll() is None)
    assert all(outcome.codes == ["port_busy"] and f"pid {winner.pid} (" in outcome.error for outcome in losers)

    stopped = rig.finish(rig.spawn(as_another_user([*ACQUIRE, "stop", "--port", rig.port, "--json"])))
    assert (stopped.exit, stopped.result["ended"]) == (0, [winner.pid])
    assert rig.finish(winner).exit == 143


@on_a_rig
def test_a_crash_leaves_no_stale_lock_even_for_another_user(rig):
    process = rig.serve().start("tape", "--countdown", 600)
    until(lambda: list(rig.out.glob("*.json")) or process.poll())
    process.send_signal(signal.SIGKILL)
    process.wait()
    os.chmod(rig.port, 0o666)  # noqa: PTH101
    command = [*ACQUIRE, "inventory", "--port", rig.port, "--json"]
    assert rig.finish(rig.spawn(as_another_user(command) if can_switch_user() else command)).exit == 0


@on_a_rig
def test_another_program_on_the_port_is_named(rig):
    script = "import sys, os, time; os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY); print(flush=True); time.sleep(99)"
    tview = rig.spawn([sys.executable, "-c", script, rig.serve().port, "tview"])
    tview.stdout.readline()
    outcome = rig.finish(rig.start())
    assert (outcome.codes, outcome.wire) == (["port_busy"], [])
    assert f"pid {tview.pid} (" in outcome.error
    assert "tview" in outcome.error


@on_a_rig
def test_no_adapter_no_permission_and_a_silent_adapter_or_board_each_have_their_message(rig):
    rig.serve()
    ours, theirs = os.openpty()
    silent = os.ttyname(theirs)
    assert rig.acquire("inventory", "--port", rig.folder / "absent").codes == ["no_adapter"]
    assert "not a serial port" in rig.acquire("inventory", "--port", rig.stations / "can14.toml").error
    assert rig.acquire("inventory", "--port", silent, expect=["silent_adapter"]).codes == ["silent_adapter"]
    assert rig.acquire("bind", "--can-id", 9, "--port", rig.port).codes == ["silent_board"]
    os.fchmod(theirs, 0)
    command = [*ACQUIRE, "inventory", "--port", silent, "--json"]
    if os.geteuid() or can_switch_user():
        outcome = rig.finish(rig.spawn(command if os.geteuid() else as_another_user(command)))
        assert outcome.codes == ["no_permission"]
        assert "udev" in outcome.error
    os.close(ours)
    os.close(theirs)


def usb(device, serial, ids=(0x1209, 0x2323), product="fdcanusb"):
    class Port(SimpleNamespace):
        def __lt__(self, other):
            return self.device < other.device

    return Port(device=device, serial_number=serial, vid=ids[0], pid=ids[1], manufacturer="mjbots", product=product)


@pytest.mark.parametrize(("count", "code"), [(0, "no_adapter"), (2, "many_adapters")])
def test_an_adapter_is_found_by_itself_only_when_it_is_the_one(bench, monkeypatch, count, code):
    ports = [usb("/absent/0", "A"), usb("/absent/1", "B", (0x0483, 0x5740))][:count]
    monkeypatch.setattr(adapters.list_ports, "comports", lambda: [*ports, usb("/absent/2", "C", product="other")])
    assert bench.acquire("tape", "--can-id", 14).codes == [code]


def test_an_adapter_that_is_both_a_tty_and_can0_has_one_lock(tmp_path, monkeypatch):
    (tmp_path / "usb/interface").mkdir(parents=True)
    (tmp_path / "usb/serial").write_text("A1\n")
    (tmp_path / "net/can0").mkdir(parents=True)
    (tmp_path / "net/can0/device").symlink_to(tmp_path / "usb/interface")
    monkeypatch.setattr(adapters, "SYS_NET", tmp_path / "net")
    monkeypatch.setattr(adapters.list_ports, "comports", lambda: [usb("/absent/0", "A1")])
    tty, can0 = adapters.choose_adapter(None, None, None), adapters.choose_adapter(None, "can0", None)
    assert tty.key == can0.key == "usb:A1"
    assert can0.tty == "/absent/0"
