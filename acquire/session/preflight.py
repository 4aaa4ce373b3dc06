"""Everything that must hold before a motor moves, checked at once. Only queries are sent."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from acquire.bus.board import Board, Watch, find_board, watch_board
from acquire.bus.exchange import Exchanger
from acquire.errors import Finding, Refused
from acquire.plan.station import MIN_RATE_HZ, Station
from acquire.plan.tape import Tape
from acquire.protocol import modes
from acquire.protocol.frames import NO_COMMAND, WATCHDOG_S, Sample
from acquire.session import board_checks
from acquire.session.bounds import run_bounds
from acquire.session.guards import RebootGuard
from acquire.session.loop import REPLY_WITHIN_S

HEAT_HEADROOM_C = 5.0
_STILL_WITHIN_RAD = 0.005
_UNTOUCHED_WITHIN_RAD = 0.02
_SETTLE_WITHIN_S = 3.0
_LINK_SHARE_OF_PERIOD = 0.8
_MOST_LOST_SHARE = 0.2
_FLOAT32_EXACT_REV = 256.0


@dataclass(frozen=True)
class Cleared:
    """What preflight found, when it found nothing that refuses the run."""

    station: Station
    board: Board
    origin_rev: float
    watch: Watch
    findings: list[Finding]


def refuse_on_failure(findings: Sequence[Finding]) -> None:
    if failures := [finding for finding in findings if finding.level == "fail"]:
        raise Refused(*failures)


def preflight(
    exchanger: Exchanger, station: Station, tapes: Sequence[Tape], others: Sequence[Finding], *, example: bool
) -> Cleared:
    """`others` are the caller's own findings, to be listed with ours."""
    exchanger.prefix = station.can_prefix
    try:
        board = find_board(exchanger, station.can_id)
        watch = watch_board(exchanger, station.can_id)
    except Refused as refused:
        raise Refused(*refused.findings, *others) from None
    origin_rev = statistics.median(sample.position_rev for sample in watch.samples)
    findings = [
        *state_findings(station, board, watch),
        *(_example_findings(station, board) if example else board_checks.binding_findings(station, board)),
        *board_checks.guard_findings(board),
        *board_checks.station_findings(station, board),
        *(_plan_findings(station, board, origin_rev, tapes) if math.isfinite(origin_rev) else ()),
        *link_findings(watch, max(tape.rate_hz for tape in tapes)),
        *others,
    ]
    refuse_on_failure(findings)
    return Cleared(station, board, origin_rev, watch, findings)


def recheck(exchanger: Exchanger, cleared: Cleared, tape: Tape, *, after_a_run: bool) -> Sample:
    """The board's state just before a run. After another run, the shaft is given a moment to settle."""
    station, clock = cleared.station, exchanger.clock
    deadline_s = clock.now() + (_SETTLE_WITHIN_S if after_a_run else 0.0)
    while True:
        watch = watch_board(exchanger, station.can_id)
        findings = list(state_findings(station, cleared.board, watch, headroom=not after_a_run))
        if clock.now() >= deadline_s or all(finding.code != "moving" for finding in findings):
            break
    sample = watch.samples[-1]
    reboot_guard = RebootGuard(cleared.watch.samples[-1].board_ms, cleared.watch.ended_s)
    waited_s = watch.ended_s - cleared.watch.ended_s
    if reboot_guard.check(sample, NO_COMMAND, watch.ended_s) or _clock_fell_behind(cleared.watch, sample, waited_s):
        message = "The board has restarted since preflight, and may have lost its zero."
        findings.append(Finding("rebooted", message, "Check its power, then start again."))
    bounds = run_bounds(station, cleared.board, cleared.origin_rev, tape)
    moved_rad = (sample.position_rev - cleared.origin_rev) * bounds.rad_per_rev
    inside = bounds.low_rev <= sample.position_rev <= bounds.high_rev
    if not inside or (not after_a_run and abs(moved_rad) > _UNTOUCHED_WITHIN_RAD):
        message = f"The shaft has moved {moved_rad:+.3f} rad since preflight."
        findings.append(Finding("moved", message, "Keep clear of it, and start again."))
    refuse_on_failure(findings)
    return sample


def _clock_fell_behind(before: Watch, sample: Sample, waited_s: float) -> bool:
    """A board that had only just booted can restart without its counter going back."""
    counted_s = (sample.board_ms - before.samples[-1].board_ms) % 2**32 / 1000
    return counted_s < 0.98 * waited_s - 0.5


def state_findings(station: Station, board: Board, watch: Watch, *, headroom: bool = True) -> Iterator[Finding]:
    sample, limits = watch.samples[-1], station.limits
    yield from mode_findings(sample)
    positions_rev = [each.position_rev for each in watch.samples]
    if not all(map(math.isfinite, positions_rev)):
        yield Finding("no_position", "The board reports no position.", "Check its encoder, with tview.")
    elif (max(positions_rev) - min(positions_rev)) * station.conversion.rad_per_rev > _STILL_WITHIN_RAD:
        yield Finding("moving", "The shaft is moving.", "Let it come to rest.")
    max_voltage_v = limits.max_voltage_v or board.setting("servo.max_voltage")
    if not limits.min_voltage_v <= sample.voltage_v <= max_voltage_v:
        message = f"The supply is at {sample.voltage_v:.1f} V, outside {limits.min_voltage_v:g} to {max_voltage_v:g} V."
        yield Finding("voltage", message, "Set the supply, or limits.min_voltage_v and max_voltage_v.")
    hottest_c = limits.max_temperature_c - (HEAT_HEADROOM_C if headroom else 0.0)
    if not sample.temperature_c <= hottest_c:
        message = f"The board is at {sample.temperature_c:.1f} °C, and may start at {hottest_c:g} °C at most."
        yield Finding("temperature", message, "Let it cool.")


