"""A scorecard's CPU time against a released commit's: python -m tests.benchmarks.fit_speed FOLDER COMMIT [PLANT ...]

The released code records the evidence, since it cannot read what later code stores. Both are compiled beforehand.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import SHARED

_RECORD = """
import sys, pathlib, acquire
from tests.support.hard_plants import in_virtual_time
with in_virtual_time(sys.argv[1], folder := pathlib.Path(sys.argv[2])) as options:
    acquire.campaign("characterise", out=folder / "evidence", **options)
"""


def cpu_s(source, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"PYTHONPATH": str(source), "XDG_CACHE_HOME": cache, "ACQUIRE_SHARED": str(SHARED)}
        subprocess.run([sys.executable, *arguments], cwd=source, env=env, check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def main(root, commit, *names):
    root, ours = Path(root).absolute(), Path(__file__).parents[2]
    (theirs := root / commit).mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ours, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", theirs], input=archive, check=True)
    for number, name in enumerate(names or ("planetary", "sticky", "fourbar")):
        cpu_s(theirs, "-c", _RECORD, name, root / name)
        score = ("-m", "acquire", "scorecard", "--evidence", root / name / "evidence", "--out")
        for source in () if number else (theirs, ours):
            cpu_s(source, *score, root / f"compiled_{source.name}")
        was_s, now_s = (cpu_s(source, *score, root / name / source.name) for source in (theirs, ours))
        print(f"{name}: {now_s:.0f} CPU s against {was_s:.0f}, or {now_s / was_s:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
