"""The loop over two axes on one simulated bus, in virtual time, judged by what each board saw."""

import contextlib
import dataclasses
import gc
import signal

import numpy as np
import pytest

from acquire.bench.wiring import simulated_rack
from acquire.bus.board import find_board
from acquire.bus.exchange import Bus
from acquire.bus.fdcanusb import FdcanusbLink
from acquire.clock import VirtualClock
from acquire.plan import Common, Motion
from acquire.plan.tape import build_tape
from acquire.protocol import frames
from acquire.session.axis import Axis
from acquire.session.host import ring
from acquire.session.host.abort_signals import AbortSignals
from acquire.session.host.signals import Interrupts
from acquire.session.loop import Loop
from acquire.session.preflight import look
from acquire.session.sources.easing import LOWER_WITHIN_S
from acquire.sim.virtual import VirtualPort
from tests.support.bench import once_moving, station
from tests.support.wire import Frame, after_last_motion, assert_ends_with_confirmed_stop, motion

COMMON = Common(rate_hz=100, cap_nm=0.6)
REACHES_RAD = {14: 0.2, 21: -0.1}
BOTH = tuple(REACHES_RAD)


class Pair:
    """Each axis starts up, and then goes out and back in 1.2 s."""

    def __init__(self, *inject, lowered=BOTH, ways=None):
        ways = ways or dict.fromkeys(lowered, "lower")
        stations = [dataclasses.replace(station(can_id), on_interrupt=ways.get(can_id, "stop")) for can_id in BOTH]
        self.clock, self.adapter, self.axes = VirtualClock(), simulated_rack(stations, inject, 1), {}
        link = FdcanusbLink(VirtualPort(self.adapter, self.clock), self.clock)
        assert link.greet()
        exchanger = Bus(link, self.clock).behind(0)
        boards = [find_board(exchanger, can_id) for can_id in BOTH]
        exchanger.avoid(BOTH)
        for each, board in zip(stations, boards, strict=True):
            out = Motion(COMMON).hold("rest", 0.1).move("out", REACHES_RAD[each.can_id], 0.5)
            tape = build_tape(out.move("back", 0.0, 0.5).hold("rest", 0.1).segments, COMMON)
            start = look(exchanger, board, 3).samples[-1]
            self.axes[each.can_id] = Axis(exchanger, each, board, start.position_rev, tape, start)
        self.wires = {can_id: [] for can_id in BOTH}

    def run(self, *on_frames):
        def note(delivery):
            frame = Frame(*delivery)
            self.wires[frame.can_id].append(frame)
            for on_frame in on_frames:
                on_frame(self.adapter, frame)

        self.adapter.on_delivery = note
        with (
            contextlib.closing(Interrupts()) as self.interrupts,
            contextlib.closing(AbortSignals(self.interrupts)) as abort_signals,
        ):
            report = Loop(list(self.axes.values())).run(abort_signals)
        self.endings = dict(zip(self.axes, report.endings, strict=True))
        return [ending.abort and ending.abort["reason"] for ending in report.endings]

    def signal_at(self, after_s, number):
        return once_moving(after_s, lambda _: self.interrupts.trip(number))

    def detail(self, can_id=14):
        return self.endings[can_id].abort["detail"]

    def angles_rad(self, can_id):
        axis = self.axes[can_id]
        return (axis.ring.latest(10_000)["position_rev"] - axis.limits.origin_rev) * axis.limits.rad_per_rev

    def assert_stopped(self, *can_ids, by_s):
        for can_id in can_ids or BOTH:
            wire = self.wires[can_id]
            assert self.endings[can_id].stop_confirmed
            assert_ends_with_confirmed_stop(wire)
            assert next(frame for frame in after_last_motion(wire) if frame.is_stop).t_s - motion(wire)[0].t_s < by_s


@pytest.mark.parametrize("inject", [(), ("lose@0.3",), ("loss:0.1@0.2+0.6",)])
def test_each_axis_follows_its_own_tape_on_the_same_ticks(inject):
    pair = Pair(*inject)
    assert pair.run() == [None, None]
    assert (np.nanmax(pair.angles_rad(14)), np.nanmin(pair.angles_rad(21))) == pytest.approx((0.2, -0.1), abs=0.025)
    assert len(motion(pair.wires[14])) == pytest.approx(len(motion(pair.wires[21])), abs=10 if inject else 0)
    assert bool(pair.endings[14].events.get("missed")) == bool(inject)
    pair.assert_stopped(by_s=1.5)


