"""How well random plants are identified: python -m tests.benchmarks.scorecard FOLDER [FIRST_SEED [COUNT]]

The evidence is kept in FOLDER, and used again.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.support.trials import summary, trial


def main(folder, first=0, count=100):
    seeds = range(int(first), int(first) + int(count))
    with ProcessPoolExecutor() as pool:
        trials = list(pool.map(trial, seeds, [Path(folder, str(seed)).absolute() for seed in seeds]))
    for name, figure in summary(trials).items():
        print(f"{name:40}{figure:.3g}")
    return trials


if __name__ == "__main__":
    main(*sys.argv[1:])
