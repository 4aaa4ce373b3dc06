"""The independent rig's six plants, in virtual time: python -m tests.benchmarks.twins FOLDER HOW [SEED [PLANT ...]]

HOW is `characterise` or `identify`. The latter is given as many minutes as the former takes.
"""

import contextlib
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import acquire
from acquire.cli import main as cli
from tests.support.hard_plants import NAMES, in_virtual_time, rig_module
from tests.support.rig import ACQUIRE

_CHARACTERISE_MIN = 4.5


def take(name, folder, how, seed):
    with in_virtual_time(name, folder, seed) as options, (folder / "log.txt").open("w") as log:
        if how == "characterise":
            acquire.campaign("characterise", out=folder / "evidence", **options)
            command = [*ACQUIRE, "scorecard", "--evidence", folder / "evidence", "--out", folder / "scorecard"]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(command, check=True, stdout=log)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            print(f"{sum(after[:2]) - sum(before[:2]):.0f} CPU s, {after.ru_maxrss / 1024:.0f} MB")
            return
        words = f"identify --can-id 14 --dry-run --fast --countdown 0 --max-minutes {_CHARACTERISE_MIN}"
        with contextlib.redirect_stdout(log):
            assert cli.run([*words.split(), "--stations", str(options["stations"]), "--out", str(folder)]) == 0


def main(root, how, seed=1, *names):
    judge, covers = rig_module("judge"), []
    for name in names or NAMES:
        folder = Path(root, name).absolute()
        take(name, folder, how, int(seed))
        covers += judge.judge(folder)[2].values()
        bench_s = sum(record["timing"]["duration_s"] for _, record, _ in judge.runs_of(folder))
        terms = json.loads((folder / "scorecard/identified/can14.json").read_text())["terms"]
        print(
            f"  {sum(each['status'] == 'measured' for each in terms.values())} terms in {bench_s:.0f} s of motion",
            flush=True,
        )
    print(f"{sum(covers)} of {len(covers)} measured terms cover the truth")


if __name__ == "__main__":
    main(*sys.argv[1:])
