"""Listing the boards on a bus. Read-only: not even STOP is sent."""

import datetime
import re
from dataclasses import dataclass, field
from pathlib import Path

from acquire.bench.flags import TargetFlags
from acquire.bench.wiring import connected
from acquire.bus.board import read_board, read_registers, shared_id, silent_board, take_census
from acquire.bus.console import Console
from acquire.bus.exchange import Exchanger
from acquire.errors import Finding, Refused
from acquire.evidence import naming
from acquire.evidence.files import atomically
from acquire.plan.rack import find_rack
from acquire.plan.station import Station
from acquire.plan.station_file import ids_behind, read_rack
from acquire.plan.textfile import read_text
from acquire.protocol.board import Board
from acquire.session.host.signals import Interrupts

_MODE, _VOLTAGE, _TEMPERATURE, _FAULT = 0x000, 0x00D, 0x00E, 0x00F
_INT8, _FLOAT = 0, 3


@dataclass(frozen=True)
class SavedConfig:
    file: Path
    previous: Path | None
    changes: dict[str, tuple[str | None, str | None]]


@dataclass
class FoundBoard:
    can_id: int
    can_prefix: int
    serials: list[str]
    station: Station | None
    board: Board | None = None
    state: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    config: SavedConfig | None = None


def take_inventory(
    target: TargetFlags, can_prefix: int | None, config_folder: Path | None, interrupts: Interrupts
) -> list[FoundBoard]:
    rack = find_rack(target.stations)
    stations = read_rack(rack)[0]
    if config_folder:
        naming.check_writable(config_folder)
    entries = []
    with connected(target, interrupts, list(stations.values())) as connection:
        for exchanger in map(connection.bus.behind, rack.can_prefixes(can_prefix)):
            for can_id, serials in take_census(exchanger, ids_behind(stations, exchanger.prefix)).items():
                entries.append(FoundBoard(can_id, exchanger.prefix, serials, stations.get(can_id)))
                try:
                    _fill_in(entries[-1], exchanger, config_folder)
                except Refused as refused:
                    entries[-1].findings += refused.findings
                if rack.is_example and not (entries[-1].board and entries[-1].board.simulated):
                    entries[-1].station = None
                interrupts.check()
        if not entries:
            raise silent_board(exchanger, None, [])
    return entries


def _fill_in(entry: FoundBoard, exchanger: Exchanger, config_folder: Path | None) -> None:
    if len(entry.serials) > 1:  # Their replies could not be told apart.
        raise Refused(shared_id(entry.can_id, entry.serials, exchanger.commands))
    values = read_registers(
        exchanger, entry.can_id, {_MODE: _INT8, _VOLTAGE: _FLOAT, _TEMPERATURE: _FLOAT, _FAULT: _INT8}
    )
    names = {"mode": _MODE, "fault": _FAULT, "voltage_v": _VOLTAGE, "temperature_c": _TEMPERATURE}
    entry.state = {name: values[register] for name, register in names.items()}
    entry.board = read_board(exchanger, entry.can_id, entry.serials[0])
    if config_folder:
        entry.config = _save_config(config_folder, entry.board, Console(exchanger, entry.can_id).enumerate())


def _save_config(root: Path, board: Board, config: dict[str, str]) -> SavedConfig:
    """One folder a board, by serial number, in the form that `moteus_tool --restore-config` reads."""
    folder = root / re.sub(r"[+/]", lambda mark: "-" if mark[0] == "+" else "_", board.serial)
    previous = max(folder.glob("*.cfg"), default=None)
    pairs = (line.partition(" ") for line in (read_text(previous).splitlines() if previous else ()))
    before = {key: value.strip() for key, _, value in pairs if key}
    path = folder / f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H%M%S.%fZ}.cfg"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with atomically(path) as file:
            file.write("".join(f"{key} {value}\n" for key, value in config.items()).encode())
    except OSError as error:
        raise naming.cannot_store(folder, error) from error
    keys = [key for key in before | config if previous and before.get(key) != config.get(key)]
    return SavedConfig(path, previous, {key: (before.get(key), config.get(key)) for key in keys})
