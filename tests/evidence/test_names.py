"""The names that a command has planned, while it lives and after it is killed."""

import subprocess
import sys
from pathlib import Path

from acquire.evidence import naming
from acquire.evidence.leftovers import leftover_journals
from acquire.evidence.rows import ROW_DTYPE

WAITING = """
import resource, sys
from acquire.bench.job import Job
from acquire.cli import main
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
Job.brief = lambda *_: print("planned", flush=True) or sys.stdin.read()
main.run("campaign many.toml --dry-run --fast --out ev".split())
"""


def test_more_runs_than_descriptors_are_planned_guarded_and_closed_after_a_kill(bench, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(naming.__file__).parents[2]))
    Path("many.toml").write_text("can_id = 14\nrate_hz = 50\n" + '[[step]]\nkind = "tape"\nspeed = "fast"\n' * 40)
    with subprocess.Popen([sys.executable, "-c", WAITING], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert b"planned\n" in iter(process.stdout.readline, b"")
            assert bench.acquire("recover", "ev").result["runs"] == []
            ((files, journal),) = naming.reserve(Path("ev"), "01_can14_tape", [""], ROW_DTYPE, count_up=True)
            journal.remove()
            assert files.name == "01_can14_tape_2"
        finally:
            process.kill()
    assert [record["status"] for record in bench.acquire("recover", "ev").records] == ["skipped"] * 40
    assert not list(Path("ev").glob("*.journal"))


def test_a_name_that_is_given_up_leaves_the_others_claimed():
    (first, journal), (_, other) = naming.reserve(Path("ev"), "run", ["a", "b"], ROW_DTYPE, count_up=False)
    ((_, loser),) = naming.reserve(Path("ev"), "run", ["b"], ROW_DTYPE, count_up=True)
    loser.remove()
    journal.close()
    assert leftover_journals(Path("ev")) == [first.journal]
    other.close()
