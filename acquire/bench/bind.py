"""Tying a station file to the board that is on its id."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import tomlkit

from acquire.bench.flags import BusFlags, TargetFlags
from acquire.bench.wiring import connected
from acquire.bus.board import find_board
from acquire.errors import BadInput, Finding
from acquire.evidence.files import atomically
from acquire.plan.rack import Rack, chosen_folder
from acquire.plan.station import DEFAULT_RATE_HZ, Station
from acquire.plan.station_file import load_station, parse_station
from acquire.plan.textfile import read_text
from acquire.protocol.board import Board
from acquire.session import preflight
from acquire.session.checks import board as board_checks
from acquire.session.checks import link as link_checks
from acquire.session.checks.plan import reach_findings
from acquire.session.host.signals import Interrupts

_EXCHANGES = 300
_NEW_STATION = """\
can_id = {can_id}
name = {name}

[frame]
board_ratio = {ratio!r}  # read from the board
output_per_board = 1.0  # if the board does not know of a gearbox, its ratio: 0.1 for 10:1
assumed = true  # set to false once you have seen the output turn by the angle commanded

[limits]  # cautious: raise them to what the mechanics allow
cap_nm = {cap_nm:.3g}
max_speed_rad_s = 2.0
amplitude_rad = 0.2
following_error_rad = 0.15  # with a board's own soft gains, friction alone makes the shaft lag
side = "both"  # next to a stop, name the free side: "positive" or "negative"

[gains]  # the board's own
kp_nm_rad = {kp_nm_rad:.4g}
kd_nm_s_rad = {kd_nm_s_rad:.4g}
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

    def write(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            mode = self.path.stat().st_mode if self.path.exists() else None
            with atomically(self.path.resolve()) as file:
                file.write(self.text.encode())
            if mode is not None:
                self.path.chmod(mode)
        except OSError as error:
            raise BadInput(f"{self.path} cannot be written: {error.strerror}. Choose --stations.") from error


def propose_binding(can_id: int, can_prefix: int | None, flags: BusFlags, interrupts: Interrupts) -> Binding:
    rack = Rack(chosen_folder(flags.stations) or Path("stations"))  # Never the examples inside the package.
    path = rack.path(can_id)
    existing = load_station(rack, can_id) if path.exists() else None
    prefix = can_prefix if can_prefix is not None else existing.can_prefix if existing else 0
    with connected(TargetFlags(**asdict(flags)), interrupts) as connection:
        exchanger = connection.bus.behind(prefix)
        board = find_board(exchanger, can_id)
        watch = preflight.look(exchanger, board, _EXCHANGES)
    interrupts.check()
    document = tomlkit.parse(read_text(path) if existing else _new_station(board))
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


def _new_station(board: Board) -> str:
    ratio = board.setting("motor_position.rotor_to_output_ratio")
    kp_nm_rad, kd_nm_s_rad = (
        (board.setting(f"servo.pid_position.{gain}") or factory) / math.tau
        for gain, factory in (("kp", 4), ("kd", 0.05))
    )
    return _NEW_STATION.format(
        can_id=board.can_id,
        name=json.dumps(f"board {board.serial}"),
        ratio=ratio,
        cap_nm=min(0.1 / ratio, 0.3),
        kp_nm_rad=abs(kp_nm_rad),
        kd_nm_s_rad=abs(kd_nm_s_rad),
    )
