"""One user of a bus at a time, machine-wide. Every hold here is the kernel's, so none outlives a crash."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from acquire import processes
from acquire.bus.adapters import Adapter
from acquire.bus.tty import port_busy
from acquire.errors import Finding, Refused
from acquire.session.host import stop_socket


@contextlib.contextmanager
def locked_bus(adapter: Adapter, on_stop: Callable[[], None]) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        try:
            # The socket goes first: it tells the holder's pid, and the loop's process shares it.
            held.enter_context(stop_socket.listening(adapter.key, on_stop))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise _busy(adapter, stop_socket.listener_pid(adapter.key)) from None
        path = _lock_folder() / f"{stop_socket.bus_digest(adapter.key)}.lock"
        try:
            held.enter_context(filelock.FileLock(path, blocking=False, mode=0o666))
        except filelock.Timeout:
            raise _busy(adapter, next(iter(processes.holders({str(path)})), None)) from None
        except OSError as error:
            message = f"The bus lock {path} cannot be taken: {error.strerror}."
            raise Refused(Finding("lock", message, f"Run: sudo chmod 777 {path.parent}")) from error
        if others := port_holders(adapter):
            raise port_busy(adapter.name, " and ".join(map(processes.describe, others)))
        yield


def _busy(adapter: Adapter, pid: int | None) -> Refused:
    return port_busy(adapter.name, processes.describe(pid) if pid else "another acquire")


def _lock_folder() -> Path:
    """Open to all and not sticky: in a sticky folder, the kernel keeps users from each other's files."""
    system = Path("/run/lock")
    shared = system.is_dir() and system.stat().st_mode & stat.S_IWOTH
    folder = (system if shared else Path("/tmp")) / "moteus-acquire"
    if not folder.is_dir():
        umask = os.umask(0)
        try:
            folder.mkdir(0o777, exist_ok=True)
        finally:
            os.umask(umask)
    return folder


def port_holders(adapter: Adapter) -> list[int]:
    """The processes that have the adapter's tty open, as far as this user may know."""
    if not adapter.tty:
        return []
    return [pid for pid in processes.holders({adapter.tty}) if not _serves_pty(pid, adapter.tty)]


def _serves_pty(pid: int, path: str) -> bool:
    """Whoever holds a pty's other end is the device, as `acquire sim` is, and no rival for it."""
    for descriptor, target in processes.open_paths(pid):
        if target.endswith("/ptmx"):
            with contextlib.suppress(OSError):
                info = Path(f"/proc/{pid}/fdinfo/{descriptor}").read_text()
                if f"tty-index:\t{path.removeprefix('/dev/pts/')}\n" in info:
                    return True
    return False
