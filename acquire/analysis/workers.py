"""Replays on every core. The workers are forked, so they share the runs and need nothing sent to them."""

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
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Of forking beside threads, whose locks we never take.
            results = pool.map(_do, range(len(items)))
        yield from results
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _start(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    die_with_parent()


def _do(index: int) -> Any:
    return _work(index)
