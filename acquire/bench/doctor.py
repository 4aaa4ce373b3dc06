"""Finding out what is wrong with a bench. Only queries are sent."""

import contextlib
import dataclasses
import grp
import os
import platform
import resource
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from acquire.bench.flags import TargetFlags
from acquire.bench.provenance import software_versions
from acquire.bench.wiring import Connection, connected
from acquire.bus import adapters
from acquire.bus.board import Watch, read_board, shared_id, silent_board, take_census, watch_board
from acquire.bus.exchange import Exchanger
from acquire.bus.socketcan import controller_details
from acquire.camera import holders
from acquire.errors import Finding, Refused
from acquire.extras import needing
from acquire.plan.command_lines import CommandLines
from acquire.plan.rack import Rack, find_rack
from acquire.plan.station import DEFAULT_RATE_HZ, MAX_RATE_HZ, Station
from acquire.plan.station_file import ids_behind, read_rack
from acquire.processes import REALTIME_PRIORITY
from acquire.protocol import firmware, modes
from acquire.protocol.board import Board
from acquire.session import preflight
from acquire.session.checks import board as board_checks
from acquire.session.checks import heat as heat_checks
from acquire.session.checks import link as link_checks
from acquire.session.checks import plan as plan_checks
from acquire.session.checks import supply as supply_checks
from acquire.session.host.signals import Interrupts
from acquire.shipped import udev_remedy

UDEV_FOLDERS = (Path("/etc/udev/rules.d"), Path("/usr/lib/udev/rules.d"), Path("/lib/udev/rules.d"))
_EXCHANGES = 500
_TIMEOUT_EFFECTS = {
    modes.STOPPED: "goes limp: a load drops, and a moving one coasts",
    modes.BRAKE: "shorts its phases: a fast load is slammed to a crawl, whatever the torque cap",
}


@dataclasses.dataclass
class BoardReport:
    can_id: int
    can_prefix: int
    findings: list[Finding]
    board: Board | None = None
    state: dict[str, Any] | None = None
    link: dict[str, Any] | None = None
    station: Station | None = None


@dataclasses.dataclass
class Diagnosis:
    host: dict[str, Any]
    findings: list[Finding]
    adapter: dict[str, Any] | None = None
    boards: list[BoardReport] = dataclasses.field(default_factory=list)

    @property
    def failures(self) -> int:
        every = [*self.findings, *(finding for report in self.boards for finding in report.findings)]
        return sum(finding.level == "fail" for finding in every)


def diagnose(target: TargetFlags, can_ids: Sequence[int], can_prefix: int | None, interrupts: Interrupts) -> Diagnosis:
    """With no `can_ids`, every board."""
    rack = find_rack(target.stations)
    stations, problems = read_rack(rack)
    diagnosis = Diagnosis(_host(), [Finding("station_file", problem, "Mend it.") for problem in problems])
    diagnosis.findings += [*_priority_findings(), *_camera_findings()]
    try:
        with connected(target, interrupts, list(stations.values())) as connection:
            diagnosis.adapter = _adapter_facts(connection)
            diagnosis.findings += [*_adapter_findings(connection), *connection.findings]
            others: list[int] = []
            for exchanger in map(connection.bus.behind, rack.can_prefixes(can_prefix)):
                census = take_census(exchanger, can_ids or ids_behind(stations, exchanger.prefix))
                others += census
                for can_id, serials in census.items():
                    if can_id in can_ids or not can_ids:
                        diagnosis.boards.append(_examine(exchanger, can_id, serials, stations.get(can_id), rack))
                    interrupts.check()
            if not others:
                raise silent_board(exchanger, None, [])
            for can_id in sorted(set(can_ids or (() if rack.is_example else stations)) - set(others)):
                (silent,) = silent_board(exchanger, can_id, others).findings
                diagnosis.findings.append(silent if can_ids else dataclasses.replace(silent, level="warn"))
    except Refused as refused:
        diagnosis.findings += refused.findings
    return diagnosis


def _host() -> dict[str, Any]:
    groups = []
    for gid in os.getgroups():
        with contextlib.suppress(KeyError):
            groups.append(grp.getgrgid(gid).gr_name)
    return software_versions() | {
        "machine": platform.machine(),
        "cores": os.cpu_count(),
        "load": os.getloadavg(),
        "uid": os.getuid(),
        "groups": groups,
        "cameras": holders.usb_cameras(),
        "serial_ports": [
            {name: getattr(port, name) for name in ("device", "vid", "pid", "manufacturer", "product", "serial_number")}
            for port in adapters.usb_serial_ports()
        ],
    }


def _priority_findings() -> Iterator[Finding]:
    limit = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    if os.geteuid() and 0 <= limit < REALTIME_PRIORITY:
        remedy = f'Run: echo "$USER - rtprio {REALTIME_PRIORITY}" | sudo tee /etc/security/limits.d/acquire.conf'
        yield Finding("priority", "The loop may not have real-time priority, so a busy host delays it.", remedy, "warn")


