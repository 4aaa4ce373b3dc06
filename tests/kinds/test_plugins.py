import json
import os
import subprocess
import sys

import pytest

from tests.support.rig import ACQUIRE

PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "nods"
version = "1"
[project.entry-points."acquire.kinds"]
nod = "nods:nod"
wild = "nods:wild"
crash = "nods:crash"
absent = "no_such_module:kind"
stop = "nods:nod"
sine = "nods:crash"
"""
MODULE = '''
from typing import Annotated
from annotated_types import Gt
from acquire.plan import Motion

def nod(station, common, *, depth_rad: Annotated[float, "How deep to nod.", Gt(0)] = 0.1):
    """Nod once."""
    return Motion(common).move("down", depth_rad, 0.5).move("up", 0.0, 0.5).hold("rest").plan()

def wild(station, common):
    return Motion(common).hold("rest", cap_nm=100.0).plan()

def crash(station, common):
    raise KeyError("oops")
'''


@pytest.fixture(scope="module")
def acquire_with_plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "nods").mkdir()
    (folder / "nods/__init__.py").write_text(MODULE)
    (folder / "pyproject.toml").write_text(PROJECT)
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", folder / "site", folder]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)

    def acquire(*arguments):
        environment = os.environ | {"PYTHONPATH": str(folder / "site")}
        return subprocess.run([*ACQUIRE, *arguments], env=environment, capture_output=True, text=True)

    return acquire


@pytest.mark.slow
def test_an_installed_kind_gets_a_command_and_every_guard(acquire_with_plugin):
    def run(*arguments):
        return json.loads(acquire_with_plugin(*arguments, "--can-id", "14", "--dry-run", "--fast", "--json").stdout)

    listed = acquire_with_plugin("--help")
    assert (listed.returncode, "Nod once." in listed.stdout) == (0, True)
    assert "absent of the package nods is disabled" in listed.stderr
    assert "stop is disabled" in listed.stderr
    assert all(words in acquire_with_plugin("nod", "--help").stdout for words in ("--depth-rad", "deep", "--cap-nm"))
    assert run("nod", "--depth-rad", "0.2")["runs"][0]["verdict"] == "usable"
    assert "largest --depth-rad that passes is 0.5" in run("nod", "--depth-rad", "2")["error"]
    assert run("nod", "--depth-rad", "nan")["exit"] == run("wild")["exit"] == run("absent")["exit"] == 2
    assert (crashed := run("crash"))["exit"] == 1
    assert "KeyError" in crashed["error"]
    assert run("sine", "--freq-hz", "4")["exit"] == 0
