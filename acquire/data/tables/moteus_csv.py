"""A table whose columns are named for a moteus board's registers."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading, naming_the_motor
from acquire.data.tables.dates import has_dates
from acquire.data.tables.log_columns import CHANNELS, log_column
from acquire.data.tables.named_columns import read_columns
from acquire.errors import BadInput
from acquire.plan.tables.headings import UNITS, parse_heading
from acquire.plan.tables.table_file import Table
from acquire.plan.tables.tape_columns import Column
from acquire.plan.tape import Floats
from acquire.protocol import modes

REGISTERS = {
    "POSITION": "position_rad",
    "VELOCITY": "velocity_rad_s",
    "TORQUE": "torque_nm",
    "CONTROL_POSITION": "cmd_position_rad",
    "CONTROL_VELOCITY": "cmd_velocity_rad_s",
    "CONTROL_TORQUE": "control_torque_nm",
    "COMMAND_FEEDFORWARD_TORQUE": "cmd_feedforward_nm",
    "VOLTAGE": "voltage_v",
    "TEMPERATURE": "temperature_c",
    "MODE": "mode",
    "FAULT": "fault",
}
_IN_TVIEW = {"TORQUE_NM": "TORQUE", "BUS_V": "VOLTAGE", "FET_TEMP_C": "TEMPERATURE"}
# "POSITION" and "TORQUE" could be anybody's, and in any unit. These could not.
_OURS_ALONE = {
    "Q_CURRENT",
    "D_CURRENT",
    "CONTROL_POSITION",
    "CONTROL_VELOCITY",
    "TRAJECTORY_COMPLETE",
    "TRAJECTORY_DONE",
    "Q_A",
}
_BOARD_UNITS = {"position": "rev", "velocity": "rev s", "torque": "nm"}
AT_THE_OUTPUT = "Positions are in turns and torques in N·m, at the board's output, which is taken as the joint."
_LONGEST_STEP_S, _SHORTEST_STEP_NS = 0.2, 1e5


def register_of(heading: str) -> str:
    name = re.sub(r"[ -]", "_", heading.upper())
    return _IN_TVIEW.get(name, name)


def has_registers(cells: list[str]) -> bool:
    names = set(map(register_of, cells))
    is_plain = "POSITION" in cells and len(REGISTERS.keys() & set(cells)) > 1
    return is_plain or ("POSITION" in names and bool(names & _OURS_ALONE))


def read_moteus_csv(first: Table, rest: Iterator[Table], flags: ImportFlags) -> list[Reading]:
    names = list(map(register_of, first.headings))
    if twice := [name for name in REGISTERS if names.count(name) > 1]:
        raise first.refusal(first.header_line, f"two columns are called {twice[0]}. Keep one board in a file.")
    if not (
        _OURS_ALONE & set(names) or {"MODE", "FAULT"} <= set(names) or flags.position_unit or flags.counts_per_turn
    ):
        raise first.refusal(
            first.header_line,
            "'POSITION' names no unit, and nothing shows that a moteus board wrote it. "
            "Give --position-unit rev if one did, and otherwise rad or deg.",
        )
    angle = flags.position_unit or "rev"
    units = _BOARD_UNITS | {"position": angle, "velocity": f"{angle} s"}
    columns = {channel: Column(names.index(name), 1.0) for name, channel in REGISTERS.items() if name in names}
    for channel, (quantity, flag) in CHANNELS.items():
        if quantity != "time" and (wanted := getattr(flags, f"{flag}_column")):
            columns[channel] = log_column(first, channel, wanted, flags, units[quantity])
        elif quantity in ("position", "velocity") and channel in columns:
            unit = (getattr(flags, f"{quantity}_unit") or units[quantity]).replace("/", " ")
            counts = None if quantity == "velocity" and flags.velocity_unit else flags.counts_per_turn
            factor = math.tau / counts if counts else UNITS[quantity][unit]
            columns[channel] = Column(columns[channel].index, factor)
    columns["t_s"], has_unit = _time_column(first, flags)
    readings = read_columns("moteus_csv", first, rest, columns)
    for reading in readings:
        with naming_the_motor(reading):
            reading.assumptions += [AT_THE_OUTPUT] if angle == "rev" and not flags.counts_per_turn else []
            interpret(reading, first.path, names, has_unit)
    return readings


def interpret(reading: Reading, path: Path, registers: list[str], has_time_unit: bool) -> None:
    """Its modes and its faults, and a time that has no unit."""
    channels, assumptions, reading.rests_unless_told = reading.channels, reading.assumptions, False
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
        # A board that has timed out damps, and one in another mode brakes or drives, by settings that no log has.
        if (is_other := (mode > modes.CALIBRATED) & (mode != modes.POSITION)).any():
            channels["in_another_mode"] = is_other
    _end_at_fault(reading, path, channels.pop("fault", np.zeros(0)))


def _time_column(table: Table, flags: ImportFlags) -> tuple[Column, bool]:
    """And whether its unit is known."""
    headings = [parse_heading(text) for text in table.headings]
    times = [heading for heading in headings if heading.text == flags.time_column or heading.quantity == "time"]
    has_unit = bool(flags.time_unit or any(heading.unit for heading in times))
    column = log_column(table, "t_s", flags.time_column, flags, "s")
    return column, has_unit or has_dates(table, column.index)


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
