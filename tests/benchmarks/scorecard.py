"""How well random plants are identified: python -m tests.benchmarks.scorecard FOLDER [FIRST_SEED [COUNT]]

The evidence is kept in FOLDER, and used again. The analysis is given the evidence alone.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.support.trials import summary, trial


def on_one_core(seed):
    os.sched_setaffinity(0, {sorted(CORES)[os.getpid() % len(CORES)]})
    return trial(seed, Path(sys.argv[1]) / str(seed))


if __name__ == "__main__":
    CORES = os.sched_getaffinity(0)
    first, count = map(int, [*sys.argv[2:], *(0, 100)[len(sys.argv) - 2 :]])
    with ProcessPoolExecutor(len(CORES)) as pool:
        for name, figure in summary(list(pool.map(on_one_core, range(first, first + count)))).items():
            print(f"{name:44}{figure:.3f}")
