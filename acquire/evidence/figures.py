"""The few numbers that sum a run up. They are stored in its JSON, and verdicts are made from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.record import Record
from acquire.evidence.rows import Rows
from acquire.plan.station import Conversion
from acquire.plan.stillness import STILL_WITHIN_RAD, Stillness, still_band_rad
from acquire.protocol import firmware, modes
from acquire.protocol.encoder import encoder_facts

Columns = Rows | Mapping[str, NDArray[Any]]

_MOST_LOOKS = 100_000
_RELEASED_UNDER_NM = 0.001


def _rms(values: NDArray[Any]) -> float | None:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64)))) if len(values) else None


def _percentile(values: NDArray[Any], percent: float) -> float | None:
    return float(np.percentile(values, percent)) if len(values) else None


def timing_figures(rows: Columns, rate_hz: float) -> Record:
    """Over the rows before STOP, which keep to the tick."""
    stops = np.flatnonzero(rows["cmd_mode"] == modes.STOPPED)
    ticking = slice(0, stops[0] if len(stops) else None)
    t_s, replied = rows["t_s"][ticking], rows["replied"][ticking]
    # A query that follows a lost reply is a retry, and no tick.
    ticks_s = t_s[np.append(True, replied[:-1])[: len(t_s)]]
    duration_s = float(t_s[-1] - t_s[0]) if len(t_s) else 0.0
    ticks = round(duration_s * rate_hz) + 1 if len(t_s) else 0
    period_error_s = np.abs(np.diff(ticks_s) - 1.0 / rate_hz)
    round_trip_s = (rows["t_reply_s"][ticking] - t_s)[replied]
    return {
        "duration_s": duration_s,
        "achieved_rate_hz": (len(ticks_s) - 1) / duration_s if duration_s else None,
        "ticks": ticks,
        "ticks_missed": max(0, ticks - len(ticks_s)),
        "ticks_unsampled": max(0, ticks - len(np.unique(np.round(t_s[replied] * rate_hz)))),
        "replies_missed": int(np.count_nonzero(~replied)),
        "longest_gap_s": _percentile(np.diff(t_s[replied]), 100),
        "period_error_median_s": _percentile(period_error_s, 50),
        "period_error_p99_s": _percentile(period_error_s, 99),
        "round_trip_median_s": _percentile(round_trip_s, 50),
        "round_trip_p99_s": _percentile(round_trip_s, 99),
    }


def limiter_codes(rows: Columns) -> NDArray[Any]:
    """A released shaft has a cap of next to nothing. That the torque meets it is the plan, and no limiting."""
    commanded = np.where(rows["cmd_mode"] == modes.POSITION, np.arange(len(rows["cmd_mode"])), 0)
    in_force = np.append(0, np.maximum.accumulate(commanded))[:-1]  # A reply predates its own command.
    released = (rows["cmd_max_torque_nm"][in_force] < _RELEASED_UNDER_NM) & (rows["cmd_kp_scale"][in_force] == 0)
    codes = rows["fault"]
    limited: NDArray[Any] = codes[(codes >= modes.FIRST_LIMITER) & ~(released & (codes == modes.TORQUE_CAP_LIMITER))]
    return limited


def limiter_counts(rows: Columns) -> dict[str, int]:
    codes, counts = np.unique(limiter_codes(rows), return_counts=True)
    return {str(code): int(count) for code, count in zip(codes, counts, strict=True)}


def _settings(record: Record) -> Record:
    """A run that was recovered from its plan has no board."""
    return dict(record.get("board", {}).get("settings", {}))


def limited_rows(rows: Columns, record: Record) -> NDArray[np.bool_]:
    """Firmware before 0x010c limits silently, and its torque is noisy. So what the loop asks for is looked at too."""
    kp_nm_rev, kd_nm_s_rev = (_settings(record).get(f"servo.pid_position.{gain}", np.nan) for gain in ("kp", "kd"))
    asked_nm = (
        kp_nm_rev * rows["cmd_kp_scale"] * (rows["control_position_rev"] - rows["position_rev"])
        + kd_nm_s_rev * rows["cmd_kd_scale"] * (rows["control_velocity_rev_s"] - rows["velocity_rev_s"])
        + rows["cmd_feedforward_nm"]
    )
    at_cap = np.abs(asked_nm) >= rows["cmd_max_torque_nm"]
    limited: NDArray[np.bool_] = (at_cap | (rows["fault"] >= modes.FIRST_LIMITER)) & (rows["cmd_kp_scale"] > 0)
    return limited


def following_rows(rows: Columns, record: Record) -> NDArray[np.bool_]:
    """The rows in which the shaft was meant to follow the tape: not released, and not seeking a stop."""
    seeking = [index for index, segment in enumerate(record["segments"]) if segment["until"] == "contact"]
    following: NDArray[np.bool_] = (
        (rows["tape_row"] >= 0) & rows["replied"] & (rows["cmd_kp_scale"] > 0) & ~np.isin(rows["segment"], seeking)
    )
    following &= np.isfinite(rows["position_rev"]) & np.isfinite(setpoint_rev(rows))
    return following


def setpoint_rev(rows: Columns) -> NDArray[Any]:
    """The commanded position; in velocity mode, where there is none, the board's control position."""
    commanded = rows["cmd_position_rev"]
    moving = rows["cmd_mode"] == modes.POSITION
    return np.where(np.isnan(commanded) & moving, rows["control_position_rev"], commanded)


