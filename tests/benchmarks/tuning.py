"""`tune`, `tape` and `identify`'s first round on drawn rigs: python -m tests.benchmarks.tuning COUNT FIRST_SEED"""

import collections
import multiprocessing
import sys

from tests.support.drawn_rigs import draw_rig
from tests.support.first_day import first_day


def trial(seed):
    rig = draw_rig(seed)
    day = first_day(rig, identify_share=0.4)
    if day.outcome != "tuned":
        print(seed, rig.station["name"], day.outcome, day.words, flush=True)
    return day


if __name__ == "__main__":
    count, first = map(int, sys.argv[1:3])
    with multiprocessing.Pool() as pool:
        days = pool.map(trial, range(first, first + count), chunksize=1)
    for outcome, number in collections.Counter(day.outcome for day in days).most_common():
        print(f"{number:>6}  {outcome}")
    errors = sorted(day.error_share for day in days if day.outcome == "tuned")
    print(f"error: median {errors[len(errors) // 2]:.1%}, worst {errors[-1]:.1%}")
    print(f"longest tuning: {max(day.bench_s for day in days):.0f} s")
