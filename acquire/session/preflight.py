"""Everything that must hold before a motor moves, checked at once. Only queries are sent."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from acquire.bus.board import Watch, find_board, take_census, watch_board
from acquire.bus.exchange import Exchanger
from acquire.errors import Finding, Refused
from acquire.plan.command_lines import CommandLines
from acquire.plan.station import Station
from acquire.plan.stillness import Stillness
from acquire.plan.tape import Tape
from acquire.protocol import frames, modes
from acquire.protocol.board import Board
from acquire.protocol.frames import Sample
from acquire.safety.limits import resolution_of, run_limits
from acquire.session.checks import board as board_checks
from acquire.session.checks import link as link_checks
from acquire.session.checks import supply as supply_checks
from acquire.session.checks.heat import HEAT_HEADROOM_C, heat_findings, thermistor_findings
from acquire.session.checks.origin import Origin, origin_here
from acquire.session.checks.plan import Shrink, plan_findings, soft_gain_findings

_LONGER_WATCH = 250
_LOOKS_FOR_REST = 4
_READINGS = ("velocity_rev_s", "torque_nm", "q_current_a", "voltage_v", "temperature_c")


@dataclass(frozen=True)
class Preflight:
    """What preflight found, when it found nothing that refuses the run."""

    exchanger: Exchanger
    station: Station
    board: Board
    origin: Origin
    watch: Watch
    findings: list[Finding]
    neighbours: list[int]  # The other boards that answered.


def refuse_on_failure(findings: Sequence[Finding]) -> None:
    if failures := [finding for finding in findings if finding.level == "fail"]:
        raise Refused(*failures)


def look(exchanger: Exchanger, board: Board, count: int = 50) -> Watch:
    return watch_board(exchanger, board.can_id, count, query=board.template.query)


def look_at_rest(exchanger: Exchanger, station: Station, board: Board) -> Watch:
    """A shaft that has come to rest may yet slip a little further, into its cogging."""
    for _ in range(_LOOKS_FOR_REST):
        if stands_still(station, board, watch := look(exchanger, board)):
            break
    return watch


def preflight(
    exchanger: Exchanger,
    station: Station,
    tapes: Sequence[Tape],
    others: Sequence[Finding],
    *,
    origin: Origin | None,
    shrink: Shrink,
    example: bool,
    will_cool: bool = False,
    is_tuning: bool = False,
) -> Preflight:
    """`others` are the caller's own findings, to be listed with ours. With no `origin` yet, it is taken here."""
    commands = exchanger.commands
    try:
        census = take_census(exchanger, [station.can_id])
        board = find_board(exchanger, station.can_id, census)
        watch = look_at_rest(exchanger, station, board)
        if link_checks.lost_replies(watch) > link_checks.MOST_LOST_SHARE / 2 * watch.asked:  # It may be chance.
            watch = look(exchanger, board, _LONGER_WATCH)
    except Refused as refused:
        raise Refused(*refused.findings, *others) from None
    origin = origin or origin_here(board, watch)
    findings = [
        *origin.findings(station, board, watch),
        *state_findings(station, board, watch, commands),
        *(() if will_cool else heat_findings(station, board, watch, HEAT_HEADROOM_C)),
        *_binding_findings(station, board, commands, example=example),
        *board_checks.guard_findings(board, commands),
        *board_checks.station_findings(station, board, commands),
        *(
            plan_findings(station, board, origin.position_rev, tapes, shrink)
            if math.isfinite(origin.position_rev)
            else ()
        ),
        *(() if is_tuning else soft_gain_findings(station, board, tapes, commands)),
        *link_checks.link_findings(watch, max(tape.rate_hz for tape in tapes)),
        *others,
    ]
    findings, neighbours = commands.with_console(station.can_id, findings), sorted(census.keys() - {station.can_id})
    checked = Preflight(exchanger, station, board, origin, watch, findings, neighbours)
    refuse_on_failure(checked.findings)
    refuse_on_failure(list(_outside_findings(checked, watch, tapes[0])))
    if math.isinf(origin.rested_within_rev):  # It is resumed, and from now on the shaft must be left alone.
        origin.note_rest(watch)
    return checked


