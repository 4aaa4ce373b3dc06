"""Turning a missing extra or system library into the line that installs it."""

import contextlib
import platform
from collections.abc import Iterator
from typing import Literal

from acquire.errors import Finding, Refused

_SYSTEM_PACKAGES = {
    "record": "libusb-1.0-0 libudev1 libgl1 libglib2.0-0 libxcb1",
    "analysis": "libgl1 libglib2.0-0 libxcb1",
}


@contextlib.contextmanager
def needing(extra: Literal["record", "analysis", "mcap"]) -> Iterator[None]:
    """Put this around the imports."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = _how_to_install(error.name, extra)
        raise Refused(Finding("missing_library", f"{error.name} is not installed.", remedy)) from error
    except ImportError as error:
        remedy = (
            f"Run: sudo apt install {_SYSTEM_PACKAGES[extra]}"
            if extra in _SYSTEM_PACKAGES
            else _how_to_install(None, extra)
        )
        raise Refused(Finding("missing_library", f"A system library is missing ({error}).", remedy)) from error


def _how_to_install(module: str | None, extra: str) -> str:
    install = f"run: pip install '.[{extra}]'"
    machine, python = platform.machine(), ".".join(platform.python_version_tuple()[:2])
    if module != "pyrealsense2" or machine == "x86_64" or (machine, python) == ("aarch64", "3.12"):
        return f"In the project's folder, {install}"
    return (
        f"It has no wheel for Python {python} on {machine}. Build librealsense with its Python bindings, or make an "
        f"environment with Python 3.12 on a 64-bit system, and in the project's folder {install}"
    )
