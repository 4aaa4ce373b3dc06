"""From a foreign file to imported logs on the disk."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acquire.data.formats import read_file
from acquire.data.import_flags import ImportFlags
from acquire.data.importing.agreement import check_agreement
from acquire.data.importing.control_law import Stated, controller_of, read_dump, stated_laws
from acquire.data.importing.folder import LogFolder, NewLog, StoredLog
from acquire.data.importing.left_out import leave_out
from acquire.data.importing.reimport import check_not_seen, check_replaceable, earlier_imports, holds
from acquire.data.importing.tidying import tidy
from acquire.data.reading import FEWEST_ROWS, Reading, naming_the_motor
from acquire.errors import BadInput
from acquire.evidence.files import file_sha256
from acquire.evidence.naming import check_name, check_writable
from acquire.evidence.record import Record, jsonable

_LONGEST_STEM_BYTES = 80


class Taken(NamedTuple):
    logs: list[StoredLog]
    new: list[StoredLog]  # The others were there already.
    kept: list[Path]  # The files of an earlier import that differed, under the names that they were set aside by.


class Importer(contextlib.ExitStack):
    """From its first log until it is closed, it has the folder to itself."""

    def __init__(self, flags: ImportFlags) -> None:
        super().__init__()
        check_name(flags.name)
        check_writable(flags.out)
        self._flags, self._dump = flags, read_dump(flags.config) if flags.config else None
        self._folder: LogFolder | None = None
        self._given: dict[str, Path] = {}  # By the name of each log so far, its file.

    def take(self, path: Path) -> Taken:
        """All of a file's logs are stored, or none. Those that are there already stay as they are."""
        logs = self._read(path)
        try:
            self._folder = self._folder or LogFolder(self._flags.out, self)
            return self._store(logs, self._folder, path)
        except OSError as error:
            self.close()  # The next file looks afresh at what is there.
            self._folder = None
            raise BadInput(
                f"{path} cannot be stored in {self._flags.out}: {error.strerror}. Check the disk."
            ) from error

    def _read(self, path: Path) -> list[NewLog]:
        logs: list[NewLog] = []
        try:
            with np.errstate(all="ignore"):  # What overflows is refused for its size.
                readings = read_file(path, self._flags)
                source = {"file": path.name, "sha256": file_sha256(path), "bytes": path.stat().st_size}
                for reading, law in zip(readings, stated_laws(self._flags, len(readings)), strict=True):
                    with naming_the_motor(reading):
                        logs += self._parts(reading, law, path, source)
        except BadInput:
            raise
        except (ArithmeticError, LookupError, MemoryError, OSError, ValueError) as error:
            raise BadInput(f"{path} cannot be read as a log: {error!r}. Check that it is whole.") from error
        return logs

    def _store(self, logs: list[NewLog], folder: LogFolder, path: Path) -> Taken:
        earlier = earlier_imports(logs, folder.logs, self._flags.name)
        same = [next((old for old in earlier if holds(old, log)), None) for log in logs]
        outdated = [old for old in earlier if old not in same]
        check_replaceable(outdated, logs, path)
        check_not_seen(logs, [old for old in folder.logs if old not in earlier], path)
        if rival := next((self._given[old.files.name] for old in outdated if old.files.name in self._given), None):
            raise BadInput(f"{path} is the same recording as {rival}, with other values. Import only the right one.")
        new, kept = folder.change([log for log, old in zip(logs, same, strict=True) if not old], outdated)
        fresh = iter(new)
        stored = [old or next(fresh) for old in same]
        self._given |= {log.files.name: path for log in stored}
        return Taken(stored, new, kept)

    def _parts(self, reading: Reading, law: Stated, path: Path, source: Record) -> Iterator[NewLog]:
        flags, tick_s = self._flags, tidy(reading, path)
        if not {"cmd_position_rad", "torque_nm"} & reading.channels.keys():
            raise BadInput(f"{path} has neither a command nor a torque, and so says nothing of the motor. Log one.")
        check_agreement(reading, path)
        motor = _joint_name(flags.name, reading.joint)
        if flags.mass_kg and flags.arm_m:
            reading.load = (reading.load or {"arm_mass_kg": 0.0}) | {"mass_kg": flags.mass_kg, "arm_m": flags.arm_m}
            reading.assumptions.append(f"By the flags, the load is {flags.mass_kg:g} kg at {flags.arm_m:g} m.")
        ratio = 1 / flags.gear_ratio if flags.gear_ratio else self._dump and self._dump.output_per_rotor
        source = source | {"format": reading.format, "joint": reading.joint, "fingerprint_rad": reading.fingerprint_rad}
        shared = {
            "motor": motor,
            "controller": controller_of(reading, path, law, self._dump),
            "load": reading.load,
            "output_per_rotor": ratio,
            "moved_with": [_joint_name(flags.name, joint) for joint in reading.moved_with],
            "clock_tick_s": tick_s,
        }
        stem = re.sub(r"[^\w+-]+", "_", path.stem).encode()[-_LONGEST_STEM_BYTES:].decode(errors="ignore").strip("_")
        for suffix, role, rows in self._shares(len(reading.channels["t_s"]), path):
            part = dataclasses.replace(
                reading, channels={name: values[rows] for name, values in reading.channels.items()}
            )
            t_s = part.channels["t_s"] = part.channels["t_s"] - part.channels["t_s"][0]
            record = shared | {
                "role": role,
                "source": source | {"first_row": rows.start},
                "rows": len(t_s),
                "timing": {"duration_s": t_s[-1], "achieved_rate_hz": (len(t_s) - 1) / t_s[-1]},
                "fault": reading.fault if rows.stop is None else None,
                "left_out": leave_out(part, is_replayed=bool(shared["controller"])),
                "tracking": {"error_rms_rad": _tracking_error_rad(part)},
                "assumptions": [*reading.doubts, *reading.assumptions],
                "doubts": reading.doubts,
            }
            yield NewLog(f"{motor}_{stem}{suffix}", jsonable(record), part.channels)

    def _shares(self, rows: int, path: Path) -> list[tuple[str, str, slice]]:
        if not self._flags.hold_out_last:
            return [("", self._flags.role, slice(0, None))]
        split = round(rows * (1 - self._flags.hold_out_last))
        if min(split, rows - split) < FEWEST_ROWS:
            raise BadInput(f"{path} has {rows} rows, and each part needs {FEWEST_ROWS}. Change --hold-out-last.")
        return [("_first", "train", slice(0, split)), ("_last", "held_out", slice(split, None))]


def _joint_name(name: str, joint: int | str | None) -> str:
    return name if joint is None else f"{name}_{joint:02}" if isinstance(joint, int) else f"{name}_{joint}"


def _tracking_error_rad(reading: Reading) -> float | None:
    channels = reading.channels
    errors_rad = (channels.get("cmd_position_rad", np.nan) - channels["position_rad"])[~channels["left_out"]]
    errors_rad = errors_rad[np.isfinite(errors_rad)]
    return float(np.sqrt(np.mean(errors_rad**2))) if len(errors_rad) else None