def tracking_figures(rows: Columns, record: Record) -> Record:
    """At the joint output."""
    rad_per_rev = Conversion(record["station"]["frame"]["output_per_board"]).rad_per_rev
    step_rad = encoder_facts(_settings(record), firmware.NEWEST).step_rev * rad_per_rev
    following = following_rows(rows, record)
    setpoint_rad = setpoint_rev(rows)[following] * rad_per_rev
    position_rad = rows["position_rev"][following] * rad_per_rev
    error_rad = setpoint_rad - position_rad
    limited = limited_rows(rows, record)[following]
    played = following | ((rows["tape_row"] >= 0) & np.isfinite(rows["position_rev"]))
    return {
        "error_rms_rad": _rms(error_rad),
        "error_max_rad": _percentile(np.abs(error_rad), 100),
        "commanded_travel_rad": float(np.ptp(setpoint_rad)) if following.any() else None,
        "measured_travel_rad": float(np.ptp(rows["position_rev"][played])) * rad_per_rev if played.any() else None,
        "stood_through_rad": _stood_through_rad(setpoint_rad, position_rad, still_band_rad(step_rad)),
        "limited_share": float(limited.mean()) if following.any() else None,
        **_setpoint_figures(rows, following, rad_per_rev),
    }


def _stood_through_rad(setpoint_rad: NDArray[Any], position_rad: NDArray[Any], band_rad: float) -> float | None:
    """The most that the setpoint travelled while the shaft stood."""
    if not len(setpoint_rad):
        return None
    every = max(1, len(setpoint_rad) // _MOST_LOOKS)
    # A move that is itself hardly wider than the band is judged more finely, as far as the encoder allows.
    stillness = Stillness(min(band_rad, 0.05 * float(np.ptp(setpoint_rad)) + band_rad - STILL_WITHIN_RAD))
    low_rad = high_rad = most_rad = 0.0
    for wanted_rad, at_rad in zip(setpoint_rad[::every].tolist(), position_rad[::every].tolist(), strict=True):
        if stillness.has_moved(at_rad, 0.0):
            low_rad = high_rad = wanted_rad
        low_rad, high_rad = min(low_rad, wanted_rad), max(high_rad, wanted_rad)
        most_rad = max(most_rad, high_rad - low_rad)
    return max(0.0, most_rad - 2 * (band_rad - STILL_WITHIN_RAD))  # Within a coarse encoder's band, it may have moved.


def _setpoint_figures(rows: Columns, following: NDArray[np.bool_], rad_per_rev: float) -> Record:
    """How far the board's own setpoint was from the command before it: reshaping, which no gain explains."""
    pairs = following[1:] & following[:-1]
    velocity_rev_s = rows["cmd_velocity_rev_s"][:-1][pairs]
    since_s = np.diff(rows["t_s"])[pairs].astype(np.float32)
    expected_rev = rows["cmd_position_rev"][:-1][pairs] + velocity_rev_s * since_s
    off_rev = np.abs(rows["control_position_rev"][1:][pairs] - expected_rev)
    # A frame reaches the board at some moment of its round trip. That much is not the board's doing.
    round_trip_s = (rows["t_reply_s"] - rows["t_s"]).astype(np.float32)
    off_rev -= np.abs(velocity_rev_s) * (round_trip_s[1:] + round_trip_s[:-1])[pairs]
    off_rev_s = rows["control_velocity_rev_s"][1:][pairs] - velocity_rev_s
    return {
        "setpoint_off_rms_rad": _rms(np.maximum(off_rev[np.isfinite(off_rev)], 0.0) * rad_per_rev),
        "setpoint_off_rms_rad_s": _rms(off_rev_s[np.isfinite(off_rev_s)] * rad_per_rev),
        "commanded_rms_rad_s": _rms(velocity_rev_s * rad_per_rev),
    }
