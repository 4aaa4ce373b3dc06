"""`plot` and `export` replace nothing but their own unedited files."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.rig import program


@pytest.fixture
def days(bench):
    """Two runs of one name."""
    for day in ("monday", "tuesday"):
        bench.tape("--rate-hz", 50, "--out", day, "--note", day)


def written(bench, *words):
    outcome = bench.acquire(*words)
    assert outcome.exit == 0, outcome.error
    (file,) = outcome.result["files"]
    return Path(file["path"])


@pytest.mark.parametrize("words", [("export",), pytest.param(("plot", "--format", "svg"), marks=pytest.mark.slow)])
def test_another_days_run_counts_up_and_the_same_run_keeps_its_name(bench, days, words):
    before = (monday := written(bench, *words, "monday")).read_bytes()
    assert [written(bench, *words, "tuesday").stem for _ in range(2)] == ["can14_tape_2"] * 2
    assert monday.read_bytes() == before


def test_a_default_name_counts_up_past_an_edited_file(bench, days):
    written(bench, "export", "monday").write_text("edited")
    assert written(bench, "export", "monday").name == "can14_tape_2.csv"
    assert Path("exports/can14_tape.csv").read_text() == "edited"


def test_a_named_file_is_replaced_only_while_it_is_ours_unedited_and_of_the_same_runs(bench, days):
    written(bench, "export", "tuesday", "--out", "run.csv")
    text = written(bench, "export", "tuesday", "--out", "run.csv").read_text()
    outcome = bench.acquire("export", "monday", "--out", "run.csv")
    assert (outcome.exit, "other runs" in outcome.error, Path("run.csv").read_text()) == (2, True, text)
    Path("run.csv").write_text(text + "1\n")
    outcome = bench.acquire("export", "tuesday", "--out", "run.csv")
    assert (outcome.exit, "was changed" in outcome.error, Path("run.csv").read_text()) == (2, True, text + "1\n")


@pytest.mark.parametrize("place", [os.rename, os.link, os.symlink])
def test_a_file_of_the_users_is_refused_by_any_name(bench, days, place):
    Path("log").write_text("mine")
    place("log", "out.csv")
    assert (bench.acquire("export", "monday", "--out", "out.csv").exit, Path("out.csv").read_text()) == (2, "mine")


def test_an_export_that_was_imported_is_the_users_log(bench):
    rows = (f"{row / 100},{row % 7 / 9},{row % 5 / 9}\n" for row in range(300))
    Path("log.csv").write_text("t_s,position_rad,torque_nm\n" + "".join(rows))
    words = "--name", "knee", "--torque-column", "torque_nm"
    assert bench.acquire("import", "log.csv", *words, "--out", "first").error is None
    before = written(bench, "export", "first", "--out", "monday.csv").read_bytes()
    assert bench.acquire("import", "monday.csv", *words, "--out", "logs").error is None
    bench.tape("--rate-hz", 50, "--out", "other")
    for folder in ("logs", "other"):
        outcome = bench.acquire("export", folder, "--out", "monday.csv")
        assert (outcome.exit, "other runs" in outcome.error, Path("monday.csv").read_bytes()) == (2, True, before)


def test_exports_at_once_each_get_a_file(days):
    commands = [
        subprocess.Popen([*program(), "export", day], stdout=subprocess.DEVNULL) for day in ("monday", "tuesday")
    ]
    assert [command.wait() for command in commands] == [0, 0]
    notes = [path.read_text().splitlines()[1].split(",")[-1] for path in Path("exports").glob("*.csv")]
    assert sorted(notes) == ["monday", "tuesday"]
