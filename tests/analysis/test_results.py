"""A folder of results is the old one or the new one, whole, whatever goes wrong."""

import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from acquire.analysis.results import Results
from acquire.errors import BadInput
from acquire.review.ledger import Ledger
from tests.support.rig import program

FORMAT_1 = Path(__file__).parents[1] / "evidence/format1"


def snapshot():
    return {str(path): path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}


def publish(content, *names):
    results = Results(Path("out"), "index.json", Ledger())
    for name in names:
        results.write(name, content)
    results.finish({})


@pytest.fixture
def old():
    publish(b"old", "split.json", "twins/gone.xml", "report.html")
    Path("out/twins/mine.xml").write_text("mine")
    return snapshot()


@pytest.mark.parametrize(("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, BadInput)])
def test_whichever_rename_is_the_last_the_old_folder_is_whole(old, monkeypatch, error, raised):
    replace = os.replace

    def failing(*paths):
        assert len({path.read_bytes() for path in Path("out").glob("[sr]*")}) < 2, "a kill now would leave a mix"
        replace(*paths)
        if next(renames) == last:
            raise error

    monkeypatch.setattr(os, "replace", failing)
    for last in itertools.count():  # noqa: B007 - `failing` reads it.
        renames = itertools.count()
        try:
            publish(b"new", "split.json", "more/new.xml", "report.html")
            break
        except raised:
            assert snapshot() == old
    assert last > 8
    assert {name: content for name, content in snapshot().items() if content and name != "out/index.json"} == {
        **dict.fromkeys(("out/split.json", "out/more/new.xml", "out/report.html"), b"new"),
        "out/twins/mine.xml": b"mine",
    }


def test_a_folder_in_a_files_place_is_named_and_kept(old):
    Path("out/mapping.png").mkdir()
    with pytest.raises(BadInput, match=r"out/mapping\.png cannot be written"):
        publish(b"new", "split.json", "mapping.png")
    assert snapshot() == old | {"out/mapping.png": False}


def test_ctrl_c_as_the_workers_of_a_scorecard_start_leaves_the_old_folder_and_no_traceback(old):
    shutil.copytree(FORMAT_1, "evidence")
    patch = (
        "import os, signal; os.sched_getaffinity = lambda _: {0, 1}\n"
        "os.register_at_fork(after_in_child=lambda: os.killpg(0, signal.SIGINT))"
    )
    command = [*program(patch), "scorecard", "--evidence", "evidence", "--out", "out"]
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    assert (done.returncode, done.stderr.strip()) == (128 + signal.SIGINT, "Ended by SIGINT.")
    assert snapshot() == old
