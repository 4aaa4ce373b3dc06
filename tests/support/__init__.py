import os

import pytest


def require(condition, reason):
    """Skip on a user's machine. In CI, what a test needs must be there."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
