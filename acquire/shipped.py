"""Where the stations, tapes and udev rules that ship with the package are."""

import shlex
from pathlib import Path
from typing import Literal


def shipped(folder: Literal["stations", "tapes", "udev"]) -> Path:
    package = Path(__file__).resolve().parent
    in_wheel = package / "data" / folder
    # An editable install has no data folder: the originals stand beside the package.
    return in_wheel if in_wheel.is_dir() else package.parent / folder


def udev_remedy(rules: str) -> str:
    """Not every distribution has the group, and udev looks for it when it reads the rules, so that comes first."""
    steps = (
        "groupadd --force --system plugdev",
        'usermod -aG plugdev "$(id -un)"',
        f"install -D -m 644 -t /etc/udev/rules.d {shlex.quote(str(shipped('udev') / rules))}",
        "udevadm control --reload",
        "udevadm trigger",
    )
    line = " && ".join(f"sudo {step}" for step in steps)
    return f"Install the udev rule with this line, and then log in again:\n    {line}"
