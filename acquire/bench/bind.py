"""Tying a station file to the board that is on its id."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import tomlkit

from acquire.bench.flags import BusFlags, TargetFlags
from acquire.bench.station_edit import SIMULATED_GAINS
from acquire.bench.wiring import connected
from acquire.bus.board import find_board
from acquire.errors import Finding
from acquire.plan.rack import Rack, chosen_folder
from acquire.plan.station import DEFAULT_RATE_HZ, Station
from acquire.plan.station_file import load_station, parse_station
from acquire.plan.textfile import toml_text
from acquire.protocol.board import Board
from acquire.session import preflight
from acquire.session.checks import board as board_checks
from acquire.session.checks import link as link_checks
from acquire.session.checks.plan import LEAST_COUNTS, reach_findings
from acquire.session.host.signals import Interrupts

# Given cautious values for a new station's limits, those that its owner wants.
ChooseLimits = Callable[[dict[str, float]], dict[str, float]]
_NEW_STATION = """\
can_id = {can_id}
name = {name}

[frame]
board_ratio = {ratio!r}  # read from the board
output_per_board = 1.0  # if the board does not know of a gearbox, its ratio: 0.1 for 10:1
assumed = true  # set to false once you have seen the output turn by the angle commanded

[limits]  # no command raises these
cap_nm = {cap_nm!r}
max_speed_rad_s = {max_speed_rad_s!r}
amplitude_rad = {amplitude_rad!r}
following_error_rad = {following_error_rad:.3g}  # how far the shaft may stay behind its command
side = "both"  # next to a stop, name the free side: "positive" or "negative"
"""


@dataclass(frozen=True)
class Binding:
    """What `write` would store, for the operator to look at first."""

    path: Path
    is_new: bool
    text: str
    station: Station
    board: Board
    findings: list[Finding]

    @property
    def is_tuned(self) -> bool:
        return bool(self.station.gains) and (self.board.simulated or SIMULATED_GAINS not in self.text)


def propose_binding(
    can_id: int, can_prefix: int | None, flags: BusFlags, interrupts: Interrupts, choose: ChooseLimits = dict
) -> Binding:
    rack = Rack(chosen_folder(flags.stations) or Path("stations"))  # Never the examples inside the package.
    path = rack.path(can_id)
    existing = load_station(rack, can_id) if path.exists() else None
    prefix = can_prefix if can_prefix is not None else existing.can_prefix if existing else 0
    with connected(TargetFlags(**asdict(flags)), interrupts) as connection:
        exchanger = connection.bus.behind(prefix)
        board = find_board(exchanger, can_id)
        watch = preflight.look(exchanger, board, link_checks.EXCHANGES_FOR_A_RATE)
    interrupts.check()
    document = tomlkit.parse(toml_text(path) if existing else _new_station(board, choose))
    if not board.simulated:  # A rehearsal must not unbind the real board.
        document["serial"] = board.serial
        document["output_sign"] = int(board.setting("motor_position.output.sign"))
        document["output_offset_rev"] = board.setting("motor_position.output.offset")
    if prefix or "can_prefix" in document:
        document["can_prefix"] = prefix
    if "rate_hz" not in document and (easy_hz := link_checks.easy_rate_hz(watch)) and easy_hz < DEFAULT_RATE_HZ:
        document["rate_hz"] = easy_hz
        document["rate_hz"].comment("what the link was seen to hold")
    station, commands = parse_station(document.unwrap(), path), exchanger.commands
    findings = [
        *preflight.board_state_findings(board, watch, commands),
        *board_checks.guard_findings(board, commands),
        *board_checks.station_findings(station, board, commands),
        *reach_findings(station, board, watch.median("position_rev")),
        *link_checks.link_findings(watch, station.rate_hz),
    ]
    text = tomlkit.dumps(document)
    return Binding(path, existing is None, text, station, board, commands.with_console(can_id, findings))


def _new_station(board: Board, choose: ChooseLimits) -> str:
    ratio = board.setting("motor_position.rotor_to_output_ratio")
    limits = choose({"cap_nm": float(f"{min(0.1 / ratio, 0.3):.3g}"), "amplitude_rad": 0.2, "max_speed_rad_s": 2.0})
    # Room for the lag that friction causes under soft gains, and for a few counts of a coarse encoder.
    counts_rad = 1.3 * LEAST_COUNTS * board.encoder.step_rev * math.tau
    return _NEW_STATION.format(
        can_id=board.can_id,
        name=json.dumps(f"board {board.serial}"),
        ratio=ratio,
        following_error_rad=min(0.75 * limits["amplitude_rad"], max(0.25, counts_rad)),
        **limits,
    )