@pytest.mark.parametrize("can_id", BOTH)
def test_a_guard_on_either_axis_ends_both(can_id):
    pair = Pair()
    stranger = once_moving(0.3, lambda adapter: adapter.deliver(can_id, frames.STOP, pair.clock.now()))
    assert pair.run(stranger) == ["mode", "mode"]
    pair.assert_stopped(by_s=0.33)


@pytest.mark.parametrize("can_id", BOTH)
@pytest.mark.parametrize("words", ["the gate refused", "ZeroDivisionError"])
def test_a_faulty_source_on_either_axis_ends_both(can_id, words):
    pair = Pair()
    source = pair.axes[can_id].source
    sound = source.next

    def faulty(tick, sample):
        if tick < 30:
            return sound(tick, sample)
        return sound(tick, sample)._replace(max_torque_nm=9.0) if "gate" in words else 1 / 0

    source.next = faulty
    assert (pair.run(), words in pair.detail()) == (["error", "error"], True)
    pair.assert_stopped(by_s=0.31)


@pytest.mark.parametrize(("silent", "other"), [BOTH, BOTH[::-1]])
def test_a_silent_board_does_not_delay_the_others_stop(silent, other):
    def unplug(adapter):
        adapter.boards = [board for board in adapter.boards if board.station.can_id != silent]

    pair = Pair()
    assert pair.run(once_moving(0.3, unplug)) == ["link", "link"]
    assert not pair.endings[silent].stop_confirmed
    pair.assert_stopped(other, by_s=0.45)


@pytest.mark.parametrize("index", [0, 1])
def test_a_fault_on_either_board_ends_both(index):
    pair = Pair()
    assert pair.run(once_moving(0.3, lambda adapter: adapter.boards[index].servo.latch(33))) == ["fault", "fault"]
    assert "fault 33" in pair.detail(BOTH[index])
    struck, other = pair.endings[BOTH[index]], pair.endings[BOTH[1 - index]]
    assert (struck.driver_faults, struck.fault_at_stop, other.driver_faults) == ([0x480, 0], 33, None)
    assert struck.abort["can_id"] == other.abort["can_id"] == BOTH[index]
    pair.assert_stopped(by_s=0.33)


@pytest.mark.parametrize("index", [0, 1])
def test_an_incomplete_reply_from_either_board_ends_both(index):
    pair = Pair(f"incomplete@0.3/{BOTH[index]}")
    assert pair.run() == ["bad_reply", "bad_reply"]
    pair.assert_stopped(by_s=0.33)


@pytest.mark.parametrize(
    ("failure", "reasons"),
    [("unplug@0.3", ["link", "link"]), ("ignore-stop@0/21", [None, "link"])],
)
def test_each_board_that_does_not_confirm_stop_is_reported(failure, reasons):
    pair = Pair(failure)
    assert pair.run() == reasons
    assert [ending.stop_confirmed for ending in pair.endings.values()] == [reason is None for reason in reasons]


def test_a_frozen_host_sends_no_more_motion():
    pair = Pair()
    assert pair.run(once_moving(0.3, lambda _: pair.clock.wait(pair.clock.now() + 0.15))) == ["host_stall"] * 2
    pair.assert_stopped(by_s=0.5)


def test_rows_that_nobody_saves_end_the_run(monkeypatch):
    monkeypatch.setattr(ring, "CAPACITY", 2030)
    pair = Pair()
    assert pair.run() == ["storage", "storage"]
    pair.assert_stopped(by_s=0.45)


def test_ctrl_c_lowers_both_and_a_signal_that_means_nothing_changes_nothing():
    pair = Pair()
    reasons = pair.run(*(pair.signal_at(*each) for each in ((0.55, signal.SIGINT), (0.6, signal.SIGWINCH))))
    assert (reasons, "lowered first" in pair.detail(21)) == (["signal", "signal"], True)
    assert [pair.angles_rad(can_id)[-1] for can_id in BOTH] == pytest.approx([0, 0], abs=0.025)
    pair.assert_stopped(by_s=0.55 + LOWER_WITHIN_S)


