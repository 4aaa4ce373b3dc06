"""`acquire doctor`."""

import dataclasses
from typing import Any

from acquire.bench.flags import CanPrefix, TargetFlags, take
from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import AcquireError
from acquire.protocol.firmware import describe_version


@command(TargetFlags)
def doctor(output: Output, *, can_prefix: CanPrefix = None, **given: Any) -> None:
    """Check the adapter, the link and each board, and say how to mend what is wrong. Moves nothing."""
    from acquire.bench.doctor import diagnose

    diagnosis = diagnose(take(TargetFlags, given), can_prefix, output.catch_signals())
    output.result |= dataclasses.asdict(diagnosis)
    for finding in diagnosis.findings:
        output.finding(finding)
    for report in diagnosis.boards:
        board, link = report.board, report.link
        identity = f" · {board.serial} · firmware {describe_version(board.firmware)}" if board else ""
        output.say(f"\nCAN {report.can_id}{identity}", "bold")
        if link:
            times_ms = (f"{link[f'round_trip_{name}_s'] * 1e3:.2f} {name}" for name in ("median", "p99", "worst"))
            output.say(f"      round trip in ms: {', '.join(times_ms)}")
            output.say(f"      {link['lost']} of {link['exchanges']} replies lost; holds {link['highest_rate_hz']} Hz")
        for finding in report.findings:
            output.finding(finding)
    if diagnosis.failures:
        raise AcquireError(f"{diagnosis.failures} of the checks failed. To ask for help, send: acquire doctor --json")
    output.say("\nNo check failed.", "green")
