"""Which columns of a user's table a tape plays, and in which units."""

import re
from dataclasses import dataclass, replace

from acquire.errors import BadInput
from acquire.plan.tables.headings import ROLES, UNITS, Heading, parse_heading
from acquire.plan.tables.station_columns import Owner
from acquire.plan.tables.table_file import Table

_EXAMPLES = {
    "time": "time_s or time_ms",
    "position": "position_rad, position_deg or position_rev",
    "velocity": "velocity_rad_s, velocity_deg_s or velocity_rev_s",
    "feedforward": "feedforward_nm",
    "torque": "torque_nm",
}
_PLOTJUGGLER_TIME = "__time"  # In seconds.
_JOINT_STATE_POSITION = re.compile(r".*joint_states?/.*position(\[\d+\]|\.\d+)?")  # ROS has it in rad.
_MOST_LISTED = 40


@dataclass(frozen=True)
class ColumnFlags:
    time_column: str | None = None
    time_unit: str | None = None
    position_column: str | None = None
    position_unit: str | None = None
    owner: Owner | None = None  # The station whose own columns are played, in place of `position_column`.

    def is_header(self, cells: list[str]) -> bool:
        headings = [parse_heading(cell) for cell in cells]
        if self.owner:  # A header with only other stations' angles is refused later, with the columns that there are.
            either = [*map(parse_heading, self.owner.headings(cells)), *headings]
            has_time = _named(cells, self.time_column) if self.time_column else _candidates(headings, "time")
            return bool(has_time) and any(it.quantity == "position" or it.unit in UNITS["position"] for it in either)
        return all(
            _named(cells, wanted) if wanted else _candidates(headings, quantity)
            for quantity, wanted in (("time", self.time_column), ("position", self.position_column))
        )


@dataclass(frozen=True)
class Column:
    index: int
    factor: float  # From its unit to ours.


def choose_columns(table: Table, flags: ColumnFlags) -> dict[str, Column]:
    """The time and the position, and the velocity and feedforward that go with them. The rest are left alone."""
    time = required_column(table, "time", flags.time_column, flags.time_unit)
    if not flags.owner:
        return _played_columns(table, time, flags)
    table = _for_its_owner(table, flags.owner, time)
    try:
        return _played_columns(table, time, flags)
    except BadInput as refusal:
        raise BadInput(f"{refusal} Keep {flags.owner.name!r} in the heading.") from refusal


def _played_columns(table: Table, time: Column, flags: ColumnFlags) -> dict[str, Column]:
    headings = headings_of(table)
    position = required_column(table, "position", flags.position_column, flags.position_unit)
    if time.index == position.index:
        raise _refusal(table, f"{table.headings[time.index]!r} cannot be both the time and the position.")
    columns = {"time": time, "position": position}
    played, by_flag = headings[position.index], flags.position_column is not None
    for quantity in ("velocity", "feedforward"):
        found = _companions(headings, quantity, played, by_flag)
        if len(found) > 1:
            raise _refusal(table, f"two columns give the {quantity}. Remove or rename {headings[found[1]].text!r}.")
        if found:
            columns[quantity] = Column(found[0], _factor(table, headings[found[0]], quantity, by_flag=by_flag))
    taken = {column.index for column in columns.values()}
    for index, heading in enumerate(headings):
        if index not in taken and _may_be_torque_to_send(heading, played, by_flag):
            raise _refusal(table, f"is {heading.text!r} to be sent? If so, name it feedforward_nm; if not, remove it.")
    return columns


def _for_its_owner(table: Table, owner: Owner, time: Column) -> Table:
    texts = ["" if index == time.index else text for index, text in enumerate(table.read_as or table.headings)]
    table = replace(table, read_as=owner.headings(texts))
    if (count := len(_candidates(headings_of(table), "position"))) != 1:
        raise _refusal(
            table,
            f"{'more than one' if count else 'no'} column gives the position of this station. {listing(table)} "
            f"Head one with its name or its id, as in '{owner.name} (rad)' or can{owner.can_id}_rad. "
            "To play one column on every station, give --position-column.",
        )
    if strays := owner.strays(texts):
        raise _refusal(
            table,
            f"for which station is {strays[0]!r}? If it is to be sent, head it as that station's position is headed, "
            f"as in '{owner.name} feedforward (Nm)' or '{owner.name} velocity (rad/s)'; if not, remove it.",
        )
    return table


def headings_of(table: Table) -> list[Heading]:
    pairs = zip(table.read_as or table.headings, table.headings, strict=True)
    return [replace(parse_heading(plain), text=text if plain else "") for plain, text in pairs]


def found_column(table: Table, quantity: str, wanted: str | None, flag: str = "") -> tuple[int, Heading]:
    """`flag` is the word before -column in the flag that names it, if that is not the quantity."""
    headings = headings_of(table)
    found = _candidates(headings, quantity) if wanted is None else _named(table.headings, wanted)
    if len(found) != 1:
        if wanted is None:
            cause = f"two columns give the {quantity}" if found else f"no column is plainly the {quantity}"
        else:
            cause = f"{'more than one' if found else 'no'} column is named {wanted!r}"
        raise _refusal(table, f"{cause}. {listing(table)} {_how_to_name(quantity, flag or quantity)}")
    heading = headings[found[0]]
    if heading.quantity not in (None, quantity):
        raise _refusal(table, f"{heading.text!r} is a {heading.quantity}, not a {quantity}. {listing(table)}")
    return found[0], heading


