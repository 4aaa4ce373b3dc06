"""A log that another program made, as we store it. It was never under our guards, and so is no run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.files import RunFiles
from acquire.evidence.record import Record
from acquire.plan.tables.headings import UNITS
from acquire.plan.tape import Floats

_SAME_RAD, _LEAST_TRAVEL_RAD, _LAST_DIGIT_RAD = 1e-5, 0.01, 1e-6
_ANGLES_RAD = set(UNITS["position"].values())
_UNIT_RATIOS = np.array([large / small for large in _ANGLES_RAD for small in _ANGLES_RAD if large >= small])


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
    """Whether two logs of a motor hold some of the same rows of one recording, in whichever file."""
    first, its_first = one["source"]["first_row"], other["source"]["first_row"]
    return its_first < first + one["rows"] and first < its_first + other["rows"] and same_recording(one, other)


def same_recording(one: Record, other: Record) -> bool:
    """Also where the angles of one were read in a wrong unit."""
    source, its_source = one["source"], other["source"]
    if one["motor"] != other["motor"]:
        return False
    if source["sha256"] == its_source["sha256"]:
        return True
    pairs = np.array([*zip(source["fingerprint_rad"], its_source["fingerprint_rad"], strict=False)]).reshape(-1, 2)
    if len(pairs) <= 4:
        return False
    smaller, larger = sorted(pairs.T, key=lambda angles: np.abs(angles).max())
    moves = np.ptp(larger) > _LEAST_TRAVEL_RAD and np.ptp(smaller) > 100 * _LAST_DIGIT_RAD
    apart_rad = np.abs(larger - _UNIT_RATIOS[:, None] * smaller).max(axis=1)
    return bool(moves and (apart_rad < _SAME_RAD + _UNIT_RATIOS * _LAST_DIGIT_RAD).any())
