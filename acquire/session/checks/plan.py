"""Whether a plan fits the board that is to play it, from where its shaft stands.

Bounds and limits that an owner set are the owner's. So a remedy first offers the plan or the parking
place that fits them, and a `conf` line never goes further than the plan needs.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from acquire.errors import Finding
from acquire.plan.advice import rounded_up
from acquire.plan.command_lines import CommandLines
from acquire.plan.station import Station
from acquire.plan.tape import Tape
from acquire.protocol.board import Board
from acquire.protocol.frames import WATCHDOG_S
from acquire.safety.limits import effective_gains, resolution_of
from acquire.safety.softness import least_kp_nm_rad

# Given a test of tapes, the option that makes a smaller plan pass it, as the user would type it.
Shrink = Callable[[Callable[[Sequence[Tape]], bool]], str | None]
Range = tuple[float, float]

LEAST_COUNTS = 5
MOST_NOISE_CAPS = 5.0
_FACTORY_BOUND_REV = 0.01
_FLOAT32_EXACT_REV = 256.0
_PARKING_SLACK_RAD = 0.05


def has_factory_bounds(board: Board) -> bool:
    return all(math.isclose(abs(bound), _FACTORY_BOUND_REV, rel_tol=1e-3) for bound in _bounds_rev(board))


def _bounds_rev(board: Board) -> Range:
    low_rev, high_rev = board.setting("servopos.position_min"), board.setting("servopos.position_max")
    return -math.inf if math.isnan(low_rev) else low_rev, math.inf if math.isnan(high_rev) else high_rev


def _fits(travel: Range, room: Range) -> bool:
    return room[0] <= travel[0] and travel[1] <= room[1]


def _travel_rad(tapes: Sequence[Tape], origin_rad: float, run_on_s: float = 0.0) -> Range:
    paths = [(path := tape.path_rad(), path + tape.velocity_rad_s * run_on_s) for tape in tapes]
    edges = [0.0, *(float(edge) for pair in paths for each in pair for edge in (each.min(), each.max()))]
    return origin_rad + min(edges), origin_rad + max(edges)


def plan_findings(
    station: Station, board: Board, origin_rev: float, tapes: Sequence[Tape], shrink: Shrink
) -> Iterator[Finding]:
    rad_per_rev = station.conversion.rad_per_rev
    origin_rad, window_rad = origin_rev * rad_per_rev, station.limits.window_rad or (-math.inf, math.inf)
    low_rev, high_rev = (-math.inf, math.inf) if has_factory_bounds(board) else _bounds_rev(board)
    top_rad_s = board.setting("servo.max_velocity") * rad_per_rev

    def all_fit(tapes: Sequence[Tape]) -> bool:
        return (
            _fits(_travel_rad(tapes, origin_rad), (low_rev * rad_per_rev, high_rev * rad_per_rev))
            and _fits(_travel_rad(tapes, origin_rad, WATCHDOG_S), window_rad)
            and not max(tape.peak_speed_rad_s for tape in tapes) > top_rad_s
        )

    smaller = None if all_fit(tapes) else shrink(all_fit)
    offers = [f"use {smaller}"] if smaller else []
    travel_rad, run_on_rad = _travel_rad(tapes, origin_rad), _travel_rad(tapes, origin_rad, WATCHDOG_S)
    yield from _bounds_findings(station, board, origin_rad, travel_rad, offers)
    if not _fits(run_on_rad, window_rad):
        yield Finding(
            "window",
            f"The travel with its run-on, {run_on_rad[0]:.3f} to {run_on_rad[1]:.3f} rad, leaves limits.window_rad, "
            f"{window_rad[0]:g} to {window_rad[1]:g}.",
            _either(
                [*_parking(run_on_rad, window_rad), *offers] or ["turn it toward the middle, and shorten the plan"]
            ),
        )
    if max(-run_on_rad[0], run_on_rad[1]) / rad_per_rev > _FLOAT32_EXACT_REV:
        message = "The travel lies beyond ±256 rev of the board's zero, where positions lose resolution."
        yield Finding("far_from_zero", message, "Cycle the board's power, or shorten the plan.")
    if (peak_rad_s := max(tape.peak_speed_rad_s for tape in tapes)) > top_rad_s:
        yield Finding(
            "max_velocity",
            f"The plan reaches {peak_rad_s:.3g} rad/s, and servo.max_velocity allows {top_rad_s:.3g}.",
            _either([*(offers or ["play a slower plan"]), "if the mechanics allow it, raise the setting as below"]),
            conf=(f"conf set servo.max_velocity {rounded_up(peak_rad_s / rad_per_rev):g}",),
        )
    yield from _slip_findings(station, board, tapes)
    moves_rad = [size for tape in tapes if (size := float(tape.path_rad().max() - tape.path_rad().min()))]
    too_few_counts = list(_count_findings(station, board, min(moves_rad, default=math.inf)))
    yield from too_few_counts or noise_findings(station, board, tapes)


def reach_findings(station: Station, board: Board, at_rev: float) -> Iterator[Finding]:
    """With no plan in hand: whether the board suits all the travel that the station allows from here."""
    at_rad = at_rev * station.conversion.rad_per_rev
    low_rad, high_rad = station.span_rad(station.limits.amplitude_rad)
    if math.isfinite(at_rad):
        yield from _bounds_findings(station, board, at_rad, (at_rad + low_rad, at_rad + high_rad), [])
    yield from _count_findings(station, board, station.limits.amplitude_rad)


def _either(offers: Sequence[str]) -> str:
    sentence = "; or ".join(offers)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _parking(travel_rad: Range, room_rad: Range) -> list[str]:
    least_rad, most_rad = room_rad[0] - travel_rad[0], room_rad[1] - travel_rad[1]
    if not (slack_rad := min(_PARKING_SLACK_RAD, (most_rad - least_rad) / 2)) > 0.001:
        return []
    return [f"turn the shaft by {least_rad + slack_rad if least_rad > 0 else most_rad - slack_rad:+.3f} rad"]


def _bounds_findings(
    station: Station, board: Board, at_rad: float, travel_rad: Range, offers: Sequence[str]
) -> Iterator[Finding]:
    """The board would stop at its bounds, and give no code."""
    limits, rad_per_rev = station.limits, station.conversion.rad_per_rev
    low_rev, high_rev = _bounds_rev(board)
    room_rad = low_rev * rad_per_rev, high_rev * rad_per_rev
    if _fits(travel_rad, room_rad):
        return
    travel = f"The travel, {travel_rad[0] / rad_per_rev:.3f} to {travel_rad[1] / rad_per_rev:.3f} rev, does not fit"
    if has_factory_bounds(board):
        message = f"{travel} the factory's position bounds, ±{_FACTORY_BOUND_REV} rev."
        yield Finding("position_bounds", message, conf=_first_bounds(station, at_rad))
        return
    sides = {"positive": at_rad + limits.amplitude_rad, "negative": at_rad - limits.amplitude_rad}
    free_sides = [
        side for side, end_rad in sides.items() if _fits((min(at_rad, end_rad), max(at_rad, end_rad)), room_rad)
    ]
    one_sided = [
        f'set limits.side = "{side}"' for side in free_sides if limits.side == "both" and not limits.continuous
    ]
    room = min(room_rad[1] - room_rad[0], 2 * limits.amplitude_rad)
    fallback = f"park the shaft midway between them, and set limits.amplitude_rad under {room / 2:.3g}"
    yield Finding(
        "position_bounds",
        f"{travel} the position bounds that were set in the board, {low_rev:g} to {high_rev:g} rev.",
        _either([*_parking(travel_rad, room_rad), *offers, *one_sided[:1]] or [fallback]),
    )


def _first_bounds(station: Station, at_rad: float) -> tuple[str, ...]:
    """Just what the station allows from here."""
    low = high = "nan"
    if not station.limits.continuous:
        low_rad, high_rad = station.span_rad(station.limits.amplitude_rad)
        if station.stop:
            low_rad, high_rad = min(low_rad, -station.stop.within_rad), max(high_rad, station.stop.within_rad)
        margin_rad, rad_per_mrev = station.travel_margin_rad, station.conversion.rad_per_rev / 1000
        low = f"{math.floor((at_rad + low_rad - margin_rad) / rad_per_mrev) / 1000:g}"
        high = f"{math.ceil((at_rad + high_rad + margin_rad) / rad_per_mrev) / 1000:g}"
    return f"conf set servopos.position_min {low}", f"conf set servopos.position_max {high}"


def _slip_findings(station: Station, board: Board, tapes: Sequence[Tape]) -> Iterator[Finding]:
    slip_rad = board.setting("servo.max_position_slip") * station.conversion.rad_per_rev
    if not slip_rad <= station.following_error_rad:
        return
    message = f"servo.max_position_slip holds the board's setpoint within {slip_rad:.3g} rad of the shaft"
    if any(tape.uses_velocity_mode for tape in tapes):
        remedy = f"Set limits.following_error_rad = {0.8 * slip_rad:.2g}, so that a stall is seen first."
        yield Finding("position_slip", f"{message}, which hides a stall in velocity mode.", remedy)
    else:
        remedy = "If the verdict is setpoint-not-followed, stiffen gains.kp_nm_rad."
        yield Finding("position_slip", f"{message}, which can reshape the tape.", remedy, "warn")


def _count_findings(station: Station, board: Board, travel_rad: float) -> Iterator[Finding]:
    step_rad = resolution_of(station, board).coarse_step_rev * station.conversion.rad_per_rev
    if travel_rad < LEAST_COUNTS * step_rad:
        sensor = "hall sensors count" if board.encoder.is_hall else "encoder counts"
        yield Finding(
            "coarse_encoder",
            f"The {sensor} in steps of {step_rad * 1000:.0f} mrad, so a travel of {travel_rad:.3g} rad is only "
            f"{travel_rad / step_rad:.1f} counts. The guards need {LEAST_COUNTS}.",
            f"If the mechanics allow it, travel {rounded_up(LEAST_COUNTS * step_rad):g} rad or more, by "
            "limits.amplitude_rad and --amplitude-rad. Or else fit a finer encoder.",
        )


def soft_gain_findings(
    station: Station, board: Board, tapes: Sequence[Tape], commands: CommandLines
) -> Iterator[Finding]:
    """A free shaft would stand as a blocked one does, and the run would be aborted."""
    if not all(board.setting(f"servo.pid_position.{gain}") > 0 for gain in ("kp", "kd")):
        return
    kp_nm_rad = effective_gains(station, board).kp_nm_rad
    tape = max(tapes, key=lambda tape: least_kp_nm_rad(tape, station))
    if kp_nm_rad * (1 + 1e-6) < (least_nm_rad := least_kp_nm_rad(tape, station)):
        scale = tape.kp_scale[tape.kp_scale > 0].min()
        lag_rad, scaled = station.following_error_rad, f" times {scale:g}" if scale != 1 else ""
        yield Finding(
            "soft_gains",
            f"The gains are too soft for the friction: kp {kp_nm_rad:.3g}{scaled} pulls with "
            f"{kp_nm_rad * scale * lag_rad:.3g} N·m at the following error of {lag_rad:.3g} rad, "
            f"and limits.breakaway_nm is {station.breakaway_nm:g}.",
            f"This plan needs a gains.kp_nm_rad of {rounded_up(least_nm_rad):g}"
            f"{', or a larger kp scale' if scale < 1 else ''}. "
            f"Find safe gains with: {commands.motion('tune', '--can-id', station.can_id)}",
        )


def noise_findings(station: Station, board: Board, tapes: Sequence[Tape]) -> Iterator[Finding]:
    """Such a loop buzzes from cap to cap whether or not it is stable, and no guard could tell which."""
    if not all(board.setting(f"servo.pid_position.{gain}") > 0 for gain in ("kp", "kd")):
        return
    gains, resolution = effective_gains(station, board), resolution_of(station, board)
    caps = max(
        resolution.noise_nm(gains.kp_nm_rad * tape.kp_scale.max(), gains.kd_nm_s_rad * tape.kd_scale.max())
        * station.conversion.rad_per_rev
        / tape.cap_nm.max()
        for tape in tapes
    )
    if caps > MOST_NOISE_CAPS:
        share = 2 / caps  # With kp by its square, the loop stays as well damped as it was.
        kp_nm_rad, kd_nm_s_rad = gains.kp_nm_rad * share**2, gains.kd_nm_s_rad * share
        yield Finding(
            "noisy_gains",
            f"The gains are too high for this encoder: its step and noise alone would ask for {caps:.0f}× the cap.",
            f"Set gains.kp_nm_rad = {kp_nm_rad:.3g} and gains.kd_nm_s_rad = {kd_nm_s_rad:.3g}.",
        )
