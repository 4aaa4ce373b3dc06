"""`acquire stop`."""

from typing import Any

from acquire.bench.flags import BusFlags, CanPrefix, take
from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import StopNotConfirmed
from acquire.protocol import modes


@command(BusFlags)
def stop(output: Output, *, can_prefix: CanPrefix = None, **given: Any) -> None:
    """The red button: end any running acquire, then stop every board and confirm it."""
    from acquire.bench.stop import stop_everything

    output.catch_signals()  # Nothing may cancel it.
    try:
        report = stop_everything(take(BusFlags, given), can_prefix)
    except OSError as error:
        raise StopNotConfirmed(f"The boards could not be reached: {error}") from error
    output.result |= {"ended": list(report.ended), "boards": [vars(board) for board in report.boards]}
    for pid, answered in report.ended.items():
        output.say(
            f"Ended acquire, pid {pid}." if answered else f"Told acquire, pid {pid}, to end; it has not confirmed."
        )
    for board in report.boards:
        before = ""
        if board.mode_before == modes.FAULTED and board.fault_before:
            before = f" It had {modes.describe_code(board.fault_before)}."
            if board.driver_faults_before:
                before = f"{before[:-1]}, and {modes.describe_driver_faults(board.driver_faults_before)}."
        elif board.mode_before:
            before = f" It was in {modes.describe_mode(board.mode_before)}."
        state, style = ("stopped", "green") if board.confirmed else ("NOT CONFIRMED", "bold red")
        output.say(f"CAN {board.can_id} on {board.adapter}: {state}.{before}", style)
    output.result["silent_ids"] = report.silent_ids
    if report.silent_ids and report.boards:
        ids = ", ".join(map(str, report.silent_ids))
        output.say(f"No answer from these stations: {ids}. If one is powered, it may not have stopped.", "yellow")
    if report.problems:
        raise StopNotConfirmed("\n".join(report.problems))
