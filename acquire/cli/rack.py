"""The commands about the rack itself: `bind`, `stations`, `inventory` and `sim`."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Le

from acquire.bench.flags import BusFlags, CanId, CanPrefix, Inject, Stations, TargetFlags, take
from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import AcquireError, BadInput, Finding, Refused, conf_lines
from acquire.plan.command_lines import CommandLines
from acquire.plan.options import flag
from acquire.plan.rack import find_rack
from acquire.plan.station import Station
from acquire.protocol import firmware, modes

if TYPE_CHECKING:
    from acquire.bench.bind import Binding
    from acquire.bench.inventory import FoundBoard

_LIMITS = {
    "cap_nm": "the most torque at the joint output, in N·m. It protects gears, mounts and hands in a jam.",
    "amplitude_rad": "the furthest it may turn, either way, in rad. It protects cables, stops and what stands near.",
    "max_speed_rad_s": "the highest speed of the output, in rad/s. It bounds the force of any impact.",
}
_MOST_CHANGES_SHOWN = 30
_LISTED = (
    *("motor_position.rotor_to_output_ratio", "servo.pid_position.kp", "servo.pid_position.kd"),
    *("servopos.position_min", "servopos.position_max"),
    *("servo.default_velocity_limit", "servo.default_accel_limit", "servo.max_current_A"),
)


@command(BusFlags)
def bind(
    output: Output,
    *,
    can_id: CanId,
    yes: Annotated[bool, "Bind without asking."] = False,
    cap_nm: Annotated[float | None, f"For a new station: {_LIMITS['cap_nm']}", Ge(0.001), Le(1000)] = None,
    amplitude_rad: Annotated[
        float | None, f"For a new station: {_LIMITS['amplitude_rad']}", Ge(0.001), Le(1000)
    ] = None,
    max_speed_rad_s: Annotated[
        float | None, f"For a new station: {_LIMITS['max_speed_rad_s']}", Ge(0.01), Le(1000)
    ] = None,
    can_prefix: CanPrefix = None,
    **given: Any,
) -> None:
    """Write a station for a board, or show one's limits, and tie it to the board that is on its id."""
    from acquire.bench.bind import propose_binding

    flags = take(BusFlags, given)
    limits = {"cap_nm": cap_nm, "amplitude_rad": amplitude_rad, "max_speed_rad_s": max_speed_rad_s}
    typed = {name: value for name, value in limits.items() if value is not None}

    def choose(cautious: dict[str, float]) -> dict[str, float]:
        return {
            name: typed.get(name) or (safe if yes else _ask_limit(output, name, safe))
            for name, safe in cautious.items()
        }

    binding = propose_binding(can_id, can_prefix, flags, output.catch_signals(), choose)
    if other := [flag(name) for name, value in typed.items() if value != getattr(binding.station.limits, name)]:
        raise BadInput(
            f"{binding.path} has limits already, which bind leaves alone. Edit it, and leave out {', '.join(other)}."
        )
    if not _agree_and_write(output, binding, yes=yes):
        remedy = "Answer y on a terminal, or give --yes, once the limits suit the mechanics."
        raise Refused(Finding("unbound", f"{binding.path} was left as it is.", remedy))
    output.findings(binding.findings)
    lines = next(iter(conf_lines(binding.findings).values()), [])
    findings = [vars(finding) for finding in binding.findings]
    output.result |= {"station": binding.path, "serial": binding.board.serial, "findings": findings, "conf": lines}
    output.result["next"] = flags.command_lines().motion("tape" if binding.is_tuned else "tune", "--can-id", can_id)
    is_ready = all(finding.level != "fail" for finding in binding.findings)
    output.say(f"{'Next' if is_ready else 'Mend what fails above. Then'}: {output.result['next']}", "bold")


def _ask_limit(output: Output, name: str, cautious: float) -> float:
    while answer := output.ask(f"\n{name}: {_LIMITS[name]}\nEnter a number, or nothing for a cautious {cautious:g}:"):
        try:
            return float(bind.options[name].validate(answer))
        except BadInput as error:
            output.complain(error)
    return cautious


def offer_binding(output: Output, can_id: int, flags: BusFlags) -> bool:
    from acquire.bench.bind import propose_binding

    if output.as_json or not (sys.stdin and sys.stdin.isatty()):
        return False
    return _agree_and_write(output, propose_binding(can_id, None, flags, output.catch_signals()), yes=False)


def _agree_and_write(output: Output, binding: "Binding", *, yes: bool) -> bool:
    from acquire.bench.station_edit import write_station
    from acquire.cli.screen import facts_panel, station_title

    station, board, limits = binding.station, binding.board, binding.station.limits
    low_rad, high_rad = station.span_rad(limits.amplitude_rad)
    facts: dict[str, Any] = {
        "File": f"{binding.path}{' (new)' if binding.is_new else ''}",
        "Board": f"{board.serial}, firmware {firmware.describe_version(board.firmware)}",
        "Frame": f"board ratio {station.frame.board_ratio:g}, output_per_board {station.frame.output_per_board:g}",
        "Travel": f"{low_rad:+g} to {high_rad:+g} rad from where it stands"
        + (", or endless" if limits.continuous else ""),
        "Speed": f"{limits.max_speed_rad_s:g} rad/s",
        "Torque cap": f"{limits.cap_nm:g} N·m",
        "Gains": _gains(station),
        "Rate": f"{station.rate_hz} Hz",
    }
    output.show(facts_panel(station_title(station, board.simulated), facts))
    if not (yes or output.confirm("Do these limits suit what is mounted on this board's motor?")):
        return False
    write_station(binding.path, binding.text)
    done = (
        "A simulated board needs no binding, so no serial was written to"
        if board.simulated
        else f"Bound {board.serial} in"
    )
    output.say(f"{done} {binding.path}.", "green")
    return True


