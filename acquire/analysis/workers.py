"""Replays on every core. The workers are forked, so they share the runs and need nothing sent to them."""

import contextlib
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from acquire.processes import die_with_parent

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_WORKERS = 6  # Each costs memory.
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_work: Callable[[int], Any]


def in_parallel(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    workers = min(_MOST_WORKERS, len(os.sched_getaffinity(0)), len(items))
    if workers < 2:
        yield from map(function, items)
        return
    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), _start, (lambda index: function(items[index]),)
    )
    try:
        with warnings.catch_warnings(), _signals_held():
            warnings.simplefilter("ignore", DeprecationWarning)  # Of forking beside threads, whose locks we never take.
            # Not `map`: it cancels what is left by itself, and the pool's thread trips over that if a worker has died.
            futures = [pool.submit(_do, index) for index in range(len(items))]
        yield from (future.result() for future in futures)
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Until a new worker has dropped its parent's handlers, a signal would make it print a traceback."""
    blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked_before)


def _start(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
    die_with_parent()


def _do(index: int) -> Any:
    return _work(index)
