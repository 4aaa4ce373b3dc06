"""The one function that judges whether a run's data is any good."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from acquire.evidence.record import IMPORTED, Record, ended_by_another

USABLE = "usable"
VerdictName = Literal[
    "usable",
    "superseded",
    "aborted",
    "watchdog-latched",
    "hard-fault",
    "setpoint-not-followed",
    "did-not-move",
    "too-many-gaps",
    "mostly-at-limiter",
    "damaged",
    "unfinished",
    "skipped",
]

_LEAST_TRAVEL_SHARE = 0.1
_MOST_STOOD_SHARE = 0.5
_MOST_SETPOINT_SHARE = 0.02
_SETPOINT_NOISE_RAD = 0.001
_MOST_SETPOINT_SPEED_SHARE = 0.1
_MOST_GAP_SHARE = 0.05
_MOST_LIMITED_SHARE = 0.5


class Verdict(NamedTuple):
    name: str
    figure: str  # What decided it.


def judge(record: Record, damage: Sequence[str] = (), changed: str = "") -> Verdict:
    """`damage` is what is wrong with the files. `changed` is what the station's newest evidence no longer has."""
    verdict = Verdict("damaged", damage[0]) if damage else _judge_record(record)
    return Verdict("superseded", changed) if changed and verdict.name == USABLE else verdict


def _judge_record(record: Record) -> Verdict:
    if record["type"] == IMPORTED:
        return Verdict(USABLE, f"{record['rows']} rows from {record['source']['file']}")
    if record["status"] == "skipped":
        return Verdict("skipped", "it never moved")
    if not record["npz_sha256"]:
        return Verdict("unfinished", "it is under way, or needs acquire recover")
    if abort := record["abort"]:
        name = {"watchdog": "watchdog-latched", "fault": "hard-fault"}.get(abort["reason"], "aborted")
        name = "aborted" if ended_by_another(record) else name
        unconfirmed = "STOP was not confirmed; " if record.get("stop_confirmed") is False else ""
        return Verdict(name, f"{unconfirmed}{abort['reason']} at {abort['t_s']:.2f} s: {abort['detail']}")
    if record["type"] == "recording":
        return _judge_recording(record["timing"], record["stream"]["fps"])
    if not record["stop_confirmed"]:
        return Verdict("aborted", "STOP was not confirmed")
    return _judge_figures(record["timing"], {name: value or 0.0 for name, value in record["tracking"].items()})


def _judge_recording(timing: Record, fps: float) -> Verdict:
    if untimed := timing.get("untimed_frames"):
        return Verdict("too-many-gaps", f"{untimed} frames have lost their times")
    bad, due = timing["dropped_frames"] + timing["doubtful_stamps"], timing["frames"] + timing["dropped_frames"]
    figure = f"{bad} of {due} frames were dropped or have a doubtful time"
    if bad > _MOST_GAP_SHARE * due or not due:
        return Verdict("too-many-gaps", figure)
    if timing["duration_s"] * fps > (1 + 2 * _MOST_GAP_SHARE) * due:
        return Verdict(
            "too-many-gaps", f"it ran at {timing['achieved_rate_hz']:.1f} of {fps} frames a second: add light"
        )
    return Verdict(USABLE, figure)


def _judge_figures(timing: Record, tracking: Record) -> Verdict:
    commanded_rad, measured_rad = tracking["commanded_travel_rad"], tracking["measured_travel_rad"]
    off_rad, off_rad_s = tracking["setpoint_off_rms_rad"], tracking["setpoint_off_rms_rad_s"]
    unsampled = timing.get("ticks_unsampled", timing["ticks_missed"] + timing["replies_missed"])
    gap_share = unsampled / max(1, timing["ticks"])
    if measured_rad < _LEAST_TRAVEL_SHARE * commanded_rad:
        return Verdict("did-not-move", f"{measured_rad * 1e3:.1f} of {commanded_rad * 1e3:.1f} mrad commanded")
    if (stood_rad := tracking["stood_through_rad"]) > _MOST_STOOD_SHARE * commanded_rad:
        figure = f"it stood through {stood_rad * 1e3:.1f} of {commanded_rad * 1e3:.1f} mrad commanded"
        return Verdict("did-not-move", figure)
    # The shaft may lag as it likes. It is the board's own setpoint that must be the tape's.
    if off_rad > _SETPOINT_NOISE_RAD + _MOST_SETPOINT_SHARE * commanded_rad:
        return Verdict("setpoint-not-followed", f"the board's setpoint is {off_rad * 1e3:.1f} mrad RMS off the tape")
    if off_rad_s > _SETPOINT_NOISE_RAD + _MOST_SETPOINT_SPEED_SHARE * tracking["commanded_rms_rad_s"]:
        return Verdict("setpoint-not-followed", f"the board's setpoint is {off_rad_s:.3f} rad/s RMS off the tape")
    if gap_share > _MOST_GAP_SHARE:
        return Verdict("too-many-gaps", f"{gap_share:.1%} of ticks have no sample")
    if tracking["limited_share"] > _MOST_LIMITED_SHARE:
        return Verdict("mostly-at-limiter", f"{tracking['limited_share']:.0%} of samples were limited")
    return Verdict(USABLE, f"tracking error {tracking['error_rms_rad'] * 1e3:.1f} mrad RMS")
