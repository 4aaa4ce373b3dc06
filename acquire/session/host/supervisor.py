"""Running the loop beside the disk and the screen, without letting either delay it.

In real time the loop has a process to itself. Each of the two processes watches the other by pidfd; the
one that survives sends STOP, keeps the bus until then, and finishes the evidence.
"""

import contextlib
import dataclasses
import os
import pickle
import select
import signal
import threading
from collections.abc import Callable, Iterator, Sequence

from acquire.processes import ask_for_realtime, fork_detached, give_up_realtime
from acquire.safety.abort import Abort, internal_error
from acquire.session.host.abort_signals import AbortSignals
from acquire.session.loop import Loop, LoopReport

_LOOK_EVERY_S = 0.02
# Counted in looks and not in seconds, so that a freeze of the whole host is not blamed on the loop alone.
_LOOKS_AT_A_FROZEN_LOOP = 10


@dataclasses.dataclass(frozen=True)
class PeriodicTask:
    """Something done over and over in a thread while the loop runs. If it raises, the run is aborted."""

    work: Callable[[], None]
    every_s: float
    wait_for_s: float | None  # How long it may hold up the evidence once the loop has ended.


@contextlib.contextmanager
def run_periodically(tasks: Sequence[PeriodicTask], abort_signals: AbortSignals) -> Iterator[None]:
    done = threading.Event()

    def repeat(task: PeriodicTask) -> None:
        try:
            while not done.wait(task.every_s):
                task.work()
        except BaseException as error:
            if not done.is_set():
                abort_signals.raise_alarm(error if isinstance(error, Abort) else internal_error(error))

    threads = [threading.Thread(target=repeat, args=(task,), daemon=True) for task in tasks]
    try:
        for thread in threads:
            thread.start()
        yield
    finally:
        done.set()
        for thread, task in zip(threads, tasks, strict=True):
            if thread.is_alive():
                thread.join(task.wait_for_s)


class LoopProcess:
    """The loop in a child, which stays until the evidence is finished in case the supervisor dies first."""

    def __init__(self, loop: Loop, abort_signals: AbortSignals, when_orphaned: Callable[[LoopReport], None]) -> None:
        self._loop = loop
        self._abort_signals = abort_signals
        self._report, report_write_end = os.pipe()
        supervisor = os.pidfd_open(os.getpid())

        def child() -> None:
            abort_signals.watch_supervisor(supervisor)
            realtime = ask_for_realtime()
            report = dataclasses.replace(loop.run(abort_signals), realtime_priority=realtime)
            give_up_realtime()
            os.write(report_write_end, pickle.dumps(report))
            select.select([supervisor], [], [])
            when_orphaned(report)

        try:
            abort_signals.beat()
            self._pid = fork_detached(child)
        finally:
            os.close(supervisor)
            os.close(report_write_end)
        self._reaped = False

    def wait(self, tasks: Sequence[PeriodicTask]) -> LoopReport:
        """Return once STOP has been confirmed or given up on, by whichever process."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(run_periodically(tasks, self._abort_signals))
                return self._await_report()
            except BaseException as error:
                self.end()
                for axis in self._loop.axes:
                    axis.exchanger.take_over()
                return self._loop.stop(error if isinstance(error, Abort) else internal_error(error))

    def _await_report(self) -> LoopReport:
        child = os.pidfd_open(self._pid)
        try:
            rows, idle_looks = -1, 0
            while not (readable := select.select([self._report, child], [], [], _LOOK_EVERY_S)[0]):
                self._abort_signals.beat()
                written = sum(axis.ring.written for axis in self._loop.axes)
                rows, idle_looks = written, idle_looks + 1 if written == rows else 0
                if idle_looks > _LOOKS_AT_A_FROZEN_LOOP:
                    raise Abort("host_stall", "the loop's process froze")
        finally:
            os.close(child)
        report = os.read(self._report, 65536) if self._report in readable else b""
        if not report:
            raise Abort("killed", "the loop's process died")
        sent: LoopReport = pickle.loads(report)  # By our own child, down a pipe that nobody else has.
        return sent

    def end(self) -> None:
        if not self._reaped:
            self._reaped = True
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            os.close(self._report)
