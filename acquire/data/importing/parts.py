"""From one joint's reading to its logs: tidied, checked, described, and split into roles."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.importing.agreement import check_agreement
from acquire.data.importing.control_law import Dump, Stated, controller_of
from acquire.data.importing.folder import NewLog
from acquire.data.importing.left_out import leave_out
from acquire.data.importing.tidying import tidy
from acquire.data.reading import FEWEST_ROWS, Reading
from acquire.errors import BadInput
from acquire.evidence.record import Record, jsonable

_LONGEST_STEM_BYTES = 80


def parts_of(
    reading: Reading, law: Stated, path: Path, source: Record, flags: ImportFlags, dump: Dump | None
) -> Iterator[NewLog]:
    tick_s = tidy(reading, path)
    if not {"cmd_position_rad", "torque_nm"} & reading.channels.keys():
        raise BadInput(f"{path} has neither a command nor a torque, and so says nothing of the motor. Log one.")
    check_agreement(reading, path)
    motor = _joint_name(flags.name, reading.joint)
    if flags.mass_kg and flags.arm_m:
        reading.load = (reading.load or {"arm_mass_kg": 0.0}) | {"mass_kg": flags.mass_kg, "arm_m": flags.arm_m}
        reading.assumptions.append(f"By the flags, the load is {flags.mass_kg:g} kg at {flags.arm_m:g} m.")
    if flags.bare_shaft:
        reading.load = dict.fromkeys(("mass_kg", "arm_m", "arm_mass_kg"), 0.0)
        reading.assumptions.append("By the flags, the shaft was bare.")
    if reading.moved_with:
        reading.assumptions.append(
            "Other joints moved with it, so none of its terms will be measured. Fit them together: acquire calibrate"
        )
    ratio = 1 / flags.gear_ratio if flags.gear_ratio else dump and dump.output_per_rotor
    source = source | {"format": reading.format, "joint": reading.joint, "fingerprint_rad": reading.fingerprint_rad}
    shared = {
        "motor": motor,
        "controller": controller_of(reading, path, law, dump),
        "load": reading.load,
        "output_per_rotor": ratio,
        "moved_with": [_joint_name(flags.name, joint) for joint in reading.moved_with],
        "clock_tick_s": tick_s,
    }
    stem = _safe(path.stem).encode()[-_LONGEST_STEM_BYTES:].decode(errors="ignore").strip("_")
    for suffix, role, rows in _shares(flags, len(reading.channels["t_s"]), path):
        part = dataclasses.replace(reading, channels={name: values[rows] for name, values in reading.channels.items()})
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


def _shares(flags: ImportFlags, rows: int, path: Path) -> list[tuple[str, str, slice]]:
    if not flags.hold_out_last:
        return [("", flags.role, slice(0, None))]
    split = round(rows * (1 - flags.hold_out_last))
    if min(split, rows - split) < FEWEST_ROWS:
        raise BadInput(f"{path} has {rows} rows, and each part needs {FEWEST_ROWS}. Change --hold-out-last.")
    return [("_first", "train", slice(0, split)), ("_last", "held_out", slice(split, None))]


def _safe(words: str) -> str:
    return re.sub(r"[^\w+-]+", "_", words)


def _joint_name(name: str, joint: int | str | None) -> str:
    return name if joint is None else f"{name}_{joint:02}" if isinstance(joint, int) else f"{name}_{_safe(joint)}"


def _tracking_error_rad(reading: Reading) -> float | None:
    channels = reading.channels
    errors_rad = (channels.get("cmd_position_rad", np.nan) - channels["position_rad"])[~channels["left_out"]]
    errors_rad = errors_rad[np.isfinite(errors_rad)]
    return float(np.sqrt(np.mean(errors_rad**2))) if len(errors_rad) else None
