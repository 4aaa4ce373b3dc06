"""What a command tells whoever is watching it. An observer is any function that takes these."""

import concurrent.futures
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from acquire.errors import Finding
from acquire.evidence.rows import Rows
from acquire.plan.recording import RecordingRequest
from acquire.plan.station import Station
from acquire.plan.tape import Tape
from acquire.safety.limits import EffectiveGains
from acquire.session.host.signals import Interrupts

_PATIENCE_S = 0.3


class Event:
    pass


class DirectEvent(Event):
    """It comes from another thread or process, and waits behind nothing."""


Observer = Callable[[Event], None]


def unobserved(event: Event) -> None:
    pass


@dataclass(frozen=True)
class Notice(Event):
    """Something worth knowing, which refuses nothing."""

    finding: Finding


@dataclass(frozen=True)
class Learned(Event):
    """What a command that works in rounds has found out so far."""

    words: str


@dataclass(frozen=True)
class Overview(Event):
    steps: list[tuple[str, Station, float]]  # A campaign's kinds, stations and seconds.


@dataclass(frozen=True)
class Briefing(Event):
    """What is about to happen to one motor. Preflight has passed, and the tapes are on disk."""

    kind: str
    station: Station
    serial: str
    simulated: bool
    gains: EffectiveGains
    tapes: list[Tape]
    folder: Path
    off_origin_rad: float  # Where the shaft stands now.
    outline: Mapping[str, str] | None = None  # What differs, for runs that are planned one by one within `tapes`.
    is_held: bool = False
    partners: "Sequence[Briefing]" = ()  # The other axes of the same runs.
    highest_rate_hz: int = 0  # That the link allows for all of them.
    energised: Sequence[Mapping[str, int]] = ()  # Other boards on the bus.


@dataclass(frozen=True)
class Lineup:
    moving: Sequence[Station] = ()
    held: Sequence[Station] = ()

    @classmethod
    def of(cls, axes: Sequence[tuple[Station, bool]]) -> "Lineup":
        """From each station, and whether it is held."""
        return cls([it for it, is_held in axes if not is_held], [it for it, is_held in axes if is_held])

    @property
    def ids(self) -> tuple[list[int], list[int]]:
        return [each.can_id for each in self.moving], [each.can_id for each in self.held]


@dataclass(frozen=True)
class Countdown(Event):
    """Once a second, ending with 0. A recording has no station."""

    station: Station | None
    seconds_left: int
    others: Lineup = Lineup()


@dataclass(frozen=True)
class Cooling(Event):
    station: Station
    until_c: float
    state: str  # What is still too hot, in words.


@dataclass(frozen=True)
class Progress(DirectEvent):
    """Its observer may block without delaying the loop."""

    name: str
    station: Station
    tape: Tape
    origin_rev: float
    rows: Rows  # The latest, in the board's frame.
    partners: "Sequence[Progress]" = ()


@dataclass(frozen=True)
class RunEnded(Event):
    """The motor is stopped and the evidence written."""

    json_path: Path


@dataclass(frozen=True)
class RecordingProgress(Event):
    """Now and then during a recording that has no run."""

    name: str
    request: RecordingRequest
    stamps: Rows


@dataclass(frozen=True)
class RecordingEnded(Event):
    json_path: Path


@dataclass(frozen=True)
class Sealing(Event):
    """A recording's file is being finished and hashed."""

    npz_path: Path


class StopUnconfirmed(DirectEvent):
    """Before the disk is waited for, in either process: its observer may take no lock."""


@dataclass(frozen=True)
class Orphaned(DirectEvent):
    """In the loop's process, when the supervisor has died: its observer may take no lock."""

    json_path: Path
    stop_confirmed: bool


class Relay:
    """Keeps an observer that may block, such as a terminal frozen by Ctrl-S, from holding the bus past a signal.

    Each event is waited for, until a signal has come. Close it once the bus is free, to wait for the rest.
    """

    def __init__(self, observer: Observer, interrupts: Interrupts) -> None:
        self._observer = observer
        self._interrupts = interrupts
        self._worker = concurrent.futures.ThreadPoolExecutor(1)

    def __call__(self, event: Event) -> None:
        if isinstance(event, DirectEvent):
            self._observer(event)
            return
        shown = self._worker.submit(self._observer, event)
        while not concurrent.futures.wait([shown], _PATIENCE_S).done:
            if self._interrupts.poll():
                return
        shown.result()

    def close(self) -> None:
        self._worker.shutdown()
