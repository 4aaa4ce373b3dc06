"""Real motors, which other people recorded."""

import statistics

import pytest

from tests.benchmarks.recordings import real_recordings, scorecard
from tests.support.camera import require_libraries

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def analysis():
    require_libraries("cv2, mujoco, numba, scipy, jinja2")


@pytest.mark.parametrize(("name", "most_mrad"), [("xl330", 27), ("15-14-01+15-15-41", 1.1)])
def test_a_held_out_log_is_predicted(tmp_path, name, most_mrad):
    stations, _, _ = scorecard(name, tmp_path)
    assert statistics.fmean(each["twin_mae_mrad"] for each in stations) <= most_mrad


def test_a_speed_ramp_gives_friction_and_a_steady_run_ripple(tmp_path):
    coulomb = scorecard("topspeed", tmp_path / "ramp")[1]["coulomb"]
    assert (coulomb["status"], coulomb["value"]) == ("measured", pytest.approx(3.8, rel=0.1))
    ripple = scorecard("11-18-44", tmp_path / "steady")[1]["ripple"]
    assert [each["amplitude_nm"] for each in ripple["harmonics"][:3]] == pytest.approx([1.1, 0.46, 0.33], rel=0.1)


def test_every_moteus_file_imports(bench):
    files = sorted(real_recordings().glob("moteus-cycloidal/*.csv"))
    outcome = bench.acquire("import", *files, "--name", "real", "--out", "logs")
    assert (outcome.exit, len(outcome.paths)) == (0, len(files))
