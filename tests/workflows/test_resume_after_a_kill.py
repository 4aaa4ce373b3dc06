"""`--resume` goes on, wherever kill -9 fell."""

import itertools
import json
import os
import sys
from pathlib import Path

import pytest

from acquire.cli import main
from acquire.processes import fork_detached
from tests.support.camera import require_libraries

DRY = ("--dry-run", "--fast", "--countdown", "0")
CAMPAIGN = (
    'can_id = 21\nrate_hz = 50\n[[step]]\nkind = "sine"\ncycles = 1\nfreq_hz = 2\namplitude_rad = 0.05\nrepeat = 2\n'
)


def killed(words, is_due):
    """Whether it got as far as a rename or removal of whose first path `is_due` holds."""

    def doomed():
        events = ("os.rename", "os.remove")
        sys.addaudithook(lambda event, given: event in events and is_due(str(given[0])) and os.kill(os.getpid(), 9))
        main.run([*words, *DRY])

    return os.waitstatus_to_exitcode(os.waitpid(fork_detached(doomed), 0)[1]) == -9


@pytest.mark.slow
def test_a_campaign_killed_at_any_write_ends_with_each_run_once(bench):
    Path("two.toml").write_text(CAMPAIGN)
    for step in itertools.count():
        words, steps = ("campaign", "two.toml", "--out", f"out{step}"), itertools.count()
        if not killed(words, lambda path: path.startswith("out") and next(steps) == step):  # noqa: B023
            break
        if not list(Path(f"out{step}").glob("[!.]*.json")):
            continue  # Nothing was planned yet.
        assert bench.acquire(*words, *DRY, "--resume").error is None
        assert bench.acquire("recover", f"out{step}").error is None
        runs = bench.acquire("runs", f"out{step}").result["runs"]
        assert sum(run["verdict"] == "usable" for run in runs) == 2
    assert step > 10


@pytest.mark.slow
@pytest.mark.parametrize("station", [{}, {"gains": None}], ids=["in a run", "in tuning"])
def test_identify_moves_again_from_the_origin_of_a_run_that_was_killed(bench, station):
    require_libraries("cv2, mujoco, numba, scipy, jinja2")
    bench.station(21, rate_hz=100, **station)
    words = "identify", "--can-id", "21", "--max-minutes", "4", "--out", "m"
    assert killed(words, lambda path: path.endswith(".npz.partial"))
    records = [json.loads(path.read_text()) for path in Path("m/evidence").glob("*.json")]
    (origin_rev,) = (record["origin_rev"] for record in records if record["status"] == "running")
    outcome = bench.acquire(*words, *DRY, "--resume", "--inject", "fault:33@0.1")
    assert (outcome.exit, outcome.record["origin_rev"]) == (4, origin_rev)
