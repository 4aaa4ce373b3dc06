"""Working out from a run's rows and tape what its JSON would have said, had it been the last one written."""

import datetime
import math

import numpy as np

from acquire.evidence.files import RunFiles
from acquire.evidence.integrity import mismatch
from acquire.evidence.record import Record
from acquire.evidence.rows import Rows
from acquire.plan.station import Conversion
from acquire.plan.tape import COLUMNS, Floats
from acquire.protocol import modes


def _tape_columns(files: RunFiles, record: Record) -> dict[str, Floats] | None:
    if mismatch(files.tape, record["tape"]["sha256"]):
        return None
    table = np.loadtxt(files.tape, delimiter=",", skiprows=1, usecols=range(1, 1 + len(COLUMNS)), ndmin=2)
    return dict(zip(COLUMNS, table.T, strict=True))


def board_tape(files: RunFiles, record: Record) -> dict[str, Floats] | None:
    """What each row of the tape commands, with positions relative to their anchor. None if the tape is damaged."""
    if not (tape := _tape_columns(files, record)):
        return None
    conversion = Conversion(record["station"]["frame"]["output_per_board"])
    commands = {
        "cmd_position_rev": tape["position_rad"] / conversion.rad_per_rev,
        "cmd_velocity_rev_s": tape["velocity_rad_s"] / conversion.rad_per_rev,
        "cmd_feedforward_nm": tape["feedforward_nm"] / conversion.output_nm_per_board_nm,
        "cmd_max_torque_nm": tape["cap_nm"] / conversion.output_nm_per_board_nm,
    }
    for name in ("kp_scale", "kd_scale"):
        if scale := record.get("gains", {}).get(name):
            commands[f"cmd_{name}"] = tape[name] * scale
    return commands


def fill_in_anchors(rows: Rows, files: RunFiles, record: Record) -> None:
    """For rows from an npz, which has no anchors. One is what was commanded, less what the tape asked for."""
    tape = board_tape(files, record)
    for index, segment in enumerate(record["segments"]):
        played = np.flatnonzero(rows["segment"] == index)
        anchor_rev = segment["anchor_rev"]
        if anchor_rev is None and segment["anchor"] == "origin":
            anchor_rev = record["origin_rev"]
        if anchor_rev is None and len(played):
            taped_rev = tape["cmd_position_rev"][rows["tape_row"][played]] if tape else np.array([np.nan])
            nearest = np.nan_to_num(np.abs(taped_rev), nan=np.inf).argmin()  # It has the least rounding.
            anchor_rev = rows["cmd_position_rev"][played[nearest]] - taped_rev[nearest]
        rows["anchor_rev"][played] = anchor_rev


def start_facts(rows: Rows, files: RunFiles, record: Record) -> Record:
    """For a JSON from before the start. The board stays unknown, and so do gains that the station left to it."""
    from_origin = [index for index, segment in enumerate(record["segments"]) if segment["anchor"] == "origin"]
    origins_rev = np.concatenate([rows["anchor_rev"][np.isin(rows["segment"], from_origin)], rows["position_rev"], [0]])
    started = datetime.datetime.fromtimestamp(rows["wall"][0] - rows["t_s"][0]).astimezone()
    tape, gains = _tape_columns(files, record), record["station"]["gains"] or {}
    # Until the tape begins, its first row is what is sent.
    sent = rows[(rows["cmd_mode"] == modes.POSITION) & ((rows["tape_row"] >= 0) | (rows["tape_row"].max() < 0))]

    def scale(name: str) -> float:
        taped = tape[name][np.maximum(sent["tape_row"], 0)] if tape else np.zeros(0)
        return float(sent[f"cmd_{name}"][taped.argmax()] / taped.max()) if taped.any() else math.nan

    return {
        "started": started.isoformat(timespec="milliseconds"),
        "origin_rev": float(origins_rev[np.isfinite(origins_rev)][0]),
        "gains": {name: gains.get(name) for name in ("kp_nm_rad", "kd_nm_s_rad")}
        | {name: scale(name) for name in ("kp_scale", "kd_scale")},
    }
