"""What every command that leaves evidence notes of itself, and looks for first."""

import datetime
import platform
import sys
import uuid
from importlib import metadata
from pathlib import Path

from acquire.errors import Finding
from acquire.evidence import naming
from acquire.evidence.record import Record
from acquire.evidence.recovery import leftover_journals


def software_versions() -> dict[str, str]:
    versions = {name: metadata.version(name) for name in ("moteus-acquire", "moteus", "numpy")}
    return versions | {"python": platform.python_version(), "system": f"{platform.system()} {platform.release()}"}


def command_record() -> Record:
    return {
        "command_id": uuid.uuid4().hex,
        "planned": datetime.datetime.now().astimezone().isoformat(timespec="milliseconds"),
        "command_line": sys.argv,
        "software": software_versions(),
    }


def leftover_findings(folder: Path) -> list[Finding]:
    """Journals in this folder, or in the default folders of other days."""
    found = leftover_journals(folder, "*.journal") + leftover_journals(naming.DEFAULT_ROOT, "*/*.journal")
    folders = {path.parent.absolute(): path.parent for path in found}
    return [
        Finding("leftover", f"{each} holds a run that was killed.", f"Save it with: acquire recover {each}", "warn")
        for each in folders.values()
    ]
