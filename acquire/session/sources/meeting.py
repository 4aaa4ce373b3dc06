"""Keeping several axes in step: none begins its tape, and none lets go, before all are ready to."""

import math

from acquire.protocol.frames import Sample, Setpoint


class Meeting:
    def __init__(self, axes: int) -> None:
        self._missing = axes
        self.over_at_tick = math.inf

    def arrive(self, tick: int) -> None:
        self._missing -= 1
        if not self._missing:
            self.over_at_tick = tick + 1  # Some have had their turn in this one.


class Waiting:
    """Hold a setpoint until the meeting is over."""

    def __init__(self, setpoint: Setpoint, meeting: Meeting) -> None:
        self._setpoint, self._meeting, self._has_arrived = setpoint, meeting, False

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        if not self._has_arrived:
            self._has_arrived = True
            self._meeting.arrive(tick)
        return self._setpoint if tick < self._meeting.over_at_tick else None
