"""Every way a command can fail, each with its exit code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from signal import Signals
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """One result of a check. A `fail` refuses the run; a `warn` is shown and stored."""

    code: str
    message: str
    remedy: str = ""
    level: Literal["ok", "warn", "fail"] = "fail"
    conf: tuple[str, ...] = ()  # Lines for the board's console that mend it.
    console: str = ""  # The command that opens that console; for a dry run's board, its station file.

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()

    def of_board(self, can_id: int) -> "Finding":
        """For where several boards are checked at once."""
        return replace(self, message=f"CAN {can_id}: {self.message}")


def conf_lines(findings: Iterable[Finding]) -> dict[str, list[str]]:
    """All that each board needs as one paste, by the command that opens its console."""
    lines: dict[str, dict[str, None]] = {}
    for finding in findings:
        if finding.conf:
            lines.setdefault(finding.console, {}).update(dict.fromkeys(finding.conf))
    return {console: [*each, "conf write"] for console, each in lines.items()}


def pastes(findings: Iterable[Finding]) -> list[str]:
    return [
        "\n".join([f"\nTo change these settings, run `{console}` and paste:", *lines])
        if console.startswith("moteus_tool")
        else "\n".join([f"\nThis board is simulated, and takes these under [sim.config] in {console}:", *lines])
        for console, lines in conf_lines(findings).items()
    ]


class AcquireError(Exception):
    """The base of our errors. `runs` names the JSON file of every run that the command wrote."""

    exit_code = 1
    runs: Sequence[Path] = ()


class BadInput(AcquireError):
    """A flag or file is wrong. The bus was not opened."""

    exit_code = 2


class Refused(AcquireError):
    """The bench is not ready. This step moved nothing."""

    exit_code = 3

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        bullet = "- " if len(self.findings) > 1 else ""
        return "\n".join([*(f"{bullet}{finding}" for finding in self.findings), *pastes(self.findings)])


class Aborted(AcquireError):
    """A run ended early, and STOP was confirmed."""

    exit_code = 4


class StopNotConfirmed(AcquireError):
    """The motor may still be energised: cut the power."""

    exit_code = 5
    can_id: int | None = None  # The first of `can_ids`.
    can_ids: Sequence[int] = ()


class Interrupted(AcquireError):
    """A signal ended the command. STOP was confirmed, or nothing had moved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number
        self.exit_code = 128 + signal_number

    def __str__(self) -> str:
        return f"Ended by {Signals(self.signal_number).name}."
