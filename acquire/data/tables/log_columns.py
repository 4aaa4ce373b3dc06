"""Which column of a log holds which channel, and in what unit: by the flags, or where a heading leaves no doubt."""

import math
import re
from dataclasses import replace

from acquire.data.import_flags import ImportFlags
from acquire.data.tables.dates import has_dates
from acquire.plan.tables.headings import ROLES, UNITS, Heading, parse_heading
from acquire.plan.tables.table_file import Table
from acquire.plan.tables.tape_columns import Column, found_column, headings_of, required_column

# Each channel's quantity, and the word before -column in its flag.
CHANNELS = {
    "t_s": ("time", "time"),
    "position_rad": ("position", "position"),
    "cmd_position_rad": ("position", "command"),
    "velocity_rad_s": ("velocity", "velocity"),
    "cmd_velocity_rad_s": ("velocity", "command_velocity"),
    "torque_nm": ("torque", "torque"),
    "control_torque_nm": ("torque", "control_torque"),
    "cmd_feedforward_nm": ("torque", "feedforward"),
}
_SI_UNITS = {"time": "s", "position": "rad", "velocity": "rad s", "torque": "nm"}
_COUNTS = re.compile(r"(count|cnt|tick|step|pulse)s?( s| sec)?")


def chosen_columns(table: Table, flags: ImportFlags) -> dict[str, Column]:
    wanted = {channel: getattr(flags, f"{flag}_column") for channel, (_, flag) in CHANNELS.items()}
    wanted |= {channel: text for channel, text in _plain_columns(table, flags).items() if not wanted[channel]}
    # Torque against speed needs no position.
    has_speed_alone = wanted["velocity_rad_s"] and not (wanted["position_rad"] or wanted["cmd_position_rad"])
    has_speed_alone = has_speed_alone and all(heading.quantity != "position" for heading in headings_of(table))
    required = ("t_s",) if has_speed_alone else ("t_s", "position_rad")
    return {
        channel: log_column(table, channel, text, flags)
        for channel, text in wanted.items()
        if text or channel in required
    }


def _plain_columns(table: Table, flags: ImportFlags) -> dict[str, str]:
    """Those that need no flag. A command is taken only where something must be, or where gains are given for it."""
    headings = [heading for heading in headings_of(table) if set(heading.name) <= ROLES]
    angles = [heading for heading in headings if heading.quantity == "position" or heading.unit in UNITS["position"]]
    found = {"position_rad": [heading for heading in angles if heading.quantity and not heading.name]}
    if flags.kp_nm_rad or flags.config or not flags.torque_column:
        found["cmd_position_rad"] = [heading for heading in angles if heading.name and heading.unit]
    if flags.command_column or found.get("cmd_position_rad"):
        found["cmd_feedforward_nm"] = [heading for heading in headings if heading.quantity == "feedforward"]
    named = {getattr(flags, f"{flag}_column") for _, flag in CHANNELS.values()}
    return {
        channel: alike[0].text for channel, alike in found.items() if len(alike) == 1 and alike[0].text not in named
    }


def log_column(table: Table, channel: str, wanted: str | None, flags: ImportFlags, usual_unit: str = "") -> Column:
    """`usual_unit` serves where neither the heading nor a flag gives one."""
    quantity, flag = CHANNELS[channel]
    unit, name = (getattr(flags, f"{quantity}_unit") or "").replace("/", " "), flag.replace("_", "-")
    if wanted and wanted.isdecimal() and wanted not in table.headings and 0 < int(wanted) <= len(table.headings):
        wanted = table.headings[int(wanted) - 1]
    kind = "feedforward" if any(_is_feedforward(heading, wanted, flag) for heading in headings_of(table)) else quantity
    index, heading = found_column(table, kind, wanted, name)
    if quantity in ("position", "velocity") and (factor := _per_count(table, heading, unit, flags)):
        return Column(index, factor)
    if quantity == "time" and has_dates(table, index):
        return Column(index, 1.0)
    if flag != quantity and heading.unit in UNITS[kind]:  # The flag is then for the measured column alone.
        unit = ""
    if unit and wanted and _is_only_a_name(heading, kind):
        table = replace(table, read_as=[kind if at == index else text for at, text in enumerate(table.headings)])
    if not (unit or heading.unit):
        unit = usual_unit or ("" if table.header_line else _SI_UNITS[quantity])
    return required_column(table, kind, wanted, unit or None, name)


def _is_feedforward(heading: Heading, wanted: str | None, flag: str) -> bool:
    return flag == "feedforward" and heading.text == wanted and heading.quantity == "feedforward"


def _is_only_a_name(heading: Heading, quantity: str) -> bool:
    """As the pi of pi_time: it could scale a unit, but it stands before the quantity, and a flag gives the unit."""
    is_unknown = heading.unit.isalpha() and not any(heading.unit in units for units in UNITS.values())
    return is_unknown and heading.quantity == quantity and heading.text.lower().startswith(heading.unit)


def _per_count(table: Table, heading: Heading, unit: str, flags: ImportFlags) -> float | None:
    if not (_COUNTS.fullmatch(heading.unit) or (flags.counts_per_turn and not (heading.unit or unit))):
        return None
    if not flags.counts_per_turn:
        remedy = "Give --counts-per-turn, with those of one turn of the joint."
        raise table.refusal(table.header_line, f"{heading.text!r} is in an encoder's counts. {remedy}")
    return math.tau / flags.counts_per_turn


def channel_of(text: str) -> str | None:
    """What a heading says that its column holds."""
    heading = parse_heading(text)
    role = "cmd_" if ROLES & set(heading.name) else ""
    if heading.quantity == "time":
        return None
    if heading.quantity == "velocity" or heading.unit in UNITS["velocity"]:
        return f"{role}velocity_rad_s"
    if heading.quantity == "position" or heading.unit in UNITS["position"]:
        return f"{role}position_rad"
    return (
        "cmd_feedforward_nm" if heading.quantity == "feedforward" else f"{role}torque_nm" if heading.is_torque else None
    )
