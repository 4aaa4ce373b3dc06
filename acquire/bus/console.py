"""Reading a board's configuration through its diagnostic tunnel. Nothing here writes any."""

import functools
from collections.abc import Callable, Iterable
from typing import TypeVar

import moteus

from acquire.bus.exchange import PATIENT_S, Exchanger
from acquire.errors import Finding, Refused
from acquire.protocol.frames import padded

_T = TypeVar("_T")
_LONGEST_WRITE = 48
_ANSWER_WITHIN_S = 0.5
_DRAIN_WITHIN_S = 15.0
_QUIET_S = 0.01
_TRIES = 4
# Another client may have left half a command. Made too long, it is dropped rather than run.
_SPOIL = b"!" * 100 + b"\n"


class _Lost(Exception):
    """A poll went unanswered, so some of the console's output may be missing."""


class Console:
    def __init__(self, exchanger: Exchanger, board_id: int) -> None:
        self._exchanger = exchanger
        self._now = exchanger.clock.now
        self._board_id = board_id
        self._frames = moteus.Controller(board_id)
        self._poll_frame = padded(self._frames.make_diagnostic_read().data)
        self._unread = b""
        self._clean = False

    def get(self, keys: Iterable[str]) -> dict[str, float]:
        """The values of those keys that this firmware has."""
        values = {key: self._retrying(functools.partial(self._get, key)) for key in keys}
        return {key: value for key, value in values.items() if value is not None}

    def enumerate(self) -> dict[str, str]:
        """The whole configuration, as the board prints it. This takes seconds."""
        return self._retrying(self._enumerate)

    def _get(self, key: str) -> float | None:
        self._write(f"conf get {key}\n".encode())
        line = self._line()
        if line.startswith(("ERR unknown group", "ERR error reading")):
            return None
        try:
            return float(line)
        except ValueError:
            raise _Lost from None

    def _enumerate(self) -> dict[str, str]:
        self._write(b"conf enumerate\n")
        pairs = (line.partition(" ") for line in iter(self._line, "OK"))
        return {key: value for key, _, value in pairs}

    def _retrying(self, ask: Callable[[], _T]) -> _T:
        for _ in range(_TRIES):
            try:
                if not self._clean:
                    self._clean_up()
                return ask()
            except _Lost:
                self._clean = False
        message = f"Board {self._board_id} answers, but its configuration cannot be read."
        raise Refused(Finding("console", message, "Close any other program on the bus, and check the wiring."))

    def _clean_up(self) -> None:
        """Unread output outlives its client, and the board takes no command until that is polled away."""
        for data in (b"", _SPOIL, b"tel stop\n"):
            self._write(data)
            quiet_from_s = start_s = self._now()
            while self._now() - quiet_from_s < _QUIET_S:
                if self._poll():
                    quiet_from_s = self._now()
                if quiet_from_s - start_s > _DRAIN_WITHIN_S:
                    break
        self._unread, self._clean = b"", True

    def _write(self, data: bytes) -> None:
        for start in range(0, len(data), _LONGEST_WRITE):
            frame = self._frames.make_diagnostic_write(data[start : start + _LONGEST_WRITE]).data
            self._exchanger.tell(self._board_id, padded(frame))
            # Writes get no reply, and old adapters lose frames sent back to back. The poll paces them.
            self._unread += self._poll()

    def _poll(self) -> bytes:
        reply = self._exchanger.ask(self._board_id, self._poll_frame, self._now() + PATIENT_S)
        if reply is None or len(reply) < 3 or reply[:2] != b"\x41\x01":
            raise _Lost
        return reply[3 : 3 + reply[2]]

    def _line(self) -> str:
        deadline_s = self._now() + _ANSWER_WITHIN_S
        while b"\r\n" not in self._unread:
            if self._now() > deadline_s:
                raise _Lost
            self._unread += self._poll()
        line, _, self._unread = self._unread.partition(b"\r\n")
        return line.decode("latin-1")
