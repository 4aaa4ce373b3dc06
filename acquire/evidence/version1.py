"""Journals of version 1, which have no checksums: a row is sound if it fits its tape and its neighbours.

The layouts here are on people's disks, and must never change.
"""

import bisect
import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.files import RunFiles
from acquire.evidence.inference import board_tape
from acquire.evidence.record import Damaged, Record
from acquire.evidence.rows import BARE_QUERY, Rows
from acquire.plan.station import Conversion
from acquire.protocol import modes
from acquire.protocol.frames import NOT_FROM_TAPE

Mask = NDArray[np.bool_]

ROW_DTYPE = np.dtype(
    [
        ("t_s", "<f8"),
        ("t_reply_s", "<f8"),
        ("wall", "<f8"),
        ("cmd_position_rev", "<f4"),
        ("cmd_velocity_rev_s", "<f4"),
        ("cmd_feedforward_nm", "<f4"),
        ("cmd_kp_scale", "<f4"),
        ("cmd_kd_scale", "<f4"),
        ("cmd_max_torque_nm", "<f4"),
        ("mode", "<i2"),
        ("position_rev", "<f4"),
        ("velocity_rev_s", "<f4"),
        ("torque_nm", "<f4"),
        ("q_current_a", "<f4"),
        ("voltage_v", "<f4"),
        ("temperature_c", "<f4"),
        ("fault", "<i2"),
        ("control_position_rev", "<f4"),
        ("control_velocity_rev_s", "<f4"),
        ("board_ms", "<i4"),
        ("cmd_mode", "<i2"),
        ("segment", "<i4"),
        ("tape_row", "<i4"),
        ("replied", "?"),
        ("anchor_rev", "<f8"),
    ]
)
STAMP_DTYPE = np.dtype(
    [
        ("wall", "<f8"),
        ("arrival_wall", "<f8"),
        ("timestamp_ms", "<f8"),
        ("frame_number", "<i8"),
        ("timestamp_domain", "<U14"),
    ]
)
# What every run's npz has. Later releases add to them.
ORIGINAL_COLUMNS = tuple(name for name in ROW_DTYPE.names or () if name != "anchor_rev")

_COMMANDED = ORIGINAL_COLUMNS[3:9]
_MEASURED = tuple(name for name in ORIGINAL_COLUMNS[9:] if ROW_DTYPE[name].kind == "f")
_DOMAINS = ("hardware_clock", "system_time", "global_time")
_LARGEST_VALUE = 1e5
_LATEST_WALL = 1e10
_LONGEST_RUN_S = 86_400.0
_STARTS_WITHIN_S = 30.0
_CLOCK_STEP_S = 0.25
_WALL_RESOLUTION_S = 5e-7
_NEIGHBOURS = 50
_SPIKE_RAD = 0.5
_FLOAT32 = 1e-6


def plausible_stamps(stamps: Rows) -> Mask:
    wall, arrival = stamps["wall"], stamps["arrival_wall"]
    named = np.isin(stamps["timestamp_domain"].copy().view("S56"), np.array(_DOMAINS, "<U14").view("S56"))
    with np.errstate(all="ignore"):
        agrees = (wall == arrival) | (wall == stamps["timestamp_ms"] / 1000)
    sound: Mask = named & agrees & (arrival > 1) & (arrival < _LATEST_WALL) & (stamps["frame_number"] >= 0)
    return sound & (stamps["frame_number"] < 2**32)


def plausible_rows(rows: Rows, files: RunFiles, record: Record) -> Mask:
    """Raises Damaged if they are all from another time than the run's."""
    with np.errstate(all="ignore"):
        sound = _well_formed(rows) & _fit_the_tape(rows, files, record)
        if not sound.any():
            return sound
        sound[sound] = _on_the_runs_clock(rows[sound], record)
        if not sound.any():
            raise Damaged(f"it is of another run than {files.json.name}. Put each with its own files.")
        _drop_clipped_times(rows, sound)
        sound[sound] = _in_order(rows[sound])
        sound[sound] = ~_spikes(rows[sound], record)
    return sound


def _within(values: NDArray[Any], low: float, high: float) -> Mask:
    return (values >= low) & (values <= high)


