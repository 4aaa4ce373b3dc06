"""The red button. It needs no station, no lock and no plugin, and loads as little as it can."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from acquire.bench.flags import BusFlags
from acquire.bench.wiring import opened_link
from acquire.bus import adapters
from acquire.bus.adapters import Adapter
from acquire.bus.exchange import Exchanger
from acquire.bus.link import LinkDown
from acquire.bus.roll_call import roll_call
from acquire.clock import RealClock
from acquire.errors import Refused
from acquire.plan.rack import Rack, chosen_folder
from acquire.protocol import frames, modes
from acquire.session.host import stop_socket
from acquire.session.stop import stop_board

_ANSWER_WITHIN_S = 1.5
_FREED_WITHIN_S = 10.0  # A long run's evidence is written before its port is let go.
_LISTEN_S = 0.01


@dataclass(frozen=True)
class StoppedBoard:
    adapter: str
    can_id: int
    confirmed: bool
    mode_before: int | None
    fault_before: int | None
    driver_faults_before: list[int] | None


@dataclass
class StopReport:
    ended: dict[int, bool]  # Each acquire that was asked to end, and whether it said that its motor stopped.
    boards: list[StoppedBoard] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    silent_ids: list[int] = field(default_factory=list)  # Stations whose boards did not answer: off, or cut off.


def stop_everything(flags: BusFlags, can_prefix: int | None) -> StopReport:
    named = adapters.choose_adapter(flags.port, flags.channel, flags.interface) if flags.port or flags.channel else None
    pressed = stop_socket.press(named.key if named else None)
    report = StopReport(_answers(pressed, _ANSWER_WITHIN_S))
    rack = Rack(chosen_folder(flags.stations) or Path("stations"))
    expected = dict.fromkeys(rack.can_prefixes(can_prefix), rack.can_ids())
    # A CAN interface only by name: one that we were not pointed at may be a vehicle's or a robot's.
    targets = [named] if named else adapters.attached_fdcanusbs()
    if not targets and not (report.ended and all(report.ended.values())):
        report.problems.append(
            "No adapter is attached, so no board could be reached. Name one with --port or --channel."
        )
    # First a broadcast on each, so that one silent adapter does not keep another's motors waiting.
    for adapter in targets if len(targets) > 1 else ():
        _stop_adapter(adapter, flags, expected, None)
    for adapter in targets:
        _stop_adapter(adapter, flags, expected, report)
    report.ended = _answers(pressed, _FREED_WITHIN_S)
    buses = {adapter.name: stop_socket.bus_digest(adapter.key) for adapter in targets}
    confirmed = {(buses[board.adapter], board.can_id) for board in report.boards if board.confirmed}
    for each in pressed:
        each.close()
        # Its board may have dropped off the bus, and then it answered no broadcast of ours either.
        for can_id in (it for it in each.unconfirmed_ids if not each.stopped and (each.digest, it) not in confirmed):
            board = f"board {can_id}" if can_id else "its motor"
            report.problems.append(f"The acquire with pid {each.pid} has not confirmed that {board} stopped.")
    answered = {board.can_id for board in report.boards}
    report.silent_ids = [can_id for can_id in rack.can_ids() if can_id not in answered]
    report.problems += [
        f"Board {board.can_id} on {board.adapter} did not confirm." for board in report.boards if not board.confirmed
    ]
    return report


def _answers(pressed: list[stop_socket.StopRequest], within_s: float) -> dict[int, bool]:
    until_s = time.monotonic() + within_s
    for each in pressed:
        each.listen(until_s)
    return {each.pid: each.stopped for each in pressed}


def _stop_adapter(adapter: Adapter, flags: BusFlags, buses: dict[int, list[int]], report: StopReport | None) -> None:
    """`buses` gives the ids expected behind each prefix. With no report to make, one broadcast is all."""
    clock = RealClock()
    deadline_s = clock.now() + (_FREED_WITHIN_S if report and report.ended else 0.0)
    while True:
        try:
            with opened_link(adapter, clock, exclusive=False, bitrate_switch=not flags.can_disable_brs) as link:
                exchangers = [Exchanger(link, clock, prefix) for prefix in buses]
                link.ask_status(clock.now() + _LISTEN_S)
                first = [exchanger.gather(frames.STOP, _LISTEN_S) for exchanger in exchangers]
                if report is None:
                    return
                link.restart_if_off(clock.now() + _LISTEN_S)
                boards = [
                    board
                    for exchanger, heard in zip(exchangers, first, strict=True)
                    for board in _stop_boards(exchanger, adapter.name, heard, buses[exchanger.prefix])
                ]
            report.boards += boards
            if not boards:
                trouble = f" ({link.troubles.last})" if link.troubles.counts["bus_off"] else ""
                report.problems.append(f"STOP was sent on {adapter.name}, and no board answered{trouble}.")
            return
        except (Refused, LinkDown) as error:
            busy = isinstance(error, Refused) and error.findings[0].code == "port_busy"
            if not busy or clock.now() >= deadline_s:
                if report:
                    report.problems.append(str(error))
                return
            time.sleep(0.05)


def _stop_boards(
    exchanger: Exchanger, adapter_name: str, heard: list[tuple[int, bytes]], expected_ids: list[int]
) -> list[StoppedBoard]:
    """A broadcast STOP stops them all at once, and their first replies say who is there and how they were."""
    first_replies = {each: replies[0] for each, replies in roll_call(exchanger, frames.STOP, expected_ids).items()}
    first_replies |= dict(reversed(heard))
    boards = []
    for board_id, reply in sorted(first_replies.items()):
        if not frames.refuses_stop(reply):
            sample, confirmed = frames.parse_sample(reply), stop_board(exchanger, board_id).confirmed
            fault = sample.fault if sample else None
            driver_faults = frames.parse_driver_faults(reply) if fault and modes.is_fault(fault) else None
            boards.append(
                StoppedBoard(adapter_name, board_id, confirmed, frames.parse_mode(reply), fault, driver_faults)
            )
    return boards
