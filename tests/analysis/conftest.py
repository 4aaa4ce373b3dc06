import shutil
from pathlib import Path

import pytest

from tests.support.camera import require_libraries


@pytest.fixture(autouse=True)
def analysis_libraries():
    require_libraries("cv2, mujoco, numba, scipy, jinja2, vl_convert")


@pytest.fixture
def saved_twin():
    """Of the shipped pendulum with 0.306 kg at 0.1 m. All that turns has 6e-3 kg·m², and its friction is 0.012 N·m."""
    return shutil.copytree(Path(__file__).parent / "scorecard2", Path("scorecard")) / "identified/can21.json"
