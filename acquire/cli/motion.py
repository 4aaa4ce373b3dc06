"""The commands that move a motor: one for each kind, and `campaign`."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acquire.bench.flags import (
    BusFlags,
    CampaignFlags,
    JobFlags,
    RecordFlags,
    StepFlags,
    options_of,
    reserved_options,
    take,
)
from acquire.cli.command import CliCommand, command
from acquire.cli.output import Output
from acquire.errors import AcquireError, BadInput, Refused
from acquire.kinds.registry import BrokenKind, Kind, load_kind, registered

if TYPE_CHECKING:
    from acquire.cli.screen import RunScreen


def kind_commands(asked: str, taken: Collection[str], output: Output) -> dict[str, CliCommand]:
    """The kind that was asked for; if none was, all that load."""
    names = list(registered())
    if asked in names:
        return {asked: _kind_command(load_kind(asked, reserved_options()))}
    commands = {}
    for name in names:
        try:
            if name in taken:
                raise BrokenKind(f"A plugin's kind {name} is disabled: a command has that name. Rename the kind.")
            commands[name] = _kind_command(load_kind(name, reserved_options()))
        except BrokenKind as error:
            output.complain(error, "yellow")
    return commands


def _kind_command(kind: Kind) -> CliCommand:
    shared = {name: option for name, option in options_of(StepFlags, JobFlags).items() if name not in kind.options}
    options = (
        {"can_id": shared["can_id"]} | kind.options | shared if kind.moves else kind.options | options_of(RecordFlags)
    )
    return CliCommand(functools.partial(_run_kind, kind.name), kind.description, options)


def _run_kind(kind: str, output: Output, /, **given: Any) -> None:
    from acquire.bench.api import run_kind

    start = functools.partial(run_kind, kind, given)
    try:
        _watched(output, start)
    except Refused as refused:
        from acquire.cli.rack import offer_binding

        unbound = any(finding.code == "unbound" for finding in refused.findings)
        if not (unbound and offer_binding(output, given["can_id"], take(BusFlags, given))):
            raise
        _watched(output, start)


@command(CampaignFlags, paths=("FILE", "The campaign: a path, or a name in the stations' campaigns folder."))
def campaign(output: Output, *files: Path, **given: Any) -> None:
    """Run a list of stations, kinds and options under one lock."""
    from acquire.bench.api import run_campaign

    if len(files) > 1:
        raise BadInput("Give one campaign file. To run several, put their steps into one.")
    try:
        paths = _watched(output, functools.partial(run_campaign, files[0], given))
    except AcquireError as error:
        advise_resuming(error)
        raise
    output.say(f"The campaign is complete: {len(paths)} runs." if paths else "Nothing is left to resume.", "bold")


def advise_resuming(error: AcquireError) -> None:
    lost_origin = any(each.code in ("rebooted", "rezeroed", "serial") for each in getattr(error, "findings", ()))
    if error.runs and error.exit_code != 5 and not lost_origin:
        error.add_note("To go on from here, give the same command with --resume.")


def _watched(output: Output, start: Callable[..., list[Path]]) -> list[Path]:
    with watching(output) as (screen, paths):
        paths += start(screen, output.catch_signals)
    return paths


@contextlib.contextmanager
def watching(output: Output) -> Iterator[tuple["RunScreen", list[Path]]]:
    """A screen for some runs, and a list to put them in. Those of an error are listed too."""
    from acquire.cli.screen import RunScreen
    from acquire.cli.summary import run_entry

    paths: list[Path] = []
    try:
        with contextlib.closing(RunScreen(output)) as screen:
            yield screen, paths
    except AcquireError as error:
        paths = list(error.runs)
        raise
    finally:
        output.result["runs"] = [run_entry(path) for path in paths]
