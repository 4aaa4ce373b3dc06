"""No parser may raise, whatever arrives."""

import os

from hypothesis import given, settings
from hypothesis import strategies as st

from acquire.bus.fdcanusb import FdcanusbLink
from acquire.clock import VirtualClock
from acquire.protocol import frames
from acquire.sim.adapter import SimAdapter
from acquire.sim.board import SimBoard
from tests.support.bench import station

CASES = settings(max_examples=int(os.environ.get("ACQUIRE_CASES", 300)))
PIECES = [b"rcv ", b"0E01 ", b"2100", b"0A", b" e B F r x-1", b"\r\n", b"OK", b"ERR ", b" ", b"can send 800E ", b"\n"]
STREAMS = st.lists(st.sampled_from(PIECES) | st.binary(max_size=20), max_size=30).map(b"".join)
HEADS = [b"\x21\x00", b"\x2c\x04\x01", b"\x2d\x00", b"\x2d\x70", b"\x00\x00\xc0\x7f", b"\x00\x00\x80\x7f", b"\x31"]
REPLIES = st.lists(st.sampled_from(HEADS) | st.binary(max_size=12), max_size=12).map(lambda some: b"".join(some)[:64])


class Replay:
    def __init__(self, clock, chunks):
        self.clock, self.chunks = clock, chunks

    def read(self, deadline_s):
        if not self.chunks:
            self.clock.wait(deadline_s)
        return self.chunks.pop(0) if self.chunks else b""


@CASES
@given(st.lists(STREAMS, max_size=4))
def test_a_good_line_gets_through_after_any_junk(junk):
    clock = VirtualClock()
    link = FdcanusbLink(Replay(clock, [*junk, b"\r\nrcv 7E7D 21", b"000A e B F r x-1\r\n"]), clock)
    received = list(iter(lambda: link.receive(1.0), None))
    assert received[-1] == (0x7E7D, b"\x21\x00\x0a")


@CASES
@given(REPLIES)
def test_any_reply_is_a_whole_sample_or_none(reply):
    sample = frames.parse_sample(reply)
    assert sample is None or len(sample) == len(frames.Sample._fields)
    assert frames.parse_mode(reply) in (None, *reply[2:3])


@CASES
@given(STREAMS, st.binary(max_size=64))
def test_the_simulator_still_answers_after_any_junk(text, payload):
    adapter = SimAdapter([SimBoard(STATION, 0)])
    adapter.write(text + b"\ncan send 800E %b BF\n" % payload.hex().encode(), 0.0)
    adapter.read(1.0)
    adapter.write(b"can send 800E 1100 BF\n", 0.03)
    assert b"rcv 0E00 2100" in adapter.read(1.0)


STATION = station(14)
