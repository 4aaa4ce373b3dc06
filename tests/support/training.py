"""Running a script as a training machine would: with its own simulator, and only our base install."""

import json
import os
import subprocess
from pathlib import Path

from tests.support import require

ROOT, BATCHED = Path(__file__).parents[2], Path(__file__).with_name("batched.py")
BENCH = """<mujoco><option timestep="0.002" integrator="implicitfast"/>
  <worldbody><body><joint name="knee" axis="0 1 0"/>
  <inertial pos="{x} 0 {z}" mass="{kg}" diaginertia="1e-9 1e-9 1e-9"/></body></worldbody>
  <actuator><position joint="knee" kp="{kp}"/><velocity joint="knee" kv="{kd}"/><motor joint="knee"/></actuator>
</mujoco>"""


def python_of(simulator):
    python = ROOT / f".venv-{simulator}/bin/python"
    require(python.exists(), f"make the environment with: .ci/training-env {simulator}")
    return python


def run_in(simulator, *words):
    """What it prints last, as JSON. On two cores, XLA's pool of threads can wait for itself for ever."""
    environment = os.environ | {"PJRT_NPROC": "8", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [python_of(simulator), "-P", *words], capture_output=True, text=True, env=environment, timeout=900
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def bench_text(twin):
    """One joint that carries what the twin's bench did."""
    bench = twin.actuator.exported()
    arm_kg_m2, moment = (
        bench.inertia_kg_m2 - twin.inertia_kg_m2,
        complex(bench.gravity_sin_nm, bench.gravity_cos_nm) / 9.81,
    )
    arm = moment * arm_kg_m2 / abs(moment) ** 2 if arm_kg_m2 else 0j
    return BENCH.format(x=-arm.imag, z=-arm.real, kg=abs(moment) / abs(arm) if arm else 1e-4, kp=10, kd=0.1)
