"""Real recordings, through the command line: python -m tests.benchmarks.recordings FOLDER

And the cost of importing a million rows: python -m tests.benchmarks.recordings FOLDER million
"""

import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from tests.support import SHARED, require
from tests.support.cases import IMPORTS, write_cases
from tests.support.foreign import pd_log, registers, write_table
from tests.support.rig import ACQUIRE


def acquire(*arguments):
    """Its CPU seconds, its wall seconds and its megabytes."""
    began_s = time.monotonic()
    with subprocess.Popen([*ACQUIRE, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return used.ru_utime + used.ru_stime, time.monotonic() - began_s, used.ru_maxrss / 1024


def real_recordings():
    require((SHARED / "recordings").is_dir(), "the real recordings are not here: set ACQUIRE_SHARED")
    return SHARED / "recordings"


def imports(name):
    """The arguments of each import of one set."""
    recordings = real_recordings()
    if name == "xl330":
        logs = sorted(recordings.glob("bam-xl330/*.json"))
        tests = [path for path in logs if json.loads(path.read_text())["kp"] == 200]
        return [[path for path in logs if path not in tests], [*tests, "--role", "held_out"]]
    if name == "go2":
        return [[recordings / "pace-go2/traj_0.pt", "--kp-nm-rad", 20, "--kd-nm-s-rad", 1.5, "--hold-out-last", 0.2]]
    found = [path for words in name.split("+") for path in recordings.glob(f"moteus-cycloidal/*{words}*")]
    return [found[:1], *([[*found[1:], "--role", "held_out"]] if found[1:] else [])]


def scorecard(name, folder):
    """The stations, the first one's terms, and the CPU seconds."""
    for arguments in imports(name):
        acquire("import", *arguments, "--name", "real", "--out", folder / "logs")
    cpu_s = acquire("scorecard", "--evidence", folder / "logs", "--out", folder / "scorecard")[0]
    stations = json.loads((folder / "scorecard/scorecard.json").read_text())["stations"]
    return stations, json.loads(min(folder.glob("scorecard/identified/*")).read_text())["terms"], cpu_s


def write_million(path):
    columns = {name: np.resize(values, 1_000_000) for name, values in registers(pd_log()).items()}
    columns |= {"TIME": np.arange(1_000_000) / 1000, "Q_CURRENT": columns["TORQUE"], "FAULT": [0] * 1_000_000}
    write_table(path, columns)


def million(folder):
    with multiprocessing.Pool(1) as pool:  # Or the import's peak of memory would count this process's.
        pool.apply(write_million, [folder / "million.csv"])
    cost = acquire("import", folder / "million.csv", "--name", "long", "--out", folder / "long")
    print("{:.1f} CPU s, {:.1f} s, {:.0f} MB".format(*cost))


def main(root, only=None):
    Path(root).mkdir(parents=True)
    if only == "million":
        million(Path(root))
        return
    for name in ("xl330", "go2", "15-14-01+15-15-41"):
        stations, _, cpu_s = scorecard(name, Path(root, name))
        twin, delayed = (
            statistics.fmean(it[f"{key}_mae_mrad"] for it in stations) for key in ("twin", "delayed_command")
        )
        print(f"{name}: twin {twin:.3g} mrad, delayed command {delayed:.3g} mrad, {cpu_s:.0f} CPU s", flush=True)
    write_cases(Path(root))
    for name in ("ddp", "collocation", "shoulder", "elbow"):
        for file, *flags in map(str.split, IMPORTS[name]):
            acquire("import", Path(root, file), *flags, "--name", "real", "--out", Path(root, name))
        acquire("scorecard", "--evidence", Path(root, name), "--out", Path(root, f"{name}_scorecard"))
        (station,) = json.loads(Path(root, f"{name}_scorecard/scorecard.json").read_text())["stations"]
        twin_mrad, delayed_mrad = station["twin_mae_mrad"], station["delayed_command_mae_mrad"]
        print(f"{name}: twin {twin_mrad:.3g} mrad, delayed command {delayed_mrad:.3g}")
    print("coulomb:", scorecard("topspeed", Path(root, "ramp"))[1]["coulomb"]["value"])
    print("ripple:", scorecard("11-18-44", Path(root, "steady"))[1]["ripple"]["harmonics"][:3])


if __name__ == "__main__":
    main(*sys.argv[1:])
