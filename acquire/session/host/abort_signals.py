"""What the loop listens for between ticks: signals, alarms from the supervisor, and the supervisor's death."""

import contextlib
import mmap
import os
import signal
import time

from acquire.safety.abort import Abort
from acquire.session.host.signals import Interrupts

_SUPERVISOR_SILENT_S = 1.0


class AbortSignals:
    def __init__(self, interrupts: Interrupts) -> None:
        self.interrupts = interrupts
        self._alarms, self._alarms_write_end = os.pipe()
        self.descriptors = [interrupts.descriptor, self._alarms]
        self._supervisor: int | None = None
        self._heartbeat_s = memoryview(mmap.mmap(-1, 8)).cast("d")

    def close(self) -> None:
        os.close(self._alarms)
        os.close(self._alarms_write_end)

    def raise_alarm(self, abort: Abort) -> None:
        """End the run from any thread of either process."""
        with contextlib.suppress(OSError):
            os.write(self._alarms_write_end, f"{abort.reason} {abort.detail[:500]}\0".encode(errors="replace"))

    def beat(self) -> None:
        self._heartbeat_s[0] = time.monotonic()

    def watch_supervisor(self, pidfd: int) -> None:
        self._supervisor = pidfd
        self.descriptors.append(pidfd)

    def check_supervisor(self) -> None:
        """A frozen supervisor hears neither Ctrl-C nor `acquire stop`, so the motor may not go on."""
        if self._supervisor is not None and time.monotonic() - self._heartbeat_s[0] > _SUPERVISOR_SILENT_S:
            raise Abort("host_stall", "the supervising process is frozen")

    def read(self, readable: list[int]) -> list[int]:
        """Return the signals so far. Anything else that has happened is raised."""
        if self._supervisor in readable:
            raise Abort("killed", "the supervising process died")
        if self._alarms in readable:
            reason, _, detail = os.read(self._alarms, 4096).split(b"\0")[0].decode().partition(" ")
            raise Abort(reason, detail)
        return self.interrupts.poll()


def signal_abort(signal_number: int) -> Abort:
    return Abort("signal", signal.Signals(signal_number).name)
