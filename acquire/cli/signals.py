"""Signals as exceptions: until a command that may open a bus takes them over, and for those that never do."""

import signal
import sys
from collections.abc import Iterable

from acquire.session.host.signals import ENDING_SIGNALS, Interrupts


class Signalled(BaseException):
    """Not an Exception, so that nothing on the way up mistakes it for a failure of its own."""


class RaisingSignals:
    def __init__(self, interrupts: Interrupts) -> None:
        self._interrupts = interrupts
        self.received: int | None = None  # A library that is being loaded may turn the exception into another.

    def start(self, blocked_before: Iterable[int]) -> None:
        """A signal that was held until now is raised here."""
        for number in ENDING_SIGNALS:
            if number != signal.SIGTSTP:
                signal.signal(number, self._raise)
        sys.unraisablehook = _raise_again
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked_before)

    def _raise(self, signal_number: int, _: object) -> None:
        if self.received is None:  # A second one must not cut the tidying up short.
            self.received = signal_number
            self._interrupts.trip(signal_number)  # Nothing may move, even if a library swallows the exception.
            raise Signalled


def _raise_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finaliser, and every import runs one. The next call raises it instead."""
    if isinstance(unraisable.exc_value, Signalled):
        sys.setprofile(_raise_on_call)
    else:
        sys.__unraisablehook__(unraisable)


def _raise_on_call(_frame: object, event: str, _value: object) -> None:
    if event == "call":
        raise Signalled  # This also ends the profiling.
