"""Twins in a robot of three joints: python -m tests.benchmarks.robots FOLDER [SEED [PLANT ...]]"""

import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.support.robots import PLANTS, judged, take

_LINE = (
    "stated {stated:.3g} mrad, plain MuJoCo {plain:.3g}; full twin {full:.3g}, hooked {hooked:.3g}; "
    "draws bracket {bracketed:.0%} at {widths:.1f} times the repeats; armature {armature:.3g}; "
    "inertia {actuator_inertia[status]}, {actuator_inertia[low]:.3g} to {actuator_inertia[high]:.3g}"
)


def main(root, seed=3, *names):
    for name in names or PLANTS:
        folder = Path(root, name).absolute()
        true_kg_m2, load = take(name, folder, int(seed))
        print(f"{name}: {_LINE.format(**judged(folder, load))}, truly {true_kg_m2:.3g}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
