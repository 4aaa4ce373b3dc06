"""What every command that leaves evidence notes of itself, and looks for first."""

import datetime
import platform
import sys
import uuid
from importlib import metadata
from pathlib import Path

from acquire.errors import Finding
from acquire.evidence import naming
from acquire.evidence.leftovers import leftover_journals
from acquire.evidence.order import order_record
from acquire.evidence.record import Record
from acquire.plan.command_lines import recover_command

_LATEST_DAYS = 3  # The folders that sort last are where a clock that was ahead left its evidence.


def software_versions() -> dict[str, str]:
    versions = {name: metadata.version(name) for name in ("moteus-acquire", "moteus", "numpy")}
    return versions | {"python": platform.python_version(), "system": f"{platform.system()} {platform.release()}"}


def command_record(*destination: Path) -> Record:
    days = sorted(naming.DEFAULT_ROOT.glob("[0-9]*-*-*/"))[-_LATEST_DAYS:]
    return {
        "command_id": uuid.uuid4().hex,
        "planned": datetime.datetime.now().astimezone().isoformat(timespec="milliseconds"),
        "order": order_record({*destination, *days}),
        "command_line": sys.argv,
        "software": software_versions(),
    }


def leftover_findings(folder: Path) -> list[Finding]:
    """Journals in this folder, or in the default folders of other days."""
    found = leftover_journals(folder, "*.journal") + leftover_journals(naming.DEFAULT_ROOT, "*/*.journal")
    folders = {path.parent.absolute(): path.parent for path in found}
    return [
        Finding("leftover", f"{each} holds a run that was killed.", f"Save it with: {recover_command(each)}", "warn")
        for each in folders.values()
    ]
