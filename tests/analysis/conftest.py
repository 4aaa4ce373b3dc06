import pytest

from tests.support.camera import require_libraries


@pytest.fixture(autouse=True)
def analysis_libraries():
    require_libraries("cv2, mujoco, numba, scipy, jinja2")
