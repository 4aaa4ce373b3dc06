"""Commands to print as remedies, with the flags that make them reach the same bus, stations and folder."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from acquire.errors import Finding


@dataclass(frozen=True, kw_only=True)
class CommandLines:
    port: Path | None = None
    channel: str | None = None
    interface: str | None = None
    can_disable_brs: bool = False
    stations: Path | None = None
    can_prefix: int = 0
    dry_run: bool = False
    tty: str | None = None  # The adapter that was opened, named or not: `moteus_tool` would try them all.

    def bus_flags(self) -> list[str]:
        """As every command of ours that opens a bus takes them."""
        named = {"port": self.port, "channel": self.channel, "interface": self.interface, "stations": self.stations}
        flags = [word for name, value in named.items() if value for word in (f"--{name}", str(value))]
        return [*flags, "--can-disable-brs"] if self.can_disable_brs else flags

    def acquire(self, *words: object) -> str:
        """`bind`, `doctor` or `stop`."""
        return shlex.join(["acquire", *map(str, words), *self.bus_flags(), *self._prefix_flags()])

    def motion(self, *words: object) -> str:
        """A command that moves a station, whose file gives the prefix."""
        return shlex.join(["acquire", *map(str, words), *self.bus_flags(), *(["--dry-run"] if self.dry_run else [])])

    def bind(self, can_id: int) -> str:
        return self.acquire("bind", "--can-id", can_id)

    def moteus_tool(self, can_id: int | str, *words: str) -> str:
        if self.channel:
            bus = ["--can-iface", self.interface or "socketcan", "--can-chan", self.channel]
        else:
            bus = ["--fdcanusb", str(self.port or self.tty)] if self.port or self.tty else []
        bus += ["--can-disable-brs"] if self.can_disable_brs else []
        return shlex.join(["moteus_tool", *bus, *self._prefix_flags(), "-t", str(can_id), *words])

    def with_console(self, can_id: int, findings: Iterable[Finding]) -> list[Finding]:
        """Each finding that has `conf` lines is told where they go."""
        console = f"can{can_id}.toml" if self.dry_run else self.moteus_tool(can_id, "--console")
        return [replace(finding, console=console) if finding.conf else finding for finding in findings]

    def _prefix_flags(self) -> list[str]:
        return ["--can-prefix", str(self.can_prefix)] if self.can_prefix else []


def recover_command(folder: Path) -> str:
    return shlex.join(["acquire", "recover", str(folder)])
