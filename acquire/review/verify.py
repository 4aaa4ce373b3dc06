"""What hashes cannot show: that the commands logged are the tape's, within limits, in files that belong together."""

import contextlib
import zipfile
from collections.abc import Iterator

import numpy as np

from acquire.errors import BadInput
from acquire.evidence.record import partners_of, read_record
from acquire.evidence.run import Run, conversion_of
from acquire.evidence.version1 import ORIGINAL_COLUMNS
from acquire.plan.command_lines import recover_command
from acquire.plan.options import Common
from acquire.plan.station_file import stored_station
from acquire.plan.tape import HALF_A_DIGIT, Floats, Tape, build_tape
from acquire.plan.tape_text import parse_tape
from acquire.protocol import modes
from acquire.review.ledger import Entry
from acquire.safety.limits import envelope_rad
from acquire.safety.tape_checks import MAX_GAIN_SCALE

_FLOAT32 = 1e-6  # Several roundings' worth, relative.


def audit(entry: Entry) -> list[str]:
    """For an entry whose hashes match. A sentence for each problem."""
    if not entry.has_data or entry.is_imported:
        return []
    files, record = entry.files, entry.record
    try:
        if not entry.is_run:
            count = record["timing"]["frames"] + record["timing"].get("untimed_frames", 0)
            with np.load(files.npz) as npz:
                whole = len(npz["wall"]) == count
            return [] if whole else [f"{files.npz} does not have the {count} frames that its JSON counts."]
        run = entry.load()
        plan = parse_tape(files.tape.read_text(), files.tape)
        tape = build_tape(plan.runs[""], Common(rate_hz=plan.rate_hz or 0, cap_nm=0.0))
        if any(len(run.raw.get(name, ())) != record["rows"] for name in (*ORIGINAL_COLUMNS, *run.raw)):
            return [f"{files.npz} does not have the {record['rows']} rows of each column that its JSON counts."]
        spans = [(span.label, span.start, span.stop - span.start) for span in tape.spans]
        if spans != [(each["label"], each["first_tape_row"], each["tape_rows"]) for each in record["segments"]]:
            return [f"{files.tape} does not have the segments that its JSON lists."]
        return [f"{files.npz}: {problem}." for problem in (*_off_the_tape(run, tape), *_over_the_limits(run, tape))]
    except BadInput as error:
        return [str(error)]
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        return [f"{files.npz} or its tape cannot be read: {error}. Restore them from a copy."]


def _gains(run: Run) -> dict[str, float]:
    """NaN for those that the JSON has as null."""
    return {name: np.nan if value is None else value for name, value in run.record["gains"].items()}


def _unknown_gains(run: Run) -> tuple[str, ...]:
    """The checks that cannot be made on a run that was recovered without its board's gains."""
    known = np.isfinite(list(_gains(run).values())).all()
    return () if known else ("kp scale", "kd scale", "stiffness", "damping")


def _off_the_tape(run: Run, tape: Tape) -> Iterator[str]:
    on_tape = np.flatnonzero(run.raw["tape_row"] >= 0)
    rows, segments = run.raw["tape_row"][on_tape], run.raw["segment"][on_tape]
    if (np.diff(rows) < 0).any() or (rows >= len(tape)).any():
        yield "its rows do not go through the tape in order"
        return
    if (np.searchsorted([span.stop for span in tape.spans], rows, side="right") != segments).any():
        yield "its segment numbers are not the tape's"
        return
    gains = _gains(run)
    anchors_rev = np.array([segment["anchor_rev"] for segment in run.record["segments"]], np.float64)
    anchors_rad = anchors_rev[segments] * conversion_of(run.record).rad_per_rev
    for name, logged, taped, offset in (
        ("position", run.cmd_position_rad, tape.position_rad, anchors_rad),
        ("velocity", run.cmd_velocity_rad_s, tape.velocity_rad_s, 0.0),
        ("feedforward", run.cmd_feedforward_nm, tape.feedforward_nm, 0.0),
        ("kp scale", run.cmd_kp_nm_rad / gains["kp_nm_rad"], tape.kp_scale, 0.0),
        ("kd scale", run.cmd_kd_nm_s_rad / gains["kd_nm_s_rad"], tape.kd_scale, 0.0),
        ("torque cap", run.cmd_max_torque_nm, tape.cap_nm, 0.0),
    ):
        if name in _unknown_gains(run):
            continue
        same = np.isclose(logged[on_tape], taped[rows] + offset, _FLOAT32, _FLOAT32 * np.abs(offset), equal_nan=True)
        if not same.all():
            yield f"the {name} commanded in row {on_tape[same.argmin()]} is not the tape's"


