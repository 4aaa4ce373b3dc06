"""An observer that may block, such as a terminal frozen by Ctrl-S, kept from holding the bus past a signal."""

import concurrent.futures
import functools
from collections.abc import Callable
from typing import Any

from acquire.session.interrupts import Interrupts
from acquire.session.observer import Observer

_RELAYED = ("notice", "overview", "briefing", "countdown", "cooling", "run_ended", "recording_ended", "sealing")
_DIRECT = ("progress", "unconfirmed", "orphaned")
_PATIENCE_S = 0.3


class Relay(Observer):
    """Each call is waited for, until a signal has come. Close it once the bus is free, to wait for the rest."""

    def __init__(self, observer: Observer, interrupts: Interrupts) -> None:
        self._interrupts = interrupts
        self._worker = concurrent.futures.ThreadPoolExecutor(1)
        for name in _RELAYED:
            setattr(self, name, functools.partial(self._relay, getattr(observer, name)))
        for name in _DIRECT:
            setattr(self, name, getattr(observer, name))

    def _relay(self, show: Callable[..., None], *arguments: Any) -> None:
        shown = self._worker.submit(show, *arguments)
        while not concurrent.futures.wait([shown], _PATIENCE_S).done:
            if self._interrupts.poll():
                return
        shown.result()

    def close(self) -> None:
        self._worker.shutdown()
