"""The JSON lines of mjbots' tview. Each is one reading of one of a board's channels, and we take `servo_stats`."""

import array
import collections
import json
import math
import re
from pathlib import Path

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import MOST_MOTORS, Reading, check_rows, naming_the_motor
from acquire.data.tables.log_columns import CHANNELS
from acquire.data.tables.moteus_csv import AT_THE_OUTPUT, REGISTERS, interpret, register_of
from acquire.errors import BadInput
from acquire.plan.textfile import decoded, read_lines

_CHANNELS = ("t_s", *REGISTERS.values())


def recognises(start: bytes) -> bool:
    return bool(re.match(r'\s*\{\s*"(controller|timestamp|channel)"\s*:.*"data"', decoded(start)))


def read(path: Path, flags: ImportFlags) -> list[Reading]:
    if not (by_board := _parsed(path)):
        raise BadInput(f"{path} is a log of tview, and has no servo_stats. Log that channel.")
    if len(by_board) > MOST_MOTORS:
        raise BadInput(f"{path} has {len(by_board)} boards, and the most is {MOST_MOTORS}. Log fewer in a file.")
    readings = []
    for board, values in by_board.items():
        channels = dict(zip(_CHANNELS, np.reshape(values, (-1, len(_CHANNELS))).T, strict=True))
        for channel in (name for name, (quantity, _) in CHANNELS.items() if quantity in ("position", "velocity")):
            channels[channel] = channels[channel] * math.tau
        joint = None if len(by_board) == 1 else int(board) if board.isdecimal() else re.sub(r"\W+", "_", board)
        readings.append(Reading("tview", channels, [AT_THE_OUTPUT], joint=joint))
        with naming_the_motor(readings[-1]):
            interpret(readings[-1], path, [], has_time_unit=True)
    return readings


def _parsed(path: Path) -> "dict[str, array.array[float]]":
    by_board: dict[str, array.array[float]] = collections.defaultdict(lambda: array.array("d"))
    for number, line in enumerate(read_lines(path, may_be_torn=True), 1):
        check_rows(path, number)
        try:
            if line.strip() and (entry := json.loads(line))["channel"] == "servo_stats":
                fields = {register_of(key): value for key, value in entry["data"].items() if value is not None}
                row = [entry["timestamp"], *(fields.get(name, math.nan) for name in REGISTERS)]
                by_board[str(entry["controller"])].extend(array.array("d", row))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            if line.endswith("\n"):  # A logger that is killed may tear its last line.
                raise BadInput(
                    f"{path}, line {number} is not as tview writes one. Correct it, or remove it."
                ) from error
    return by_board
