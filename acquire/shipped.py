"""Where the stations, tapes and udev rules that ship with the package are."""

from pathlib import Path
from typing import Literal


def shipped(folder: Literal["stations", "tapes", "udev"]) -> Path:
    package = Path(__file__).resolve().parent
    in_wheel = package / "data" / folder
    # An editable install has no data folder: the originals stand beside the package.
    return in_wheel if in_wheel.is_dir() else package.parent / folder


def udev_remedy(rules: str) -> str:
    return (
        f"Install the udev rule: sudo cp {shipped('udev') / rules} /etc/udev/rules.d/ && "
        "sudo udevadm control --reload && sudo udevadm trigger. "
        "Then join its group (sudo usermod -aG plugdev $USER) and log in again."
    )
