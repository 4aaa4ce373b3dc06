"""What a reader makes of a file, and the limits that hold for every format."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.errors import BadInput

LARGEST_BYTES = 300_000_000
FEWEST_ROWS, MOST_ROWS = 50, 2_000_000
MOST_MOTORS = 64
_HELD_SHARE = 0.1  # Of a moving joint's travel, how far one that is held may give way.


@dataclass
class Reading:
    """One joint's channels, in SI units and under the names that they are stored by. NaN is a missing value."""

    format: str
    channels: dict[str, NDArray[Any]]
    assumptions: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # Assumptions that a reader should check.
    joint: int | str | None = None  # Its number or its name, in a file that holds several.
    moved_with: list[int | str] = field(default_factory=list)  # The other joints of its file that moved.
    voltage_law: dict[str, float] | None = None  # `duty_per_rad`, `supply_v` and `most_duty`.
    load: dict[str, float] | None = None  # `mass_kg`, `arm_m` and `arm_mass_kg`.
    fault: int | None = None  # The code that ended it.
    fingerprint_rad: list[float] = field(default_factory=list)
    rests_unless_told: bool = True  # Whether a commanded velocity that was not logged can be taken for 0.


@contextlib.contextmanager
def naming_the_motor(reading: Reading) -> Iterator[None]:
    """A refusal then says which of a file's motors it is about."""
    try:
        yield
    except BadInput as refusal:
        if reading.joint is None:
            raise
        raise BadInput(f"Motor {reading.joint} of {refusal}") from refusal


def moves_too(other: NDArray[Any], own: NDArray[Any]) -> bool:
    """Of two joints' positions, in one unit."""
    other, own = (line[np.isfinite(line)] for line in (other, own))
    return bool(len(other) and len(own) and np.ptp(other) > _HELD_SHARE * np.ptp(own))


def check_rows(path: Path, rows: int) -> None:
    if rows > MOST_ROWS:
        raise BadInput(f"{path} has over {MOST_ROWS:,} rows. Split it into shorter files.")
