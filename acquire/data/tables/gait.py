"""A gait's table: for each joint its torque and speed, or else the positions that it is told to follow."""

import collections
import dataclasses
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from acquire.data.import_flags import ImportFlags, TableFlags
from acquire.data.reading import Reading
from acquire.data.tables.log_columns import CHANNELS, channel_of
from acquire.data.tables.moteus_csv import has_registers, read_moteus_csv
from acquire.data.tables.named_columns import read_columns
from acquire.errors import BadInput
from acquire.plan.tables.headings import naming_words, parse_heading, split_camel_case
from acquire.plan.tables.table_file import Table, table_parts
from acquire.plan.tables.tape_columns import Column, listing, required_column
from acquire.plan.tape import Floats
from acquire.plan.textfile import read_lines

_FEEDFORWARD, _CMD_TORQUE = "cmd_feedforward_nm", "cmd_torque_nm"
_PURPOSES = CHANNELS | {_FEEDFORWARD: ("feedforward", "torque"), _CMD_TORQUE: ("torque", "torque")}
_IN_ROS = {"position": "rad", "velocity": "rad s", "torque": "nm"}
_FEWEST_ROWS, _LONGEST_GAP_STEPS, _LONGEST_GAP_SHARE = 3, 5, 0.01


@dataclass(frozen=True, eq=False)
class Gait:
    """Of one joint. It has a torque and a speed, or else positions, velocities and feedforward to command."""

    name: str
    path: Path
    t_s: Floats
    torque_nm: Floats | None
    speed_rad_s: Floats
    commands: Floats | None
    is_from_a_board: bool

    def until(self, end_s: float) -> Self:
        rows = slice(max(_FEWEST_ROWS, int(np.sum(self.t_s <= end_s))))
        lines = {name: line[..., rows] for name, line in vars(self).items() if isinstance(line, np.ndarray)}
        return dataclasses.replace(self, **lines)  # type: ignore[arg-type]


def read_gaits(path: Path, flags: TableFlags) -> tuple[list[Gait], list[str]]:
    """And the headings that were not read."""

    def is_header(cells: list[str]) -> bool:
        has_time = any(cell == flags.time_column or parse_heading(cell).quantity == "time" for cell in cells)
        return has_time and any(map(channel_of, cells))

    parts = table_parts(read_lines(path), path, is_header)
    if not (first := next(parts, None)):
        raise BadInput(
            f"{path} has no header with rows of numbers under it. Give a table of t_s, torque_nm and speed_rad_s."
        )
    if has_registers(first.headings) and "TORQUE" in map(str.upper, first.headings):
        readings = read_moteus_csv(first, parts, ImportFlags(name="", out=Path(), **vars(flags)))
        return [_gait(path, "", reading, reading.channels) for reading in readings], []
    joints = _columns(first, flags)
    columns = {f"{joint}/{channel}": column for joint, own in joints.items() for channel, column in own.items()}
    columns["t_s"] = required_column(first, "time", flags.time_column, flags.time_unit)
    gaits = [
        _gait(path, joint, reading, {channel: reading.channels[f"{joint}/{channel}"] for channel in own})
        for reading in read_columns("table", first, parts, columns)
        for joint, own in joints.items()
    ]
    taken = {column.index for column in columns.values()}
    return gaits, [text for index, text in enumerate(first.headings) if text and index not in taken]


def _joint(text: str) -> str:
    text = split_camel_case(text.removeprefix("/joint_states"))
    return "_".join(word for word in re.findall(r"[^\W_]+", text) if naming_words(word))