def recheck(checked: Preflight, tape: Tape, *, after_a_run: bool) -> Sample:
    """The board's state just before a run."""
    exchanger, station, board = checked.exchanger, checked.station, checked.board
    commands = exchanger.commands
    watch = look_at_rest(exchanger, station, board)
    findings = [
        *state_findings(station, board, watch, commands),
        *heat_findings(station, board, watch, 0.0 if after_a_run else HEAT_HEADROOM_C),
        *checked.origin.findings(station, board, watch),
    ]
    refuse_on_failure(commands.with_console(station.can_id, findings))
    refuse_on_failure(list(_outside_findings(checked, watch, tape)))
    return watch.samples[-1]


def group_tick_s(group: Sequence[Preflight]) -> float:
    return link_checks.tick_s([(each.exchanger, each.board) for each in group])


def energised_neighbours(group: Sequence[Preflight]) -> list[dict[str, int]]:
    """The boards outside the group that can give torque now. Some other program must be holding them."""
    own = {(each.exchanger, each.station.can_id) for each in group}
    found = []
    for exchanger, can_id in dict.fromkeys((each.exchanger, can_id) for each in group for can_id in each.neighbours):
        reply = None if (exchanger, can_id) in own else exchanger.ask_patiently(can_id, frames.QUERY, tries=2)
        if reply and (mode := frames.parse_mode(reply)) and mode != modes.FAULTED:
            found.append({"can_id": can_id, "can_prefix": exchanger.prefix, "mode": mode})
    return found


def _outside_findings(checked: Preflight, watch: Watch, tape: Tape) -> Iterator[Finding]:
    bounds = run_limits(checked.station, checked.board, checked.origin.position_rev, tape)
    if not bounds.holds(watch.median("position_rev")):
        yield checked.origin.moved(checked.station, watch)


def stands_still(station: Station, board: Board, watch: Watch) -> bool:
    stillness = Stillness(resolution_of(station, board).still_band_rev)
    return sum(stillness.has_moved(sample.position_rev, 0.0) for sample in watch.samples) == 1


def state_findings(station: Station, board: Board, watch: Watch, commands: CommandLines) -> Iterator[Finding]:
    yield from board_state_findings(board, watch, commands)
    yield from supply_checks.station_supply_findings(station, watch.median("voltage_v"))
    if all(math.isfinite(sample.position_rev) for sample in watch.samples) and not stands_still(station, board, watch):
        yield Finding("moving", "The shaft is moving.", "Let it come to rest.")


def board_state_findings(board: Board, watch: Watch, commands: CommandLines) -> Iterator[Finding]:
    """What holds for any station."""
    sample, stop = watch.samples[-1], commands.acquire("stop")
    if sample.mode == modes.FAULTED:
        message = f"The board has latched {modes.describe_code(sample.fault)}."
        yield Finding("latched", message, f"Mend the cause, then clear it with: {stop}")
    elif sample.mode != modes.STOPPED:
        message = f"The board is in {modes.describe_mode(sample.mode)}, and not stopped."
        yield Finding("latched", message, f"Support any load, then run: {stop}")
    if not all(math.isfinite(each.position_rev) for each in watch.samples):
        yield Finding("no_position", "The board reports no position.", "Check its encoder, with tview.")
    readings = (*_READINGS, "motor_temperature_c") if board.has_motor_sensor else _READINGS
    if unread := [name for name in readings if math.isnan(watch.median(name))]:
        message = f"The board reports no number for {', '.join(unread)}."
        yield Finding("bad_reading", message, "Cycle its power, and check its calibration and sensors with tview.")
    yield from thermistor_findings(board, watch)
    yield from supply_checks.board_supply_findings(board, watch.median("voltage_v"))


def _binding_findings(station: Station, board: Board, commands: CommandLines, *, example: bool) -> Iterator[Finding]:
    if not example:
        yield from board_checks.binding_findings(station, board, commands)
    elif not board.simulated:
        message = "This is a real board, and the example stations know nothing of your mechanics."
        yield Finding("example_rack", message, f"Write its own station with: {commands.bind(station.can_id)}")
