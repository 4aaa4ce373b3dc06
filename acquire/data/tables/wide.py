"""A table of a whole robot, whose headings name its joints."""

import collections
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading
from acquire.data.tables.log_columns import CHANNELS, channel_of, log_column
from acquire.data.tables.named_columns import read_columns
from acquire.errors import BadInput
from acquire.plan.tables.headings import ROLES, UNITS, naming_words, parse_heading, split_camel_case
from acquire.plan.tables.table_file import Table, table_parts
from acquire.plan.tables.tape_columns import Column, listing
from acquire.plan.textfile import read_lines

_SPELLINGS = {
    "q|qpos|positions": "position",
    "dq|qd|qvel|velocities": "velocity",
    "tau[ _]ff|torque[ _]ff": "feedforward",
    "commands|ctrl": "command",
}
_NEEDED = {"position_rad": "position", "cmd_position_rad": "target"}


def read_wide(
    path: Path, flags: ImportFlags, joints: Sequence[str], locked: Sequence[str]
) -> tuple[list[Reading], list[str]]:
    """A reading for each of `joints`, and notes on the columns."""
    names = [*joints, *locked]

    def is_header(cells: list[str]) -> bool:
        has_time = any(cell == flags.time_column or parse_heading(cell).quantity == "time" for cell in cells)
        return has_time and len(cells) > 2

    parts = table_parts(read_lines(path, may_be_torn=True), path, is_header)
    if not (first := next(parts, None)):
        raise BadInput(
            f"{path} has no header with rows of numbers under it. Give a table with columns such as time_s, "
            f"{joints[0]}_position_rad and {joints[0]}_target_rad."
        )
    found: dict[tuple[str, str], list[tuple[int, str]]] = collections.defaultdict(list)
    time, strangers = log_column(first, "t_s", flags.time_column, flags), []
    for index, text in enumerate(first.headings):
        if named := _joint_and_rest(text, names):
            found[named[0], _channel(named[1])].append((index, named[1]))
        elif text and index != time.index:
            strangers.append(repr(text))
    for text in strangers:
        if (
            (one := re.sub(r"(?<!\d)0(?!\d)", "1", text)) != text
            and one in map(repr, first.headings)
            and one not in strangers
        ):
            words = f"{text} matches no joint, and {one} does, so the columns may count from 0. Head them by name."
            raise first.refusal(first.header_line, words)
    _check_whole(first, found, joints, strangers)
    chosen = {
        (joint, channel): _plainest(first, rivals)
        for (joint, channel), rivals in found.items()
        if channel in CHANNELS and joint in joints
    }
    if len(odd := {naming_words(chosen[joint, "position_rad"][1]): joint for joint in joints}) > 1:
        text = first.headings[chosen[odd[max(odd, key=len)], "position_rad"][0]]
        raise first.refusal(first.header_line, f"{text!r} may be another joint's. Head every joint's columns alike.")
    columns = {"/".join(key): _column(first, key[1], *place, flags) for key, place in chosen.items()}
    whole, *others = read_columns("table", first, parts, columns | {"t_s": time})
    if others:
        raise BadInput(f"{path} has rows of several motors. Give each joint columns of its own.")
    readings = [
        Reading(
            "table",
            {"t_s": whole.channels["t_s"]}
            | {key[1]: whole.channels["/".join(key)] for key in chosen if key[0] == joint},
            joint=joint,
        )
        for joint in joints
    ]
    taken = {time.index, *(index for index, _ in chosen.values())}
    unread = [repr(text) for index, text in enumerate(first.headings) if text and index not in taken]
    return readings, [*whole.assumptions, *_column_notes(strangers, [text for text in unread if text not in strangers])]


def _column_notes(strangers: list[str], unread: list[str]) -> Iterator[str]:
    if strangers:
        yield f"These columns match no joint of the model, and were not read: {', '.join(strangers)}."
    if unread:
        yield f"These columns were not read: {', '.join(unread)}."


def _joint_and_rest(text: str, joints: Sequence[str]) -> tuple[str, str] | None:
    """The joint with the longest name in the heading, in any case, and with or without the word "joint"."""
    text, matches = split_camel_case(text).lower(), []
    for joint in joints:
        words = re.findall(r"[^\W\d_]+|\d+", split_camel_case(joint).lower())
        for own in filter(None, (words, [word for word in words if word != "joint"])):
            before, after = (r"\d" if word.isdigit() else r"[^\W\d_]" for word in (own[0], own[-1]))
            if match := re.search(rf"(?<!{before})" + r"[\W_]*".join(own) + rf"(?!{after})", text):
                matches.append((len(match[0]), joint, f"{text[: match.start()]} {text[match.end() :]}"))
    if not matches:
        return None
    _, joint, rest = max(matches)
    for spelling, word in _SPELLINGS.items():
        rest = re.sub(rf"(?<![a-z])({spelling})(?![a-z])", word, rest)
    return joint, re.sub(r"[_./]+(?!\d)", " ", rest).strip()


def _channel(rest: str) -> str:
    """A heading with no quantity is of a position."""
    if channel := channel_of(rest):
        return "cmd_feedforward_nm" if channel == "cmd_torque_nm" and "feedforward" in rest else channel
    return "" if naming_words(rest) else "cmd_position_rad" if ROLES & set(rest.split()) else "position_rad"


def _check_whole(
    table: Table, found: dict[tuple[str, str], list[tuple[int, str]]], joints: Sequence[str], strangers: list[str]
) -> None:
    for channel, word in _NEEDED.items():
        if lacking := [joint for joint in joints if (joint, channel) not in found]:
            others = f"These columns match no joint: {', '.join(strangers[:12])}." if strangers else listing(table)
            raise table.refusal(
                table.header_line,
                f"there is no {word} of {', '.join(lacking)}. {others} Head one as in {lacking[0]}_{word}_rad, "
                "or give --locked for a joint that could not move.",
            )


def _plainest(table: Table, rivals: list[tuple[int, str]]) -> tuple[int, str]:
    """As position is beside position_error."""
    best, *others = sorted(rivals, key=lambda rival: len(naming_words(rival[1])))
    if others and not naming_words(best[1]) < naming_words(others[0][1]):
        both = (table.headings[index] for index in (best[0], others[0][0]))
        raise table.refusal(table.header_line, "both {!r} and {!r} give the same thing. Remove one.".format(*both))
    return best


def _column(table: Table, channel: str, index: int, rest: str, flags: ImportFlags) -> Column:
    """With no unit anywhere, it is in the model's: rad, rad/s or N·m."""
    quantity, unit = CHANNELS[channel][0], parse_heading(rest).unit
    angle = flags.position_unit or "rad"
    usual = {"position": angle, "velocity": (flags.velocity_unit or f"{angle}/s").replace("/", " "), "torque": "nm"}
    if unit and unit not in UNITS[quantity]:
        words = f"{table.headings[index]!r} is in {unit}, which is no known unit of a {quantity}. Convert it."
        raise table.refusal(table.header_line, words)
    factor, by_flag = UNITS[quantity][unit or usual[quantity]], getattr(flags, f"{quantity}_unit")
    if by_flag and factor != UNITS[quantity][usual[quantity]]:
        words = f"{table.headings[index]!r} is in {unit}, and not in {by_flag}. Correct the heading, or the flag."
        raise table.refusal(table.header_line, words)
    return Column(index, factor)
