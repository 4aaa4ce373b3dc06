"""The supervisor's end of the camera's process. No call here waits for ever, whatever the library does."""

import contextlib
import dataclasses
import mmap
import os
import select
import signal
import socket
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from acquire.camera.capture import WARM_UP_S, CameraFailed, FrameCapture, receive, send
from acquire.camera.holders import camera_failed
from acquire.clock import Clock
from acquire.errors import Finding, Refused
from acquire.evidence.record import Record
from acquire.evidence.recording import RecordingWriter
from acquire.evidence.syncing import Syncer
from acquire.extras import needing
from acquire.plan.recording import RecordingRequest
from acquire.processes import fork_detached

if TYPE_CHECKING:
    from acquire.camera.realsense import PlugIn

LOOK_EVERY_S = 0.05
HUNG_AFTER_S = 5.0
_STARTS_WITHIN_S = 20.0
_STOPS_WITHIN_S = 2.0
_DELIVERED_WITHIN_S = 0.5
_NICENESS = 5


class CameraProcess:
    """Start it before the bus is opened: a child that hangs must not be left holding the port or the lock."""

    def __init__(self, request: RecordingRequest, clock: Clock, plug_in: "PlugIn | None") -> None:
        self.facts: Record = {}
        self.recording = False
        self._clock = clock
        self._asked_wall: list[float | None] = [None, None]
        self._syncer = Syncer()
        self._growing: list[int] = []  # Our own descriptors of the latest recording's frames and journal.
        self._failure: Refused | CameraFailed | None = None
        self._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._beats = memoryview(mmap.mmap(-1, 8)).cast("q")
        self._beats_seen, self._idle_s, self._looked_s = 0, 0.0, time.monotonic()
        self._ready_by_s = clock.now() + WARM_UP_S + _DELIVERED_WITHIN_S
        supervisor = os.pidfd_open(os.getpid())
        with theirs:
            self._pid = fork_detached(lambda: self._child(theirs, supervisor, request, plug_in))
        os.close(supervisor)
        self._process = os.pidfd_open(self._pid)

    def _child(
        self, channel: socket.socket, supervisor: int, request: RecordingRequest, plug_in: "PlugIn | None"
    ) -> None:
        self._channel.close()
        os.nice(_NICENESS)
        try:
            with needing("record"):
                from acquire.camera.realsense import ColourStream

                stream = ColourStream(request, self._clock, plug_in)
        except Refused as refused:
            send(channel, refused=[dataclasses.asdict(finding) for finding in refused.findings])
            return
        capture = FrameCapture(stream, channel, supervisor, self._clock)
        try:
            while capture.step():
                self._beats[0] += 1
        except Exception as error:
            with contextlib.suppress(OSError):
                send(channel, failed=str(error), reason=getattr(error, "reason", "camera"))
        capture.drop_take()
        # If the supervisor is gone, nobody else would end a stop() that hangs.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, _STOPS_WITHIN_S)
        stream.close()
        os._exit(0)  # The library's teardown can crash.

    def await_ready(self, between_looks: Callable[[], None]) -> None:
        """Raises Refused."""
        try:
            self.look()
            while not self.facts:
                self.wait(self._ready_by_s)
                between_looks()
        except CameraFailed as failed:
            raise Refused(camera_failed(str(failed))) from failed

    def start(self, writer: RecordingWriter) -> None:
        self._close_files()
        self._growing.append(writer.begin())
        self._growing.append(os.dup(writer.journal.open()))
        self.recording = True
        writer.record["asked_wall"] = self._asked_wall = [from_wall := self._clock.wall(), None]
        self._order(*self._growing, from_wall=from_wall, layout=writer.record["journal"])

    def _close_files(self) -> None:
        while self._growing:
            os.close(self._growing.pop())

    def stop_in(self, delay_s: float) -> float:
        """`recording` turns false once every frame up to then is stored. Return the time to `wait` for."""
        self._asked_wall[1] = until_wall = self._clock.wall() + delay_s
        self._order(until_wall=until_wall)
        return self._clock.now() + delay_s + _DELIVERED_WITHIN_S

    def _order(self, *descriptors: int, **order: Any) -> None:
        with contextlib.suppress(OSError):  # The next look says what became of it.
            send(self._channel, *descriptors, **order)

    def wait(self, due_s: float) -> None:
        """A moment, then a look. Virtual time moves on up to `due_s`, and then waits for the frames to catch up."""
        watched = [self._channel.fileno(), self._process]
        if (now_s := self._clock.now()) < due_s:
            self._clock.wait(min(due_s, now_s + LOOK_EVERY_S), watched)
        else:
            select.select(watched, [], [], LOOK_EVERY_S)
        self.look()

    def look(self) -> None:
        """Raises CameraFailed or Refused, at every look from the first on. Nothing writes frames by then."""
        if self._failure is None:
            try:
                self._read_messages()
                self._check_pulse()
                self._sync()
            except (CameraFailed, Refused) as failure:
                self._failure, self.recording = failure, False
        if self._failure:
            raise self._failure

    def _read_messages(self) -> None:
        while readable := select.select([self._channel.fileno(), self._process], [], [], 0.0)[0]:
            message = {}
            with contextlib.suppress(ConnectionError):
                message = receive(self._channel)[0] if self._channel.fileno() in readable else {}
            if "refused" in message:
                raise Refused(*(Finding(**each | {"conf": ()}) for each in message["refused"]))
            if not message or "failed" in message:
                raise CameraFailed(message.get("failed", "its process died"), message.get("reason", "camera"))
            self.facts = message.get("ready", self.facts)
            self.recording &= "done" not in message

    def _check_pulse(self) -> None:
        before_s, self._looked_s = self._looked_s, time.monotonic()
        # A long time between two looks is our own absence, or a freeze of the whole host.
        idle_s = self._idle_s + min(self._looked_s - before_s, 2 * LOOK_EVERY_S)
        self._idle_s, self._beats_seen = idle_s * (self._beats[0] == self._beats_seen), self._beats[0]
        if self._idle_s > (HUNG_AFTER_S if self._beats_seen else _STARTS_WITHIN_S):
            self._kill()
            raise CameraFailed("the camera's library or the disk hangs")

    def _sync(self) -> None:
        try:
            if self.recording:
                self._syncer.sync_if_due(*self._growing)
        except OSError as error:
            self._kill()
            raise CameraFailed(f"frames cannot be written: {error.strerror}", "storage") from error

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._process, signal.SIGKILL)

    def close(self) -> None:
        """Once this returns, nothing writes frames any more."""
        self._channel.shutdown(socket.SHUT_RDWR)
        for _ in range(2):
            select.select([self._process], [], [], _STOPS_WITHIN_S)
            self._kill()
        os.waitpid(self._pid, os.WNOHANG)  # Not even SIGKILL ends a process that is stuck in a driver.
        self._channel.close()
        os.close(self._process)
        self._close_files()
