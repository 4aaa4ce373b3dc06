"""What a reader makes of a file, and the limits that hold for every format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from acquire.errors import BadInput

LARGEST_BYTES = 300_000_000
MOST_ROWS = 2_000_000


@dataclass
class Reading:
    """One joint's channels, in SI units and under the names that they are stored by. NaN is a missing value."""

    format: str
    channels: dict[str, NDArray[Any]]
    assumptions: list[str] = field(default_factory=list)
    joint: int | None = None  # Its number, in a file that holds several.
    moved_with: list[int] = field(default_factory=list)  # The other joints that were told to move alike.
    voltage_law: dict[str, float] | None = None  # `duty_per_rad`, `supply_v` and `most_duty`.
    load: dict[str, float] | None = None  # `mass_kg`, `arm_m` and `arm_mass_kg`.
    fault: int | None = None  # The code that ended it.
    fingerprint_rad: list[float] = field(default_factory=list)
    rests_unless_told: bool = True  # Whether a commanded velocity that was not logged can be taken for 0.


def check_rows(path: Path, rows: int) -> None:
    if rows > MOST_ROWS:
        raise BadInput(f"{path} has over {MOST_ROWS:,} rows. Split it into shorter files.")
