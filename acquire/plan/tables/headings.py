"""What a column's heading says: its quantity, its unit and its own name. Every word and sign is one of the three."""

import math
import re
import unicodedata
from dataclasses import dataclass

_ANGLES = {
    **dict.fromkeys(("rad", "rads", "radian", "radians"), 1.0),
    **dict.fromkeys(("deg", "degs", "degree", "degrees"), math.pi / 180),
    **dict.fromkeys(("rev", "revs", "revolution", "revolutions", "turns"), math.tau),
    "mrad": 1e-3,
}
_TORQUES = {"nm": 1.0, "n m": 1.0}
_SECONDS = ("s", "sec", "secs", "second", "seconds")
# The factor from each unit to seconds, rad, rad/s and N·m.
UNITS: dict[str, dict[str, float]] = {
    "time": {
        **dict.fromkeys(_SECONDS, 1.0),
        **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
        "us": 1e-6,
        "ns": 1e-9,
    },
    "position": _ANGLES,
    "velocity": {
        **{f"{angle} {second}": factor for angle, factor in _ANGLES.items() for second in _SECONDS},
        "rpm": math.tau / 60,
    },
    "feedforward": _TORQUES,
    "torque": _TORQUES,
}
_QUANTITIES = {
    **dict.fromkeys(("t", "time"), "time"),
    **dict.fromkeys(("position", "pos", "angle"), "position"),
    **dict.fromkeys(("velocity", "vel", "speed"), "velocity"),
    **dict.fromkeys(("feedforward", "ff"), "feedforward"),
}
# Words that say a column is the one to follow, and nothing about its numbers.
ROLES = frozenset(
    {"cmd", "command", "commanded", "target", "desired", "des", "setpoint", "reference", "ref", "goal", "elapsed"}
)
_UNIT_WORDS = frozenset(word for units in UNITS.values() for unit in units for word in unit.split()) - {"n", "m"}
# Units and scales that we do not convert. They must never pass for part of a name.
_FOREIGN = re.compile(
    r"(centi|deci|milli|micro|nano|kilo|arc|[cdmunk])(deg|rad|rev|turn|sec|min)\w*|centi|deci|milli|micro|nano|kilo"
    r"|(tenth|hundredth|thousandth|count|cnt|tick|step|pulse|micro|nano|min|minute|hour|grad|gon)s?"
    r"|half|double|times|scaled|percent|pct|raw|lsb|us|ns|mm|cm|hz|pi|\W|\d.*"
)
_WORD = re.compile(r"\d*\.?\d+(?:e[+-]?\d+)?|[^\W\d_]+|[-−–+*×·⋅/⁄÷^%‰′()\[\]{}]")  # noqa: RUF001
_TORQUE_WORDS = frozenset({"nm", "ff", "tau", "effort"})
_NAMES_NO_JOINT = frozenset(
    {*_QUANTITIES, *_UNIT_WORDS, *ROLES, *_TORQUE_WORDS, "torque", "feed", "forward", "n", "m", "in", "per"}
    | {"joint", "can", "id", "actual", "measured", "meas", "feedback"}
)
_INDEX = re.compile(r"0|[1-9]\d?")


@dataclass(frozen=True)
class Heading:
    """In "Left knee angle (0.1 deg)", the quantity is position, the name (left, knee) and the unit "0.1 deg"."""

    text: str
    quantity: str | None
    name: tuple[str, ...]
    unit: str
    leads_with_quantity: bool
    words_follow_unit: bool

    @property
    def own_name(self) -> tuple[str, ...]:
        """What sets it apart from a plain heading, other than a role or a number."""
        return tuple(word for word in self.name if word not in ROLES and not word.isdigit())

    @property
    def is_torque(self) -> bool:
        words = {*self.name, *self.unit.split()}
        is_named = self.quantity == "feedforward" or "torque" in self.text.lower()
        return is_named or self.unit in _TORQUES or bool(_TORQUE_WORDS & words)


def is_unit(text: str) -> bool:
    """Whether it is one that we know, and nothing else."""
    spelled = " ".join(word for word, _ in _words(text))
    return any(spelled in units for units in UNITS.values())


