"""The batched twin's error on held-out runs, in each backend and in MJX, and its cost beside MJX's own step.

    python -m tests.benchmarks.batched FOLDER [TWIN.json ...]

With no twins, it records and scores four actuators in FOLDER. It needs the environments of .ci/training-env.
"""

import statistics
import sys
import warnings
from pathlib import Path

import acquire
from tests.support.batched import batched_errors_mrad, simulated_errors_mrad
from tests.support.hard_plants import rig_module
from tests.support.robots import PLANTS, acquire_json, take
from tests.support.training import BATCHED, bench_text, run_in

COST = """
import json, sys, time
import jax, mujoco, numpy as np
from mujoco import mjx
from acquire.training.mjx import Twins

def cpu_s(function, *given):
    function, times_s = jax.jit(function), []
    for _ in range(6):
        began_s = time.process_time()
        jax.block_until_ready(function(*given))
        times_s.append(time.process_time() - began_s)
    return min(times_s)

model = mujoco.MjModel.from_xml_path(sys.argv[1])
data = mujoco.MjData(model)
mujoco.mj_resetDataKeyframe(model, data, 0)
plain, twins = mjx.put_model(model), Twins(model, sys.argv[2], 4096, seed=0)
((batch, *_),), (state,) = twins._parts, twins.start()
datas, angles = jax.vmap(lambda _: mjx.put_data(model, data))(np.arange(4096)), 0.3 * state["is_fresh"]
own_s = cpu_s(batch.step, state, angles, angles, angles)
print(json.dumps(own_s / cpu_s(jax.vmap(lambda one: mjx.step(plain, one)), datas)))
"""


def main(folder, paths):
    folder.mkdir(parents=True, exist_ok=True)
    for name in () if paths else PLANTS:
        take(name, folder / name, 3)
    (folder / "dog.xml").write_text(rig_module("robots").drawn("dog"))
    for path in paths or [next((folder / name / "scorecard/identified").iterdir()) for name in PLANTS]:
        (folder / "bench.xml").write_text(bench_text(acquire.load_twin(path)))
        for robot in ("dog", "bench"):
            flags = "--joint", f"*={path}", "--for", "mjx", "--out", folder / f"{robot}_twin.xml"
            stated = acquire_json("apply", folder / f"{robot}.xml", *flags)["joints"][0]
        errors = {
            "numpy": batched_errors_mrad(path, "numpy"),
            "torch": run_in("mjlab", BATCHED, "torch", path),
            "jax": run_in("mjx", BATCHED, "jax", path),
            "mjx": run_in("mjx", BATCHED, "mjx", path, folder / "bench_twin.xml"),
            "plain export": [stated["error_mrad"]],
        }
        full_mrad = statistics.median(simulated_errors_mrad(path))
        ratios = ", ".join(f"{name} {statistics.median(own) / full_mrad:.2f}" for name, own in errors.items())
        cost = run_in("mjx", "-c", COST, folder / "dog_twin.xml", folder / "dog_twin.json")
        print(f"{path}: {full_mrad:.2f} mrad in full. Over that: {ratios}. Cost: {cost:.1%} of MJX's step.", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]), sys.argv[2:])
