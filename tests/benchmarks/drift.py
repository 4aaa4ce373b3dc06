"""How often a change of friction is found: python -m tests.benchmarks.drift FOLDER [FIRST_SEED [COUNT]]

Each random plant has three sittings of three repeats of `pickplace`. In the last, its friction differs by a fifth.
"""

import sys
from pathlib import Path

from acquire.data.dataset import datasets
from acquire.data.sittings import sittings
from acquire.judge.drift import compared
from acquire.plan.rack import Rack
from acquire.review.ledger import read_ledger
from tests.support.plants import draw_station, take_runs


def drifted(*folders):
    (dataset,) = datasets(read_ledger([each / "evidence" for each in folders]), Rack(folders[0], is_example=True))
    logs = dataset.logs
    return any(
        not sitting.pooled
        for sitting in compared(sittings(it for it in dataset.entries if it.label in logs), logs, None)
    )


def main(root, first=0, count=50):
    found = alarms = 0
    for seed in range(int(first), int(first) + int(count)):
        old, same, worn = (Path(root, str(seed), name).absolute() for name in ("old", "same", "worn"))
        for number, (folder, share) in enumerate(((old, 1.0), (same, 1.0), (worn, 0.8 if seed % 4 < 2 else 1.2))):
            station = draw_station(seed)
            station["sim"] |= {key: share * station["sim"][key] for key in ("coulomb_nm", "viscous_nm_s_rad")}
            if not folder.exists():
                take_runs(3 * seed + number, folder, ["tape"], station, tape="pickplace", repeat=3)
        found, alarms = found + drifted(old, worn), alarms + drifted(old, same)
    print(f"Of {count} pairs each: {found} changes were found, and {alarms} alarms were false.")


if __name__ == "__main__":
    main(*sys.argv[1:])
