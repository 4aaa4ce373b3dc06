"""Where each simulated output shaft was when each picture was taken, in memory that processes share."""

import math
import mmap
from collections.abc import Sequence

import numpy as np

from acquire.plan.station import Station
from acquire.sim.board import SimBoard

_KEPT_FRAMES = 1 << 18


class Shafts:
    """Frame k is stamped `start_s + k / fps`, and shows each shaft as it was one camera latency before."""

    def __init__(self, stations: Sequence[Station], fps: int, start_s: float) -> None:
        self._fps, self._start_s = fps, start_s
        self._rows = {station.can_id: row for row, station in enumerate(stations)}
        shared = np.frombuffer(mmap.mmap(-1, 8 * (_KEPT_FRAMES + 2) * max(1, len(stations))), np.float64)
        shared = shared.reshape(-1, _KEPT_FRAMES + 2)[: len(stations)]
        self._exposed, self._latest_rad, self._angles_rad = shared[:, 0], shared[:, 1], shared[:, 2:]
        self._latest_rad[:] = [station.sim.start_rad for station in stations]

    def stamp_s(self, frame: int) -> float:
        return self._start_s + frame / self._fps

    def watch(self, board: SimBoard) -> None:
        row, latency_s = self._rows[board.station.can_id], board.station.sim.camera_latency_s
        frame, before_s, before_rad = 0, -math.inf, board.plant.joint.output_rad

        def moved(now_s: float, angle_rad: float) -> None:
            nonlocal frame, before_s, before_rad
            while (ago_s := now_s - (self.stamp_s(frame) - latency_s)) >= 0:
                since = ago_s / (now_s - before_s)
                self._angles_rad[row, frame % _KEPT_FRAMES] = angle_rad + since * (before_rad - angle_rad)
                self._latest_rad[row] = angle_rad
                self._exposed[row] = frame = frame + 1
            before_s, before_rad = now_s, angle_rad

        board.on_moved = moved

    def angles_rad(self, frame: int) -> list[float]:
        """In virtual time a board is brought up to date only when it is spoken to. Until then it stands."""
        known = self._exposed > frame
        return list(np.where(known, self._angles_rad[:, frame % _KEPT_FRAMES], self._latest_rad))
