"""The fit's cost at ten times the training runs: python -m tests.benchmarks.scaling FOLDER"""

import os
import resource
import sys
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from acquire.data.dataset import datasets
from acquire.identify.fit import identify
from acquire.identify.setting import Setting
from acquire.plan.rack import Rack
from acquire.review.ledger import read_ledger
from tests.support.plants import take_runs


def main(root):
    folder = Path(root).absolute()
    take_runs(3, folder, ["multisine"], role="train", repeat=20)
    (dataset,) = datasets(read_ledger([folder / "evidence"]), Rack(folder, is_example=True))
    logs = list(dataset.logs.values())
    for count in (1, 2, 20):  # The first loads the compiled model.
        began_s = time.process_time()
        identify(logs[:count], Setting.of_station(dataset.station))
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count} runs: {time.process_time() - began_s:.0f} CPU s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
