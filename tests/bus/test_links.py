"""One suite over every link. ACQUIRE_VCAN names a vcan interface with an MTU of 72; use it with -n 0."""

import contextlib
import dataclasses
import os
import uuid

import pytest

from acquire.bench.wiring import opened_link
from acquire.bus.adapters import Adapter
from acquire.bus.board import find_board, take_census
from acquire.bus.exchange import Exchanger
from acquire.clock import RealClock, steady_s
from acquire.protocol import frames
from acquire.session.stop import stop_board
from acquire.sim.adapter import SimAdapter
from acquire.sim.board import SimBoard
from acquire.sim.terminal import served_in_background
from tests.support.bench import station
from tests.support.can_rack import boards_on
from tests.support.rig import on_a_rig

NO_VCAN = pytest.mark.skipif("ACQUIRE_VCAN" not in os.environ, reason="set ACQUIRE_VCAN to a vcan interface")
LINKS = ["2025-07", "2026", "virtual", pytest.param("vcan", marks=NO_VCAN)]
PREFIX = 0x1ABC


@contextlib.contextmanager
def rack_on(kind, seen):
    prefixed = dataclasses.replace(station(14), can_prefix=PREFIX)
    boards = [SimBoard(station(4), 0), SimBoard(station(14), 0), SimBoard(prefixed, 0, serial="SIMULATEprefixed")]
    if kind in ("virtual", "vcan"):
        adapter = (
            Adapter(uuid.uuid4().hex, kind) if kind == "virtual" else Adapter(os.environ["ACQUIRE_VCAN"], "socketcan")
        )
        with boards_on({"channel": adapter.name, "interface": adapter.interface}, boards, seen):
            yield adapter
    else:
        with served_in_background(SimAdapter(boards, generation=kind)) as path:
            yield Adapter(path)


@pytest.fixture(params=LINKS)
def exchanger(request, monkeypatch):
    monkeypatch.setattr("acquire.bus.exchange.PATIENT_S", 2.0)
    with rack_on(request.param, []) as adapter, opened_link(adapter, RealClock(), exclusive=False) as link:
        yield Exchanger(link, RealClock())


def test_a_request_is_answered_by_its_board_alone(exchanger):
    exchanger.avoid([4, 14])
    assert frames.parse_sample(exchanger.ask_patiently(14, frames.QUERY)).voltage_v == 24
    assert exchanger.ask(9, frames.QUERY, steady_s() + 0.02) is None


def test_a_prefix_is_a_bus_of_its_own(exchanger):
    assert take_census(exchanger, [14])[14] == ["SIMULATE00000014"]
    assert find_board(Exchanger(exchanger.link, exchanger.clock, PREFIX), 14).serial == "SIMULATEprefixed"


def test_a_reply_that_nobody_waited_for_answers_no_later_request(exchanger):
    exchanger.avoid([4, 14])
    exchanger.link.send(frames.request_id(0, 0, 14), frames.padded(b"\x11\x0d"), steady_s() + 5)
    assert frames.parse_sample(exchanger.ask_patiently(14, frames.QUERY))


def test_a_full_size_frame_moves_the_board_and_stop_is_confirmed(exchanger):
    moving = frames.MotionTemplate(0x10100).pack(frames.Command(0, 0, 0, 1, 1, 0.1))
    assert len(moving) == 64
    exchanger.tell(14, moving)
    assert frames.parse_mode(exchanger.ask_patiently(14, frames.QUERY)) != 0
    assert stop_board(exchanger, 14).confirmed


@pytest.mark.parametrize("kind", LINKS[1:])
@on_a_rig
def test_a_whole_run_and_the_red_button(rig, bench, kind):
    bench.station(14, can_prefix=PREFIX)
    seen = []
    with rack_on(kind, seen) as adapter:
        bus = (
            ["--port", adapter.name]
            if adapter.is_tty
            else ["--channel", adapter.name, "--interface", adapter.interface]
        )
        sine = ["--freq-hz", 4, "--cycles", 1, "--rate-hz", 100, "--countdown", 0, "--out", rig.out]
        outcome = bench.acquire("sine", "--can-id", 14, *sine, *bus)
        rig.check_host([*outcome.codes, (outcome.paths and outcome.reason) or None])
        stopped = bench.acquire("stop", *bus)
    assert (outcome.exit, outcome.record["board"]["serial"]) == (0, "SIMULATEprefixed")
    assert outcome.record["adapter"]["interface"] == adapter.interface
    assert sorted(board["can_id"] for board in stopped.result["boards"]) == [4, 14, 14]
    assert bool(seen) == (not adapter.is_tty)
    assert all(each.is_fd and each.bitrate_switch for each in seen)
    assert all(each.is_extended_id == (each.arbitration_id >= 0x800) for each in seen)
