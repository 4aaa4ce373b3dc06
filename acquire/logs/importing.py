"""From a foreign file to imported logs on the disk."""

import contextlib
import dataclasses
import datetime
import itertools
import os
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.errors import BadInput
from acquire.evidence.files import RunFiles, atomically, file_sha256
from acquire.evidence.imported import share_rows
from acquire.evidence.integrity import damaged_files
from acquire.evidence.naming import check_name, check_writable
from acquire.evidence.record import FORMAT, IMPORTED, Record, jsonable, read_record, write_record
from acquire.logs.control_law import controller_of, read_dump
from acquire.logs.flags import ImportFlags
from acquire.logs.left_out import leave_out
from acquire.logs.readers.formats import read_file
from acquire.logs.readers.reading import Reading
from acquire.logs.tidying import FEWEST_ROWS, tidy

_LONGEST_STEM_BYTES = 80
_DECIDED = ("role", "controller", "load", "output_per_rotor", "rows", "assumptions")


class Stored(NamedTuple):
    files: RunFiles
    record: Record
    is_new: bool


class _Part(NamedTuple):
    stem: str
    record: Record
    channels: dict[str, NDArray[Any]]


class Importer:
    def __init__(self, flags: ImportFlags) -> None:
        check_name(flags.name)
        check_writable(flags.out)
        self._flags, self._dump = flags, read_dump(flags.config) if flags.config else None
        self._there: list[Stored] = []
        for path in sorted(flags.out.glob("*.json")):
            with contextlib.suppress(BadInput):
                if (record := read_record(path))["type"] == IMPORTED:
                    self._there.append(Stored(RunFiles.beside(path), record, False))

    def take(self, path: Path) -> list[Stored]:
        """All of a file's logs are stored, or none. Those that are there already stay as they are."""
        readings = read_file(path, self._flags)
        source = {"file": path.name, "sha256": file_sha256(path), "bytes": path.stat().st_size}
        parts = [part for reading in readings for part in self._parts(reading, path, source)]
        found = [self._same_as(part, path) for part in parts]
        try:
            with contextlib.ExitStack() as undo:
                stored = [same or self._store(part, undo) for part, same in zip(parts, found, strict=True)]
                undo.pop_all()
        except OSError as error:
            raise BadInput(f"{self._flags.out} cannot be written: {error.strerror}. Make room.") from error
        self._there += [each._replace(is_new=False) for each in stored if each.is_new]
        return stored

    def _parts(self, reading: Reading, path: Path, source: Record) -> Iterator[_Part]:
        flags, tick_s = self._flags, tidy(reading, path)
        if not {"cmd_position_rad", "torque_nm"} & reading.channels.keys():
            raise BadInput(f"{path} has neither a command nor a torque, and so says nothing of the motor. Log one.")
        motor = _joint_name(flags.name, reading.joint)
        if flags.mass_kg and flags.arm_m:
            reading.load = (reading.load or {"arm_mass_kg": 0.0}) | {"mass_kg": flags.mass_kg, "arm_m": flags.arm_m}
            reading.assumptions.append(f"By the flags, the load is {flags.mass_kg:g} kg at {flags.arm_m:g} m.")
        ratio = 1 / flags.gear_ratio if flags.gear_ratio else self._dump and self._dump.output_per_rotor
        source = source | {"format": reading.format, "joint": reading.joint, "fingerprint_rad": reading.fingerprint_rad}
        shared = {
            "motor": motor,
            "controller": controller_of(reading, path, flags, self._dump),
            "load": reading.load,
            "output_per_rotor": ratio,
            "moved_with": [_joint_name(flags.name, joint) for joint in reading.moved_with],
            "clock_tick_s": tick_s,
        }
        stem = re.sub(r"[^\w+-]+", "_", path.stem).encode()[-_LONGEST_STEM_BYTES:].decode(errors="ignore").strip("_")
        for suffix, role, rows in self._shares(len(reading.channels["t_s"]), path):
            part = dataclasses.replace(reading, channels={name: it[rows] for name, it in reading.channels.items()})
            t_s = part.channels["t_s"] = part.channels["t_s"] - part.channels["t_s"][0]
            record = shared | {
                "role": role,
                "source": source | {"first_row": rows.start},
                "rows": len(t_s),
                "timing": {"duration_s": t_s[-1], "achieved_rate_hz": (len(t_s) - 1) / t_s[-1]},
                "fault": reading.fault if rows.stop is None else None,
                "left_out": leave_out(part, is_replayed=bool(shared["controller"])),
                "tracking": {"error_rms_rad": _tracking_error_rad(part)},
                "assumptions": reading.assumptions,
            }
            yield _Part(f"{motor}_{stem}{suffix}", jsonable(record), part.channels)

    def _shares(self, rows: int, path: Path) -> list[tuple[str, str, slice]]:
        if not self._flags.hold_out_last:
            return [("", self._flags.role, slice(0, None))]
        split = round(rows * (1 - self._flags.hold_out_last))
        if min(split, rows - split) < FEWEST_ROWS:
            raise BadInput(f"{path} has {rows} rows, and each part needs {FEWEST_ROWS}. Change --hold-out-last.")
        return [("_first", "train", slice(0, split)), ("_last", "held_out", slice(split, None))]

    def _same_as(self, part: _Part, path: Path) -> Stored | None:
        """With another role, the twin would be tested on what it was taught."""
        for there in (each for each in self._there if share_rows(each.record, part.record)):
            record = there.record
            differing = [key for key in _DECIDED if record[key] != part.record[key]]
            if differing or damaged_files(there.files, record):
                cause = f"with another {differing[0].replace('_', ' ')}" if differing else "and that is damaged"
                raise BadInput(
                    f"{path} was imported before as {there.files.json}, {cause}. "
                    "To replace it, remove that file and its .npz first."
                )
            return there
        return None

    def _store(self, part: _Part, undo: contextlib.ExitStack) -> Stored:
        folder = self._flags.out
        folder.mkdir(parents=True, exist_ok=True)
        names = itertools.chain([part.stem], (f"{part.stem}_{number}" for number in itertools.count(2)))
        candidates = (RunFiles(folder, name) for name in names)
        files = next(it for it in candidates if not any(map(os.path.lexists, (it.json, it.npz, it.journal))))
        undo.callback(files.npz.unlink, missing_ok=True)
        undo.callback(files.json.unlink, missing_ok=True)
        with atomically(files.npz) as file:
            np.savez(file, **part.channels)  # type: ignore[arg-type]
        head = {"format": FORMAT, "version": metadata.version("moteus-acquire"), "type": IMPORTED, "name": files.name}
        now = datetime.datetime.now().astimezone().isoformat(timespec="milliseconds")
        record = head | {"imported": now} | part.record | {"npz_sha256": file_sha256(files.npz)}
        write_record(files.json, record)
        return Stored(files, record, True)


def _joint_name(name: str, joint: int | None) -> str:
    return name if joint is None else f"{name}_{joint:02}"


def _tracking_error_rad(reading: Reading) -> float | None:
    channels = reading.channels
    errors_rad = (channels.get("cmd_position_rad", np.nan) - channels["position_rad"])[~channels["left_out"]]
    errors_rad = errors_rad[np.isfinite(errors_rad)]
    return float(np.sqrt(np.mean(errors_rad**2))) if len(errors_rad) else None
