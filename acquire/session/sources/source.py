"""What feeds an axis."""

from typing import Protocol

from acquire.protocol.frames import Sample, Setpoint


class Source(Protocol):
    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        """The setpoint for this tick, or None at the end. A tick that was missed is skipped, and never made up."""


class Chain:
    """Several sources, one after another."""

    def __init__(self, *sources: Source) -> None:
        self._sources = list(sources)

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        while self._sources:
            if setpoint := self._sources[0].next(tick, sample):
                return setpoint
            del self._sources[0]
        return None
