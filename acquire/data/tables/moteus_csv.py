"""A table whose columns are named for a moteus board's registers."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading, naming_the_motor
from acquire.data.tables.named_columns import CHANNELS, read_columns
from acquire.errors import BadInput
from acquire.plan.tables.headings import UNITS, parse_heading
from acquire.plan.tables.table_file import Table
from acquire.plan.tables.tape_columns import Column, required_column
from acquire.plan.tape import Floats
from acquire.protocol import modes

_REGISTERS = {
    "POSITION": ("position_rad", math.tau),
    "VELOCITY": ("velocity_rad_s", math.tau),
    "TORQUE": ("torque_nm", 1.0),
    "CONTROL_POSITION": ("cmd_position_rad", math.tau),
    "CONTROL_VELOCITY": ("cmd_velocity_rad_s", math.tau),
    "CONTROL_TORQUE": ("control_torque_nm", 1.0),
    "COMMAND_FEEDFORWARD_TORQUE": ("cmd_feedforward_nm", 1.0),
    "VOLTAGE": ("voltage_v", 1.0),
    "TEMPERATURE": ("temperature_c", 1.0),
    "MODE": ("mode", 1.0),
    "FAULT": ("fault", 1.0),
}
# In small letters, "position" and "torque" could be anybody's, and in any unit. These could not.
_OURS_ALONE = {"Q_CURRENT", "D_CURRENT", "CONTROL_POSITION", "CONTROL_VELOCITY", "TRAJECTORY_COMPLETE"}
_BOARD_UNITS = {"position": "rev", "velocity": "rev s", "torque": "nm"}
_LONGEST_STEP_S, _SHORTEST_STEP_NS = 0.2, 1e5


def _register(heading: str) -> str:
    return re.sub(r"[ -]", "_", heading.upper())


def is_moteus_header(cells: list[str]) -> bool:
    names = set(map(_register, cells))
    is_plain = "POSITION" in cells and len(_REGISTERS.keys() & set(cells)) > 1
    return is_plain or ("POSITION" in names and bool(names & _OURS_ALONE))


def read_moteus_csv(first: Table, rest: Iterator[Table], flags: ImportFlags) -> list[Reading]:
    names = list(map(_register, first.headings))
    if twice := [name for name in _REGISTERS if names.count(name) > 1]:
        raise first.refusal(first.header_line, f"two columns are called {twice[0]}. Keep one board in a file.")
    columns = {
        channel: Column(names.index(name), factor) for name, (channel, factor) in _REGISTERS.items() if name in names
    }
    for channel, (quantity, flag) in CHANNELS.items():
        if quantity != "time" and (wanted := getattr(flags, f"{flag}_column")):
            columns[channel] = required_column(first, quantity, wanted, _BOARD_UNITS[quantity], flag.replace("_", "-"))
    columns["t_s"], has_unit = _time_column(first, flags)
    readings = read_columns("moteus_csv", first, rest, columns)
    for reading in readings:
        with naming_the_motor(reading):
            _interpret(reading, first.path, names, has_unit)
    return readings


def _interpret(reading: Reading, path: Path, registers: list[str], has_time_unit: bool) -> None:
    channels, assumptions, reading.rests_unless_told = reading.channels, reading.assumptions, False
    assumptions.append("Positions are in turns and torques in N·m, at the board's output, which is taken as the joint.")
    if not has_time_unit:
        unit = _time_unit(path, channels["t_s"])
        channels["t_s"] = channels["t_s"] * UNITS["time"][unit]
        assumptions.append(f"Going by its steps, the time is in {unit}.")
    if "COMMAND_POSITION" in registers and "cmd_position_rad" not in channels:
        assumptions.append(
            "COMMAND_POSITION is not taken as the command, since the board's limits may have reshaped it. "
            "If it had none, give --command-column COMMAND_POSITION."
        )
    if (mode := channels.pop("mode", None)) is not None:
        channels["powered"] = np.isnan(mode) | (mode == modes.POSITION)
        if not channels["powered"].any():
            raise BadInput(f"{path}: the board was never in position mode, but in mode {mode[-1]:.0f}. Log it there.")
    _end_at_fault(reading, path, channels.pop("fault", np.zeros(0)))


def _time_column(table: Table, flags: ImportFlags) -> tuple[Column, bool]:
    """And whether its unit is known."""
    headings = [parse_heading(text) for text in table.headings]
    times = [heading for heading in headings if heading.text == flags.time_column or heading.quantity == "time"]
    has_unit = bool(flags.time_unit or any(heading.unit for heading in times))
    return required_column(table, "time", flags.time_column, flags.time_unit if has_unit else "s"), has_unit


def _time_unit(path: Path, times: Floats) -> str:
    known = times[np.isfinite(times)]
    step = float(np.abs(np.diff(known)).mean()) if len(known) > 1 else 0.0
    if _LONGEST_STEP_S < step < _SHORTEST_STEP_NS:
        raise BadInput(f"{path}: the time grows by {step:.3g} a row, which is neither s nor ns. Give --time-unit.")
    return "s" if step <= _LONGEST_STEP_S else "ns"


def _end_at_fault(reading: Reading, path: Path, codes: Floats) -> None:
    """A code in the first rows is left from an earlier run."""
    is_fault = (codes > 0) & (codes < modes.FIRST_LIMITER)
    if len(codes) and is_fault.all():
        raise BadInput(f"{path}: every row has {modes.describe_code(int(codes[0]))}. Clear it, and log again.")
    first = int(is_fault.argmin()) if len(codes) else 0
    end = first + int(is_fault[first:].argmax()) if is_fault[first:].any() else None
    if end is not None:
        reading.fault = int(codes[end])
        reading.assumptions.append(f"The log ends at {modes.describe_code(reading.fault)}, in row {end + 1}.")
    reading.channels = {name: values[first:end] for name, values in reading.channels.items()}
