import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_installed_elsewhere_runs_from_an_empty_folder(tmp_path):
    site, empty = tmp_path / "site", tmp_path / "empty"
    empty.mkdir()
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    environment = {name: value for name, value in os.environ.items() if name != "ACQUIRE_STATIONS"}

    def acquire(*arguments):
        command = [sys.executable, site / "bin/acquire", *arguments]
        return subprocess.run(
            command, cwd=empty, env=environment | {"PYTHONPATH": str(site)}, capture_output=True, text=True
        )

    assert str(site / "acquire/data/stations") in acquire("stations").stdout
    result = json.loads(acquire("tape", "--can-id", "14", "--dry-run", "--fast", "--json").stdout)
    assert [run["verdict"] for run in result["runs"]] == ["usable"] * 3
    assert (site / "acquire/data/udev/70-fdcanusb.rules").exists()
    assert (site / "acquire/data/stations/campaigns/rack.toml").exists()


def test_every_test_that_the_docs_name_exists():
    named = {name for page in ROOT.glob("docs/*.md") for name in re.findall(r"`(test_\w+)`", page.read_text())}
    defined = {name for file in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", file.read_text())}
    assert len(named) > 12
    assert named - defined == set()