def split_camel_case(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)


def naming_words(text: str) -> frozenset[str]:
    """Those that may tell one joint from another: in "CAN 07 left knee torque (N·m)", 7, left and knee."""
    words = re.findall(r"[1-9]\d*|0(?!\d)|[^\W\d_]+", split_camel_case(text).lower())
    return frozenset(words) - _NAMES_NO_JOINT


def parse_heading(text: str) -> Heading:
    words = _words(text)
    spelled = [word for word, _ in words]
    quantities = [word for word in spelled if word in _QUANTITIES]
    leading = next((word for word in spelled if word.isalpha() and word not in ("cmd", "torque")), "")
    # In a path such as /speed_test/knee/position, the last part is the quantity.
    quantity_word = quantities[-1 if text.startswith("/") else 0] if quantities else ""
    name: list[str] = []
    unit: list[str] = []
    words_follow_unit = False
    for place, (word, bracketed) in enumerate(words):
        if word == quantity_word or (word == "torque" and quantity_word):
            continue
        if word in ROLES:
            name.append(word)
        elif not bracketed and _is_index(spelled, place):
            name.append(word)
            words_follow_unit |= bool(unit) and word != "1"
        elif bracketed or _is_unit_word(spelled, place):
            unit.append(word)
        else:
            name.append(word)
            words_follow_unit |= bool(unit)
    leads = bool(quantity_word) and leading == quantity_word
    return Heading(text, _QUANTITIES.get(quantity_word), tuple(name), " ".join(unit), leads, words_follow_unit)


def _words(text: str) -> list[tuple[str, bool]]:
    """Each word, number and sign, and whether it stands in brackets."""
    plain = split_camel_case(unicodedata.normalize("NFKC", text)).lower().replace("°", " deg ")
    for pattern, replacement in (
        ("μ", "u"),
        (r"[θφω]|\*$", " "),  # The quantity's symbol, and a footnote's mark.
        (r"feed[ _-]forward", "feedforward"),
        (r"time[ _-]?stamp", "elapsed time"),
        (r"set[ _-]point", "setpoint"),
        (r"(?<=[^\W\d])(?:\[(\d+)\]|\.(\d+)$)", r" \1\2 "),  # An element of an array.
        (r"(?<=[a-z])[ ·⋅*](s|sec)\^?[-−]1", r"/\1"),
        (r"(?<![a-z])(in|per)[ _]+(?=[^\W_])", " "),
        (r"(?<=[a-z])\s*[-–·⋅*]\s*(?=[a-z])|\s[-–]\s(?!\d)", " "),
        (r"/(?!\s*[\d.]+(?![\d./]))", " "),  # It stays where it divides by a number.
    ):
        plain = re.sub(pattern, replacement, plain)
    words, depth = [], 0
    for word in _WORD.findall(plain):
        if word in "([{" or word in ")]}":
            depth += 1 if word in "([{" else -1
        else:
            words.append((word, depth > 0))
    return words


def _is_index(words: list[str], place: int) -> bool:
    """As in "joint 2" or "q0", and not as in "x2", "deg_100" or "angle_10_deg"."""
    before, word, after = ["", *words, ""][place : place + 3]
    if not word.isdigit() or "x" in (before, after) or not before.isalpha():
        return False
    follows_a_name = before not in _QUANTITIES and before not in _UNIT_WORDS
    if follows_a_name and (not after or after in _QUANTITIES):
        return True
    return bool(_INDEX.fullmatch(word)) and word != "10"


def _is_unit_word(words: list[str], place: int) -> bool:
    before, word, after = ["", *words, ""][place : place + 3]
    if word == "x":
        return before[:1].isdigit() or after[:1].isdigit()
    if word in ("c", "d", "k", "m", "n", "u"):  # A prefix or a unit, except as in "m1" or "m_knee".
        return after in _UNIT_WORDS or after in ("m", "") if place else after in _UNIT_WORDS
    return word in _UNIT_WORDS or bool(_FOREIGN.fullmatch(word))
