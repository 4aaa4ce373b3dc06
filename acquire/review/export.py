"""A run as CSV, at the joint output and in SI units, for a spreadsheet or PlotJuggler."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.imported import ImportedLog
from acquire.evidence.run import Run, setpoint_rad
from acquire.protocol import modes

SAMPLE_SCHEMA = "acquire.Sample"  # Its name in an MCAP file.
_VIEWS = """cmd_position_rad position_rad control_position_rad cmd_velocity_rad_s velocity_rad_s control_velocity_rad_s
torque_nm cmd_feedforward_nm cmd_max_torque_nm cmd_kp_nm_rad cmd_kd_nm_s_rad""".split()  # noqa: SIM905
_AS_STORED = "q_current_a voltage_v temperature_c cmd_mode mode fault replied tape_row t_reply_s wall".split()  # noqa: SIM905
_TIMES = ("t_s", "t_reply_s", "wall")
_OF_EACH_AXIS = ("t_s", "cmd_position_rad", "position_rad", "cmd_velocity_rad_s", "velocity_rad_s", "torque_nm")
_EARLY_TICKS = 0.01  # For the rounding of a frame that left just on its tick.
_CHUNK_ROWS = 20_000
# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"[\W\d_]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d", re.IGNORECASE
)


def as_text(words: str) -> str:
    """On one line, and behind an apostrophe wherever a spreadsheet would not leave it alone."""
    words = " ".join("".join(char if char.isprintable() else " " for char in words).split())
    words = re.sub(r';(?=[ "]*[=+@-])', ";'", words)  # Where the list separator is a semicolon, a cell starts there.
    return f"'{words}" if _NOT_TEXT.match(words) else words


def sample_columns(run: Run, shown: Callable[[str], str] = str) -> dict[str, NDArray[Any]]:
    """`shown` is given the label of each segment."""
    labels = np.array([*(shown(segment["label"]) for segment in run.record["segments"]), ""], object)
    return {
        "t_s": run.t_s,
        **{name: getattr(run, name) for name in _VIEWS},
        "tracking_error_rad": setpoint_rad(run) - run.position_rad,
        **{name: run.raw[name] for name in _AS_STORED},
        "segment": labels[run.raw["segment"]],
    }


def write_csv(run: Run, verdict: str, file: BinaryIO) -> None:
    flags = [int(run.simulated), int(run.record["station"]["frame"]["assumed"]), as_text(run.name)]
    always = dict(zip(("simulated", "assumed_frame", "run"), flags, strict=True))
    once = {"origin_rad": f"{run.origin_rad:.9g}", "verdict": verdict, "note": as_text(run.record["note"])}
    _write(sample_columns(run, as_text), always, once, file)


def write_group_csv(runs: Sequence[Run], file: BinaryIO) -> None:
    """A row for each tick. The axes are served in turn within it, so each has its own time too."""
    rate_hz = runs[0].record["rate_hz"]
    count = 1 + int(max(run.t_s[-1] for run in runs) * rate_hz + _EARLY_TICKS)
    columns: dict[str, NDArray[Any]] = {"t_s": np.arange(count) / rate_hz}
    for run in runs:
        rows = np.flatnonzero(run.raw["cmd_mode"] == modes.POSITION)
        ticks = (run.t_s[rows] * rate_hz + _EARLY_TICKS).astype(int)
        for name in _OF_EACH_AXIS:
            columns[key := f"can{run.record['can_id']}_{name}"] = np.full(count, np.nan)
            columns[key][ticks] = getattr(run, name)[rows]
    simulated = int(any(run.simulated for run in runs))
    assumed = int(any(run.record["station"]["frame"]["assumed"] for run in runs))
    always = {"simulated": simulated, "assumed_frame": assumed, "run": as_text(runs[0].name)}
    origins = {f"can{run.record['can_id']}_origin_rad": f"{run.origin_rad:.9g}" for run in runs}
    _write(columns, always, origins | {"note": as_text(runs[0].record["note"])}, file)


def write_imported_csv(log: ImportedLog, file: BinaryIO) -> None:
    always = {"imported": 1, "motor": as_text(log.motor), "run": as_text(log.name)}
    _write(log.raw, always, {"note": as_text(" ".join(log.record["assumptions"]))}, file)


def _write(
    columns: Mapping[str, NDArray[Any]], always: Mapping[str, object], once: Mapping[str, str], file: BinaryIO
) -> None:
    """`always` is in every row, and `once` in the first."""
    if not "".join(map(str, (*always.values(), *once.values()))).isascii():
        file.write(codecs.BOM_UTF8)  # Without it, Excel takes the text for its own code page.
    text = io.TextIOWrapper(file, "utf-8", "replace", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*columns, *always, *once])
    endings = itertools.chain([list(once.values())], itertools.repeat([""] * len(once)))
    for start in range(0, len(columns["t_s"]), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        cells = [_cells(values[rows], ".6f" if name in _TIMES else ".9g") for name, values in columns.items()]
        writer.writerows([*row, *always.values(), *next(endings)] for row in zip(*cells, strict=True))
    text.detach()


def _cells(values: NDArray[Any], style: str) -> list[str]:
    if values.dtype == object:
        return list(values)
    return [format(value, style) if value == value else "" for value in values.astype(np.float64).tolist()]
