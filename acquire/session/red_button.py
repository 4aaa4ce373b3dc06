"""The local socket through which anyone on this machine can end a running acquire. Its only verb is stop.

It lives in the abstract namespace: no file, no permissions, and gone with the last process that holds it.
"""

import contextlib
import hashlib
import re
import selectors
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from acquire.errors import StopNotConfirmed

NAMESPACE = "moteus-acquire"
_STOP, _STOPPED = b"stop\n", b"stopped\n"


def bus_digest(bus_key: str) -> str:
    return hashlib.sha256(bus_key.encode(errors="replace")).hexdigest()[:24]


def _address(digest: str) -> str:
    return f"\0{NAMESPACE}/{digest}"


@contextlib.contextmanager
def listening(bus_key: str, on_stop: Callable[[], None]) -> Iterator[None]:
    """Raises OSError if another acquire listens for this bus. Callers are answered once the bus is free."""
    callers: list[socket.socket] = []
    answer = _STOPPED
    ring_off, hang_up = socket.socketpair()
    try:
        with socket.socket(socket.AF_UNIX) as listener, ring_off, hang_up:
            listener.bind(_address(bus_digest(bus_key)))
            listener.listen(64)
            thread = threading.Thread(target=_serve, args=(listener, ring_off, callers, on_stop), daemon=True)
            thread.start()
            try:
                yield
            except StopNotConfirmed:
                answer = b"unconfirmed\n"
                raise
            finally:
                hang_up.send(b"\0")
                thread.join()
    finally:
        for caller in callers:
            with caller, contextlib.suppress(OSError):
                caller.send(answer)


def _serve(
    listener: socket.socket, ring_off: socket.socket, callers: list[socket.socket], on_stop: Callable[[], None]
) -> None:
    silent: dict[int, socket.socket] = {}
    with selectors.PollSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        selector.register(ring_off, selectors.EVENT_READ)
        while (ready := selector.select()[0][0]).fileobj is not ring_off:
            with contextlib.suppress(OSError):
                if ready.fileobj is listener:
                    caller = listener.accept()[0]
                    silent[selector.register(caller, selectors.EVENT_READ).fd] = caller
                    continue
                selector.unregister(caller := silent.pop(ready.fd))
                if caller.recv(16).strip() == _STOP.strip():
                    callers.append(caller)
                    on_stop()
                else:
                    caller.close()
    for caller in silent.values():
        caller.close()


def _call(digest: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(0.1)
    try:
        connection.connect(_address(digest))
    except OSError:
        connection.close()
        return None
    return connection


def _peer_pid(connection: socket.socket) -> int:
    return int(struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])


def listener_pid(bus_key: str) -> int | None:
    """Which process holds the bus, whoever's it is."""
    for _ in range(5):  # It may have bound the socket a moment ago, and not be listening yet.
        if connection := _call(bus_digest(bus_key)):
            with connection:
                return _peer_pid(connection)
        time.sleep(0.01)
    return None


def press(bus_key: str | None, wait_s: float) -> dict[int, bool]:
    """End the acquire on one bus, or on all. Return each one's pid, and whether it says that its motor stopped."""
    if bus_key:
        digests = {bus_digest(bus_key)}
    else:
        sockets = Path("/proc/net/unix").read_text(errors="replace")
        digests = set(re.findall(rf" @{re.escape(NAMESPACE)}/([0-9a-f]+)$", sockets, re.MULTILINE))
    connections = [connection for connection in map(_call, digests) if connection]
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.send(_STOP)
    deadline_s, answers = time.monotonic() + wait_s, {}
    for connection in connections:
        pid = _peer_pid(connection)
        answers[pid] = False
        with connection, contextlib.suppress(OSError):
            connection.settimeout(max(0.001, deadline_s - time.monotonic()))
            answers[pid] = connection.recv(16) == _STOPPED
    return answers
