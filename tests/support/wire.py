"""What a board saw, decoded by the `moteus` library and not by our own code."""

from dataclasses import dataclass
from functools import cached_property

import moteus


@dataclass
class Frame:
    t_s: float
    can_id: int
    payload: bytes
    mode: int  # The board's, just before.

    @cached_property
    def written(self):
        return moteus.parse_registers(self.payload).command

    @property
    def is_motion(self):
        return self.payload.startswith(b"\x01\x00") and self.payload[2] != 0

    @property
    def is_stop(self):
        return self.payload.startswith(b"\x01\x00\x00")


def motion(wire):
    return [frame for frame in wire if frame.is_motion]


def after_last_motion(wire):
    return wire[max(index for index, frame in enumerate(wire) if frame.is_motion) + 1 :]


def assert_ends_with_confirmed_stop(wire):
    tail = after_last_motion(wire)
    assert any(frame.is_stop for frame in tail[:-1])
    assert not tail[-1].written
    assert tail[-1].mode == 0
