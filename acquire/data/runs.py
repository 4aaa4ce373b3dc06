"""Our own evidence as logs."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from acquire.data.log import Log
from acquire.evidence.record import Record, wall_span
from acquire.evidence.run import Run, sampled_s
from acquire.model.commands import Commands
from acquire.model.controllers.moteus import Moteus
from acquire.protocol import modes

_CLOCK_FROM_S = 3.0
COOLING_S = 600.0  # A motor that is left alone is taken to lose its warmth over this time.


def controller_of(record: Record) -> Moteus:
    board, frame = record["board"], record["station"]["frame"]
    integrates = record["sent"].get("ilimit_scale") != 0
    return Moteus(
        board["settings"], board["firmware"], record["preflight"]["voltage_v"], frame["output_per_board"], integrates
    )


def powered_before_s(records: Sequence[Record]) -> Iterator[float]:
    """For each of one motor's runs, oldest first. Those that are of no use have warmed it too."""
    powered_s, ended = 0.0, -math.inf
    for record in records:
        if not record.get("timing"):
            yield 0.0
            continue
        first, last = wall_span(record)
        powered_s *= math.exp(-max(0.0, first - ended) / COOLING_S)
        yield powered_s
        powered_s, ended = powered_s + last - first, last


def log_of(run: Run, name: str, role: str, powered_s: float = 0.0) -> Log:
    """A command whose reply was lost is taken to have arrived."""
    raw, sent = run.raw, run.raw["cmd_mode"] == modes.POSITION
    held, controller = _latest(sent), controller_of(run.record)
    others = run.cmd_velocity_rad_s, run.cmd_feedforward_nm, run.cmd_kp_nm_rad, run.cmd_kd_nm_s_rad
    return Log(
        name=name,
        role=role,
        controller=controller,
        rate_hz=run.record["rate_hz"],
        t_s=sampled_s(run),
        position_rad=run.position_rad,
        torque_nm=run.torque_nm,
        commands=Commands(
            np.where(sent, run.cmd_position_rad, np.nan), *(line[held] for line in (*others, run.cmd_max_torque_nm))
        ),
        powered=raw["mode"][_latest(raw["replied"])] == modes.POSITION,
        scored=(raw["tape_row"] >= 0) & np.isfinite(run.position_rad) & np.isfinite(run.torque_nm),
        temperature_c=raw["temperature_c"].astype(np.float64),
        origin_rad=run.origin_rad,
        clock_rate=_clock_rate(run),
        powered_s=powered_s,
        # A geared board wakes within one turn of its rotor, and its power may be cycled between two commands.
        zero_set_by=run.record["command_id"] if controller.output_per_rotor < 1 else "",
    )


def _latest(rows: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each row, the last of these up to it, or else the first of them."""
    return np.maximum.accumulate(np.where(rows, np.arange(len(rows)), rows.argmax()))


def _clock_rate(run: Run) -> float:
    answered = run.raw["replied"]
    t_s, board_ms = run.t_s[answered], run.raw["board_ms"][answered].astype(np.int64)
    if t_s[-1] < _CLOCK_FROM_S:
        return 1.0
    return float(np.polyfit(t_s, (board_ms - board_ms[0]) % 2**32 / 1000, 1)[0])
