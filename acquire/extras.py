"""Turning a missing extra or system library into the line that installs it."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from acquire.errors import Finding, Refused

_SYSTEM_PACKAGES = {
    "record": "libusb-1.0-0 libudev1 libgl1 libglib2.0-0 libxcb1",
    "analysis": "libgl1 libglib2.0-0 libxcb1",
}


@contextlib.contextmanager
def needing(extra: Literal["record", "analysis"]) -> Iterator[None]:
    """Put this around the imports."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"In the project's folder, run: pip install '.[{extra}]'"
        raise Refused(Finding("missing_library", f"{error.name} is not installed.", remedy)) from error
    except ImportError as error:
        remedy = f"Run: sudo apt install {_SYSTEM_PACKAGES[extra]}"
        raise Refused(Finding("missing_library", f"A system library is missing ({error}).", remedy)) from error
