"""A simulated fdcanusb: text lines in, text lines out, and a CAN bus of boards behind it."""

import heapq
import itertools
import math
import random
import re
from collections import deque
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from acquire.protocol import frames
from acquire.sim.board import SimBoard
from acquire.sim.faults import Schedule
from acquire.sim.power_dist import power_dist_reply

Generation = Literal["2025-07", "2025-09", "2026"]

_LONGEST_LINE = 300
_SLOTS, _QUEUE = 3, 32
_CANCEL_SLOTS_EVERY_S = 0.05
_OLDEST_FORWARDS = 3  # Its receive queue.
_UNSWITCHED_S = 0.0009  # How much longer an exchange takes without bit-rate switching.
_ON_THE_WIRE_S = 0.00025  # A request and its reply.
_IDLE_S = 1.0
_FIRST_STRANGER = 120
_RECEIVED = {
    "2025-07": b"rcv %X %b %b B F r f-1",
    "2025-09": b"rcv %04X %b %b B F r f-1",
    "2026": b"rcv %04X %b %b B F r x-1",
}
_CHECKSUMMED = re.compile(rb"(.* )\*([0-9A-Fa-f]{2})")
_HEX = re.compile(rb"[0-9A-Fa-f]+")


class Delivery(NamedTuple):
    """A frame as one board saw it, with the mode that the board was in just before."""

    t_s: float
    can_id: int
    payload: bytes
    mode: int


def crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ 0x97 if crc & 0x80 else crc << 1) & 0xFF
    return crc


