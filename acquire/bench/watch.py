"""Watching boards while their shafts are turned by hand. Read-only: not even STOP is sent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from acquire.bench.flags import TargetFlags
from acquire.bench.wiring import connected
from acquire.bus.board import shared_id, silent_board, take_census
from acquire.bus.exchange import Exchanger
from acquire.errors import Refused
from acquire.plan.rack import Rack, find_rack
from acquire.plan.station import Station
from acquire.plan.station_file import ids_behind, read_rack
from acquire.protocol import frames
from acquire.protocol.frames import Sample
from acquire.session.host.signals import Interrupts

_EVERY_S = 0.02
_REPLY_WITHIN_S = 0.02
_SILENT_AFTER_S = 0.5


@dataclass
class Watched:
    """At the joint output where a station says what that is, else at the board's."""

    can_id: int
    station: Station | None
    sample: Sample | None = None
    is_silent: bool = False
    first_rad: float = math.nan
    least_rad: float = math.nan
    greatest_rad: float = math.nan
    _heard_s: float = -math.inf

    @property
    def rad_per_rev(self) -> float:
        return self.station.conversion.rad_per_rev if self.station else math.tau

    def ask(self, exchanger: Exchanger) -> None:
        now_s = exchanger.clock.now()
        reply = exchanger.ask(self.can_id, frames.QUERY, now_s + _REPLY_WITHIN_S)
        if reply and (sample := frames.parse_sample(reply)):
            self.sample, self._heard_s = sample, now_s
            if math.isfinite(at_rad := sample.position_rev * self.rad_per_rev):
                if math.isnan(self.first_rad):
                    self.first_rad = self.least_rad = self.greatest_rad = at_rad
                self.least_rad, self.greatest_rad = min(self.least_rad, at_rad), max(self.greatest_rad, at_rad)
        self.is_silent = now_s - self._heard_s > _SILENT_AFTER_S


def watch(
    can_ids: Sequence[int],
    can_prefix: int | None,
    duration_s: float,
    target: TargetFlags,
    show: Callable[[list[Watched]], None],
    interrupts: Interrupts,
) -> None:
    """Until the time is up or a signal comes."""
    rack = find_rack(target.stations)
    stations = read_rack(rack)[0]
    with connected(target, interrupts, list(stations.values())) as connection:
        exchangers = [connection.bus.behind(prefix) for prefix in rack.can_prefixes(can_prefix)]
        boards = _found(exchangers, can_ids, rack, stations, dry_run=target.dry_run)
        clock = connection.bus.clock
        ends_s = clock.now() + duration_s
        while True:
            for exchanger, board in boards:
                board.ask(exchanger)
            show([board for _, board in boards])
            clock.wait(clock.now() + _EVERY_S, [interrupts.descriptor])
            if clock.now() >= ends_s or interrupts.poll():
                return


def _found(
    exchangers: Sequence[Exchanger], can_ids: Sequence[int], rack: Rack, stations: dict[int, Station], *, dry_run: bool
) -> list[tuple[Exchanger, Watched]]:
    boards, heard = [], []
    for exchanger in exchangers:
        for can_id, serials in take_census(exchanger, can_ids or ids_behind(stations, exchanger.prefix)).items():
            heard.append(can_id)
            if can_id in can_ids or not can_ids:
                if len(serials) > 1:
                    raise Refused(shared_id(can_id, serials, exchanger.commands))
                station = stations.get(can_id) if dry_run or not rack.is_example else None
                boards.append((exchanger, Watched(can_id, station)))
    missing = next((can_id for can_id in can_ids if can_id not in heard), None)
    if missing or not boards:
        raise silent_board(exchangers[-1], missing, heard)
    return boards
