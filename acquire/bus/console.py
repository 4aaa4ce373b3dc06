"""Reading a board's configuration through its diagnostic tunnel. Nothing here writes any.

A board forgets what it has handed to a poll. So a lost reply may have taken a piece of the output with
it, and no line is believed unless every poll since the line before it was answered.
"""

import functools
import struct
from collections.abc import Callable, Iterable
from typing import TypeVar

import moteus

from acquire.bus.exchange import PATIENT_S, Exchanger
from acquire.errors import Finding, Refused
from acquire.protocol import firmware
from acquire.protocol.frames import padded

_T = TypeVar("_T")
_LONGEST_WRITE = 48
_ANSWER_WITHIN_S = 0.5
_DRAIN_WITHIN_S = 15.0
_QUIET_S = 0.01
_IDLE_POLL_S = 0.002
_SHORTEST_WAIT_S = 0.02
_TRIES = 20
_MOST_SILENCES = 4
_MOST_LOST_IN_A_ROW = 12
# Another client may have left half a command. Made too long, it is dropped rather than run.
_SPOIL = b"!" * 100 + b"\n"
_FAMILY_AND_REVISION = struct.Struct("<24xBB")  # Behind the length, version, serial number and model.
_START, _END = "", "OK"

LOSS_REMEDY = (
    "Check the CAN cable, and that the bus has a terminator at each end. "
    "Marginal wiring often works with --can-disable-brs."
)


class _Gap(Exception):
    """A poll went unanswered, so some of the console's output may be missing."""


class _Confused(Exception):
    """The console said nothing, or nothing that answers the question."""


class Console:
    def __init__(self, exchanger: Exchanger, board_id: int) -> None:
        self._exchanger = exchanger
        self._now = exchanger.clock.now
        self._board_id = board_id
        self._frames = moteus.Controller(board_id)
        self._poll_frame = padded(self._frames.make_diagnostic_read().data)
        self._unread = b""
        self._clean = self._has_gap = False
        self._wait_s = PATIENT_S
        self._quiet_s = 0.0  # For how long answered polls have brought nothing.
        self._polls = self._lost = 0

    def get(self, keys: Iterable[str]) -> dict[str, float]:
        """The values of those keys that this firmware has."""
        values = {key: self._retrying(functools.partial(self._get, key)) for key in keys}
        return {key: value for key, value in values.items() if value is not None}

    def hardware(self) -> tuple[str, int] | None:
        """The board's family and revision, if it tells."""
        return self._retrying(self._hardware)

    def enumerate(self) -> dict[str, str]:
        """The whole configuration, as the board prints it. This takes seconds.

        Its order is fixed, so on a lossy link each pass fills gaps that the others left.
        """
        follows: dict[str, str] = {}
        return self._retrying(functools.partial(self._enumerate, follows))

    def _get(self, key: str) -> float | None:
        self._write(f"conf get {key}\n".encode())
        line = self._line()
        if line.startswith(("ERR unknown group", "ERR error reading")):
            return None
        try:
            return float(line)
        except ValueError:
            raise _Confused from None

    def _hardware(self) -> tuple[str, int] | None:
        self._write(b"tel get firmware\n")
        if self._line() != "emit firmware":
            self._drain()
            return None
        self._await(lambda unread: len(unread) >= _FAMILY_AND_REVISION.size)
        family, revision = _FAMILY_AND_REVISION.unpack_from(self._unread)
        self._drain()
        return (firmware.FAMILIES[family], revision) if family < len(firmware.FAMILIES) else None

    def _enumerate(self, follows: dict[str, str]) -> dict[str, str]:
        """`follows` gives each line's successor, as far as any pass has seen the two together."""
        self._write(b"conf enumerate\n")
        before: str | None = _START
        is_whole = True
        while before != _END:
            try:
                line = self._line()
            except _Gap:
                self._unread, self._has_gap, before, is_whole = b"", False, None, False
                continue
            except _Confused:
                if not follows:
                    raise
                break  # Its last line was lost.
            if before is not None:
                follows[before] = line
            before, is_whole = line if is_whole else None, True  # After a gap comes only the end of a line.
        lines = [_START]
        while lines[-1] in follows and len(lines) <= len(follows):
            lines.append(follows[lines[-1]])
        if lines[-1] != _END:
            raise _Gap
        return {key: value for key, _, value in (line.partition(" ") for line in lines[1:-1])}

    def _retrying(self, ask: Callable[[], _T]) -> _T:
        silences = 0
        for _ in range(_TRIES):
            if not self._clean:
                self._clean_up()
            try:
                return ask()
            except _Gap:
                self._drain()
            except _Confused:
                self._clean, silences = False, silences + 1
                if silences == _MOST_SILENCES:
                    break
        raise self._unreadable()

    def _unreadable(self) -> Refused:
        message = f"Board {self._board_id} answers, but its configuration cannot be read"
        if self._lost:
            lost = f"{self._lost} of {self._polls} replies were lost"
            return Refused(Finding("lossy_link", f"{message}: {lost}.", LOSS_REMEDY))
        return Refused(Finding("console", f"{message}.", "Close any other program on the bus, and check the wiring."))

    def _clean_up(self) -> None:
        """Unread output outlives its client, and the board takes no command until that is polled away."""
        for data in (b"", _SPOIL, b"tel stop\n"):
            self._write(data)
            self._drain()
        self._clean = True

    def _drain(self) -> None:
        deadline_s, self._quiet_s = self._now() + _DRAIN_WITHIN_S, 0.0
        while self._quiet_s < _QUIET_S and self._now() < deadline_s:
            self._poll()
        self._unread, self._has_gap = b"", False

    def _write(self, data: bytes) -> None:
        self._quiet_s = 0.0
        for start in range(0, len(data), _LONGEST_WRITE):
            frame = self._frames.make_diagnostic_write(data[start : start + _LONGEST_WRITE]).data
            self._exchanger.tell(self._board_id, padded(frame))
            self._poll()  # Writes get no reply, and old adapters lose frames sent back to back. This paces them.

    def _poll(self) -> None:
        """Poll until one is answered, and keep what it brings."""
        for _ in range(_MOST_LOST_IN_A_ROW):
            sent_s = self._now()
            reply = self._exchanger.ask(self._board_id, self._poll_frame, sent_s + self._wait_s)
            self._polls += 1
            if reply is not None and len(reply) >= 3 and reply[:2] == b"\x41\x01":
                self._wait_s = min(PATIENT_S, max(_SHORTEST_WAIT_S, 4 * (self._now() - sent_s)))
                data = reply[3 : 3 + reply[2]]
                self._unread += data
                if not data:
                    self._exchanger.clock.wait(sent_s + _IDLE_POLL_S)
                self._quiet_s = 0.0 if data else self._quiet_s + _IDLE_POLL_S
                return
            self._lost += reply is None
            self._has_gap, self._wait_s = True, min(PATIENT_S, 2 * self._wait_s)
        raise self._unreadable()

    def _await(self, is_enough: Callable[[bytes], bool]) -> None:
        while not (is_enough(self._unread) or self._has_gap):
            if self._quiet_s > _ANSWER_WITHIN_S:
                raise _Confused
            self._poll()
        if self._has_gap:
            raise _Gap

    def _line(self) -> str:
        self._await(lambda unread: b"\r\n" in unread)
        line, _, self._unread = self._unread.partition(b"\r\n")
        return line.decode("latin-1")
