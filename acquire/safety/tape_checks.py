"""Whether a tape keeps to its station's limits. Every kind's plan passes through here before the bus opens."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acquire.plan.options import Common, flag
from acquire.plan.station import PLANNED_SPEED_SHARE, Station
from acquire.plan.tape import AT_REST_RAD_S, COLUMNS, DECIMALS, HALF_A_DIGIT, Floats, Span, Tape, allowed_slip_rad_s
from acquire.protocol.frames import WATCHDOG_S

MAX_GAIN_SCALE = 4.0
_ROUNDING = 10.0**-DECIMALS
_AT_ORIGIN_RAD = 1e-4


def broken_option(station: Station, common: Common) -> str | None:
    """An option may narrow a station's limit, and never widen it."""
    for name in ("cap_nm", "amplitude_rad"):
        if (value := getattr(common, name) or 0.0) > (limit := getattr(station.limits, name)):
            return f"{flag(name)} {value:g} is more than station {station.can_id} allows, {limit:g}."
    return None


def broken_limit(tape: Tape, station: Station, common: Common, *, parks: bool = False) -> str | None:
    """The first thing wrong with the tape, as a sentence. Each check relies on those before it."""
    # The operator's amplitude binds every kind, whether or not it has looked at it.
    limits = replace(station.limits, amplitude_rad=common.amplitude_rad or station.limits.amplitude_rad)
    station = replace(station, limits=limits)
    for problems in (
        _numbers(tape),
        _efforts(tape, common.cap_nm),
        _speed(tape, station),
        _contact(tape, station),
        _travel(tape, station),
        _ends(tape, parks),
        _steps(tape, station),
        _feedforward(tape, station),
    ):
        for problem in problems:
            return problem
    return None


def _where(tape: Tape, row: int | np.integer) -> str:
    label = next(span.label for span in tape.spans if row < span.stop)
    return f"at {row / tape.rate_hz:.3f} s ({label})"


def _numbers(tape: Tape) -> Iterator[str]:
    for name in COLUMNS[1:]:
        finite = np.isfinite(getattr(tape, name))
        if not finite.all():
            yield f"The plan's {name} is not a finite number {_where(tape, finite.argmin())}."
    for span in tape.spans:
        position = tape.position_rad[span.rows]
        if not (np.isfinite(position).all() or np.isnan(position).all()):
            yield f"The positions of segment {span.label!r} must be all finite, or all NaN for velocity mode."


def _efforts(tape: Tape, cap_nm: float) -> Iterator[str]:
    if tape.cap_nm.min() <= 0:
        yield f"The plan's torque cap must be at least {_ROUNDING:g} N·m {_where(tape, tape.cap_nm.argmin())}."
    if tape.cap_nm.max() > cap_nm + HALF_A_DIGIT:
        yield f"The plan needs a torque cap of {tape.cap_nm.max():g} N·m; the limit is {cap_nm:g} N·m."
    excess_nm = np.abs(tape.feedforward_nm) - tape.cap_nm
    if excess_nm.max() > 0:
        row = excess_nm.argmax()
        yield (
            f"The feedforward reaches {abs(tape.feedforward_nm[row]):g} N·m {_where(tape, row)}; "
            f"the cap is {tape.cap_nm[row]:g} N·m."
        )
    if tape.kp_scale.min() < 0 or tape.kd_scale.min() <= 0:
        yield "kp_scale must not be negative, and kd_scale must be above 0: the watchdog damps with it."
    largest_scale = max(tape.kp_scale.max(), tape.kd_scale.max())
    if largest_scale > MAX_GAIN_SCALE:
        yield f"The plan multiplies the station's gains by {largest_scale:g}; the limit is {MAX_GAIN_SCALE:g}."


def _speed(tape: Tape, station: Station) -> Iterator[str]:
    speed = np.abs(tape.velocity_rad_s)
    if speed.max() > station.planned_speed_rad_s + _ROUNDING:
        yield (
            f"The plan reaches {speed.max():.4g} rad/s {_where(tape, speed.argmax())}; the limit is "
            f"{station.planned_speed_rad_s:.4g} rad/s ({PLANNED_SPEED_SHARE:.0%} of max_speed_rad_s)."
        )