def _gains(station: Station) -> str:
    return f"kp {station.gains.kp_nm_rad:g}, kd {station.gains.kd_nm_s_rad:g}" if station.gains else "the board's own"


@command()
def stations(output: Output, *, stations: Stations = None) -> None:
    """List the stations, and check their files."""
    from acquire.plan.station_file import read_rack

    rack = find_rack(stations)
    found, problems = read_rack(rack)
    output.say(f"{rack.folder}{' (the examples: simulated boards only)' if rack.is_example else ''}", "dim")
    output.table(
        [">CAN", "name", ">N·m", ">rad/s", ">rad", "side", "frame", "bound to"],
        [
            (
                *(each.can_id, each.name, f"{each.limits.cap_nm:g}", f"{each.limits.max_speed_rad_s:g}"),
                *(f"{each.limits.amplitude_rad:g}", "endless" if each.limits.continuous else each.limits.side),
                *("ASSUMED" if each.frame.assumed else "known", each.serial),
            )
            for each in found.values()
        ],
    )
    output.result["stations"] = [dataclasses.asdict(each) for each in found.values()]
    if problems:
        raise BadInput("\n".join(problems))


@command(TargetFlags)
def inventory(
    output: Output,
    *,
    config: Annotated[bool, "Save each board's full configuration, and show what changed since the last."] = False,
    out: Annotated[Path, "Where --config keeps them."] = Path("evidence/config"),
    can_prefix: CanPrefix = None,
    **given: Any,
) -> None:
    """List every board on the bus. Read-only: not even STOP is sent."""
    from acquire.bench.inventory import take_inventory

    entries = take_inventory(take(TargetFlags, given), can_prefix, out if config else None, output.catch_signals())
    headings = [">id", "serial", "firmware", "mode", ">fault", ">V", ">°C", "station"]
    output.table(headings, map(_state_row, entries), ["red" if entry.findings else "" for entry in entries])
    output.say("\nIn the board's own units: rev, s and N·m.", "dim")
    headings = [">id", ">ratio", ">kp", ">kd", ">min", ">max", ">speed limit", ">accel limit", ">max A"]
    boards = [entry.board for entry in entries if entry.board]
    output.table(headings, [[board.can_id, *(_shown(board.setting(key)) for key in _LISTED)] for board in boards])
    for entry in entries:
        output.findings(entry.findings)
        if saved := entry.config:
            since = (
                f"{len(saved.changes) or 'no'} changed since {saved.previous.stem}" if saved.previous else "the first"
            )
            output.say(f"CAN {entry.can_id}: saved {saved.file} ({since.replace('no changed', 'unchanged')})")
            for key, (before, after) in list(saved.changes.items())[:_MOST_CHANGES_SHOWN]:
                output.say(f"    {key}: {before or '—'} -> {after or '—'}", "yellow")
    output.result["boards"] = [_inventory_json(entry) for entry in entries]
    if config and (unsaved := [str(entry.can_id) for entry in entries if not entry.config]):
        raise AcquireError(f"No configuration was saved for CAN {', '.join(unsaved)}. See: acquire doctor")


def _shown(value: float) -> str | None:
    return f"{value:g}" if value == value else None


def _state_row(entry: "FoundBoard") -> list[object]:
    name = entry.station and entry.station.name + (" (ASSUMED frame)" if entry.station.frame.assumed else "")
    board, state = entry.board, entry.state
    if board is None:
        return [entry.can_id, "DUPLICATE ID" if len(entry.serials) > 1 else entry.serials[0], *[None] * 5, name]
    if entry.station and entry.station.serial not in (None, board.serial) and not board.simulated:
        name = f"{name} (bound to another board)"
    return [
        *(entry.can_id, board.serial, firmware.describe_version(board.firmware)),
        *(modes.MODE_NAMES.get(int(state["mode"]), state["mode"]), state["fault"]),
        *(f"{state['voltage_v']:.1f}", f"{state['temperature_c']:.0f}", name),
    ]


def _inventory_json(entry: "FoundBoard") -> dict[str, Any]:
    return {
        "can_id": entry.can_id,
        "can_prefix": entry.can_prefix,
        "serial": entry.serials[0],
        "duplicates": entry.serials[1:],
        **(dataclasses.asdict(entry.board) if entry.board else {}),
        **entry.state,
        "station": entry.station and entry.station.name,
        "findings": [vars(finding) for finding in entry.findings],
        "config": entry.config and vars(entry.config),
    }


@command()
def sim(
    output: Output,
    *,
    stations: Stations = None,
    inject: Inject = (),
    adapter: Annotated[Literal["2025-07", "2025-09", "2026"], "The fdcanusb's firmware generation."] = "2026",
    factory: Annotated[bool, "Leave the boards with their factory bounds."] = False,
    power_dist: Annotated[bool, "Add a power_dist, on id 32."] = False,
    log: Annotated[Path | None, "Append each frame that a board receives to this file, as JSON lines."] = None,
) -> None:
    """Serve the simulated rack on a pseudo-terminal and print its path, until Ctrl-C."""
    from acquire.bench.simulator import serve_rack

    def announce(path: str, served: list[Station]) -> None:
        output.result["port"] = path
        print(path, file=sys.stderr if output.as_json else sys.stdout, flush=True)
        ids = ", ".join(str(station.can_id) for station in served)
        output.complain(
            f"Simulated boards: {ids}. Try: {CommandLines(port=Path(path), stations=stations).acquire('inventory')}",
            "dim",
        )

    serve_rack(
        stations,
        inject,
        output.catch_signals(),
        announce,
        generation=adapter,
        factory=factory,
        power_dist=power_dist,
        log=log,
    )
