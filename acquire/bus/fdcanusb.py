"""A link that speaks the fdcanusb's text protocol."""

import re
from collections import deque
from typing import Protocol

from acquire.bus.link import LinkDown, Troubles
from acquire.clock import Clock
from acquire.protocol.lines import ASK_STATUS, RESTART_BUS, SPOIL, parse_received, send_line

_LONGEST_LINE = 512
_QUIET_S = 0.02
_GREETING_S = 0.3
# Firmware from 2025-09 queues its frames and sends them again. It pads its ids, and from 2026 ends its lines with x-1.
_LINES_IN_ITS_BUFFER = 3
_PADDED = re.compile(rb"rcv 0[0-9A-F]{3} ")


class Port(Protocol):
    """A byte stream. Both calls raise OSError once the device is gone."""

    def write(self, data: bytes, deadline_s: float) -> bool:
        """Return whether all of it was written by the deadline."""

    def read(self, deadline_s: float) -> bytes:
        """Whatever has arrived, waiting until the deadline for something. May be empty."""


class FdcanusbLink:
    def __init__(self, port: Port, clock: Clock, *, bitrate_switch: bool = True) -> None:
        self.troubles = Troubles()
        self.most_in_flight = 1  # Until it has shown that it is not one of the oldest.
        self._bitrate_switch = bitrate_switch
        self._is_off = False
        self._port = port
        self._now = clock.now
        self._lines: deque[bytes] = deque()
        self._half_line = b""
        self._must_spoil = True

    def greet(self) -> bool:
        """Spoil any half line left in the adapter and drain its old output. Return whether it answered."""
        heard = b""
        try:
            for _ in range(3):  # A spoiled line that grew too long is dropped without an answer.
                deadline_s = self._now() + _GREETING_S
                self._must_spoil = not self._port.write(SPOIL, deadline_s)
                while (now_s := self._now()) < deadline_s:
                    data = self._port.read(now_s + _QUIET_S)
                    if b"ERR " in heard and not data:
                        break
                    heard += data
                if b"ERR " in heard:
                    return True
        except OSError as error:
            raise _gone(error) from error
        return False

    def take_over(self) -> None:
        self._must_spoil = True

    def ask_status(self, deadline_s: float) -> None:
        """An fdcanusb that is bus-off stays so, and goes on saying OK."""
        self._write(ASK_STATUS, deadline_s)

    def restart_if_off(self, deadline_s: float) -> None:
        if self._is_off:
            self._is_off = False
            self._write(RESTART_BUS, deadline_s)

    def send(self, arbitration_id: int, payload: bytes, deadline_s: float) -> bool:
        return self._write(send_line(arbitration_id, payload, self._bitrate_switch), deadline_s)

    def _write(self, line: bytes, deadline_s: float) -> bool:
        if self._must_spoil:
            line = SPOIL + line
        self._must_spoil = True  # Until the whole line is known to be out.
        try:
            self._must_spoil = not self._port.write(line, deadline_s)
        except OSError as error:
            raise _gone(error) from error
        if self._must_spoil:
            self.troubles.note("blocked_writes", "writes to the adapter block")
        return not self._must_spoil

    def receive(self, deadline_s: float) -> tuple[int, bytes] | None:
        lines, in_time = self._lines, True
        while True:
            while lines:
                line = lines.popleft()
                if line != b"OK":
                    if frame := parse_received(line):
                        if self.most_in_flight == 1 and (line.endswith(b"x-1") or _PADDED.match(line)):
                            self.most_in_flight = _LINES_IN_ITS_BUFFER
                        return frame
                    self._note_odd(line)
            if not in_time:
                return None
            try:
                data = self._port.read(deadline_s)
            except OSError as error:
                raise _gone(error) from error
            lines.extend((self._half_line + data).split(b"\r\n"))
            self._half_line = lines.pop()[-_LONGEST_LINE:]
            in_time = self._now() < deadline_s

    def _note_odd(self, line: bytes) -> None:
        if line.startswith(b"lec="):
            if b"busoff=1" in line:
                self._is_off = True
                self.troubles.note("bus_off", "the adapter is bus-off")
        elif line.startswith(b"ERR"):
            self._is_off = self._is_off or b"BusOn" in line
            self.troubles.note("adapter_errors", f"the adapter says {line[:60].decode('latin-1')!a}")
        elif line:
            self.troubles.note("garbled", "a line from the adapter was garbled")


def _gone(error: OSError) -> LinkDown:
    return LinkDown(f"the adapter is gone ({error.strerror})")
