"""Signals as data. A handler that raised could land anywhere, even in the middle of STOP; these do nothing.

The interpreter writes each signal's number to a pipe the moment it arrives, whatever Python is busy
with. Whoever moves the motor waits on that pipe.
"""

import contextlib
import math
import os
import signal
import threading
from collections.abc import Callable, Iterator

from acquire.clock import Clock
from acquire.errors import Interrupted

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


class Interrupts:
    def __init__(self) -> None:
        self.descriptor, self._write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.received: list[int] = []

    def trip(self, signal_number: int) -> None:
        """As if the signal had arrived. Any thread may call this."""
        with contextlib.suppress(BlockingIOError):
            os.write(self._write_end, bytes([signal_number]))

    def poll(self) -> list[int]:
        with contextlib.suppress(BlockingIOError):
            self.received += [number for number in os.read(self.descriptor, 4096) if number in ENDING_SIGNALS]
        return self.received

    def check(self) -> None:
        if self.poll():
            raise Interrupted(self.received[0])

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Only the main thread can have handlers. Elsewhere the caller's stay, and `acquire stop` still works."""
        with contextlib.ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                previous = signal.set_wakeup_fd(self._write_end, warn_on_full_buffer=False)
                restore.callback(signal.set_wakeup_fd, previous)
                for number in ENDING_SIGNALS:
                    handler = signal.signal(number, lambda *_: None)
                    restore.callback(signal.signal, number, signal.SIG_DFL if handler is None else handler)
            yield

    def close(self) -> None:
        os.close(self.descriptor)
        os.close(self._write_end)


@contextlib.contextmanager
def caught_signals() -> Iterator[Interrupts]:
    with contextlib.closing(Interrupts()) as interrupts, interrupts.catching():
        yield interrupts


def pause(clock: Clock, interrupts: Interrupts, duration_s: float) -> None:
    until_s = clock.now() + duration_s
    interrupts.check()
    while clock.wait(until_s, [interrupts.descriptor]):
        interrupts.check()


def count_down(clock: Clock, interrupts: Interrupts, duration_s: float, show: Callable[[int], None]) -> None:
    # Each second is waited out after it is shown, so a frozen screen cannot shorten the warning.
    for seconds_left in range(math.ceil(duration_s), 0, -1):
        show(seconds_left)
        pause(clock, interrupts, min(1.0, duration_s - (seconds_left - 1)))
    show(0)
