"""The fast tape on drawn rigs: python -m tests.benchmarks.rigs COUNT FIRST_SEED [TRIAL...]"""

import collections
import multiprocessing
import sys

from tests.support.drawn_rigs import draw_rig, outcome_when_healthy, play

TRIALS = ("healthy", "stated", "blocked", "runaway", "unstable")  # The second is healthy, and states its breakaway.
QUIET_REVERSALS = 20


def trial(job):
    seed, name = job
    rig = draw_rig(seed)
    if name in ("healthy", "stated"):
        outcome, ending = outcome_when_healthy(rig.with_breakaway() if name == "stated" else rig, speed="fast")
    else:
        ending = play(rig, name, speed="fast")
        is_quiet = name == "unstable" and ending.reversals < QUIET_REVERSALS
        completed = "completed, and friction kept it quiet" if is_quiet else "MISSED"
        outcome = {4: f"stopped: {ending.cause}", 3: f"refused: {ending.cause}"}.get(ending.exit, completed)
    if outcome.startswith(("FALSE", "MISSED")):
        print(seed, name, rig.station["name"], outcome, ending.reversals, ending.words, flush=True)
    return name, outcome


if __name__ == "__main__":
    count, first = map(int, sys.argv[1:3])
    jobs = [(seed, name) for seed in range(first, first + count) for name in sys.argv[3:] or TRIALS]
    with multiprocessing.Pool() as pool:
        counts = collections.Counter(pool.imap_unordered(trial, jobs))
    for (name, outcome), number in sorted(counts.items()):
        print(f"{name:<10}{number:>6}  {outcome}")
