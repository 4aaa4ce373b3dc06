import subprocess
import sys

import pytest


def test_the_briefing_and_the_summary_say_what_an_operator_needs(bench):
    exit_code, screen = bench.text("tape", "--can-id", 1, "--speed", "fast", "--kp-scale", 0.5, "--dry-run", "--fast")
    assert exit_code == 0
    briefing = ["ASSUMED FRAME", "SIMULATED", "+0.000 to +0.400 rad", "0.63 rad/s", "0.6 N·m", "kp 2 N·m/rad", "3.5 s"]
    more = ["runs on for 0.157 rad", "CAN 1 moves in 5", "USABLE", "mrad RMS", "400.0 of 400 Hz", "can1_tape.json"]
    assert [words for words in briefing + more if words not in screen] == []
    assert any("\u2801" <= character <= "\u28ff" for character in screen)


HEAVY = {
    "acquire.plan.station_file",
    "moteus",
    "can",
    "matplotlib",
    "scipy",
    "mujoco",
    "cv2",
    "pyrealsense2",
    "jinja2",
    "filelock",
}


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [(["--help"], HEAVY), (["stop", "--port", "absent"], {*HEAVY, "numpy", "acquire.kinds"})]
)
def test_help_and_stop_load_nothing_heavy(arguments, unwanted):
    script = f"import sys; from acquire.cli.main import run; run({arguments}); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in loaded
    assert unwanted & set(loaded) == set()
