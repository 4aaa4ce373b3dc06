"""Work on every core. The workers are forked, so they share the logs and need nothing sent to them."""

import contextlib
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any, TypeVar

from acquire.errors import AcquireError
from acquire.processes import die_with_parent

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_WORKERS = 6  # Each costs memory.
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_WAITING_S = 0.2
_KILLED = (
    "One of the processes that share the work was killed, as when the memory runs out. Run it again, and it goes on "
    "from the stages that were finished. With taskset -c 0 before the command, it takes one motor at a time."
)
_work: Callable[[int], Any]
_busy: Any = None  # In a worker, the count of those that share the cores.


def cores() -> int:
    """This process's share of them, which grows as other workers finish."""
    return max(1, len(os.sched_getaffinity(0)) // (_busy.value if _busy else 1))


def in_parallel(
    function: Callable[[_Item], _Result], items: Sequence[_Item], meanwhile: Callable[[], None] = lambda: None
) -> Iterator[_Result]:
    """`meanwhile` is called here while the workers work. If it raises, they are ended."""
    if (count := min(_MOST_WORKERS, cores(), len(items))) < 2:
        yield from map(function, items)
        return
    context, others = multiprocessing.get_context("fork"), set(multiprocessing.active_children())
    busy = context.RawValue("i", count)
    pool = futures.ProcessPoolExecutor(count, context, _start, (lambda index: function(items[index]), busy))
    try:
        with warnings.catch_warnings(), _signals_held():
            warnings.simplefilter("ignore", DeprecationWarning)  # Of forking beside threads, whose locks we never take.
            # Not `map`: it cancels what is left by itself, and the pool's thread trips over that if a worker has died.
            jobs = [pool.submit(_do, index) for index in range(len(items))]
        for job in jobs:
            while futures.wait([job], _WAITING_S).not_done:
                busy.value = max(1, min(count, sum(not other.done() for other in jobs)))
                meanwhile()
            yield job.result()
        pool.shutdown()
    except futures.BrokenExecutor as error:
        raise AcquireError(_KILLED) from error
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(wait=False)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Until a new worker has dropped its parent's handlers, a signal would make it print a traceback."""
    blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked_before)


def _start(work: Callable[[int], Any], busy: Any) -> None:
    global _work, _busy
    _work, _busy = work, busy
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # The parent gets them too, and ends its workers.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
    die_with_parent()


def _do(index: int) -> Any:
    return _work(index)
