"""A folder of results is the old one or the new one, whole, whatever goes wrong."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from acquire.errors import BadInput
from acquire.processes import fork_detached
from acquire.review.results import open_results
from tests.support.rig import program

FORMAT_1 = Path(__file__).parents[1] / "evidence/format1"


def snapshot():
    return {str(path): path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}


def publish(content, *names):
    with open_results(Path("out"), "index.json") as results:
        for name in names:
            results.write(name, content)
        results.finish({})


def publish_new():
    publish(b"new", "split.json", "more/new.xml", "report.html")


def look():
    with open_results(Path("out"), "index.json"):
        return snapshot()


def killed_at(step, work):
    """Whether it got as far as this rename or removal, counted from 0."""

    def doomed():
        steps = itertools.count()
        sys.addaudithook(
            lambda event, _: event in ("os.rename", "os.remove") and next(steps) == step and os.kill(os.getpid(), 9)
        )
        work()

    status = os.waitstatus_to_exitcode(os.waitpid(fork_detached(doomed), 0)[1])
    assert status in (0, -9)
    return status == -9


def put_back():
    shutil.rmtree("out")
    shutil.copytree("old", "out")


@pytest.fixture
def old():
    publish(b"old", "split.json", "twins/gone.xml", "report.html")
    Path("out/twins/mine.xml").write_text("mine")
    shutil.copytree("out", "old")
    return snapshot()


@pytest.fixture
def new(old):
    publish_new()
    found = snapshot()
    put_back()
    return found


def test_our_former_files_go_and_the_users_stay(new):
    assert {name: content for name, content in new.items() if content in (b"old", b"new", b"mine")} == {
        **dict.fromkeys(("out/split.json", "out/more/new.xml", "out/report.html"), b"new"),
        "out/twins/mine.xml": b"mine",
    }


@pytest.mark.parametrize(("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, BadInput)])
def test_whichever_rename_fails_the_folder_is_the_old_one_or_the_new(old, new, monkeypatch, error, raised):
    replace, found = os.replace, []

    def failing(*paths):
        if next(renames) == last:
            raise error
        replace(*paths)

    monkeypatch.setattr(os, "replace", failing)
    for last in range(6):  # noqa: B007 - `failing` reads it.
        renames = itertools.count()
        with pytest.raises(raised):
            publish_new()
        found.append(snapshot())
        put_back()
    assert found == [old] + [new] * 5


@pytest.mark.slow
def test_after_a_kill_at_any_step_and_another_while_tidying_the_folder_is_the_old_one_or_the_new(old, new):
    found = []
    while killed_at(len(found), publish_new):
        killed_at(1, look)
        found.append(look())
        put_back()
    assert found == [old] * found.count(old) + [new] * found.count(new)
    assert min(found.count(old), found.count(new)) > 5


def test_an_edit_made_after_a_kill_outlives_the_rest_of_the_swap(old):
    for step in itertools.count():
        put_back()
        assert killed_at(step, publish_new)
        if Path("out/split.json").read_bytes() == b"new":
            break
    Path("out/report.html").write_text("edited")
    found = look()
    assert (found["out/report.html"], found["out/more/new.xml"]) == (b"edited", b"new")


def test_a_second_writer_is_refused_until_the_first_has_ended(old, new):
    with open_results(Path("out"), "index.json"), pytest.raises(BadInput, match="Another acquire is writing to out"):
        publish_new()
    assert snapshot() == old
    publish_new()
    assert snapshot() == new


@pytest.mark.parametrize("name", ["report.html", "index.json", "more/new.xml"])
def test_a_file_that_is_edited_or_made_during_the_work_is_not_replaced(old, name):
    with open_results(Path("out"), "index.json") as results:
        results.write("report.html", b"new")
        results.write("more/new.xml", b"new")
        Path("out/more").mkdir()
        Path("out", name).write_text("mine")
        before = snapshot()
        with pytest.raises(BadInput, match=name):
            results.finish({})
    assert snapshot() == before


def test_a_folder_in_a_files_place_is_named_and_kept(old):
    Path("out/mapping.png").mkdir()
    with pytest.raises(BadInput, match=r"out/mapping\.png is not known to be acquire's own"):
        publish(b"new", "split.json", "mapping.png")
    assert snapshot() == old | {"out/mapping.png": False}


def test_ctrl_c_as_the_workers_of_a_scorecard_start_leaves_the_old_folder_and_no_traceback():
    shutil.copytree(FORMAT_1, "evidence")
    patch = (
        "import os, signal; os.sched_getaffinity = lambda _: {0, 1}\n"
        "os.register_at_fork(after_in_child=lambda: os.killpg(0, signal.SIGINT))"
    )
    command = [*program(patch), "scorecard", "--evidence", "evidence", "--out", "out"]
    publish(b"old", "split.json")
    old = snapshot()
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    assert (done.returncode, done.stderr.strip()) == (128 + signal.SIGINT, "Ended by SIGINT.")
    assert snapshot() == old
