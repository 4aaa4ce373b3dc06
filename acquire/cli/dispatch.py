"""From arguments to an exit code. Only the command that was asked for is loaded, so that `stop` starts at once."""

import contextlib
import json
import keyword
import os
import signal
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import NoReturn

import typer

from acquire.cli.command import Group, register
from acquire.cli.output import Output, forgiving_stream, occupy_standard_descriptors
from acquire.cli.signals import RaisingSignals, Signalled
from acquire.errors import AcquireError, BadInput, Interrupted, Refused, StopNotConfirmed
from acquire.session.host.signals import Interrupts

JSON_FORMAT = 1

# Each command's module, and its heading in the help.
_COMMANDS = {
    "campaign": ("motion", "Runs"),
    "identify": ("identify", "Runs"),
    "stop": ("stop", "The rack"),
    "bind": ("rack", "The rack"),
    "watch": ("watch", "The rack"),
    "move": ("setting_up", "The rack"),
    "home": ("home", "The rack"),
    "tune": ("setting_up", "The rack"),
    "stations": ("rack", "The rack"),
    "inventory": ("rack", "The rack"),
    "doctor": ("doctor", "The rack"),
    "sim": ("rack", "The rack"),
    "import": ("importing", "Evidence"),
    "runs": ("ledger", "Evidence"),
    "verify": ("ledger", "Evidence"),
    "floor": ("ledger", "Evidence"),
    "plot": ("convert", "Evidence"),
    "export": ("convert", "Evidence"),
    "recover": ("recover", "Evidence"),
    "scorecard": ("analysis", "Analysis"),
    "apply": ("apply", "Analysis"),
    "calibrate": ("calibrate", "Analysis"),
    "duty": ("duty", "Analysis"),
    "tags": ("analysis", "Analysis"),
}
_ABOUT = (
    "Move moteus motors on a test rack under guard, and keep evidence fit for a simulation twin. "
    "Software guards do not replace an emergency stop."
)


def run_and_exit(blocked_before: Iterable[int]) -> NoReturn:
    """Every signal is blocked on entry. `blocked_before` are those that stay so."""
    occupy_standard_descriptors()
    sys.stdout, sys.stderr = forgiving_stream(1, sys.stdout), forgiving_stream(2, sys.stderr)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, on the loop's core too.
    with ended(sys.argv[1:], blocked_before) as exit_code:
        sys.stdout.flush()
        sys.stderr.flush()
        # With signals still caught and no teardown, nothing can change or delay the exit code any more.
        os._exit(exit_code)


@contextlib.contextmanager
def ended(arguments: Sequence[str], blocked_before: Iterable[int] | None = None) -> Iterator[int]:
    """With no `blocked_before`, the caller's own handlers serve until the command takes the signals over."""
    with contextlib.closing(Interrupts()) as interrupts, contextlib.ExitStack() as until_exit:
        output, signals = Output("--json" in arguments, interrupts, until_exit), RaisingSignals(interrupts)
        error = None
        with contextlib.suppress(Signalled):
            if blocked_before is not None:
                signals.start(blocked_before)
            error = _failure(arguments, output)
            output.catch_signals()
        if signals.received:
            output.catch_signals()
            error = error if isinstance(error, StopNotConfirmed) else Interrupted(signals.received)
        _report(error, output)
        yield error.exit_code if error else 0


def _failure(arguments: Sequence[str], output: Output) -> AcquireError | None:
    try:
        exit_code = _app(arguments, output)(list(arguments) or ["--help"], prog_name="acquire", standalone_mode=False)
    except AcquireError as error:
        return error
    except typer.TyperException as error:
        asked = arguments[0] if arguments and "No such command" not in str(error) and arguments[0][:1] != "-" else ""
        return BadInput(f"{error.format_message()} See: {' '.join(filter(None, ['acquire', asked, '--help']))}")
    except Exception as error:
        if os.environ.get("ACQUIRE_DEBUG"):
            traceback.print_exc()
        return AcquireError(f"Internal error: {type(error).__name__}: {error}. ACQUIRE_DEBUG=1 shows where.")
    return Interrupted(signal.SIGINT) if exit_code == 128 + signal.SIGINT else None


def _app(arguments: Sequence[str], output: Output) -> typer.Typer:
    app = typer.Typer(
        cls=Group, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )

    @app.callback(help=_ABOUT)
    def top(
        version: bool = typer.Option(
            False, "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ) -> None:
        pass

    asked = arguments[0] if arguments else ""
    if asked not in _COMMANDS:
        from acquire.cli.motion import kind_commands

        for name, spec in kind_commands(asked, _COMMANDS, output).items():
            register(app, name, spec, "Runs", output)
        if [each.name for each in app.registered_commands] == [asked]:
            return app
    for name, (module, panel) in _COMMANDS.items():
        if name == asked or asked not in _COMMANDS:
            handler = f"{name}_" if keyword.iskeyword(name) else name
            register(app, name, getattr(import_module(f"acquire.cli.{module}"), handler), panel, output)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(metadata.version("moteus-acquire"))
        raise typer.Exit


def _report(error: AcquireError | None, output: Output) -> None:
    message = "\n".join([str(error), *getattr(error, "__notes__", [])]) if error else None
    if output.as_json:
        from acquire.evidence.record import jsonable

        findings = [vars(finding) for finding in error.findings] if isinstance(error, Refused) else []
        head = {"format": JSON_FORMAT, "exit": error.exit_code if error else 0, "error": message}
        print(json.dumps(jsonable(head | {"runs": [], "findings": findings} | output.result)))
    if isinstance(error, StopNotConfirmed):
        from acquire.cli.pictures import power_warning

        output.errors.print(power_warning())
    if message:
        refusal = "Refused:\n" if isinstance(error, Refused) and len(error.findings) > 1 else "Refused: "
        output.complain(refusal + message if isinstance(error, Refused) else message)