def mode_findings(sample: Sample) -> Iterator[Finding]:
    if sample.mode == modes.FAULTED:
        message = f"The board has latched {modes.describe_code(sample.fault)}."
        yield Finding("latched", message, "Mend the cause, then clear it with: acquire stop")
    elif sample.mode != modes.STOPPED:
        message = f"The board is in {modes.describe_mode(sample.mode)}, and not stopped."
        yield Finding("latched", message, "Support any load, then run: acquire stop")


def _example_findings(station: Station, board: Board) -> Iterator[Finding]:
    if not board.simulated:
        yield Finding(
            "example_rack",
            "This is a real board, and the example stations know nothing of your mechanics.",
            f"Write its own station with: acquire bind --can-id {station.can_id}",
        )


def _plan_findings(station: Station, board: Board, origin_rev: float, tapes: Sequence[Tape]) -> Iterator[Finding]:
    rad_per_rev = station.conversion.rad_per_rev
    origin_rad = origin_rev * rad_per_rev
    low_rad = high_rad = run_on_low_rad = run_on_high_rad = origin_rad
    for tape in tapes:
        path_rad = origin_rad + tape.path_rad()
        run_on_rad = path_rad + tape.velocity_rad_s * WATCHDOG_S
        low_rad, high_rad = min(low_rad, path_rad.min()), max(high_rad, path_rad.max())
        run_on_low_rad, run_on_high_rad = min(run_on_low_rad, run_on_rad.min()), max(run_on_high_rad, run_on_rad.max())
    yield from board_checks.bounds_findings(station, board, origin_rev, low_rad / rad_per_rev, high_rad / rad_per_rev)
    window_rad = station.limits.window_rad
    low_rad, high_rad = min(low_rad, run_on_low_rad), max(high_rad, run_on_high_rad)
    if window_rad and (low_rad < window_rad[0] or high_rad > window_rad[1]):
        yield Finding(
            "window",
            f"The travel with its run-on, {low_rad:.3f} to {high_rad:.3f} rad, leaves limits.window_rad, "
            f"{window_rad[0]:g} to {window_rad[1]:g}.",
            "Turn the axis toward the middle, or lower --amplitude-rad.",
        )
    if max(-low_rad, high_rad) / rad_per_rev > _FLOAT32_EXACT_REV:
        message = "The travel lies beyond ±256 rev of the board's zero, where positions lose resolution."
        yield Finding("far_from_zero", message, "Cycle the board's power, or shorten the plan.")
    peak_rev_s = max(tape.peak_speed_rad_s for tape in tapes) / rad_per_rev
    if peak_rev_s > board.setting("servo.max_velocity"):
        message = f"The plan reaches {peak_rev_s:.3g} rev/s, above servo.max_velocity, where the torque fades."
        line = f"conf set servo.max_velocity {math.ceil(station.limits.max_speed_rad_s / rad_per_rev)}"
        yield Finding("max_velocity", message, "Slow the plan, or raise the setting.", conf=(line,))
    slip_rad = board.setting("servo.max_position_slip") * rad_per_rev
    if slip_rad <= station.following_error_rad:
        hides_a_stall = any(tape.uses_velocity_mode for tape in tapes)
        yield Finding(
            "position_slip",
            "servo.max_position_slip is so small that it can reshape the tape, and hide a stall in velocity mode.",
            level="fail" if hides_a_stall else "warn",
            conf=("conf set servo.max_position_slip nan",),
        )


def _usual_round_trip_s(round_trips_s: Sequence[float]) -> float:
    """Three in four are this quick. The rest may be the host's doing, which has no priority yet."""
    return sorted(round_trips_s)[len(round_trips_s) * 3 // 4]


def lost_replies(watch: Watch) -> int:
    """Those that the loop would have given up on count too."""
    return watch.asked - sum(round_trip_s < REPLY_WITHIN_S for round_trip_s in watch.round_trips_s)


def sustainable_rate_hz(round_trips_s: Sequence[float]) -> int:
    round_trip_s = _usual_round_trip_s(round_trips_s)
    return int(_LINK_SHARE_OF_PERIOD / round_trip_s) if round_trip_s < REPLY_WITHIN_S / 2 else 0


def link_findings(watch: Watch, rate_hz: int) -> Iterator[Finding]:
    most_hz = sustainable_rate_hz(watch.round_trips_s)
    if most_hz < rate_hz:
        round_trip_ms = _usual_round_trip_s(watch.round_trips_s) * 1000
        remedy = (
            f"Use --rate-hz {most_hz} or less."
            if most_hz >= MIN_RATE_HZ
            else "Plug the adapter into the host itself, with no hub or virtual machine between."
        )
        yield Finding("slow_link", f"An exchange takes {round_trip_ms:.2f} ms, too long for {rate_hz} Hz.", remedy)
    if lost := lost_replies(watch):
        yield Finding(
            "lossy_link",
            f"{lost} of {watch.asked} replies were lost or too late.",
            "Check the CAN cable, and that the bus has a terminator at each end.",
            "fail" if lost > _MOST_LOST_SHARE * watch.asked else "warn",
        )
