"""The simulated adapter in real time, on a pseudo-terminal."""

import contextlib
import fcntl
import os
import select
import termios
import tty
from collections.abc import Iterator

from acquire.clock import steady_s
from acquire.processes import ask_for_realtime, fork_detached
from acquire.sim.adapter import SimAdapter

_TICK_S = 0.005
_TIOCGEXCL = 0x80045440


class PtyServer:
    def __init__(self, adapter: SimAdapter) -> None:
        self._adapter = adapter
        # Keeping the client's end open too means that the pty outlives each client.
        self._master, self._client_end = os.openpty()
        tty.setraw(self._client_end)
        os.set_blocking(self._master, False)
        self.path = os.ttyname(self._client_end)
        self._jammed = False

    def close(self) -> None:
        os.close(self._master)
        os.close(self._client_end)

    def serve(self, until_readable: int) -> None:
        """Answer until the descriptor is readable, or the adapter is unplugged."""
        adapter, tick_s = self._adapter, 0.0
        while not adapter.unplugged(now_s := steady_s()):
            if now_s >= tick_s:
                adapter.advance(now_s)
                self._free_abandoned_port()
                self._set_jammed(adapter.jammed(now_s))
                tick_s = now_s + _TICK_S
            wait_s = max(0.0, min(tick_s, adapter.next_output_s) - steady_s())
            readable = select.select([self._master, until_readable], [], [], wait_s)[0]
            if self._master in readable:
                adapter.write(os.read(self._master, 4096), steady_s())
            elif readable:
                return
            if output := adapter.read(steady_s()):
                with contextlib.suppress(BlockingIOError):  # Nobody reads: a real adapter drops its output too.
                    os.write(self._master, output)

    def _set_jammed(self, jammed: bool) -> None:
        if jammed != self._jammed:
            termios.tcflow(self._client_end, termios.TCOOFF if jammed else termios.TCOON)
            self._jammed = jammed

    def _free_abandoned_port(self) -> None:
        """A real tty stops being exclusive at its last close, which a pty never sees."""
        if any(fcntl.ioctl(self._client_end, _TIOCGEXCL, bytes(4))):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._client_end, fcntl.LOCK_EX | fcntl.LOCK_NB)
                fcntl.ioctl(self._client_end, termios.TIOCNXCL)
                fcntl.flock(self._client_end, fcntl.LOCK_UN)


@contextlib.contextmanager
def served_in_background(adapter: SimAdapter) -> Iterator[str]:
    """Serve from a process of its own, for as long as this process or any that it forks is alive."""
    server = PtyServer(adapter)
    lifeline, keep_alive = os.pipe()

    def serve() -> None:
        os.close(keep_alive)
        ask_for_realtime()  # Hardware does not wait for its turn on the host.
        server.serve(lifeline)

    pid = fork_detached(serve)
    server.close()
    os.close(lifeline)
    try:
        yield server.path
    finally:
        with contextlib.suppress(BrokenPipeError):
            os.write(keep_alive, b"\0")
        os.close(keep_alive)
        os.waitpid(pid, 0)