def _over_the_limits(run: Run, tape: Tape) -> Iterator[str]:
    """Every motion frame, the easing between segments too."""
    station, gains = stored_station(run.record["station"], run.path), _gains(run)
    moving = np.flatnonzero(run.raw["cmd_mode"] == modes.POSITION)
    low_rad, high_rad = envelope_rad(station, tape)
    from_middle_rad = np.nan_to_num(run.cmd_position_rad - run.origin_rad - (low_rad + high_rad) / 2)
    limits: dict[str, tuple[Floats, float]] = {
        "torque cap": (run.cmd_max_torque_nm, station.limits.cap_nm + HALF_A_DIGIT),
        "feedforward": (run.cmd_feedforward_nm, station.limits.cap_nm + HALF_A_DIGIT),
        "speed": (run.cmd_velocity_rad_s, station.limits.max_speed_rad_s),
        "position": (from_middle_rad, (high_rad - low_rad) / 2 + _FLOAT32 * abs(run.origin_rad)),
        "stiffness": (run.cmd_kp_nm_rad, MAX_GAIN_SCALE * gains["kp_nm_rad"]),
        "damping": (run.cmd_kd_nm_s_rad, MAX_GAIN_SCALE * gains["kd_nm_s_rad"]),
    }
    for name, (values, limit) in limits.items():
        if name in _unknown_gains(run):
            continue
        within = np.abs(values[moving]) <= limit * (1 + _FLOAT32)
        if not within.all():
            yield f"the {name} commanded in row {moving[within.argmin()]} is beyond the station's limit"


def loose_ends(entry: Entry) -> list[str]:
    """What fails verification without spoiling the entry's own data."""
    files = entry.files
    if entry.verdict.name == "unfinished" and not files.journal.is_file():
        return [f"{files.json} is unfinished, and {files.journal.name} is missing. Restore that, and recover it."]
    if entry.verdict.name == "unfinished":
        return [f"{files.json} is unfinished. If no command is writing it, run: {recover_command(files.folder)}"]
    return [*_missing_members(entry), *_missing_partner(entry)]


def _missing_members(entry: Entry) -> Iterator[str]:
    for member, path in zip(partners_of(entry.record), entry.partner_paths, strict=True):
        whose = f"CAN {member['can_id']}'s part of the same run as {entry.files.json.name}"
        if not path.is_file():
            yield f"{path} is missing, and is {whose}. Restore it from a copy."
            continue
        with contextlib.suppress(BadInput):  # Its damage is reported where it is verified itself.
            found = read_record(path)
            if (found.get("group_id"), found.get("can_id")) != (entry.record["group_id"], member["can_id"]):
                yield f"{path} is not {whose}. Restore it from a copy."


def _missing_partner(entry: Entry) -> list[str]:
    """A run's recording, or a recording's run."""
    files, record = entry.files, entry.record
    partner = record.get("camera" if entry.is_run else "run")
    if not partner:
        return []
    path = files.folder / partner
    if not path.is_file():
        return [f"{path} is missing, and belongs with {files.json.name}. Restore it from a copy."]
    try:
        if read_record(path)["command_id"] != record["command_id"]:
            return [f"{path} is from another command than {files.json.name}. Restore both from a copy."]
    except BadInput as error:
        return [str(error)]
    return []