def spans_at_stop(tape: Tape) -> Iterator[Span]:
    """The segments that seek the stop, and those that follow one before the tape returns to the origin."""
    touching = False
    for span in tape.spans:
        follows = span.anchor != "origin" or np.isnan(tape.position_rad[span.start])
        touching = span.until == "contact" or (touching and follows)
        if touching:
            yield span


def _contact(tape: Tape, station: Station) -> Iterator[str]:
    stop = station.stop
    for span in spans_at_stop(tape):
        inward_rad = -station.free_sign * tape.position_rad[span.rows]
        seeking = span.until == "contact"
        if stop is None:
            yield f"Segment {span.label!r} seeks contact, and the station declares no [stop]."
        elif np.isnan(inward_rad[0]):
            yield f"Segment {span.label!r} would wind up against the stop. Give it positions."
        elif seeking and not (span.required and span.anchor == "origin"):
            yield f"Segment {span.label!r} seeks contact, so it must be required and anchored at the origin."
        elif inward_rad.max() > (stop.within_rad if seeking else 0.0) + _ROUNDING:
            yield f"Segment {span.label!r} goes further toward the stop than [stop] allows."
        elif seeking and np.abs(tape.velocity_rad_s[span.rows]).max() > stop.creep_rad_s + _ROUNDING:
            yield f"Segment {span.label!r} creeps faster than stop.creep_rad_s, {stop.creep_rad_s:g} rad/s."
        elif tape.cap_nm[span.rows].max() > (allowed_nm := stop.creep_cap_nm if seeking else stop.press_nm):
            yield f"Segment {span.label!r} has a higher cap than [stop] allows there, {allowed_nm:g} N·m."


def run_on_rad(tape: Tape, station: Station) -> Floats:
    """How far from the origin, toward an obstacle, the axis would get if the host died at each tick."""
    run_on = tape.path_rad() + tape.velocity_rad_s * WATCHDOG_S
    for span in spans_at_stop(tape):
        run_on[span.rows] = 0.0
    return np.abs(run_on) if station.limits.side == "both" else -station.free_sign * run_on + 0.0


def _feedforward(tape: Tape, station: Station) -> Iterator[str]:
    slew_nm_s = np.abs(np.diff(tape.feedforward_nm, prepend=0.0, append=0.0)) * tape.rate_hz
    if slew_nm_s.max() > (allowed_nm_s := station.feedforward_slew_nm_s) + _ROUNDING * tape.rate_hz:
        where = _where(tape, min(int(slew_nm_s.argmax()), len(tape) - 1))
        yield f"The feedforward changes at {slew_nm_s.max():.3g} N·m/s {where}; the limit is {allowed_nm_s:.3g} N·m/s."
    if station.limits.side != "both":
        kp_nm_rad = tape.kp_scale * (station.gains.kp_nm_rad if station.gains else 0.0)
        room_rad = np.maximum(station.free_sign * tape.path_rad(), 0.0)
        excess_nm = -station.free_sign * tape.feedforward_nm - kp_nm_rad * room_rad
        for span in spans_at_stop(tape):
            excess_nm[span.rows] = 0.0
        if excess_nm.max() > _ROUNDING:
            where = _where(tape, excess_nm.argmax())
            yield f"The feedforward would push the shaft past the origin, toward the stop, {where}."