def required_column(table: Table, quantity: str, wanted: str | None, unit: str | None, flag: str = "") -> Column:
    index, heading = found_column(table, quantity, wanted, flag)
    if heading.text.lower() == _PLOTJUGGLER_TIME:
        unit = unit or "s"
    if _JOINT_STATE_POSITION.fullmatch(heading.text.lower()) and not heading.unit:
        unit = unit or "rad"
    return Column(index, _factor(table, heading, quantity, unit, by_flag=wanted is not None, named=wanted is not None))


def _refusal(table: Table, words: str) -> BadInput:
    return table.refusal(table.header_line, words)


def listing(table: Table) -> str:
    names = [repr(text) for text in table.headings if text]
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return f"The columns are {', '.join(names[:_MOST_LISTED])}{more}."


def _how_to_name(quantity: str, flag: str) -> str:
    return f"Name one with --{flag}-column, and add --{quantity}-unit if its heading has no unit."


def _named(texts: list[str], wanted: str) -> list[int]:
    def loosely(text: str) -> str:
        return "".join(text.lstrip("#").replace("_", " ").split()).casefold()

    exact = [index for index, text in enumerate(texts) if text == wanted]
    return exact or [index for index, text in enumerate(texts) if text and loosely(text) == loosely(wanted)]


def _candidates(headings: list[Heading], quantity: str) -> list[int]:
    """Headings such as "Position (deg)", or else such as "Target position (deg)"."""
    found = [index for index, heading in enumerate(headings) if heading.quantity == quantity]
    leading = [index for index in found if headings[index].leads_with_quantity]
    return leading or [index for index in found if not headings[index].own_name]


def _companions(headings: list[Heading], quantity: str, played: Heading, by_flag: bool) -> list[int]:
    found = {index: heading for index, heading in enumerate(headings) if heading.quantity == quantity}
    if quantity == "velocity" and not played.unit:  # No flag gives its unit, and the positions say the same.
        found = {index: heading for index, heading in found.items() if heading.unit}
    if played.leads_with_quantity and not by_flag:
        return [index for index, heading in found.items() if heading.leads_with_quantity]
    if same_name := [index for index, heading in found.items() if heading.name == played.name]:
        return same_name
    positions = sum(heading.quantity == "position" or heading.unit in UNITS["position"] for heading in headings)
    if quantity == "feedforward" and (positions <= 1 or set(played.name) <= ROLES):
        return [index for index, heading in found.items() if set(heading.name) <= ROLES]
    return []


def _may_be_torque_to_send(heading: Heading, played: Heading, by_flag: bool) -> bool:
    if not heading.is_torque or not by_flag:
        return heading.is_torque
    # Whoever picks one column of a log does not mean its measured torques, nor another joint's.
    commanded = heading.quantity == "feedforward" or bool(ROLES & set(heading.name))
    return commanded and set(heading.name) - ROLES <= {"torque", "tau", "effort", *played.name}


def _factor(
    table: Table, heading: Heading, quantity: str, unit: str | None = None, by_flag: bool = False, named: bool = False
) -> float:
    """It is `named` by a flag of its own, and `by_flag` also where it only goes with such a column."""
    units, text = UNITS[quantity], repr(heading.text)
    has_flags = quantity in ("time", "position") or named
    if heading.unit and heading.unit not in units:
        overrule = f" --{quantity}-unit cannot overrule it." if unit else ""
        raise _refusal(
            table,
            f"{text} names no unit that we know: {heading.unit!r} is not understood as a whole.{overrule} "
            f"Convert the numbers if need be, and write {_EXAMPLES[quantity]}.",
        )
    if unit and heading.unit and units[unit] != units[heading.unit]:
        raise _refusal(
            table, f"--{quantity}-unit {unit} contradicts {text}. Leave out the flag, or correct the heading."
        )
    # An unknown word may be a name or may qualify the unit. Only the flags can vouch for it.
    vouched = by_flag and (unit or not heading.words_follow_unit)
    unknown = heading.name if heading.words_follow_unit else heading.own_name
    if unknown and not vouched:
        by_flags = f", or if it is only a name, give --{quantity}-column and --{quantity}-unit" if has_flags else ""
        raise _refusal(
            table,
            f"{text} names no unit that we know: {' '.join(unknown)!r} is not understood. "
            f"Write {_EXAMPLES[quantity]}{by_flags}.",
        )
    if not (unit := heading.unit or unit):
        by_flags = f", or give --{quantity}-unit" if has_flags else ""
        raise _refusal(table, f"{text} names no unit. Write {_EXAMPLES[quantity]}{by_flags}.")
    return units[unit]
