import os

import pytest

from acquire.model.controllers.position_loop import EVERYDAY_STEP_S
from tests.support import traces

SCENARIOS = traces.scenarios()


def test_there_are_traces_to_replay():
    if not SCENARIOS and not os.environ.get("CI") and "ACQUIRE_FIRMWARE_TRACES" not in os.environ:
        pytest.skip("no firmware traces here: set ACQUIRE_FIRMWARE_TRACES to their folder")
    assert SCENARIOS


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_model_follows_the_firmware(name):
    scenario = SCENARIOS[name]
    ours, theirs = traces.replay(scenario, 1 / scenario["config"]["servo.pwm_rate_hz"])
    assert traces.rms_millirev(ours, theirs) < 0.5
    assert traces.rows_that_differ(ours, theirs) == []


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_everyday_step_stays_close(name):
    assert traces.rms_millirev(*traces.replay(SCENARIOS[name], EVERYDAY_STEP_S)) < 0.6
