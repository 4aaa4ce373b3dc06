"""A log that another program made, as we store it. It was never under our guards, and so is no run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.files import RunFiles
from acquire.evidence.record import Record
from acquire.plan.tape import Floats


@dataclass(frozen=True, eq=False)
class ImportedLog:
    """`record` is the JSON, and `raw` the npz, which has only the channels that the source had.

    The views are at the joint and in SI units, with NaN for whatever was not logged.
    """

    path: Path
    record: Record = field(repr=False)
    raw: Mapping[str, NDArray[Any]] = field(repr=False)

    @property
    def name(self) -> str:
        return str(self.record["name"])

    @property
    def motor(self) -> str:
        return str(self.record["motor"])

    @property
    def t_s(self) -> Floats:
        return self.raw["t_s"]

    @property
    def position_rad(self) -> Floats:
        return self.raw["position_rad"]

    @property
    def velocity_rad_s(self) -> Floats:
        return self._channel("velocity_rad_s")

    @property
    def torque_nm(self) -> Floats:
        return self._channel("torque_nm")

    @property
    def cmd_position_rad(self) -> Floats:
        return self._channel("cmd_position_rad")

    @property
    def cmd_velocity_rad_s(self) -> Floats:
        return self._channel("cmd_velocity_rad_s")

    def _channel(self, name: str) -> Floats:
        return self.raw[name] if name in self.raw else np.full(len(self.t_s), np.nan)


def read_imported(files: RunFiles, record: Record) -> ImportedLog:
    """For files whose hashes have been checked."""
    with np.load(files.npz) as npz:
        return ImportedLog(files.json, record, dict(npz))


def share_rows(one: Record, other: Record) -> bool:
    """Whether two logs hold some of the same rows of one source."""
    (source, first), (its_source, its_first) = (
        ((it["motor"], it["source"]["sha256"]), it["source"]["first_row"]) for it in (one, other)
    )
    return bool(source == its_source and its_first < first + one["rows"] and first < its_first + other["rows"])
