"""Keeping several axes in step: none begins its tape, and none lets go, before all are ready to."""

import math

from acquire.protocol.frames import Sample, Setpoint


class Meeting:
    def __init__(self, axes: int) -> None:
        self._axes = axes
        self._arrived: set[object] = set()
        self.over_at_tick = math.inf

    def arrive(self, source: object, tick: int) -> None:
        self._arrived.add(source)
        if len(self._arrived) == self._axes:
            self.over_at_tick = min(self.over_at_tick, tick + 1)  # Some have had their turn in this one.

    def leave(self, source: object) -> None:
        self._arrived.discard(source)


class Waiting:
    """Hold a setpoint until the meeting is over."""

    def __init__(self, setpoint: Setpoint, meeting: Meeting) -> None:
        self._setpoint, self._meeting = setpoint, meeting

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        self._meeting.arrive(self, tick)
        return self._setpoint if tick < self._meeting.over_at_tick else None
