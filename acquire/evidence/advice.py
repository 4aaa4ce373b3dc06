"""What to make of an abort or a verdict: its likely causes, and the station key that decides it."""

from acquire.evidence.record import Record, ended_by_another

_LINK = "a loose or unterminated CAN cable, a board that lost power, or an adapter behind a hub"
_BY_REASON = {
    "stall": (
        "something is in the way; friction or the load is more than the cap; the gains are too soft",
        "limits.breakaway_nm, cap_nm and following_error_rad decide it",
    ),
    "oscillation": (
        "a kd too high for so light a load, which buzzes; a kp too high for its kd, which shakes; a loose coupling",
        "Halve gains.kd_nm_s_rad if it buzzed, or gains.kp_nm_rad if it shook",
    ),
    "overspeed": (
        "a push or a falling load; a shaft that stuck and then slipped; unstable gains; a wrong frame.output_per_board",
        "limits.max_speed_rad_s decides it",
    ),
    "travel": (
        "a push; a load that the cap cannot hold; an overshoot under too little damping; a wrong limits.side",
        "limits.amplitude_rad, travel_margin_rad, side, clearance_rad and window_rad decide it",
    ),
    "temperature": (
        "a long or heavy run; poor cooling; gains that chatter",
        "limits.max_temperature_c and max_motor_temperature_c decide it",
    ),
    "no_contact": (
        "the stop is further away, or on the other side; the creep's cap is under the friction",
        "stop.within_rad and creep_cap_nm, and limits.side, decide it",
    ),
    "not_still": ("a load that swings for longer than was allowed", "The kind's options decide it, and no station key"),
    "fault": ("what the fault's name says", "The board decides it, and no station key"),
    "watchdog": (f"a host that froze; {_LINK}", "No station key decides it"),
    "mode": ("another program on the bus, or acquire stop", "No station key decides it"),
    "reboot": (
        "a supply that sagged or a loose power cable",
        "No station key decides it; a lower limits.cap_nm draws less",
    ),
    "bad_reply": ("a failing encoder or sensor, or firmware that lacks a register", "No station key decides it"),
    "link": (_LINK, "No station key decides it"),
    "host_stall": ("a busy or suspended host, or a loop without real-time priority", "No station key decides it"),
    "storage": ("a full, slow or unplugged disk", "No station key decides it; a lower rate_hz writes less"),
    "camera": ("a camera that was unplugged, or shares a USB 2 port", "No station key decides it"),
}
_BY_FAULT = {
    33: "a supply that sags under load, or a shorted phase. A lower limits.cap_nm draws less",
    34: "braking into a supply that cannot absorb it. A lower limits.max_speed_rad_s returns less",
    49: "a shaft that lags by more than servo.fault_position_error. A stiffer gains.kp_nm_rad lags less",
    50: "a shaft that lags by more than servo.fault_velocity_error. A slower plan lags less",
}
_BY_VERDICT = {
    "did-not-move": (
        "gains too soft for the friction; a cap under it; a shaft that is held",
        "gains.kp_nm_rad and limits.cap_nm decide it, and the tune command finds the gains",
    ),
    "setpoint-not-followed": (
        "a plan faster than the supply's voltage allows; the board's slip limit or bounds",
        "A lower limits.max_speed_rad_s or amplitude_rad asks for less",
    ),
    "too-many-gaps": ("a lossy or slow link, or a busy host", "A lower rate_hz leaves time to ask again"),
    "mostly-at-limiter": (
        "a cap near the friction or the load; gains so stiff that noise reaches it; a hot board",
        "limits.cap_nm and the gains decide it",
    ),
}


def advice(record: Record, verdict_name: str) -> str:
    """Empty where the verdict's own figure says all that there is to say."""
    if record.get("type") != "run" or ended_by_another(record):
        return ""
    abort = record["abort"] if verdict_name in ("aborted", "watchdog-latched", "hard-fault") else None
    if abort and abort["reason"] == "fault" and record.get("fault_at_stop") in _BY_FAULT:
        return f"Likely cause: {_BY_FAULT[record['fault_at_stop']]}."
    found = _BY_REASON.get(abort["reason"]) if abort else _BY_VERDICT.get(verdict_name)
    return "Likely causes: {}. {}.".format(*found) if found else ""
