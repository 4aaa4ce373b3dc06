"""Time, real or virtual. Everything that waits does so through a clock."""

import functools
import mmap
import select
import time
from collections.abc import Sequence
from typing import Protocol

# Unlike time.monotonic, this counts on through a suspend, after which every reply is stale.
steady_s = functools.partial(time.clock_gettime, time.CLOCK_BOOTTIME)


class Clock(Protocol):
    def now(self) -> float:
        """Monotonic seconds."""

    def wall(self) -> float:
        """Unix seconds."""

    def wait(self, until_s: float, descriptors: Sequence[int] = ()) -> list[int]:
        """Sleep until a time, or until one of the descriptors is readable. Return those that are."""


class RealClock:
    now = staticmethod(steady_s)
    wall = staticmethod(time.time)

    def wait(self, until_s: float, descriptors: Sequence[int] = ()) -> list[int]:
        # select takes microseconds; poll would round every tick up to a millisecond.
        left_s = until_s - steady_s()
        return select.select(descriptors, (), (), left_s if left_s > 0.0 else 0.0)[0]


class VirtualClock:
    """Time that passes only when somebody waits. A forked process reads the same time."""

    def __init__(self) -> None:
        self._now_s = memoryview(mmap.mmap(-1, 8)).cast("d")
        self._epoch_s = time.time()

    def now(self) -> float:
        return self._now_s[0]

    def wall(self) -> float:
        return self._epoch_s + self._now_s[0]

    def wait(self, until_s: float, descriptors: Sequence[int] = ()) -> list[int]:
        readable = select.select(descriptors, (), (), 0.0)[0] if descriptors else []
        if not readable:
            self._now_s[0] = max(self._now_s[0], until_s)
        return readable
