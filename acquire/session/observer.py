"""What a session tells whoever is watching. A screen overrides what it shows."""

from dataclasses import dataclass
from pathlib import Path

from acquire.errors import Finding
from acquire.evidence.rows import Rows
from acquire.plan.recording import RecordingRequest
from acquire.plan.station import Station
from acquire.plan.tape import Tape
from acquire.session.bounds import Gains


@dataclass(frozen=True)
class Briefing:
    """What is about to happen to one motor."""

    kind: str
    station: Station
    serial: str
    simulated: bool
    gains: Gains
    tapes: list[Tape]
    folder: Path
    off_origin_rad: float  # Where the shaft stands now.


@dataclass(frozen=True)
class Progress:
    name: str
    station: Station
    tape: Tape
    origin_rev: float
    rows: Rows  # The latest, in the board's frame.


class Observer:
    def notice(self, finding: Finding) -> None:
        """Something worth knowing, which refuses nothing."""

    def overview(self, steps: list[tuple[str, Station, float]]) -> None:
        """A campaign's kinds, stations and seconds."""

    def briefing(self, briefing: Briefing) -> None:
        """Preflight has passed, and the tapes are on disk."""

    def countdown(self, station: Station | None, seconds_left: int) -> None:
        """Once a second, ending with 0. A recording has no station."""

    def cooling(self, station: Station, temperature_c: float, until_c: float) -> None:
        """Once a second during a cooling pause."""

    def progress(self, progress: Progress) -> None:
        """Called from a thread of its own: it may block without delaying the loop."""

    def run_ended(self, json_path: Path) -> None:
        """The motor is stopped and the evidence written."""

    def recording(self, name: str, request: RecordingRequest, stamps: Rows) -> None:
        """Now and then during a recording that has no run."""

    def recording_ended(self, json_path: Path) -> None:
        """Its figures are known."""

    def sealing(self, npz_path: Path) -> None:
        """A recording's file is being finished and hashed."""

    def unconfirmed(self) -> None:
        """STOP was not confirmed. Called before the disk is waited for, in either process: it may take no lock."""

    def orphaned(self, json_path: Path, stop_confirmed: bool) -> None:
        """Called in the loop's process, when the supervisor has died. No lock may be taken here."""
