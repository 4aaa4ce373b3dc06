"""Finding out what is wrong with a bench. Only queries are sent."""

import contextlib
import dataclasses
import grp
import math
import os
import platform
import resource
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from acquire.bench.flags import TargetFlags
from acquire.bench.provenance import software_versions
from acquire.bench.racks import read_rack
from acquire.bench.wiring import Connection, connected
from acquire.bus import adapters
from acquire.bus.board import Board, Watch, read_board, shared_id, silent_board, take_census, watch_board
from acquire.bus.exchange import Exchanger
from acquire.bus.socketcan import controller_details
from acquire.camera import holders
from acquire.errors import Finding, Refused
from acquire.extras import needing
from acquire.plan.rack import Rack, find_rack
from acquire.plan.station import DEFAULT_RATE_HZ, MAX_RATE_HZ, Station
from acquire.processes import REALTIME_PRIORITY
from acquire.protocol import firmware, modes
from acquire.session import board_checks, preflight
from acquire.session.interrupts import Interrupts
from acquire.shipped import udev_remedy

UDEV_FOLDERS = (Path("/etc/udev/rules.d"), Path("/usr/lib/udev/rules.d"), Path("/lib/udev/rules.d"))
_EXCHANGES = 500
_FACTORY_BOUND_REV = 0.01
_MOST_OVERVOLTAGE_V = 8.0
_LEAST_REGENERATION_MARGIN_V = 1.0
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


def diagnose(target: TargetFlags, can_prefix: int | None, interrupts: Interrupts) -> Diagnosis:
    rack = find_rack(target.stations)
    stations, problems = read_rack(rack)
    diagnosis = Diagnosis(_host(), [Finding("station_file", problem, "See: acquire stations") for problem in problems])
    diagnosis.findings += [*_priority_findings(), *_camera_findings()]
    try:
        with connected(target, interrupts, list(stations.values())) as connection:
            diagnosis.adapter = _adapter_facts(connection)
            diagnosis.findings += [*_adapter_findings(connection), *connection.findings]
            exchanger = connection.exchanger
            for exchanger.prefix in rack.can_prefixes(can_prefix):
                for can_id, serials in take_census(exchanger).items():
                    diagnosis.boards.append(_examine(exchanger, can_id, serials, stations.get(can_id), rack))
                    interrupts.check()
            if not diagnosis.boards:
                raise silent_board(exchanger, None, [])
            if not rack.is_example:
                for can_id in sorted(stations.keys() - {report.can_id for report in diagnosis.boards}):
                    message = f"Station {can_id}'s board does not answer."
                    diagnosis.findings.append(Finding("silent_board", message, "Check its power and cable.", "warn"))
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
    report = BoardReport(can_id, exchanger.prefix, [])
    try:
        if len(serials) > 1:
            raise Refused(shared_id(can_id, serials))
        exchanger.link.troubles.clear()
        watch = watch_board(exchanger, can_id, _EXCHANGES, 0.0)
        report.link = _link_figures(watch) | {"events": dict(exchanger.link.troubles.counts)}
        report.state = watch.samples[-1]._asdict()
        report.findings += preflight.link_findings(watch, station.rate_hz if station else DEFAULT_RATE_HZ)
        report.board = board = read_board(exchanger, can_id, serials[0])
    except Refused as refused:
        report.findings += refused.findings
        return report
    report.findings += [*board_checks.guard_findings(board), *_setting_findings(board, watch.samples[-1].voltage_v)]
    if station and (board.simulated or not rack.is_example):
        report.station = station
        report.findings += preflight.state_findings(station, board, watch)
        report.findings += board_checks.binding_findings(station, board)
        report.findings += board_checks.station_findings(station, board)
        if not any(finding.code == "position_bounds" for finding in report.findings):
            report.findings += board_checks.reach_findings(station, board, watch.samples[-1].position_rev)
    else:
        report.findings += preflight.mode_findings(watch.samples[-1])
        broken = can_id in rack.can_ids() and not station
        remedy = f"Mend {rack.path(can_id)}" if broken else f"Run: acquire bind --can-id {can_id}"
        report.findings.append(Finding("no_station", "It has no valid station, so it cannot be moved.", remedy, "warn"))
    return report


def _link_figures(watch: Watch) -> dict[str, Any]:
    median_s, p99_s, worst_s = np.percentile(watch.round_trips_s, [50, 99, 100])
    return {
        "exchanges": watch.asked,
        "lost": preflight.lost_replies(watch),
        "round_trip_median_s": median_s,
        "round_trip_p99_s": p99_s,
        "round_trip_worst_s": worst_s,
        "highest_rate_hz": min(MAX_RATE_HZ, preflight.sustainable_rate_hz(watch.round_trips_s)),
    }


def _setting_findings(board: Board, supply_v: float) -> Iterator[Finding]:
    """What preflight lets pass, or can judge only with a plan in hand."""
    setting = board.setting
    if setting("servopos.position_max") - setting("servopos.position_min") <= 2.001 * _FACTORY_BOUND_REV:
        message = "Its position bounds are the factory's ±0.01 rev, which refuse every plan."
        yield Finding("position_bounds", message, f"For bounds that fit, run: acquire bind --can-id {board.can_id}")
    if effect := _TIMEOUT_EFFECTS.get(int(board.settings.get("servo.timeout_mode", modes.ZERO_VELOCITY))):
        message = f"If the host dies, the board {effect}."
        yield Finding("timeout_mode", message, level="warn", conf=("conf set servo.timeout_mode 12",))
    if board.firmware < firmware.LIMITER_CODES:
        message = f"Firmware {firmware.describe_version(board.firmware)} limits its torque without saying so."
        yield Finding("silent_limiters", message, f"Update it with: moteus_tool -t {board.can_id} --flash FILE", "warn")
    # Braking pushes the supply's voltage up, until the board starts to burn the energy in the motor.
    braking_v = setting("servo.max_voltage") - setting("servo.flux_brake_margin_voltage")
    by_margin = not math.isnan(braking_v)
    braking_v = braking_v if by_margin else setting("servo.flux_brake_min_voltage")
    if not _LEAST_REGENERATION_MARGIN_V <= braking_v - supply_v <= _MOST_OVERVOLTAGE_V:
        wanted_v = round(supply_v) + 3
        lines = [f"conf set servo.max_voltage {wanted_v + 3}"]
        lines.append(f"conf set servo.flux_brake_{'margin_voltage 3' if by_margin else f'min_voltage {wanted_v}'}")
        risk = "could drive a bench supply that high" if braking_v > supply_v + 2 else "has no margin before fault 34"
        message = f"The supply is at {supply_v:.1f} V and flux braking starts at {braking_v:g} V: regeneration {risk}."
        yield Finding("regeneration", message, level="warn", conf=tuple(lines))