def _well_formed(rows: Rows) -> Mask:
    replied = rows["replied"].view(np.uint8)
    answered = (replied == 1) & _within(rows["t_reply_s"] - rows["t_s"], 0, _LONGEST_RUN_S)
    answered &= _within(rows["mode"], 0, 31) & _within(rows["fault"], 0, 127)
    answered &= ~(rows["voltage_v"] < 1) & ~(rows["voltage_v"] > 200) & ~(np.abs(rows["temperature_c"]) > 500)
    silent = (replied == 0) & np.isnan(rows["t_reply_s"])
    silent &= (rows["mode"] == -1) & (rows["fault"] == -1) & (rows["board_ms"] == -1)
    for name in _MEASURED:  # A board may reply with NaN or infinity, and that is evidence.
        answered &= ~np.isfinite(rows[name]) | (np.abs(rows[name]) < _LARGEST_VALUE)
        silent &= np.isnan(rows[name])
    off_tape = (rows["segment"] == NOT_FROM_TAPE) & (rows["tape_row"] == NOT_FROM_TAPE)
    moving = (rows["cmd_mode"] == modes.POSITION) & (off_tape | (rows["tape_row"] >= 0))
    bare = np.isin(rows["cmd_mode"], (modes.STOPPED, BARE_QUERY)) & off_tape
    for name in _COMMANDED:
        moving &= (np.abs(rows[name]) < _LARGEST_VALUE) | (np.isnan(rows[name]) & (name == "cmd_position_rev"))
        bare &= np.isnan(rows[name])
    timed = _within(rows["t_s"], 0, _LONGEST_RUN_S) & _within(rows["wall"], 1, _LATEST_WALL)
    formed: Mask = timed & (answered | silent) & (moving | bare)
    return formed


def _fit_the_tape(rows: Rows, files: RunFiles, record: Record) -> Mask:
    starts = [segment["first_tape_row"] for segment in record["segments"]]
    row = np.clip(rows["tape_row"], 0, record["tape"]["rows"] - 1)
    fits = (row == rows["tape_row"]) & (np.searchsorted(starts, row, "right") - 1 == rows["segment"])
    for name, taped in (board_tape(files, record) or {}).items():
        anchor_rev = rows["anchor_rev"] if name == "cmd_position_rev" else 0.0
        off = np.abs(rows[name] - (taped[row] + anchor_rev))
        close = off <= _FLOAT32 * (np.abs(taped[row]) + np.abs(rows[name]))
        fits &= close | (np.isnan(rows[name]) & np.isnan(taped[row]))
    fitting: Mask = fits | (rows["tape_row"] < 0)
    return fitting


def _on_the_runs_clock(rows: Rows, record: Record) -> Mask:
    """`wall` less `t_s` is the run's start. It differs in another run's rows, and for good once the clock is set."""
    start_wall = rows["wall"] - rows["t_s"]
    if "started" in record:
        started_wall = datetime.datetime.fromisoformat(record["started"]).timestamp()
        candidates = start_wall[_within(start_wall - started_wall, -_CLOCK_STEP_S, _STARTS_WITHIN_S)]
    else:
        candidates = start_wall
    if not len(candidates):
        return np.zeros(len(rows), np.bool_)
    first = np.sort(candidates[:3])
    ours: Mask = np.abs(start_wall - first[len(first) // 2]) < _CLOCK_STEP_S
    after = np.flatnonzero(ours)[-1] + 1
    if len(rows) - after > 1 and _within(rows["t_s"][after] - rows["t_s"][after - 1], 0, _CLOCK_STEP_S):
        steady = np.abs(np.diff(start_wall[after:])) < _CLOCK_STEP_S
        ours[after:] = np.append(steady, False) | np.append(False, steady)
    return ours


def _drop_clipped_times(rows: Rows, sound: Mask) -> None:
    """Damage that ends just inside a row changes only the last digits of its `t_s`."""
    start_wall = rows["wall"] - rows["t_s"]
    for index in np.flatnonzero(sound[1:] & ~sound[:-1]) + 1:
        near = slice(max(0, index - _NEIGHBOURS), index + _NEIGHBOURS)
        usual_wall = np.median(start_wall[near][sound[near]])
        jitter_s = np.median(np.abs(start_wall[near][sound[near]] - usual_wall))
        sound[index] = abs(start_wall[index] - usual_wall) <= 10 * jitter_s + _WALL_RESOLUTION_S


def _in_order(rows: Rows) -> Mask:
    """The longest series whose times rise, which leaves out a block that is there twice."""
    if (np.diff(rows["t_s"]) > 0).all():
        return np.ones(len(rows), np.bool_)
    ends: list[tuple[float, bool]] = []
    lengths = []
    for key in zip(rows["t_s"].tolist(), (rows["cmd_mode"] == modes.STOPPED).tolist(), strict=True):
        lengths.append(place := bisect.bisect_left(ends, key))
        ends[place : place + 1] = [key]
    chosen, wanted = np.zeros(len(rows), np.bool_), len(ends) - 1
    for index in reversed(range(len(rows))):
        if lengths[index] == wanted:
            chosen[index], wanted = True, wanted - 1
    return chosen


def _spikes(rows: Rows, record: Record) -> Mask:
    """A position far from both its neighbours', after which the guards let the run go on."""
    station = record["station"]
    step_rad = np.diff(rows["position_rev"]) * Conversion(station["frame"]["output_per_board"]).rad_per_rev
    far = np.abs(step_rad) > _SPIKE_RAD + 2 * station["limits"]["max_speed_rad_s"] * np.diff(rows["t_s"])
    spikes = np.zeros(len(rows), np.bool_)
    spikes[1:-1] = far[:-1] & far[1:] & (rows["cmd_mode"][2:] == modes.POSITION)
    return spikes
