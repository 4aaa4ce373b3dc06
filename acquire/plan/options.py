"""Options declared by annotation, and validated here for the command line, campaigns and Python alike.

An option is `name: Annotated[type, "help", *bounds] = default`, with bounds from `annotated_types`.
"""

import fnmatch
import inspect
import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le, Lt

from acquire.errors import BadInput
from acquire.plan.textfile import suggest

REQUIRED = inspect.Parameter.empty
ONLY_ONCE = object()  # For an option that chooses what moves: given twice, the last would win unnoticed.
_LONGEST_NAME_BYTES = 250
_BOUNDS: dict[type, tuple[str, str, Callable[[float, float], bool]]] = {
    Gt: ("gt", "above", lambda value, bound: value > bound),
    Ge: ("ge", "at least", lambda value, bound: value >= bound),
    Lt: ("lt", "under", lambda value, bound: value < bound),
    Le: ("le", "at most", lambda value, bound: value <= bound),
}


@dataclass(frozen=True, kw_only=True)
class Common:
    """What every kind is told. `amplitude_rad` is None unless the operator chose one."""

    rate_hz: int
    cap_nm: float
    amplitude_rad: float | None = None
    kp_scale: float = 1.0
    kd_scale: float = 1.0


def flag(name: str) -> str:
    return "--" + name.removesuffix("_").replace("_", "-")


def matching(option: str, pattern: str, joints: Sequence[str]) -> list[str]:
    if not (found := [joint for joint in joints if joint == pattern or fnmatch.fnmatchcase(joint, pattern)]):
        raise BadInput(f"{flag(option)}: {pattern} matches no joint. {suggest(pattern, list(joints))}")
    return found


def joints_and_file(option: str, given: Path) -> tuple[str, Path]:
    pattern, _, path = (part.strip() for part in str(given).partition("="))
    if not (pattern and path):
        example = "'*_knee=scorecard/identified/can21.json'"
        raise BadInput(f"{flag(option)} {given}: give a hinge and a file, or a pattern and a file, as in {example}.")
    return pattern, user_path(path)


def one_each(name: str, values: Sequence[float], count: int, things: str) -> list[float | None]:
    """Of an option that takes one value for all, or one for each. None, where it was not given."""
    if len(values) not in (0, 1, count):
        remedy = "Give one, or one for each" if count > 1 else "Give one, with a point as the decimal mark"
        raise BadInput(
            f"{flag(name)} has {len(values)} values for {count} {things[:-1] if count == 1 else things}. {remedy}."
        )
    return [*values] if len(values) == count else [values[0] if values else None] * count


def user_path(given: str | Path) -> Path:
    if any(len(os.fsencode(part)) > _LONGEST_NAME_BYTES for part in Path(given).parts):
        raise BadInput(f"{str(given)[:40]}… is too long a name for a file. Check the path.")
    return Path(os.path.expanduser(given))  # noqa: PTH111 - pathlib's raises for an unknown user.


@dataclass(frozen=True)
class Option:
    name: str
    type: type  # float, int, bool, str or Path
    default: Any
    help: str
    bounds: tuple[Any, ...] = ()
    choices: tuple[str, ...] = ()
    many: bool = False
    only_once: bool = False

    def validate(self, value: Any) -> Any:
        if not self.many:
            return self._validate_one(value)
        values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        if self.type is not Path and all(isinstance(item, str) for item in values):
            values = " ".join(values).replace(",", " ").split()
        if not values:
            raise self._bad("''", "give at least one value, as in 0.5,1,2")
        return tuple(self._validate_one(item) for item in values)

    def _validate_one(self, value: Any) -> Any:
        if self.type in (float, int):
            return self._validate_number(value)
        if self.type is Path and isinstance(value, str | Path) and str(value) and "\0" not in str(value):
            return user_path(value)
        if not isinstance(value, self.type):
            raise self._bad(value, "give true or false" if self.type is bool else "give text")
        if self.choices:
            matches = [choice for choice in self.choices if choice.lower() == str(value).lower()]
            if not matches:
                raise self._bad(value, f"choose from {', '.join(self.choices)}")
            return matches[0]
        return value

    def _validate_number(self, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, numbers.Real | str):
            raise self._bad(value, "give a number")
        try:
            number = float(value)
        except (ValueError, OverflowError):
            raise self._bad(value, "give a number, with a point as the decimal mark") from None
        if not math.isfinite(number):
            raise self._bad(value, "give a finite number")
        if self.type is int and not number.is_integer():
            raise self._bad(value, "give a whole number")
        rules = [(_BOUNDS[type(bound)], bound) for bound in self.bounds]
        if not all(holds(number, getattr(bound, field)) for (field, _, holds), bound in rules):
            wanted = " and ".join(f"{words} {getattr(bound, field):g}" for (field, words, _), bound in rules)
            raise self._bad(value, f"it must be {wanted}")
        return int(number) if self.type is int else number

    def _bad(self, value: Any, remedy: str) -> BadInput:
        return BadInput(f"{flag(self.name)} {value}: {remedy}.")


def declared_options(declaration: Callable[..., Any]) -> dict[str, Option]:
    """The keyword-only parameters of a function or dataclass."""
    parameters = inspect.signature(declaration, eval_str=True).parameters.values()
    return {item.name: _option(item) for item in parameters if item.kind is item.KEYWORD_ONLY}


def _option(parameter: inspect.Parameter) -> Option:
    kind, notes = parameter.annotation, []
    if typing.get_origin(kind) is Annotated:
        kind, *notes = typing.get_args(kind)
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        members = [member for member in typing.get_args(kind) if member is not types.NoneType]
        kind = members[0] if len(members) == 1 else kind
    many = typing.get_origin(kind) in (tuple, list)
    if many:
        kind = typing.get_args(kind)[0]
    choices = typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
    if choices:
        kind = str
    if kind not in (float, int, bool, str, Path):
        raise TypeError(f"option {parameter.name} must be a float, int, bool, str, Path, Literal or tuple")
    help_text = next((note for note in notes if isinstance(note, str)), "")
    bounds = tuple(note for note in notes if type(note) in _BOUNDS)
    return Option(parameter.name, kind, parameter.default, help_text, bounds, choices, many, ONLY_ONCE in notes)


def validate_options(options: Mapping[str, Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given values, checked and converted. None counts as not given."""
    for name in given:
        if name not in options:
            raise BadInput(f"There is no option {name}. {suggest(name.replace('-', '_'), options)}")
    for name, option in options.items():
        if option.default is REQUIRED and given.get(name) is None:
            raise BadInput(f"{flag(name)} is missing. {option.help}")
    return {name: options[name].validate(value) for name, value in given.items() if value is not None}
