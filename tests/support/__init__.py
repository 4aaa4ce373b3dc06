import os
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
SHARED = Path(os.environ.get("ACQUIRE_SHARED") or Path(__file__).parents[3] / "shared")


def require(condition, reason):
    """Skip on a user's machine. In CI, what a test needs must be there."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
