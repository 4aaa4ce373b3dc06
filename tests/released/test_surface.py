"""What was released at 6671fc6 is still there."""

import json

import pytest

from tests.released import surface
from tests.support.camera import require_libraries, the_camera

PINS = json.loads(surface.PINS.read_text())


@pytest.mark.parametrize("part", [part for part in PINS if part not in ("analysis_keys", "calibration_keys")])
def test_nothing_that_was_released_is_gone(part):
    assert set(PINS[part]) - set(surface.PARTS[part]()) == set()


@pytest.mark.slow
def test_no_key_of_a_recording_or_an_analysis_is_gone():
    require_libraries("mujoco, scipy, jinja2")
    with the_camera():
        assert set(PINS["analysis_keys"]) - set(surface.analysis_keys()) == set()


@pytest.mark.slow
def test_no_key_of_a_calibration_is_gone():
    require_libraries("mujoco, numba, scipy, jinja2")
    assert set(PINS["calibration_keys"]) - set(surface.calibration_keys()) == set()
