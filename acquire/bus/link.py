"""What every way onto a CAN bus provides: send and receive, each with a deadline."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Protocol


class LinkDown(Exception):
    """The link cannot carry frames: the adapter is gone, or the interface is down."""


@dataclass
class Troubles:
    """What went wrong on a link without ending it."""

    counts: Counter[str] = field(default_factory=Counter)
    last: str = ""

    def note(self, kind: str, detail: str = "") -> None:
        self.counts[kind] += 1
        self.last = detail or self.last

    def clear(self) -> None:
        self.counts.clear()
        self.last = ""


class Link(Protocol):
    troubles: Troubles
    most_in_flight: int  # How many requests may be unanswered at once, with none of them lost for that.

    def send(self, arbitration_id: int, payload: bytes, deadline_s: float) -> bool:
        """Return whether the frame was handed over in time, which is not to say that it arrived."""

    def receive(self, deadline_s: float) -> tuple[int, bytes] | None:
        """The next frame's id and payload, or None at the deadline."""

    def take_over(self) -> None:
        """Another process used the link last, and may have died in mid-frame."""

    def ask_status(self, deadline_s: float) -> None:
        """Have a bus that is off show among the `troubles`, by a later `receive`, if it does not by itself."""

    def restart_if_off(self, deadline_s: float) -> None:
        """Frames that waited in the adapter may then go out, so STOP must follow."""
