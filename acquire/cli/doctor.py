"""`acquire doctor`."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any

from annotated_types import Ge, Le

from acquire.bench.flags import CanPrefix, TargetFlags, take
from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import AcquireError, Finding, pastes
from acquire.protocol.firmware import describe_version

if TYPE_CHECKING:
    from acquire.bench.doctor import BoardReport


@command(TargetFlags)
def doctor(
    output: Output,
    *,
    can_id: Annotated[tuple[int, ...], "Only these boards.", Ge(1), Le(126)] = (),
    can_prefix: CanPrefix = None,
    **given: Any,
) -> None:
    """Check the adapter, the link and each board, and say how to mend what is wrong. Moves nothing."""
    from acquire.bench.doctor import diagnose

    target = take(TargetFlags, given)
    diagnosis = diagnose(target, can_id, can_prefix, output.catch_signals())
    output.result |= dataclasses.asdict(diagnosis)
    output.findings(diagnosis.findings)
    if diagnosis.boards:
        output.say("")
        headings = [">CAN", "serial", "firmware", ">ms median", ">p99", ">worst", ">lost", ">holds Hz"]
        output.table(headings, map(_link_row, diagnosis.boards))
        if grouped := _grouped(diagnosis.boards):
            output.say("")
            output.findings(grouped)
    for paste in pastes(finding for report in diagnosis.boards for finding in report.findings):
        output.say(paste)
    if diagnosis.failures:
        again = target.command_lines().acquire("doctor", *(["--dry-run"] if target.dry_run else []), "--json")
        raise AcquireError(f"{diagnosis.failures} of the checks failed. To ask for help, send: {again}")
    output.say("\nNo check failed.", "green")


def _link_row(report: "BoardReport") -> list[object]:
    board, link = report.board, report.link
    row: list[object] = [report.can_id, board and board.serial, board and describe_version(board.firmware)]
    if not link:
        return [*row, *[None] * 5]
    times_ms = [f"{link[f'round_trip_{name}_s'] * 1e3:.2f}" for name in ("median", "p99", "worst")]
    return [*row, *times_ms, f"{link['lost']}/{link['exchanges']}", link["highest_rate_hz"]]


def _grouped(reports: "list[BoardReport]") -> list[Finding]:
    """What several boards have in common is said once, failures first. A remedy that names its board stays apart."""
    groups: dict[Finding, dict[int, str]] = {}
    for report in reports:
        for finding in report.findings:
            groups.setdefault(Finding(finding.code, finding.message, level=finding.level), {})[report.can_id] = (
                finding.remedy
            )
    grouped = []
    for finding, remedies in sorted(groups.items(), key=lambda group: group[0].level != "fail"):
        distinct = list(dict.fromkeys(remedies.values()))
        remedy = distinct[0] if len(distinct) == 1 else "".join(f"\n      {each}" for each in distinct)
        message = f"CAN {', '.join(map(str, remedies))}: {finding.message}"
        grouped.append(dataclasses.replace(finding, message=message, remedy=remedy))
    return grouped
