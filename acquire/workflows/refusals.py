"""Why `tune` gives up, and what would help. It never raises a limit itself."""

from acquire.errors import Finding, Refused
from acquire.evidence.verdict import Verdict
from acquire.plan.advice import rounded_up
from acquire.plan.station import Gains
from acquire.workflows.gains import LEAST_CAUTION
from acquire.workflows.load import FeltLoad

_CAP_HEADROOM = 1.4


def no_speed() -> Refused:
    message = "The encoder's pll_filter_hz is 0, so the board knows no speed, and no kd can damp the shaft."
    return Refused(Finding("cannot_tune", message, "Calibrate the board again with moteus_tool."))


def too_coarse(step_rad: float, needed_rad: dict[str, float]) -> Refused:
    message = f"The encoder counts in steps of {step_rad * 1000:.0f} mrad, too coarse for a small probe."
    keys = " and ".join(f"limits.{key} to {rounded_up(value):g}" for key, value in needed_rad.items())
    remedy = f"If the mechanics allow it, raise {keys}. Or else fit a finer encoder."
    return Refused(Finding("coarse_encoder", message, remedy))


def never_moved(pull_nm: float, cap_nm: float) -> Refused:
    message = (
        f"The shaft stood under a pull of {pull_nm:.3g} N·m, and limits.cap_nm is {cap_nm:g}. "
        "It is blocked, or its friction and load are over the cap, by how much no probe can tell."
    )
    remedy = f"Check that it is free. If the mechanics allow it, try cap_nm = {2 * cap_nm:.3g}."
    return Refused(Finding("cap_too_low", message, remedy))


def never_followed(lag_rad: float, reach_rad: float) -> Refused:
    message = f"The stiffest probe left the shaft {lag_rad:.3g} rad off a slide of {reach_rad:.3g}, within the cap."
    return Refused(Finding("cannot_tune", message, "Look for play, a loose encoder, or what else moves the shaft."))


def cap_too_low(needed_nm: float, cap_nm: float, purpose: str) -> Refused:
    message = f"The shaft needs {needed_nm:.3g} N·m or more {purpose}, and limits.cap_nm is {cap_nm:g}."
    enough_nm = rounded_up(_CAP_HEADROOM * needed_nm)
    remedy = f"If the mechanics allow it, set cap_nm = {enough_nm:g}; or lessen the load or the travel."
    return Refused(Finding("cap_too_low", message, remedy))


def cannot_hold(load: FeltLoad, amplitude_rad: float, cap_nm: float) -> Refused:
    kind = "that topples" if load.at(amplitude_rad) < 0.0 else "that it raises"
    return cap_too_low(load.needs_nm(amplitude_rad), cap_nm, f"over {amplitude_rad:g} rad, to be sure of a load {kind}")


def no_inertia(step_rad: float) -> Refused:
    message = (
        f"The probes did not show the inertia: the encoder's steps of {step_rad * 1000:.3g} mrad, or "
        "uneven friction, hid the shaft's answer. No gains can be called stable without it."
    )
    return Refused(Finding("cannot_tune", message, "Allow more travel, or set [gains] by hand."))


def cannot_track(gains: Gains, outcome: str, step_rad: float, filter_rad_s: float) -> Refused:
    message = (
        f"With kp {gains.kp_nm_rad:g} and kd {gains.kd_nm_s_rad:g}, {outcome}. Stiffer gains would buzz or come "
        f"within {LEAST_CAUTION.margin:g}× of instability, on an encoder with steps of {step_rad * 1000:.3g} mrad "
        f"and a filter of {filter_rad_s:.0f} rad/s."
    )
    remedy = "Allow more travel, fit a finer encoder or a quicker filter, or add inertia."
    return Refused(Finding("cannot_track", message, remedy))


def unusable_trial(verdict: Verdict) -> Refused:
    message = f"The trial tape came out {verdict.name}: {verdict.figure}."
    return Refused(Finding("cannot_tune", message, "Mend that, as the trial's own advice says, and tune again."))