def _columns(table: Table, flags: TableFlags) -> dict[str, dict[str, Column]]:
    """By joint, and then by channel. A flag that names a column picks that joint alone."""
    found: dict[str, dict[str, list[str]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for text in table.headings:
        if channel := channel_of(text):
            found[_joint(text)][channel].append(text)
    by_flag = {channel: vars(flags).get(f"{flag}_column") for channel, (_, flag) in CHANNELS.items() if flag != "time"}
    if named := {channel: [text] for channel, text in by_flag.items() if text}:
        joint = _joint(next(iter(named.values()))[0])
        found = {joint: found[joint] | named}
    by_torque = {joint: dict(_for_torque(own)) for joint, own in found.items() if not flags.command_column}
    chosen = {joint: own for joint, own in by_torque.items() if len(own) > 1 and "torque_nm" in own}
    if chosen or flags.torque_column:
        for joint in (joint for joint, own in by_torque.items() if joint not in chosen and "torque_nm" in found[joint]):
            raise table.refusal(
                table.header_line,
                f"{found[joint]['torque_nm'][0]!r} has no speed. Head one alike, or give --velocity-column.",
            )
    others = {joint: dict(_for_commands(own)) for joint, own in found.items() if joint not in chosen}
    # Beside a lone joint's own columns, a name such as "control" is no second joint.
    chosen |= {joint: commands for joint, commands in others.items() if commands and "" not in chosen}
    if not chosen:
        raise table.refusal(
            table.header_line,
            f"no joint has a torque and a speed, or positions. {listing(table)} "
            "Head them as in knee_torque_nm and knee_speed_rad_s, or give --torque-column and --velocity-column.",
        )
    return {
        joint: {channel: _column(table, channel, texts, flags) for channel, texts in own.items()}
        for joint, own in chosen.items()
    }


def _for_torque(own: Mapping[str, list[str]]) -> Iterator[tuple[str, list[str]]]:
    if torques := own.get("torque_nm") or own.get(_CMD_TORQUE):
        yield "torque_nm", torques
    yield from [(name, own[name]) for name in ("velocity_rad_s", "position_rad") if own.get(name)][:1]


def _for_commands(own: Mapping[str, list[str]]) -> Iterator[tuple[str, list[str]]]:
    """Plain positions and velocities are the commands, where none is called so."""
    role = "cmd_" if own.get("cmd_position_rad") else ""
    if own.get(f"{role}position_rad"):
        yield "cmd_position_rad", own[f"{role}position_rad"]
        others = {
            "cmd_velocity_rad_s": own.get("cmd_velocity_rad_s") or own.get(f"{role}velocity_rad_s"),
            _FEEDFORWARD: own.get(_FEEDFORWARD) or own.get(_CMD_TORQUE),
        }
        yield from ((channel, texts) for channel, texts in others.items() if texts)


def _column(table: Table, channel: str, texts: list[str], flags: TableFlags) -> Column:
    quantity, flag = _PURPOSES[channel]
    if texts[1:]:
        flag = "torque" if flag == "position" else flag.replace("_", "-")
        raise table.refusal(
            table.header_line,
            f"both {texts[0]!r} and {texts[1]!r} give the {quantity}. Remove one, or give --{flag}-column.",
        )
    unit = vars(flags).get(f"{quantity}_unit") or (
        _IN_ROS.get(quantity) if texts[0].startswith("/joint_states") else None
    )
    return required_column(table, quantity, texts[0], unit and unit.replace("/", " "), flag.replace("_", "-"))


def _gait(path: Path, joint: str, reading: Reading, channels: Mapping[str, Floats]) -> Gait:
    name = "_".join(str(part) for part in (reading.joint, joint) if part not in (None, "")) or path.stem
    wanted = [key for key in _PURPOSES if key in channels and key != "t_s"]
    wanted = wanted if "torque_nm" not in wanted else [key for key, _ in _for_torque({key: [key] for key in wanted})]
    timed = np.isfinite(reading.channels["t_s"])
    if len(firsts := np.unique(t_s := reading.channels["t_s"][timed], return_index=True)[1]) < _FEWEST_ROWS:
        raise BadInput(f"{path} has under {_FEWEST_ROWS} rows at different times. Give a whole stride.")
    if (back := np.diff(t_s) < 0).any():
        raise BadInput(f"{path}: the time goes back after {t_s[back.argmax()]:g} s. Keep one gait in a file, in order.")
    t_s = np.interp(np.arange(firsts[-1] + 1), firsts, t_s[firsts]) - t_s[0]  # A coarse clock repeats its times.
    read = {
        key: _filled(t_s, channels[key][timed][: len(t_s)], f"{path}: the {_PURPOSES[key][0]} of {name}")
        for key in wanted
    }
    gait = Gait(name, path, t_s, read.get("torque_nm"), 0 * t_s, None, reading.format == "moteus_csv")
    if gait.torque_nm is None:
        keys = "cmd_position_rad", "cmd_velocity_rad_s", _FEEDFORWARD
        return dataclasses.replace(gait, commands=np.array([read.get(key, 0 * t_s) for key in keys]))
    speed_rad_s = read["velocity_rad_s"] if "velocity_rad_s" in read else np.gradient(read["position_rad"], t_s)
    return dataclasses.replace(gait, speed_rad_s=speed_rad_s)


def _filled(t_s: Floats, values: Floats, what: str) -> Floats:
    """Columns that were logged at different moments leave each other's cells empty. A long gap is no such thing."""
    known = np.isfinite(values)
    gaps_s = np.diff(np.r_[0.0, t_s[known], t_s[-1]])
    if known.sum() < _FEWEST_ROWS or gaps_s.max() > max(
        _LONGEST_GAP_STEPS * np.median(gaps_s), _LONGEST_GAP_SHARE * t_s[-1], np.diff(t_s).max()
    ):
        from_s = np.r_[0.0, t_s[known]][gaps_s.argmax()]
        raise BadInput(
            f"{what} is missing for {gaps_s.max():.3g} s, from {from_s:.3g} s on. Fill it in, or cut that off."
        )
    return np.interp(t_s, t_s[known], values[known])