class SimAdapter:
    def __init__(
        self,
        boards: Sequence[SimBoard],
        schedule: Schedule | None = None,
        generation: Generation = "2026",
        *,
        seed: int = 0,
        accepts_checksums: bool = False,
        power_dist: bool = False,
    ) -> None:
        """A real adapter rejects checksums. The `moteus` library insists on them when it sees a pty."""
        self.boards = boards
        self.schedule = schedule or Schedule()
        for board in boards:
            board.schedule = self.schedule
        self.on_delivery: Callable[[Delivery], None] | None = None
        self.latency_s = self.jitter_s = self.loss_share = 0.0
        self.power_dist = power_dist
        self._generation = generation
        self._accepts_checksums = accepts_checksums
        self._rng = random.Random(seed)
        self._half_line = b""
        self._checksummed = self._unplugged = self._reply_due = self._deaf = False
        self._sent_s = math.inf
        self._bus_on = self._switches = True
        self._bus_off = False
        self._stalled_until_s = self._wire_free_s = -math.inf
        self._backlog: deque[tuple[int, bytes]] = deque()
        self._cancel_at_s = 0.0
        self._output: list[tuple[float, int, bytes]] = []
        self._order = itertools.count()

    def unplugged(self, now_s: float) -> bool:
        self._unplugged = self._unplugged or bool(self.schedule.due("unplug", now_s))
        return self._unplugged

    def jammed(self, now_s: float) -> bool:
        return bool(self.schedule.due("jam", now_s))

    @property
    def next_output_s(self) -> float:
        return self._output[0][0] if self._output else math.inf

    def advance(self, now_s: float) -> None:
        self._work_off_backlog(now_s)
        for board in self.boards:
            board.advance(now_s)

    def read(self, now_s: float) -> bytes:
        lines = []
        while self.next_output_s <= now_s:
            lines.append(heapq.heappop(self._output)[2])
        return b"".join(lines)

    def write(self, data: bytes, now_s: float) -> None:
        *lines, half_line = (self._half_line + data).replace(b"\r", b"\n").split(b"\n")
        self._half_line = half_line[: _LONGEST_LINE + 1]
        if stall := self.schedule.due("stall", now_s):
            self._stalled_until_s = now_s + (stall.value or 0.0)
        now_s = max(now_s, self._stalled_until_s)
        self._bus_off = self._bus_off or bool(self.schedule.due("bus-off", now_s))
        for line in lines:
            if line.strip() and len(line) <= _LONGEST_LINE:
                self._run(line, now_s)
        self._reply_due = False

    def _say(self, line: bytes, at_s: float) -> None:
        if self._checksummed:
            line += b" *%02X" % crc8(line + b" ")
        heapq.heappush(self._output, (at_s, next(self._order), line + b"\r\n"))

    def _run(self, line: bytes, now_s: float) -> None:
        checksum = _CHECKSUMMED.fullmatch(line) if self._accepts_checksums else None
        self._checksummed = checksum is not None
        if checksum and crc8(checksum[1]) != int(checksum[2], 16):
            self._say(b"ERR checksum", now_s)
            return
        match (checksum[1] if checksum else line).split(maxsplit=4):
            case [b"can", b"send", *options]:
                self._send(options, now_s)
            case [b"can", b"on" | b"off" as switch]:
                self._bus_on = switch == b"on"
                self._bus_off = self._bus_off and self._bus_on
                self._say(b"OK", now_s)
            case [b"can", b"status"]:
                self._say(b"lec=0 dlec=0 err=0 warn=0 busoff=%d pexc=0 tdc=0" % self._bus_off, now_s)
            case [b"can", *_]:
                self._say(b"ERR unknown subcommand", now_s)
            case _:
                self._say(b"ERR unknown command", now_s)

    def _send(self, options: list[bytes], now_s: float) -> None:
        if error := self._objection(options, now_s):
            self._say(b"ERR " + error, now_s)
            return
        self._say(b"OK", now_s)  # Parsed, which is not delivered.
        self._switches = b"b" not in b"".join(options[2:])
        if self._bus_off or (self._switches and self._happens("marginal", now_s)):
            return
        self._work_off_backlog(now_s)
        frame = int(options[0], 16), bytes.fromhex(options[1].decode())
        # The oldest adapter never sends a frame again, and a board's reply wins the arbitration.
        if self._generation == "2025-07" and self._reply_due:
            return
        self._reply_due = bool(frame[0] & frames.REPLY_WANTED)
        # The newest drops its output for a host that has read nothing lately. The library never gets over that.
        self._deaf = self._generation == "2026" and now_s - self._sent_s > _IDLE_S and not self._checksummed
        self._sent_s = now_s
        if not self.schedule.due("silence", now_s):
            self.deliver(*frame, now_s)
        elif self._generation != "2025-07" and len(self._backlog) < _SLOTS + _QUEUE:
            if not self._backlog:
                self._cancel_at_s = now_s + _CANCEL_SLOTS_EVERY_S
            self._backlog.append(frame)

    def _happens(self, name: str, now_s: float) -> bool:
        """For a failure whose value is the share of frames that it strikes."""
        injection = self.schedule.due(name, now_s)
        return injection is not None and self._rng.random() < (injection.value or 0.0)

    def _objection(self, options: list[bytes], now_s: float) -> bytes | None:
        if not self._bus_on or self.schedule.due("err", now_s):
            return b"not in BusOn state"
        if len(options) < 2:
            return b"insufficient options"
        if options[2:] and options[2].rstrip().strip(b"BbFfRr"):
            return b"unknown flag"
        if not _HEX.fullmatch(options[0]) or int(options[0], 16) >= 2**29:
            return b"bad id"
        if len(options[1]) % 2 or len(options[1]) > 128:
            return b"data invalid length"
        return None if _HEX.fullmatch(options[1]) else b"invalid data"

    def _work_off_backlog(self, now_s: float) -> None:
        while self._backlog and self._cancel_at_s <= now_s and self.schedule.due("silence", self._cancel_at_s):
            for _ in range(min(_SLOTS, len(self._backlog))):
                self._backlog.popleft()
            self._cancel_at_s += _CANCEL_SLOTS_EVERY_S
        while self._backlog and not self.schedule.due("silence", now_s):
            self.deliver(*self._backlog.popleft(), now_s)

    def deliver(self, arbitration_id: int, payload: bytes, now_s: float) -> None:
        replies = [power_dist_reply(arbitration_id, payload)] if self.power_dist else []
        for board in self.boards:
            if board.hears(arbitration_id):
                board.advance(now_s)
                if self.on_delivery:
                    self.on_delivery(Delivery(now_s, board.station.can_id, payload, board.servo.mode))
                replies.append(board.handle(arbitration_id, payload, now_s))
        # Low ids win the arbitration, so it is always the same boards that the oldest adapter loses.
        for reply in sorted(filter(None, replies))[: _OLDEST_FORWARDS if self._generation == "2025-07" else None]:
            self._pass_on(*reply, now_s)

    def _pass_on(self, arbitration_id: int, payload: bytes, now_s: float) -> None:
        due = self.schedule.due
        lost = due("lose", now_s) or self._rng.random() < self.loss_share or self._happens("loss", now_s)
        if self._deaf or due("mute", now_s) or lost:
            return
        at_s = now_s + self.latency_s + self.jitter_s * self._rng.expovariate(1.0)
        at_s += 0.0 if self._switches else _UNSWITCHED_S
        if self.latency_s:  # Exchanges that overlap still share one wire.
            self._wire_free_s = at_s = max(at_s, self._wire_free_s + _ON_THE_WIRE_S)
        if slow := due("slow", now_s):
            at_s += slow.value or 0.0
        if due("chatter", now_s):
            # The worst case: a faulted stranger's reply, to the very source that we are listening for.
            stranger = arbitration_id & ~0x7F00 | _FIRST_STRANGER << 8
            self._say(self._received(stranger, frames.padded(b"\x21\x00\x01" + payload[3:])), at_s)
        line = self._received(arbitration_id, payload)
        if due("garble", now_s):
            line = line[:30] + b"\xff" + line[41:]
        if late := due("late", now_s):
            at_s += late.value or 0.0
        self._say(line, at_s)
        if due("double", now_s):
            self._say(line, at_s + 0.003)

    def _received(self, arbitration_id: int, payload: bytes) -> bytes:
        extended = b"E" if arbitration_id >= 0x800 else b"e"
        return _RECEIVED[self._generation] % (arbitration_id, payload.hex().upper().encode(), extended)
