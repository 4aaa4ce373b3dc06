"""The tutorial, followed as it is written."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import DOCS
from tests.support.camera import require_libraries


def without_figures(line):
    return " ".join(re.sub(r"[-−]?\d[\d.]*", "#", line).split())


@pytest.mark.slow
def test_its_commands_print_what_it_shows_and_the_robot_steps(bench, monkeypatch):
    require_libraries("cv2, mujoco, numba, scipy, jinja2, vl_convert")
    monkeypatch.delenv("ACQUIRE_STATIONS")
    monkeypatch.setattr("acquire.workflows.identify.time", SimpleNamespace(time=lambda: 1.8e9))  # It gives the seeds.
    blocks = re.findall(r"(?:as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.S)
    names = {}
    shutil.copytree(DOCS.parent / "examples/legs", "legs")
    for file, language, text in blocks:
        if file:
            Path(file).parent.mkdir(exist_ok=True)
            Path(file).write_text(text)
        elif language == "sh":  # In virtual time, so that a host that stalls aborts nothing.
            exit_code, screen = bench.text(*text.replace("--dry-run\n", "--dry-run --fast").split()[1:])
            assert exit_code == 0, screen
        elif language == "text":
            printed = tuple(map(without_figures, screen.splitlines()))
            for line in map(without_figures, text.splitlines()):
                assert line in printed
        else:
            exec(text, names)
    assert names["data"].joint("knee").qpos[0] == pytest.approx(0.3, abs=0.01)
