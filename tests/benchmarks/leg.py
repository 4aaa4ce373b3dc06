"""A coupled leg, identified joint by joint, on a gait: python -m tests.benchmarks.leg FOLDER [SEED [MINUTES]]"""

import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.support.leg import coupled, run_on_the_leg, walk, write_leg


def main(root, seed=1, minutes=3):
    write_leg(folder := Path(root))
    with coupled(int(seed)):
        walk(folder)
        joints = ["--can-id", "11,12,13", "--hold", "11,12,13"]
        run_on_the_leg(folder, "identify", *joints, "--max-minutes", minutes, "--out", folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
