"""Starting our own helper processes, and finding out about other people's."""

import contextlib
import os
import signal
import traceback
import warnings
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

REALTIME_PRIORITY = 20
_PR_SET_PDEATHSIG = 1


def fork_detached(work: Callable[[], object]) -> int:
    """Run `work` in a child outside the terminal's process group, where Ctrl-C and Ctrl-Z cannot reach it."""
    with warnings.catch_warnings():
        # Python warns of forking beside threads. The children take no lock that those threads hold.
        warnings.simplefilter("ignore", DeprecationWarning)
        pid = os.fork()
    if pid:
        return pid
    status = 1
    try:
        os.setsid()
        work()
        status = 0
    except BaseException:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(status)


def die_with_parent() -> None:
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def ask_for_realtime() -> bool:
    """Give this process the best timing that the system permits. Return whether that is real-time priority."""
    with contextlib.suppress(OSError):
        Path("/proc/self/timerslack_ns").write_text("1")
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(REALTIME_PRIORITY))
    except OSError:
        return False
    return True


@contextlib.contextmanager
def at_loop_priority() -> Iterator[None]:
    """For this thread, and for a short while."""
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    with contextlib.suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(REALTIME_PRIORITY))
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, policy, priority)


def give_up_realtime() -> None:
    with contextlib.suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def describe(pid: int) -> str:
    import psutil

    try:
        process = psutil.Process(pid)
        command = " ".join(process.cmdline()) or process.name()
    except psutil.Error:
        return f"pid {pid}"
    return f"pid {pid} ({command[:200]})"


def open_paths(pid: int) -> Iterator[tuple[str, str]]:
    """Each descriptor of a process with the path that it has open. Another user's process shows none."""
    try:
        descriptors = list(Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            yield descriptor.name, str(descriptor.readlink())


def other_pids() -> list[int]:
    return [int(entry.name) for entry in Path("/proc").glob("[0-9]*") if int(entry.name) != os.getpid()]


def holders(paths: Collection[str]) -> list[int]:
    """The other processes that have one of these real paths open."""
    return [pid for pid in other_pids() if any(path in paths for _, path in open_paths(pid))]