@pytest.mark.parametrize(
    ("lowered", "signals"), [((), [signal.SIGINT]), (BOTH, [signal.SIGTERM]), (BOTH, [signal.SIGINT] * 2)]
)
def test_otherwise_a_signal_stops_both_where_they_are(lowered, signals):
    pair = Pair(lowered=lowered)
    pair.run(*(pair.signal_at(0.55 + 0.02 * count, number) for count, number in enumerate(signals)))
    assert pair.detail(14) == pair.detail(21) == signals[0].name
    pair.assert_stopped(by_s=0.6)


def test_an_axis_that_asks_for_stop_gets_it_while_the_other_is_lowered():
    pair = Pair(lowered=(21,))
    assert pair.run(pair.signal_at(0.55, signal.SIGINT)) == ["signal", "signal"]
    pair.assert_stopped(14, by_s=0.57)
    assert (pair.detail(14), pair.detail(21)) == ("SIGINT", "SIGINT; the load was lowered first")
    assert pair.endings[14].abort["t_s"] < 0.6 < pair.endings[21].abort["t_s"]
    assert pair.angles_rad(21)[-1] == pytest.approx(0, abs=0.025)


def test_a_guard_that_ends_the_way_down_is_named_in_the_evidence_of_both():
    pair = Pair("fault:33@0.7/21", lowered=(21,))
    assert pair.run(pair.signal_at(0.55, signal.SIGINT)) == ["fault", "fault"]


def test_if_that_stop_is_not_confirmed_nothing_is_lowered():
    pair = Pair("ignore-stop@0/14", lowered=(21,))
    pair.run(pair.signal_at(0.55, signal.SIGINT))
    assert not pair.endings[14].stop_confirmed
    pair.assert_stopped(21, by_s=0.65)


def test_a_load_that_sinks_is_not_stopped_before_the_other_axis_is_down():
    pair = Pair(ways={14: "lower", 21: "sink"})
    assert pair.run(pair.signal_at(0.55, signal.SIGINT)) == ["signal", "signal"]
    assert motion(pair.wires[21])[-1].t_s == pytest.approx(motion(pair.wires[14])[-1].t_s, abs=0.011)
    assert [motion(pair.wires[can_id])[-1].written[0x023] > 0 for can_id in BOTH] == [True, False]
    assert pair.detail(21) == "SIGINT; the load sank first"


def test_lowering_that_takes_too_long_is_cut_short(monkeypatch):
    monkeypatch.setattr("acquire.session.loop.LOWER_WITHIN_S", 0.05)
    pair = Pair()
    pair.run(pair.signal_at(0.55, signal.SIGINT))
    assert "ran out of time" in pair.detail()
    pair.assert_stopped(by_s=0.62)


@pytest.mark.parametrize("collecting", [True, False])
def test_the_garbage_collector_is_off_during_a_run_and_then_as_it_was(collecting):
    pair, seen = Pair(), set()
    (gc.enable if collecting else gc.disable)()
    try:
        pair.run(pair.signal_at(0.05, signal.SIGTERM), lambda *_: seen.add(gc.isenabled()))
        assert (seen, gc.isenabled()) == ({False}, collecting)
    finally:
        gc.enable()


def test_one_axis_by_itself_rides_out_a_lost_reply_and_ends_with_its_tape():
    pair = Pair("lose@0.3")
    del pair.axes[21]
    assert (pair.run(), pair.endings[14].events["missed"], pair.wires[21]) == ([None], 1, [])
    pair.assert_stopped(14, by_s=1.5)


def test_time_that_goes_while_several_boards_are_silent_is_blamed_on_the_link():
    def freeze_once_both_are_silent(adapter, frame):
        if all(axis.unanswered for axis in pair.axes.values()) and not frame.is_stop:
            pair.clock.wait(pair.clock.now() + 0.1)

    pair = Pair("mute@0.3")
    assert pair.run(freeze_once_both_are_silent) == ["link", "link"]
    assert pair.detail() == "no reply from CAN 14, 21"
