"""Opening a bus: hardware, the simulator on a pseudo-terminal, or the simulator in virtual time."""

import contextlib
import os
import secrets
import signal
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acquire.bench.flags import BusFlags, TargetFlags
from acquire.bus.adapters import Adapter, choose_adapter
from acquire.bus.exchange import Bus
from acquire.bus.fdcanusb import FdcanusbLink
from acquire.bus.link import Link, LinkDown
from acquire.bus.socketcan import interface_findings
from acquire.bus.tty import opened_tty
from acquire.clock import Clock, RealClock, VirtualClock
from acquire.errors import BadInput, Finding, Refused
from acquire.plan.station import Station
from acquire.session.host.signals import Interrupts

if TYPE_CHECKING:
    from acquire.sim.adapter import SimAdapter
    from acquire.sim.board import SimBoard


@dataclass(frozen=True)
class Connection:
    bus: Bus
    adapter: dict[str, Any]  # As the evidence stores it.
    own_process: bool
    findings: Sequence[Finding] = ()


def chosen_clock(*, fast: bool) -> Clock:
    return VirtualClock() if fast else RealClock()


def simulation_seed() -> int:
    """A new one each time, so that two dry runs differ as two real runs do."""
    chosen = os.environ.get("ACQUIRE_SIM_SEED")
    if chosen and not chosen.isdecimal():
        raise BadInput(f"$ACQUIRE_SIM_SEED is {chosen!r}. Give a whole number, or unset it.")
    return int(chosen) if chosen else secrets.randbits(32)


def simulated_rack(
    stations: Sequence[Station], inject: Sequence[str], seed: int, *, factory: bool = False, **adapter: Any
) -> "SimAdapter":
    from acquire.sim.adapter import SimAdapter
    from acquire.sim.board import SimBoard
    from acquire.sim.faults import Schedule, parse_injection

    schedule = Schedule(map(parse_injection, inject))
    for can_id in schedule.aimed_ids - {station.can_id for station in stations}:
        raise BadInput(f"--inject names board {can_id}, which takes no part. Name one that does.")
    boards = [SimBoard(station, seed, factory=factory) for station in stations]
    return SimAdapter(boards, schedule, seed=seed, **adapter)


@contextlib.contextmanager
def connected(
    target: TargetFlags,
    interrupts: Interrupts,
    stations: Sequence[Station] = (),
    inject: Sequence[str] = (),
    *,
    clock: Clock | None = None,
    watch: "Callable[[SimBoard], None] | None" = None,
) -> Iterator[Connection]:
    """A locked bus whose adapter answers. `stations` and `inject` make the rack of a dry run.

    `watch` is shown each simulated board before it starts.
    """
    from acquire.session.host.lock import locked_bus

    def rack() -> "SimAdapter":
        simulated = simulated_rack(stations, inject, seed)
        if watch:
            for board in simulated.boards:
                watch(board)
        return simulated

    clock = clock or chosen_clock(fast=target.fast)
    with contextlib.ExitStack() as stack:
        seed = simulation_seed() if target.dry_run else 0
        simulation = {"seed": seed, "inject": list(inject)} if target.dry_run else None
        try:
            if simulation and target.fast:
                yield _virtual(rack(), clock, simulation, target)
                return
            if simulation:
                from acquire.sim.terminal import served_in_background

                path = stack.enter_context(served_in_background(rack()))
                adapter = choose_adapter(Path(path), None, None)
            else:
                adapter = choose_adapter(target.port, target.channel, target.interface)
            stack.enter_context(locked_bus(adapter, lambda: interrupts.trip(signal.SIGTERM)))
            findings = _adapter_findings(adapter)
            link = stack.enter_context(
                opened_link(adapter, clock, exclusive=True, bitrate_switch=not target.can_disable_brs)
            )
            bus = Bus(link, clock, target.command_lines(adapter.tty))
            yield Connection(bus, _described(adapter, simulation, target), _survives_fork(adapter), findings)
        except LinkDown as error:
            raise Refused(Finding("no_adapter", f"The link was lost: {error}.", "Check the USB cable.")) from error


def _virtual(simulated: "SimAdapter", clock: Clock, simulation: dict[str, Any], flags: BusFlags) -> Connection:
    from acquire.sim.virtual import VirtualPort

    link = FdcanusbLink(VirtualPort(simulated, clock), clock, bitrate_switch=not flags.can_disable_brs)
    bus = Bus(_greeted(link, "the simulator"), clock, flags.command_lines())
    return Connection(bus, _described(Adapter("virtual time"), simulation, flags), False)


def _described(adapter: Adapter, simulation: dict[str, Any] | None, flags: BusFlags) -> dict[str, Any]:
    return asdict(adapter) | {"simulation": simulation, "flags": flags.command_lines().bus_flags()}


def _survives_fork(adapter: Adapter) -> bool:
    """A descriptor does. A vendor's driver library or an in-process bus may not."""
    return adapter.is_tty or adapter.interface == "socketcan"


def _adapter_findings(adapter: Adapter) -> list[Finding]:
    findings = list(interface_findings(adapter.name)) if adapter.interface == "socketcan" else []
    if failures := [finding for finding in findings if finding.level == "fail"]:
        raise Refused(*failures)
    if not _survives_fork(adapter):
        message = f"On {adapter.interface} the loop shares our process: if that is killed, only the watchdog acts."
        findings.append(Finding("one_process", message, "Prefer an fdcanusb or SocketCAN.", "warn"))
    return findings


@contextlib.contextmanager
def opened_link(adapter: Adapter, clock: Clock, *, exclusive: bool, bitrate_switch: bool = True) -> Iterator[Link]:
    """Without `exclusive`, this waits for no greeting: the first frame goes out at once."""
    if adapter.is_tty:
        with opened_tty(adapter.name, exclusive=exclusive) as port:
            link = FdcanusbLink(port, clock, bitrate_switch=bitrate_switch)
            yield _greeted(link, adapter.name) if exclusive else link
    else:
        from acquire.bus.pycan import opened_bus

        with opened_bus(adapter, clock, bitrate_switch=bitrate_switch) as can_link:
            yield can_link


def _greeted(link: FdcanusbLink, name: str) -> FdcanusbLink:
    if not link.greet():
        remedy = "Check that it is an fdcanusb, or unplug it and plug it in again."
        raise Refused(Finding("silent_adapter", f"{name} opens, but no fdcanusb answers there.", remedy))
    return link