def _camera_findings() -> Iterator[Finding]:
    """Motion needs no camera, so nothing here fails. The camera is not opened."""
    cameras = holders.usb_cameras()
    if not cameras and not holders.video_nodes():
        yield Finding("camera", "No RealSense is attached. Only record and --camera need one.", level="ok")
        return
    findings = list(holders.access_findings())
    try:
        with needing("record"):
            import_module("pyrealsense2")
    except Refused as refused:
        findings += refused.findings
    if any(camera["speed"] == "480" for camera in cameras):
        message = "A camera is on USB 2, where it offers fewer sizes and rates."
        findings.append(Finding("camera_usb2", message, "Use a USB 3 port and cable."))
    yield from (dataclasses.replace(finding, level="warn") for finding in findings)
    if not findings:
        yield Finding("camera", "A RealSense is attached, and no other process has it.", level="ok")


def _adapter_facts(connection: Connection) -> dict[str, Any]:
    facts = dict(connection.adapter)
    return facts | {"controller": controller_details(facts["name"])} if facts["interface"] == "socketcan" else facts


def udev_rules_mentioning(word: str) -> list[str]:
    texts = []
    for path in (path for folder in UDEV_FOLDERS for path in folder.glob("*.rules")):
        with contextlib.suppress(OSError):
            texts.append(path.read_text(errors="replace"))
    return [line for text in texts for line in text.splitlines() if word in line and not line.startswith("#")]


def _adapter_findings(connection: Connection) -> Iterator[Finding]:
    adapter = connection.adapter
    yield Finding("adapter", f"{adapter['name']} opens, and no other process is seen to have it.", level="ok")
    if adapter["usb_id"]:
        rules = udev_rules_mentioning(f'"{adapter["usb_id"].split(":")[1]}"')
        if any("ID_MM_DEVICE_IGNORE" in rule for rule in rules):
            yield Finding("udev", "The adapter's udev rule is installed.", level="ok")
        else:
            message = "No udev rule keeps ModemManager from probing the adapter and stealing its replies."
            yield Finding("udev", message, udev_remedy("70-acquire-fdcanusb.rules"), "warn")


def _examine(exchanger: Exchanger, can_id: int, serials: list[str], station: Station | None, rack: Rack) -> BoardReport:
    report, commands = BoardReport(can_id, exchanger.prefix, []), exchanger.commands
    try:
        if len(serials) > 1:
            raise Refused(shared_id(can_id, serials, commands))
        exchanger.link.troubles.clear()
        timing = watch_board(exchanger, can_id, _EXCHANGES, 0.0)
        report.link = _link_figures(timing) | {"events": dict(exchanger.link.troubles.counts)}
        report.state = timing.samples[-1]._asdict()
        report.findings += link_checks.link_findings(timing, station.rate_hz if station else DEFAULT_RATE_HZ)
        report.board = board = read_board(exchanger, can_id, serials[0])
        watch = preflight.look(exchanger, board)
    except Refused as refused:
        report.findings += refused.findings
        return report
    findings = [
        *board_checks.guard_findings(board, commands),
        *supply_checks.regeneration_findings(board, watch.median("voltage_v")),
    ]
    if station and (board.simulated or not rack.is_example):
        report.station = station
        findings += preflight.state_findings(station, board, watch, commands)
        findings += heat_checks.heat_findings(station, board, watch, heat_checks.HEAT_HEADROOM_C)
        findings += board_checks.binding_findings(station, board, commands)
        findings += board_checks.station_findings(station, board, commands)
        findings += plan_checks.reach_findings(station, board, watch.median("position_rev"))
    else:
        findings += preflight.board_state_findings(board, watch, commands)
        broken = can_id in rack.can_ids() and not station
        remedy = f"Mend {rack.path(can_id)}" if broken else f"Run: {commands.bind(can_id)}"
        findings.append(Finding("no_station", "It has no valid station, so it cannot be moved.", remedy, "warn"))
    found = {finding.code for finding in findings}
    findings += [finding for finding in _setting_findings(board, commands) if finding.code not in found]
    report.findings += commands.with_console(can_id, findings)
    return report


def _link_figures(watch: Watch) -> dict[str, Any]:
    median_s, p99_s, worst_s = np.percentile(watch.round_trips_s, [50, 99, 100])
    return {
        "exchanges": watch.asked,
        "lost": link_checks.lost_replies(watch),
        "round_trip_median_s": median_s,
        "round_trip_p99_s": p99_s,
        "round_trip_worst_s": worst_s,
        "highest_rate_hz": min(MAX_RATE_HZ, link_checks.highest_rate_hz(watch)),
    }


def _setting_findings(board: Board, commands: CommandLines) -> Iterator[Finding]:
    """What preflight lets pass, or can judge only with a station in hand."""
    if plan_checks.has_factory_bounds(board):
        message = "Its position bounds are the factory's ±0.01 rev, which refuse every plan."
        yield Finding("position_bounds", message, f"For bounds that fit, run: {commands.bind(board.can_id)}")
    if effect := _TIMEOUT_EFFECTS.get(int(board.settings.get("servo.timeout_mode", modes.ZERO_VELOCITY))):
        message = f"If the host dies, the board {effect}."
        yield Finding("timeout_mode", message, level="warn", conf=("conf set servo.timeout_mode 12",))
    if board.firmware < firmware.LIMITER_CODES:
        message = f"Firmware {firmware.describe_version(board.firmware)} limits its torque without saying so."
        remedy = f"Update it with: {commands.moteus_tool(board.can_id, '--flash', 'FILE')}"
        yield Finding("silent_limiters", message, remedy, "warn")
