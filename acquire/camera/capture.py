"""What the camera's process does: stream all the time, and store the frames that the supervisor asks for.

It only appends. The supervisor finishes the files, so that a hang or a crash in here loses nothing.
"""

import dataclasses
import json
import math
import os
import select
import socket
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from acquire.clock import Clock
from acquire.evidence import frames, recording
from acquire.evidence.journal import write_rows
from acquire.evidence.layout import Layout

if TYPE_CHECKING:
    from acquire.camera.realsense import CameraFrame, ColourStream

WARM_UP_S = 1.0  # For the exposure to settle, and for the camera's clock to be mapped to the host's.
_POLL_S = 0.1
_POLLS_TO_A_STALL = 10
_POLLS_TO_A_FIRST_FRAME = 50


class CameraFailed(Exception):
    def __init__(self, detail: str, reason: str = "camera") -> None:
        super().__init__(detail)
        self.reason = reason


def send(channel: socket.socket, *descriptors: int, **message: Any) -> None:
    socket.send_fds(channel, [json.dumps(message).encode()], descriptors, socket.MSG_NOSIGNAL)


def receive(channel: socket.socket) -> tuple[dict[str, Any], list[int]]:
    """An empty message means that the other end has closed."""
    data, descriptors, _, _ = socket.recv_fds(channel, 65536, 2)
    return json.loads(data or "{}"), descriptors


@dataclasses.dataclass
class _Take:
    """One recording in the making: the frames that arrive between two times."""

    frames_descriptor: int
    journal_descriptor: int
    layout: Layout
    from_wall: float
    until_wall: float = math.inf
    count: int = 0

    def store(self, frame: "CameraFrame") -> None:
        disk = os.fstatvfs(self.frames_descriptor)
        if disk.f_bavail * disk.f_frsize < recording.RESERVE_BYTES:
            raise CameraFailed("the disk is nearly full", "storage")
        try:
            frames.write_frame(self.frames_descriptor, self.count, frame.picture)
            row = np.array((*frame.stamp, zlib.crc32(frame.picture.data)), recording.STAMP_DTYPE).tobytes()
            write_rows(self.journal_descriptor, self.layout, self.count, row)
        except OSError as error:
            raise CameraFailed(f"frames cannot be written: {error.strerror}", "storage") from error
        self.count += 1


class FrameCapture:
    def __init__(self, stream: "ColourStream", channel: socket.socket, supervisor: int, clock: Clock) -> None:
        self._stream = stream
        self._channel = channel
        self._supervisor = supervisor
        self._clock = clock
        self._take: _Take | None = None
        self._seen = self._empty_polls = 0
        self._arrived_wall = clock.wall()

    def step(self) -> bool:
        """Deal with one frame. Return False when the supervisor has said so, or is gone."""
        frame = self._stream.next_frame(_POLL_S)
        # Orders are read after the frame, so that none that was given before its arrival is missed.
        while readable := select.select([self._channel.fileno(), self._supervisor], [], [], 0.0)[0]:
            if self._supervisor in readable or not self._obey(*receive(self._channel)):
                return False
        if frame:
            self._take_in(frame)
            return True
        self._empty_polls += 1
        silent_s = self._clock.wall() - self._arrived_wall
        polls = _POLLS_TO_A_STALL if self._seen else _POLLS_TO_A_FIRST_FRAME
        # In polls, so that a frozen host is not blamed on the camera; by the clock, for virtual time.
        if self._empty_polls >= polls and silent_s > _POLLS_TO_A_STALL * _POLL_S / 2:
            raise CameraFailed("its frames have stopped, or it was unplugged")
        return True

    def drop_take(self) -> None:
        if self._take:
            os.close(self._take.frames_descriptor)
            os.close(self._take.journal_descriptor)
        self._take = None

    def _obey(self, order: dict[str, Any], descriptors: list[int]) -> bool:
        if "from_wall" in order:
            self._take = _Take(descriptors[0], descriptors[1], Layout(**order["layout"]), order["from_wall"])
        if "until_wall" in order and self._take:
            self._take.until_wall = order["until_wall"]
        return bool(order)

    def _take_in(self, frame: "CameraFrame") -> None:
        self._seen, self._empty_polls, self._arrived_wall = self._seen + 1, 0, frame.stamp[1]
        if self._seen == math.ceil(WARM_UP_S * self._stream.facts["stream"]["fps"]):
            send(self._channel, ready=self._stream.facts)
        take = self._take
        if take and self._arrived_wall > take.until_wall:
            self.drop_take()
            send(self._channel, done=True)
        elif take and self._arrived_wall > take.from_wall:
            take.store(frame)
