import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from acquire import shipped
from acquire.errors import Refused
from acquire.extras import needing

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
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
    assert (site / "acquire/data/udev/70-acquire-fdcanusb.rules").exists()
    assert (site / "acquire/data/stations/campaigns/rack.toml").exists()


def test_every_test_that_the_docs_name_exists():
    named = {name for page in ROOT.glob("docs/*.md") for name in re.findall(r"`(test_\w+)`", page.read_text())}
    defined = {name for file in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", file.read_text())}
    assert len(named) > 12
    assert named - defined == set()


def test_the_udev_remedy_runs_as_typed_and_leaves_upstreams_file_alone(tmp_path, monkeypatch):
    rules = shutil.copytree(ROOT / "udev", tmp_path / "Jo's clone/udev")
    monkeypatch.setattr(shipped, "shipped", lambda _: rules)
    # This sudo installs into a folder of the test's, and only names the other commands.
    sudo = 'sudo() { if [ "$1" = install ]; then "${@/#\\/etc/./etc}"; else echo "$*"; fi; }'
    for name in sorted(path.name for path in rules.iterdir()):
        line = shipped.udev_remedy(name).splitlines()[-1]
        done = subprocess.run(["bash", "-c", f"{sudo}\n{line}"], capture_output=True, text=True, check=True)
        (group,) = set(re.findall(r'GROUP="(\w+)"', (tmp_path / "etc/udev/rules.d" / name).read_text()))
        made, joined, *_ = done.stdout.splitlines()
        assert (made, joined.split()[:3]) == (f"groupadd --force --system {group}", ["usermod", "-aG", group])
    assert not (tmp_path / "etc/udev/rules.d/70-fdcanusb.rules").exists()


def test_every_rules_file_that_the_source_names_is_shipped():
    source = "".join(path.read_text() for path in ROOT.glob("acquire/**/*.py"))
    assert set(re.findall(r'"([\w-]+\.rules)"', source)) == {path.name for path in ROOT.glob("udev/*")}


@pytest.mark.parametrize(
    ("machine", "python", "has_wheel"),
    [("x86_64", "3.11", True), ("aarch64", "3.12", True), ("aarch64", "3.13", False), ("armv7l", "3.12", False)],
)
def test_the_record_extra_and_its_remedy_know_where_pyrealsense2_has_a_wheel(monkeypatch, machine, python, has_wheel):
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["record"]
    (wanted,) = (each for each in map(Requirement, extra) if each.name == "pyrealsense2")
    assert wanted.marker.evaluate({"platform_machine": machine, "python_version": python}) is has_wheel
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "python_version_tuple", lambda: (*python.split("."), "0"))
    with pytest.raises(Refused) as refused, needing("record"):
        raise ModuleNotFoundError(name="pyrealsense2")
    assert (f"no wheel for Python {python} on {machine}" in str(refused.value)) is not has_wheel