def _travel(tape: Tape, station: Station) -> Iterator[str]:
    limits = station.limits
    path = tape.path_rad()
    for span in spans_at_stop(tape):
        path[span.rows] = station.free_sign * np.maximum(station.free_sign * path[span.rows], 0.0)
    if limits.continuous:
        path[np.isnan(tape.position_rad)] = 0.0
    reach = np.abs(path)
    if reach.max() > limits.amplitude_rad + _AT_ORIGIN_RAD:
        yield (
            f"The plan goes {reach.max():.4g} rad from the origin {_where(tape, reach.argmax())}; "
            f"the limit is {limits.amplitude_rad:g} rad."
        )
    one_sided = limits.side != "both"
    if one_sided and (inward := -station.free_sign * path).max() > _AT_ORIGIN_RAD:
        yield (
            f"The plan goes {inward.max():.4g} rad toward the stop {_where(tape, inward.argmax())}; "
            f"this station may move to the {limits.side} side only."
        )
    toward_stop = run_on_rad(tape, station)
    if limits.clearance_rad and toward_stop.max() > limits.clearance_rad:
        yield (
            f"If the host died {_where(tape, toward_stop.argmax())}, the axis would run on to "
            f"{toward_stop.max():.3g} rad from the origin; the clearance is {limits.clearance_rad:g} rad."
        )


def _ends(tape: Tape, parks: bool) -> Iterator[str]:
    for span, row, verb in ((tape.spans[0], 0, "start"), (tape.spans[-1], -1, "end")):
        within_rad = np.inf if parks and row else _AT_ORIGIN_RAD
        at_origin = span.anchor == "origin" and abs(tape.position_rad[row]) <= within_rad
        if not at_origin or abs(tape.velocity_rad_s[row]) > AT_REST_RAD_S or span.until != "end":
            yield f"A run must {verb} at rest at the origin."
    for span in tape.spans:
        if span.until == "still" and tape.velocity_rad_s[span.rows].any():
            yield f"Segment {span.label!r} may end at any moment, so its velocity must be 0."
        if span.until == "warm" and not _can_be_left_out(tape, span):
            yield f"Segment {span.label!r} may be left out, so the next must begin just as it does, from the origin."


def _can_be_left_out(tape: Tape, span: Span) -> bool:
    around = [other for other in tape.spans if other.stop >= span.start and other.start <= span.stop]
    is_same = all(getattr(tape, name)[span.start] == getattr(tape, name)[span.stop] for name in COLUMNS)
    return is_same and all(other.anchor == "origin" and other.until in ("end", "warm") for other in around)


def _steps(tape: Tape, station: Station) -> Iterator[str]:
    velocity = tape.velocity_rad_s
    change = np.abs(np.diff(velocity, prepend=0.0))
    contacts = [span.stop for span in tape.spans if span.until == "contact"]
    change[contacts] = np.abs(velocity[contacts])  # At contact the shaft stands already.
    allowed_rad_s2 = station.accel_limit_rad_s2(tape.rate_hz)
    if change.max() > allowed_rad_s2 / tape.rate_hz + _ROUNDING:
        yield (
            f"The plan accelerates at {change.max() * tape.rate_hz:.4g} rad/s² "
            f"{_where(tape, change.argmax())}; the limit is {allowed_rad_s2:.4g} rad/s²."
        )
    slip = _slip_rad_s(tape)
    for span in _eased_into(tape):
        slip[span.start] = 0.0
        edge = velocity[span.start - (span.start not in contacts) : span.start + 1]
        if np.abs(edge).max() > AT_REST_RAD_S + change[span.start - 1]:
            yield f"The plan must be at rest where segment {span.label!r} changes the anchor."
    if slip.max() > allowed_slip_rad_s(change.max()):
        yield f"The position steps, or disagrees with the velocity, {_where(tape, slip.argmax())}."


def _slip_rad_s(tape: Tape) -> Floats:
    """How far the positions' own slope is from the velocity that is sent with them."""
    slip = np.diff(tape.position_rad, prepend=0.0) * tape.rate_hz
    slip[1:] -= (tape.velocity_rad_s[1:] + tape.velocity_rad_s[:-1]) / 2
    return np.abs(np.nan_to_num(slip, copy=False), out=slip)


def _eased_into(tape: Tape) -> Iterator[Span]:
    return (span for index, span in enumerate(tape.spans) if index and tape.needs_easing(index))
