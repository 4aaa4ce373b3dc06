"""Request and reply, each exchange with an identity of its own.

A board's reply echoes the request's source id and has no sequence number. So the source rotates among
the ids that no board uses, and a late reply can never pass for the answer to a later request.
"""

import dataclasses
from collections import deque
from collections.abc import Collection, Sequence
from typing import Final

from acquire.bus.link import Link
from acquire.clock import Clock
from acquire.plan.command_lines import CommandLines
from acquire.protocol import frames

PATIENT_S = 0.1
_SPARE_SOURCES = 8
_MOST_OVERDUE = 64
Reply = tuple[bytes, float]  # And when it was read.


class Bus:
    """One link. Each `can.prefix` on it is a bus of its own, with its own boards."""

    def __init__(self, link: Link, clock: Clock, commands: CommandLines | None = None) -> None:
        self.link = link
        self.clock = clock
        self._commands = commands or CommandLines()
        self._exchangers: dict[int, Exchanger] = {}

    def behind(self, prefix: int) -> "Exchanger":
        if prefix not in self._exchangers:
            self._exchangers[prefix] = Exchanger(self.link, self.clock, prefix, self._commands)
        return self._exchangers[prefix]


class Exchanger:
    def __init__(self, link: Link, clock: Clock, prefix: int = 0, commands: CommandLines | None = None) -> None:
        self.link = link
        self.clock = clock
        self.prefix: Final = prefix
        self.commands = dataclasses.replace(commands or CommandLines(), can_prefix=prefix)  # For remedies.
        self._sources = deque([0])  # No board can have id 0, so it is safe before we know who is there.
        self._spare = deque([0])
        self._overdue: deque[int] = deque()
        self._asked: set[int] = set()
        self._awaited: dict[int, Reply | None] = {}  # By the id that each will have. They may come in any order.

    def avoid(self, board_ids: Collection[int]) -> None:
        """Begin to rotate, now that the boards are known."""
        free = [source for source in range(1, frames.BROADCAST) if source not in board_ids]
        if len(free) > 2 * _SPARE_SOURCES:
            self._sources, self._spare = deque(free[_SPARE_SOURCES:]), deque(free[:_SPARE_SOURCES])
            self._overdue.clear()

    def take_over(self) -> None:
        """Go on after another process, whose last request may still be answered."""
        self._sources, self._overdue = self._spare.copy(), deque()
        self._awaited.clear()
        self.link.take_over()

    def ask(self, board_id: int, payload: bytes, deadline_s: float) -> bytes | None:
        reply = self.collect(self.post(board_id, payload, deadline_s), deadline_s)
        return reply[0] if reply else None

    def post(self, board_id: int, payload: bytes, deadline_s: float) -> int:
        """Send a request, and return the id to `collect` its reply by. No more may be out than the link allows."""
        source = self._sources[0]
        self._sources.rotate(-1)
        if not self.link.send(frames.request_id(self.prefix, source, board_id), payload, deadline_s):
            self.clock.wait(deadline_s)  # A full queue refuses at once, and a caller that retries would spin.
        reply_id = frames.reply_id(self.prefix, source, board_id)
        self._awaited[reply_id] = None
        self._asked.add(board_id)
        return reply_id

    def collect(self, reply_id: int, deadline_s: float) -> Reply | None:
        try:
            while self._awaited[reply_id] is None and self._read_a_reply(deadline_s) is not None:
                pass
        finally:
            reply = self.give_up(reply_id)
        if reply is None:
            self.link.troubles.note("missed")
        return reply

    def first_answered(self, deadline_s: float) -> int | None:
        """Of the requests that are out, the id of one that can be collected at once."""
        for reply_id, reply in self._awaited.items():
            if reply:
                return reply_id
        return self._read_a_reply(deadline_s)

    def _read_a_reply(self, deadline_s: float) -> int | None:
        while frame := self.link.receive(deadline_s):
            if self._awaited.get(frame[0], frame) is None:
                self._awaited[frame[0]] = frame[1], self.clock.now()
                return frame[0]
            self._note_stray(frame[0])
            if self.clock.now() > deadline_s + PATIENT_S:  # A bus that never falls quiet.
                break
        return None

    def give_up(self, reply_id: int) -> Reply | None:
        """Wait no longer. Returns the reply if it has been read."""
        reply, source = self._awaited.pop(reply_id), reply_id & 0x7F
        if reply is None and source in self._sources:  # It may yet come, so its source rests while there are others.
            self._sources.remove(source)
            self._overdue.append(source)
            if len(self._overdue) > _MOST_OVERDUE or not self._sources:
                self._sources.append(self._overdue.popleft())
        return reply

    def ask_patiently(self, board_id: int, payload: bytes, tries: int = 6) -> bytes | None:
        """For requests that do no harm if they arrive twice."""
        for _ in range(tries):
            reply = self.ask(board_id, payload, self.clock.now() + PATIENT_S)
            if reply is not None:
                return reply
        return None

    def tell(self, board_id: int, payload: bytes) -> None:
        """Send a frame that asks for no reply."""
        self.link.send(self.prefix << 16 | board_id, payload, self.clock.now() + PATIENT_S)

    def gather(self, payload: bytes, listen_s: float, to_id: int = frames.BROADCAST) -> list[tuple[int, bytes]]:
        """Send one frame, and return every reply that comes meanwhile, with the id of the board that sent it."""
        deadline_s = self.clock.now() + listen_s
        self.link.send(frames.request_id(self.prefix, 0, to_id), payload, deadline_s)
        replies = []
        while (frame := self.link.receive(deadline_s)) and self.clock.now() < deadline_s + PATIENT_S:
            board_id = frame[0] >> 8 & 0x7F
            if board_id and frame[0] == frames.reply_id(self.prefix, 0, board_id):
                replies.append((board_id, frame[1]))
        return replies

    def discard_waiting(self) -> None:
        deadline_s = self.clock.now() + PATIENT_S
        while self.link.receive(self.clock.now()) and self.clock.now() < deadline_s:
            pass

    def _note_stray(self, arbitration_id: int) -> None:
        source, board_id = arbitration_id & 0x7F, arbitration_id >> 8 & 0x7F
        if board_id not in self._asked or arbitration_id != frames.reply_id(self.prefix, source, board_id):
            self.link.troubles.note("foreign")
        else:
            self.link.troubles.note("late" if source in self._overdue else "doubled")


def most_in_flight(exchangers: Sequence[Exchanger]) -> int:
    """For boards that are served in turn. One exchanger would take another's reply for a stranger's."""
    return exchangers[0].link.most_in_flight if len(set(exchangers)) == 1 else 1
