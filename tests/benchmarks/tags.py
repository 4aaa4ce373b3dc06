"""The camera's analysis: python -m tests.benchmarks.tags accuracy [COUNT [FIRST_SEED]] | speed [SECONDS]"""

import functools
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import acquire
from acquire.sim.scene import Tag
from tests.benchmarks.commands import fresh_rig, peak_memory_mb
from tests.support.filmed import filmed_summary, filmed_trial
from tests.support.films import film, shaft_of
from tests.support.rig import ACQUIRE

CASES = (
    {},
    {"kind": "sine"},
    {"load": "weight"},
    {"load": "none"},
    {"tag_px": 30},
    {"sweep_rad": 0.2},
    {"tag_px": 40, "sweep_rad": 0.12, "kind": "sine"},
)


def accuracy(count=20, first=0):
    for case in CASES:
        seeds = range(first, first + count)
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
            trials = pool.map(functools.partial(filmed_trial, **case), seeds, [Path(folder, str(n)) for n in seeds])
            print(case or "a staircase of 1 rad against drag, with a tag of 100 px", flush=True)
            print(filmed_summary(list(trials)), flush=True)


def speed(seconds=300):
    """The whole command, from launch and with the hashes, on four tags at 640×480."""
    for length_s in (seconds // 10, seconds):
        with fresh_rig() as rig:
            flags = {"dry_run": True, "fast": True, "countdown": 0, "out": rig.out, "cycles": length_s // 2}
            run = acquire.load(acquire.run("sine", can_id=14, **flags)[0])
            shaft, tags = shaft_of(run), [Tag(number, 100, 0.4) for number in range(4)]
            film(rig.out / "film", [run], tags, lambda wall, s=shaft: [s(wall), 0, 1, 2], size=(640, 480))
            began_s = time.monotonic()
            process = rig.spawn([*ACQUIRE, "tags", "--evidence", rig.out, "--out", rig.out / "tags"])
            peak_mb, frames = peak_memory_mb(process), run.t_s[-1] * 30
            rate = frames / (time.monotonic() - began_s)
        print(f"exit {process.returncode}, {frames:.0f} frames: {rate:.0f} a second, {peak_mb:.0f} MB", flush=True)


if __name__ == "__main__":
    {each.__name__: each for each in (accuracy, speed)}[sys.argv[1]](*map(int, sys.argv[2:]))
