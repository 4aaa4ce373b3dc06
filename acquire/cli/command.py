"""A command: a handler and its options, turned into something typer can parse and explain."""

import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import typer
import typer.core

from acquire.bench.flags import options_of
from acquire.cli.examples import example
from acquire.errors import BadInput
from acquire.plan.options import REQUIRED, Option, flag, user_path, validate_options

if TYPE_CHECKING:
    from acquire.cli.output import Output

Handler = Callable[..., None]
_METAVARS = {"float": "NUMBER", "int": "N", "str": "TEXT", "Path": "PATH"}
_MOST_CHOICES_IN_LINE = 4
_JSON = Option("json", bool, False, "Print one JSON object on stdout. Screens go to stderr.")


_NO_VALUE = " "


class _BareSwitches:
    """Typer shows `<bool>` after its own switches, which reads as if they took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = _NO_VALUE
        return parameters


class Group(_BareSwitches, typer.core.TyperGroup):
    pass


class _Command(_BareSwitches, typer.core.TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        switches = {name for each in self.params if getattr(each, "is_flag", False) for name in each.opts}
        for word, after in itertools.pairwise(args):
            if word in switches and after.lower() in ("true", "false") and not ctx.resilient_parsing:
                raise BadInput(f"{word} takes no value. Give {word} by itself, or leave it out.")
        return super().parse_args(ctx, args)


@dataclass(frozen=True)
class CliCommand:
    """The handler is called with the output, then the paths, then the options that were given, validated."""

    handler: Handler
    description: str
    options: dict[str, Option]
    paths: tuple[str, str] | None = None  # Their name and help, if it takes any. Optional ones are [NAMED] so.


def command(*shared: Callable[..., Any], paths: tuple[str, str] | None = None) -> Callable[[Handler], CliCommand]:
    """The handler's keyword-only parameters are its options. Those of `shared` arrive in its `**given`."""
    return lambda handler: CliCommand(handler, inspect.getdoc(handler) or "", options_of(handler, *shared), paths)


def register(app: typer.Typer, name: str, spec: CliCommand, panel: str, output: "Output") -> None:
    def invoke(paths: list[str] | None = None, **texts: Any) -> None:
        del texts["json"]
        given = {key: _single(spec.options[key], text) for key, text in texts.items() if text != []}
        values = validate_options(spec.options, given)
        spec.handler(output, *(user_path(path) for path in paths or ()), **values)

    parameters = [_parameter(option) for option in (*spec.options.values(), _JSON)]
    if spec.paths:
        default = None if spec.paths[0].startswith("[") else ...
        argument = typer.Argument(default, metavar=spec.paths[0].strip("[]"), help=spec.paths[1], show_default=False)
        parameters.insert(
            0, inspect.Parameter("paths", inspect.Parameter.KEYWORD_ONLY, default=argument, annotation=list[str])
        )
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    epilog = f"Example: {example(name)}"
    app.command(name, cls=_Command, help=_escaped(spec.description), epilog=epilog, rich_help_panel=panel)(invoke)


def _single(option: Option, text: Any) -> Any:
    if not option.only_once or text is None:
        return text
    if len({option.validate(each) for each in text}) > 1:
        raise BadInput(f"{flag(option.name)} is given as {' and as '.join(text)}. Give it once.")
    return text[0]


def _parameter(option: Option) -> inspect.Parameter:
    """Typer hands values over as text, so that they are validated where campaigns' and Python's are."""
    text = option.help
    if option.default is REQUIRED:
        text += " Required."
    elif option.default not in (None, False, "", ()):
        values = option.default if option.many else [option.default]
        text += f" Default: {','.join(f'{value:g}' if option.type is float else str(value) for value in values)}."
    switch = option.type is bool
    name = flag(option.name)
    declaration = f"{name}/--no-{name[2:]}" if switch and option.default is True else name
    metavar = _NO_VALUE if switch else "|".join(option.choices) or _METAVARS[option.type.__name__]
    if len(option.choices) > _MOST_CHOICES_IN_LINE:
        metavar, text = "TEXT", f"{text} One of: {', '.join(option.choices)}."
    choices = (lambda: list(option.choices)) if option.choices else None
    default = typer.Option(
        None, declaration, help=_escaped(text), metavar=metavar, show_default=False, autocompletion=choices
    )
    annotation = bool | None if switch else list[str] | None if option.many or option.only_once else str | None
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _escaped(text: str) -> str:
    return text.replace("[", r"\[")
