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
    shutdown_reader, shutdown_writer = socket.socketpair()
    try:
        with socket.socket(socket.AF_UNIX) as listener, shutdown_reader, shutdown_writer:
            listener.bind(_address(bus_digest(bus_key)))
            listener.listen(64)
            thread = threading.Thread(target=_serve, args=(listener, shutdown_reader, callers, on_stop), daemon=True)
            thread.start()
            try:
                yield
            except StopNotConfirmed as error:
                answer = f"unconfirmed {' '.join(map(str, error.can_ids or [0]))}\n".encode()
                raise
            finally:
                shutdown_writer.send(b"\0")
                thread.join()
    finally:
        for caller in callers:
            with caller, contextlib.suppress(OSError):
                caller.send(answer)


def _serve(
    listener: socket.socket, shutdown_reader: socket.socket, callers: list[socket.socket], on_stop: Callable[[], None]
) -> None:
    silent: dict[int, socket.socket] = {}
    with selectors.PollSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        selector.register(shutdown_reader, selectors.EVENT_READ)
        while (ready := selector.select()[0][0]).fileobj is not shutdown_reader:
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


class StopRequest:
    """An acquire that has been told to end."""

    def __init__(self, digest: str, connection: socket.socket) -> None:
        self.digest = digest
        self.pid = _peer_pid(connection)
        self._connection = connection
        self._answer = b""
        with contextlib.suppress(OSError):
            connection.send(_STOP)

    def listen(self, until_s: float) -> None:
        with contextlib.suppress(OSError):
            self._connection.settimeout(max(0.001, until_s - time.monotonic()))
            self._answer = self._answer or self._connection.recv(128)

    @property
    def stopped(self) -> bool:
        return self._answer == _STOPPED

    @property
    def unconfirmed_ids(self) -> list[int]:
        """The boards that it gave up on. 0 stands for one that it did not name."""
        match = re.fullmatch(rb"unconfirmed((?: \d+)+)\n", self._answer)
        return list(map(int, match[1].split())) if match else [0]

    def close(self) -> None:
        self._connection.close()


def press(bus_key: str | None) -> list[StopRequest]:
    """End the acquire on one bus, or on all."""
    if bus_key:
        digests = {bus_digest(bus_key)}
    else:
        sockets = Path("/proc/net/unix").read_text(errors="replace")
        digests = set(re.findall(rf" @{re.escape(NAMESPACE)}/([0-9a-f]+)$", sockets, re.MULTILINE))
    return [StopRequest(digest, connection) for digest in digests if (connection := _call(digest))]
