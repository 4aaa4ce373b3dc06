"""What only a CAN interface can do wrong. The kernel's part is played by files and by a scripted bus."""

import errno
import subprocess

import can
import pytest

from acquire.bench import wiring
from acquire.bus import adapters, socketcan
from acquire.bus.exchange import Bus
from acquire.bus.pycan import CanLink
from acquire.sim.virtual import LATENCY_S
from tests.support.wire import assert_ends_with_confirmed_stop

GOOD = {
    "state": "ERROR-ACTIVE",
    "restart_ms": 1000,
    "bittiming": {"bitrate": 1000000, "sample_point": "0.666"},
    "data_bittiming": {"bitrate": 5000000, "sample_point": "0.687"},
}


@pytest.fixture
def interface(tmp_path, monkeypatch):
    def make(flags="0xc1", mtu=72, **details):
        (tmp_path / "can0").mkdir(exist_ok=True)
        (tmp_path / "can0/flags").write_text(f"{flags}\n")
        (tmp_path / "can0/mtu").write_text(f"{mtu}\n")
        monkeypatch.setattr(socketcan, "controller_details", lambda _: GOOD | details)

    monkeypatch.setattr(adapters, "SYS_NET", tmp_path)
    return make


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        (None, "no_adapter"),
        ({"flags": "0x80"}, "interface_down"),
        ({"mtu": 16}, "interface_timing"),
        ({"bittiming": {"bitrate": 500000}}, "interface_timing"),
        ({"data_bittiming": {"bitrate": 2000000}}, "interface_timing"),
        ({"state": "BUS-OFF"}, "bus_off"),
    ],
)
def test_an_unfit_interface_is_refused_with_the_command_that_mends_it(bench, interface, changes, code):
    if changes:
        interface(**changes)
    outcome = bench.acquire("tape", "--can-id", 14, "--channel", "can0")
    assert (outcome.exit, outcome.codes) == (3, [code])
    assert ("dbitrate 5000000" if changes else "ip link show") in outcome.error


def test_a_fit_interface_passes_and_a_doubtful_one_warns(interface):
    interface()
    assert list(socketcan.interface_findings("can0")) == []
    interface(restart_ms=0, bittiming={"bitrate": 1000000, "sample_point": "0.750"})
    assert [finding.level for finding in socketcan.interface_findings("can0")] == ["warn", "warn"]


def test_the_command_that_is_printed_suits_the_controller(interface, tmp_path):
    interface(restart_ms=0, data_bittiming={"bitrate": 5000000, "sample_point": "0.625"})
    assert [finding.code for finding in socketcan.interface_findings("can0")] == ["interface_restart"]
    interface(restart_ms=0, bittiming_const={"name": "gs_usb"})
    assert list(socketcan.interface_findings("can0")) == []
    # This `ip` refuses what gs_usb and a controller with short jump widths refuse.
    sudo = 'sudo() { case "$*" in *restart-ms*|*sjw*) return 2;; esac; echo "$*"; }; '
    ran = subprocess.run(["sh", "-c", sudo + socketcan.set_up_command("can0")], capture_output=True, text=True)
    assert (ran.returncode, "dbitrate 5000000" in ran.stdout, ran.stdout.split()[-1]) == (0, True, "up")
    (tmp_path / "can0/tx_queue_len").write_text("4\n")
    assert [finding.code for finding in socketcan.interface_findings("can0")] == ["interface_queue"]


class Controller:
    """A CAN controller in virtual time, which goes wrong for a while, 1 s after the board first moves."""

    def __init__(self, simulated, clock, trouble, for_s):
        self.simulated, self.clock, self.trouble, self.for_s, self.inbox = simulated, clock, trouble, for_s, []
        self.from_s = None
        simulated._pass_on = lambda identifier, payload, _: self.inbox.append(
            can.Message(arbitration_id=identifier, data=payload, is_fd=True)
        )

    def send(self, message, timeout):
        if message.data[:3] == b"\x01\x00\x0a":
            self.from_s = self.from_s or self.clock.now() + 1
        if self.from_s and 0 <= self.clock.now() - self.from_s < self.for_s:
            if self.trouble in (errno.ENOBUFS, errno.ENETDOWN):
                raise can.CanOperationError("Failed to transmit", self.trouble)
            self.inbox.append(can.Message(arbitration_id=self.trouble, is_error_frame=True))
            if self.trouble == 0x40:
                return
        self.simulated.deliver(message.arbitration_id, bytes(message.data), self.clock.now())

    def recv(self, timeout):
        self.clock.wait(self.clock.now() + (min(LATENCY_S, timeout) if self.inbox else timeout))
        return self.inbox.pop(0) if self.inbox else None


@pytest.mark.parametrize(
    ("trouble", "for_s", "exit_code", "event", "words"),
    [
        (0x08, 0.2, 0, "error_frames", ""),
        (errno.ENOBUFS, 0.02, 0, "blocked_writes", ""),
        (errno.ENOBUFS, 9, 5, "blocked_writes", "transmit queue"),
        (0x40, 1.0, 4, "bus_off", "bus-off"),
        (0x40, 9, 5, "bus_off", "bus-off"),
        (errno.ENETDOWN, 0.5, 4, "failed_stops", "interface is down"),
    ],
)
def test_trouble_in_mid_run(bench, monkeypatch, trouble, for_s, exit_code, event, words):
    def connect(simulated, clock, simulation, flags):
        bus = Bus(CanLink(Controller(simulated, clock, trouble, for_s), clock), clock)
        return wiring.Connection(bus, {"interface": "socketcan", "name": "none0"}, False)

    monkeypatch.setattr(wiring, "_virtual", connect)
    outcome = bench.tape()
    assert (outcome.exit, outcome.record["events"][event] > 0) == (exit_code, True)
    assert words in (outcome.error or "")
    if exit_code != 5:
        assert_ends_with_confirmed_stop(outcome.wire)
