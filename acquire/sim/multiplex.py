"""The board's side of the register protocol. Written apart from the library, so that each checks the other."""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

WRITE, READ, REPLY = 0x00, 0x10, 0x20
WRITE_ERROR, READ_ERROR = 0x30, 0x31
TUNNEL_WRITE, TUNNEL_DATA, TUNNEL_POLL = 0x40, 0x41, 0x42
_NOP = 0x50
INT32, FLOAT = 2, 3

Scales = tuple[float, float, float]
_FORMATS = "bhif"
_SIZES = (1, 2, 4, 4)
_LARGEST = (2**7 - 1, 2**15 - 1, 2**31 - 1)


class Subframe(NamedTuple):
    verb: int
    start: int  # The first register, or the tunnel's channel.
    size: int  # How many registers, or bytes.
    resolution: int = 0
    values: Sequence[float] = ()


def subframes(payload: bytes) -> Iterator[Subframe]:
    """Parse until the end, or until something that the board would not understand."""
    at = 0
    try:
        while at < len(payload):
            head, at = payload[at], at + 1
            if head < REPLY:
                resolution, count = head >> 2 & 3, head & 3
                if not count:
                    count, at = _read_varuint(payload, at)
                start, at = _read_varuint(payload, at)
                values: Sequence[float] = ()
                if head < READ:
                    values = struct.unpack_from(f"<{count}{_FORMATS[resolution]}", payload, at)
                    at += count * _SIZES[resolution]
                yield Subframe(head & READ, start, count, resolution, values)
            elif head in (TUNNEL_WRITE, TUNNEL_POLL):
                channel, size, at = payload[at], payload[at + 1], at + 2
                data = payload[at : at + size] if head == TUNNEL_WRITE else b""
                at += len(data)
                yield Subframe(head, channel, size, values=data)
            elif head != _NOP:
                return
    except (IndexError, struct.error):
        return


def _read_varuint(payload: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while payload[at] & 0x80:
        value, shift, at = value | (payload[at] & 0x7F) << shift, shift + 7, at + 1
    return value | payload[at] << shift, at + 1


def varuint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varuint(value >> 7)


def reply_block(request: Subframe, values: Sequence[float]) -> bytes:
    head = REPLY | request.resolution << 2
    counted = bytes([head | request.size]) if request.size < 4 else bytes([head]) + varuint(request.size)
    return counted + varuint(request.start) + struct.pack(f"<{request.size}{_FORMATS[request.resolution]}", *values)


def to_wire(value: float, resolution: int, scales: Scales | None) -> float:
    """Scaled integers saturate, and their most negative value is NaN. Unscaled ones wrap."""
    if resolution == FLOAT:
        return value
    largest = _LARGEST[resolution]
    if scales is None:
        return (int(value) + largest + 1) % (2 * largest + 2) - largest - 1
    if not math.isfinite(value):
        return -largest - 1
    return int(max(-largest, min(largest, value / scales[resolution])))


def from_wire(raw: float, resolution: int, scales: Scales | None) -> float:
    if resolution == FLOAT or scales is None:
        return raw
    return math.nan if raw < -_LARGEST[resolution] else raw * scales[resolution]
