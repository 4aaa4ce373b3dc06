"""A serial port that never blocks past a deadline."""

import contextlib
import errno
import fcntl
import os
import select
import shlex
import termios
import tty
from collections.abc import Iterator

from acquire.clock import steady_s
from acquire.errors import Finding, Refused
from acquire.shipped import udev_remedy


class TtyPort:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._readable = select.poll()
        self._readable.register(descriptor, select.POLLIN)

    def write(self, data: bytes, deadline_s: float) -> bool:
        while True:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:
                select.select((), (self._descriptor,), (), max(0.0, deadline_s - steady_s()))
            # Past the deadline the rest stays unsent: it would be a stale command.
            if not data or steady_s() >= deadline_s:
                return not data

    def read(self, deadline_s: float) -> bytes:
        left_ms = (deadline_s - steady_s()) * 1000.0
        if not self._readable.poll(left_ms if left_ms > 0.0 else 0.0):
            return b""
        try:
            data = os.read(self._descriptor, 4096)
        except BlockingIOError:
            return b""
        if not data:
            raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))
        return data


def port_busy(path: str, holder: str) -> Refused:
    stop = shlex.join(["acquire", "stop", "--port" if path.startswith("/") else "--channel", path])
    remedy = f"Close it or wait for it. If it is an acquire run, `{stop}` ends it."
    return Refused(Finding("port_busy", f"{path} is in use by {holder}.", remedy))


@contextlib.contextmanager
def opened_tty(path: str, *, exclusive: bool) -> Iterator[TtyPort]:
    """Exclusive holds belong to the descriptor, so a forked child keeps them if we die."""
    with contextlib.ExitStack() as stack:
        descriptor = _open(path)
        stack.callback(os.close, descriptor)
        try:
            if exclusive:
                # TIOCEXCL keeps out every program but root's; flock keeps out root's acquire too.
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                fcntl.ioctl(descriptor, termios.TIOCEXCL)
                stack.callback(_share, descriptor)
            tty.setraw(descriptor, termios.TCSANOW)
        except BlockingIOError:
            raise port_busy(path, "another process") from None
        except (OSError, termios.error):
            raise _not_an_adapter(path) from None
        yield TtyPort(descriptor)


def _share(descriptor: int) -> None:
    with contextlib.suppress(OSError, termios.error):
        fcntl.ioctl(descriptor, termios.TIOCNXCL)
        # Closing a tty waits up to 30 s for output that a stuck adapter will never take.
        if any(fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4))):
            termios.tcflush(descriptor, termios.TCOFLUSH)


def _open(path: str) -> int:
    try:
        return os.open(path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
    except PermissionError:
        message = f"You have no permission to open {path}."
        raise Refused(Finding("no_permission", message, udev_remedy("70-acquire-fdcanusb.rules"))) from None
    except IsADirectoryError:
        raise _not_an_adapter(path) from None
    except OSError as error:
        if error.errno == errno.EBUSY:
            raise port_busy(path, "a process that holds it exclusively, perhaps another user's") from None
        message = f"There is no adapter at {path} ({error.strerror})."
        raise Refused(Finding("no_adapter", message, "Plug the fdcanusb in, or correct --port.")) from None


def _not_an_adapter(path: str) -> Refused:
    return Refused(Finding("no_adapter", f"{path} is not a serial port.", "Give --port the fdcanusb's device."))
