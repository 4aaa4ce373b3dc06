"""The entry point. It loads nothing until signals are held, since a Ctrl-C in an import would print a traceback."""

TYPE_CHECKING = False  # Even `typing` takes milliseconds to load.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import NoReturn


def main() -> "NoReturn":
    try:
        import signal

        blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    from acquire.cli.dispatch import run_and_exit

    run_and_exit(blocked_before)


def run(arguments: "Sequence[str]") -> int:
    """The command line, within a process that goes on afterwards."""
    from acquire.cli.dispatch import ended

    with ended(arguments) as exit_code:
        return exit_code
