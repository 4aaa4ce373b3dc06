"""A finished run, read back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.errors import BadInput
from acquire.evidence.files import RunFiles
from acquire.evidence.frames import Picture, read_frames
from acquire.evidence.imported import ImportedLog, read_imported
from acquire.evidence.integrity import damaged_files
from acquire.evidence.record import IMPORTED, Damaged, Record, read_record
from acquire.evidence.verdict import judge
from acquire.plan.options import user_path
from acquire.plan.station import Conversion
from acquire.plan.tape import Floats


@dataclass(frozen=True, eq=False)
class Run:
    """`record` is the JSON and `raw` the npz, in the board's frame. The views are at the joint output.

    Each has a value for each exchange, NaN where there was no reply or no command. Row k's reply predates
    command k. Positions are absolute: subtract `origin_rad` for the tape's.
    """

    path: Path
    record: Record = field(repr=False)
    raw: Mapping[str, NDArray[Any]] = field(repr=False)

    @property
    def name(self) -> str:
        return str(self.record["name"])

    @property
    def kind(self) -> str:
        return str(self.record["kind"])

    @property
    def can_id(self) -> int:
        return int(self.record["can_id"])

    @property
    def simulated(self) -> bool:
        return bool(self.record["simulated"])

    @property
    def verdict(self) -> str:
        """By itself: only a ledger can tell whether a run is superseded."""
        return judge(self.record).name

    @property
    def t_s(self) -> Floats:
        return self.raw["t_s"]

    @property
    def origin_rad(self) -> float:
        return float(self.record["origin_rev"]) * self._conversion.rad_per_rev

    @cached_property
    def position_rad(self) -> Floats:
        return self._rad("position_rev")

    @cached_property
    def velocity_rad_s(self) -> Floats:
        return self._rad("velocity_rev_s")

    @cached_property
    def torque_nm(self) -> Floats:
        return self._nm("torque_nm")

    @cached_property
    def control_position_rad(self) -> Floats:
        return self._rad("control_position_rev")

    @cached_property
    def control_velocity_rad_s(self) -> Floats:
        return self._rad("control_velocity_rev_s")

    @cached_property
    def cmd_position_rad(self) -> Floats:
        return self._rad("cmd_position_rev")

    @cached_property
    def cmd_velocity_rad_s(self) -> Floats:
        return self._rad("cmd_velocity_rev_s")

    @cached_property
    def cmd_feedforward_nm(self) -> Floats:
        return self._nm("cmd_feedforward_nm")

    @cached_property
    def cmd_max_torque_nm(self) -> Floats:
        return self._nm("cmd_max_torque_nm")

    @cached_property
    def cmd_kp_nm_rad(self) -> Floats:
        return self._gain("kp_scale", "kp_nm_rad")

    @cached_property
    def cmd_kd_nm_s_rad(self) -> Floats:
        return self._gain("kd_scale", "kd_nm_s_rad")

    @property
    def _conversion(self) -> Conversion:
        return conversion_of(self.record)

    def _rad(self, column: str) -> Floats:
        return self.raw[column].astype(np.float64) * self._conversion.rad_per_rev

    def _nm(self, column: str) -> Floats:
        return self.raw[column].astype(np.float64) * self._conversion.output_nm_per_board_nm

    def _gain(self, scale: str, gain: str) -> Floats:
        # A run that was recovered without its board may have gains that are unknown.
        wanted, scaled_by = np.array([self.record["gains"][name] for name in (gain, scale)], np.float64)
        return self.raw[f"cmd_{scale}"].astype(np.float64) * float(wanted / scaled_by)


def load(path: str | Path) -> Run | ImportedLog:
    """Read a run or an imported log by any of its files, or its bare name.

    Raises `BadInput` for files that do not match their hashes, and for a format newer than this release's.
    """
    files, record = _checked(path, "run", IMPORTED)
    return read_imported(files, record) if record["type"] == IMPORTED else read_run(files, record)


def load_run(path: Path) -> Run:
    return read_run(*_checked(path, "run"))


def load_frames(path: str | Path) -> Iterator[tuple[float, Picture]]:
    """Read a recording one frame at a time: its `wall` and its picture, H×W×3 in BGR. It checks as `load` does."""
    files, _ = _checked(path, "recording")
    with np.load(files.npz) as npz:
        return zip(npz["wall"].tolist(), read_frames(files.npz), strict=True)


def _checked(path: str | Path, wanted: str, *others: str) -> tuple[RunFiles, Record]:
    files = RunFiles.beside(user_path(path))
    record = read_record(files.json)
    if record["type"] not in (wanted, *others):
        reader = "load_frames" if wanted == "run" else "load"
        found = "log" if record["type"] == IMPORTED else record["type"]
        raise BadInput(f"{files.json} is a {found}, not a {wanted}. Read it with acquire.{reader}.")
    if damage := damaged_files(files, record):
        raise Damaged(" ".join(damage))
    if not record["npz_sha256"]:
        raise BadInput(f"{files.json} has no data: {judge(record).figure}.")
    return files, record


def read_run(files: RunFiles, record: Record) -> Run:
    """For files whose hashes have been checked."""
    with np.load(files.npz) as npz:
        return Run(files.json, record, dict(npz))


def conversion_of(record: Record) -> Conversion:
    return Conversion(record["station"]["frame"]["output_per_board"])


def segment_rows(run: Run, prefix: str) -> dict[str, NDArray[np.intp]]:
    """The answered rows of each segment whose label starts so, by label."""
    answered = np.isfinite(run.position_rad)
    found = {
        segment["label"]: np.flatnonzero(answered & (run.raw["segment"] == index))
        for index, segment in enumerate(run.record["segments"])
        if segment["label"].startswith(prefix)
    }
    return {label: rows for label, rows in found.items() if len(rows)}


def settled_means(run: Run, prefix: str) -> Floats:
    """The angle and the torque in the second half of each such segment."""
    halves = [rows[len(rows) // 2 :] for rows in segment_rows(run, prefix).values()]
    return np.array([[run.position_rad[rows].mean(), run.torque_nm[rows].mean()] for rows in halves]).reshape(-1, 2)


def setpoint_rad(run: Run) -> Floats:
    """Where the shaft was being pulled to. NaN while it was released or stopped."""
    wanted_rad = np.where(np.isnan(run.cmd_position_rad), run.control_position_rad, run.cmd_position_rad)
    return np.where(run.raw["cmd_kp_scale"] > 0, wanted_rad, np.nan)


def sampled_s(run: Run) -> Floats:
    """When the board took each sample and command: at some moment of the round trip, so we take its middle."""
    half_trip_s = (run.raw["t_reply_s"] - run.t_s) / 2
    usual_s = (run.record["timing"]["round_trip_median_s"] or 0.0) / 2
    return run.t_s + np.where(np.isnan(half_trip_s), usual_s, half_trip_s)
