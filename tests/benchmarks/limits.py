"""Twins at their limits: python -m tests.benchmarks.limits FOLDER PLANT [SEED [KEY=VALUE ...]]

It takes a plant of the independent rig through `identify` in virtual time, unless the folder has its scorecard. The
keys change the plant, as in thermistor=0.
"""

import contextlib
import json
import os
import sys
import warnings
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from acquire.cli import main as cli
from tests.support.deployment import terms_of, trot, true_peak_c
from tests.support.hard_plants import in_virtual_time, rig_module


def run(folder, *words):
    with (folder / "result.json").open("w") as file, contextlib.redirect_stdout(file):
        cli.run([*map(str, words), "--json"])
    return json.loads((folder / "result.json").read_text())


def main(root, name, seed=1, *changes):
    folder = Path(root, name).absolute()
    rig_module("plants").PLANTS[name]["plant"] |= {
        key: float(value) for key, value in (each.split("=") for each in changes)
    }
    if not (folder / "scorecard").exists():
        with in_virtual_time(name, folder, int(seed)) as options:
            flags = "--dry-run", "--fast", "--countdown", 0, "--stations", options["stations"], "--max-minutes", 7.5
            assert run(folder, "identify", "--can-id", 14, "--out", folder, *flags)["exit"] == 0
    rig_module("judge").judge(folder)
    with warnings.catch_warnings(action="ignore"):
        rig_module("deploy").deploy(folder)
    print(f"The true winding reached {true_peak_c(folder):.0f} °C.")
    if terms_of(folder)["winding_rth"]["value"]:
        *tables, rise_k = trot(folder, 5)
        twin, flags = folder / "scorecard/identified/can14.json", ("--board-torque", "--minutes", 5, "--out", folder)
        for joint in run(folder, "duty", twin, *tables, *flags)["joints"]:
            print(
                f"After 5 min of a trot the plant has risen by {rise_k:.1f} K. From {joint['joint']}:", joint["rise_k"]
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
