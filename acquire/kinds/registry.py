"""Finding kinds through the entry-point group `acquire.kinds`. Ours are found the same way as a plugin's."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from acquire.errors import BadInput
from acquire.plan.options import REQUIRED, Option, declared_options
from acquire.plan.textfile import suggest

GROUP = "acquire.kinds"


class BrokenKind(BadInput):
    """A plugin that cannot be loaded. It disables only itself."""


@dataclass(frozen=True)
class Kind:
    name: str
    function: Callable[..., Any]
    options: dict[str, Option]
    moves: bool  # Whether it takes a station and the common options, as all but recordings do.

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""


@functools.cache
def registered() -> dict[str, EntryPoint]:
    """Where names clash, our own kind wins."""
    found: dict[str, EntryPoint] = {}
    for point in sorted(entry_points(group=GROUP), key=lambda point: not point.module.startswith("acquire.")):
        found.setdefault(point.name, point)
    return found


def load_kind(name: str, reserved_options: Collection[str] = ()) -> Kind:
    points = registered()
    if name not in points:
        raise BadInput(f"There is no kind of run called {name}. {suggest(name, points)}")
    try:
        function = points[name].load()
        options = declared_options(function)
        for option in options.values():
            if option.default not in (REQUIRED, None, ()):
                option.validate(tuple(option.default) if option.many else option.default)
        positional = len(inspect.signature(function).parameters) - len(options)
        if positional not in (0, 2):
            raise TypeError("a kind takes (station, common), and then keyword-only options")
        if positional and (clashes := sorted(set(options) & set(reserved_options))):
            raise TypeError(f"its option {clashes[0]} is one that every kind has already")
    except (Exception, SystemExit) as error:
        distribution = points[name].dist
        package = distribution.name if distribution else points[name].module
        raise BrokenKind(
            f"The kind {name} of the package {package} is disabled: {type(error).__name__}: {error}. "
            "Mend or uninstall that package."
        ) from error
    return Kind(name, function, options, moves=bool(positional))
