"""The simulated adapter in virtual time, behind the same port interface as a tty."""

import errno
import os

from acquire.clock import Clock
from acquire.sim.adapter import SimAdapter

# A guess at USB, the wire and the board together, with room to spare for 2 kHz.
LATENCY_S = 0.0003
JITTER_S = 0.00003


class VirtualPort:
    def __init__(self, adapter: SimAdapter, clock: Clock) -> None:
        self.adapter = adapter
        self._clock = clock
        adapter.latency_s, adapter.jitter_s = adapter.latency_s or LATENCY_S, adapter.jitter_s or JITTER_S
        adapter.advance(clock.now())

    def write(self, data: bytes, deadline_s: float) -> bool:
        self._check_plugged_in()
        if self.adapter.jammed(self._clock.now()):
            self._clock.wait(deadline_s)
            return False
        self.adapter.write(data, self._clock.now())
        return True

    def read(self, deadline_s: float) -> bytes:
        self._check_plugged_in()
        self._clock.wait(min(deadline_s, self.adapter.next_output_s))
        return self.adapter.read(self._clock.now())

    def _check_plugged_in(self) -> None:
        if self.adapter.unplugged(self._clock.now()):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
