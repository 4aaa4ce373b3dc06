"""Waits that a signal ends."""

import math
from collections.abc import Callable

from acquire.clock import Clock
from acquire.session.interrupts import Interrupts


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
