"""A table with columns for each of several stations, headed by its name or its id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from acquire.plan.station import Station
from acquire.plan.tables.headings import ROLES, UNITS, naming_words, parse_heading, split_camel_case

_JOINT = re.compile(r"(?i)(?<![^\W_])joint(?![^\W_])")


def column_of(station: Station) -> str:
    """The value of --position-column that asks for this station's own."""
    return f"can{station.can_id}"


@dataclass(frozen=True)
class Owner:
    name: str
    can_id: int

    def headings(self, texts: Sequence[str]) -> list[str]:
        """Its own without its name, as a table for it alone would have them. Those of the others are empty."""
        others = self._other_joints(texts)
        return [self._plain(text, others) for text in texts]

    def strays(self, texts: Sequence[str]) -> list[str]:
        """The columns that a table for one station would send or ask about, and that are no joint's."""
        others = self._other_joints(texts)
        return [
            text
            for text, plain in zip(texts, self.headings(texts), strict=True)
            if not plain and _may_be_sent(text) and not self._may_be_anothers(text, others)
        ]

    def _other_joints(self, texts: Sequence[str]) -> list[str]:
        """The headings that may be their positions. Only these tell that "hip roll" is not a thing of the hip's."""
        return [
            text
            for text in texts
            if _joint_of(text) and not self._is_plainly_own(text) and not _is_torque_or_velocity(text)
            if parse_heading(text).quantity != "time"
        ]

    def _without_name(self, text: str) -> str | None:
        """None if it holds neither the name nor the id."""
        words = re.findall(r"[^\W_]+", split_camel_case(self.name))
        name = r"[\W_]*".join(map(re.escape, words)) or re.escape(self.name)
        pattern = rf"(?i)(?<![^\W_])(?:{name}|(?:can[\W_]*id|can|id)[\W_]*0*{self.can_id}|(0*{self.can_id}))(?![^\W_])"
        text = split_camel_case(_without_topic(text))
        if not (found := re.search(pattern, text)):
            return None
        rest = f"{text[: found.start()]} {text[found.end() :]}"
        return (rest if found[1] else _JOINT.sub(" ", rest)).strip("_/ ")  # "Joint 2" need not be CAN 2.

    def _is_plainly_own(self, text: str) -> bool:
        rest = self._without_name(text)
        return rest is not None and not _JOINT.search(rest) and not naming_words(" ".join(parse_heading(rest).name))

    def _plain(self, text: str, others: list[str]) -> str:
        if (rest := self._without_name(text)) is None:
            is_alone = not any(map(_is_angle, others))
            return text if is_alone and not _joint_of(text) and _may_be_sent(text) else ""
        longer_names = [other for other in others if self._without_name(other) is not None]
        if not self._is_plainly_own(text) and _is_of_any(text, longer_names):
            return ""
        if _is_logged_beside_a_position(text):
            return ""
        heading = parse_heading(rest)
        if heading.quantity or heading.is_torque:
            return rest
        if not set(heading.name) <= ROLES:
            return ""
        quantity = "velocity" if heading.unit in UNITS["velocity"] else "position"
        return " ".join([*heading.name, quantity, f"({heading.unit})"])

    def _may_be_anothers(self, text: str, others: list[str]) -> bool:
        if _is_of_any(text, others):
            return True
        # A station's position may go by its id and its feedforward by its name, or the other way round.
        joint, own_name = _joint_of(text), naming_words(self.name)
        if not joint or joint <= own_name:
            return False
        angles = [_joint_of(other) for other in others if _is_angle(other)]
        if _is_id(joint):
            return not all(map(_is_id, angles))
        return any(map(_is_id, angles)) and not _is_id(own_name)  # Stations that share a name are given their ids.


def _without_topic(text: str) -> str:
    """Of a ROS path, the joint and the field, and the words that mark a command."""
    parts = text.split("/")
    if parts[0] or len(parts) < 4 or not naming_words(parts[-2]) or not parts[-1].isalpha() or len(parts[-1]) < 2:
        return text
    topic = [word.removesuffix("s") for word in re.findall("[a-z]+", " ".join(parts[:-2]).lower())]
    return " ".join([*(word for word in topic if word in ROLES), *parts[-2:]])


def _joint_of(text: str) -> frozenset[str]:
    return naming_words(_without_topic(text))


def _is_of_any(text: str, positions: list[str]) -> bool:
    return any(_joint_of(position) <= _joint_of(text) for position in positions)


def _is_id(joint: frozenset[str]) -> bool:
    return all(word.isdigit() for word in joint)


def _is_angle(text: str) -> bool:
    """With no unit at all, --position-unit may give it one."""
    heading = parse_heading(text)
    unit = [word for word in heading.unit.split() if not word.isdigit()]
    return heading.quantity == "position" or not unit or unit[0] in UNITS["position"]


def _is_torque_or_velocity(text: str) -> bool:
    heading = parse_heading(text)
    unit = " ".join(word for word in heading.unit.split() if not word.isdigit())
    return heading.is_torque or heading.quantity == "velocity" or unit in UNITS["velocity"]


def _is_logged_beside_a_position(text: str) -> bool:
    """A ROS message's measured effort, and its velocity, which says no more than the positions do."""
    text = text.lower()
    first = _without_topic(text).split(" ")[0]
    return text.startswith("/") and (text.endswith("/velocity") or (text.endswith("/effort") and first not in ROLES))


def _may_be_sent(text: str) -> bool:
    heading = parse_heading(text)
    is_velocity = heading.quantity == "velocity" and not _joint_of(text)
    return (heading.is_torque or is_velocity) and not _is_logged_beside_a_position(text)
