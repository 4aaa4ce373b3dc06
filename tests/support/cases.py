"""The made-up logs and the real pendulums of the shared folder, each with the flags that import it."""

import subprocess
import sys

import numpy as np

from tests.support import SHARED, require

P = "--position-column position_rad --command-column command_rad"
V = "--velocity-column velocity_rad_s --command-velocity-column command_velocity_rad_s"
G, H, T = "--kp-nm-rad 20 --kd-nm-s-rad 0.5", "--hold-out-last 0.3", "--torque-column torque_nm"
IMPORTS = {
    "plain": [f"plain.csv {P} {G} {H}"],
    "swing_up": [f"swing_up.csv {P} {V} {T} --kp-nm-rad 50 --kd-nm-s-rad 1 --hold-out-last 0.33"],
    "stiff": [f"stiff.csv {P} {H} {T} --kp-nm-rad 14000 --kd-nm-s-rad 86"],
    "stage": [f"stage.csv {P} {H} {T} --kp-nm-rad 1400000 --kd-nm-s-rad 8600"],
    "feedforward": [f"feedforward.csv {P} {V} {G} {H} {T}"],
    "wrap25": [f"wrap25.csv {T}"],
    "slew": [f"slew.csv {P} {G} {H}"],
    "noisy_speed": [f"noisy_speed.csv {P} {V} --control-torque-column torque_nm"],
    "pi_time": [f"pi_time.csv {T} --time-column pi_time --time-unit s"],
    "no_header": ["no_header.csv --time-column 1 --position-column 2 --torque-column 3"],
    "half_kd": [f"half_kd_a.csv {P} {G}", f"half_kd_b.csv {P} --kp-nm-rad 20 --kd-nm-s-rad 2 --role held_out"],
    "slow_rate": [f"slow_rate.csv {P} {G} {H}"],
    "sine": [f"sine.csv {T}"],
    "topics": [
        f"topics.csv {G} --position-unit rad --position-column /joint_states/knee/position"
        " --command-column /knee/command"
    ],
    "two_gains": ["two_gains.pt --kp-nm-rad 100 --kp-nm-rad 40 --kd-nm-s-rad 2 --kd-nm-s-rad 1"],
    "speed_only": [f"speed_only.csv --velocity-column velocity_rad_s {T}"],
    "flipped": [f"flipped.csv {T}"],
    "zeroed": [f"zeroed.csv {T}"],
    "ddp": [f"ddp.csv {P} {V} {T} --kp-nm-rad 50 --kd-nm-s-rad 1 {H}"],
    "collocation": [
        f"ddp_first.csv {P} {V} {T} --kp-nm-rad 50 --kd-nm-s-rad 1",
        f"direct_collocation.csv {P} {V} {T} --kp-nm-rad 50 --kd-nm-s-rad 4 --role held_out",
    ],
    **{
        name: [f"{name}.csv {P} {V} {T} --kp-nm-rad 20 --kd-nm-s-rad 0.6 --hold-out-last 0.316"]
        for name in ("shoulder", "elbow")
    },
}
_HEADER = "time_s,position_rad,velocity_rad_s,torque_nm,command_rad,command_velocity_rad_s,feedforward_nm"


def _read(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


def _save(path, table):
    np.savetxt(path, table, "%.9g", ",", header=",".join(_HEADER.split(",")[: table.shape[1]]), comments="")


def write_cases(folder):
    require((SHARED / "cases").is_dir(), "the cases are not here: set ACQUIRE_SHARED")
    for kind in ("logs", "field"):
        subprocess.run([sys.executable, "-B", SHARED / "cases" / kind / "make.py"], cwd=folder, check=True)
    # The stiff servo as a linear stage: a hundred times as heavy and as stiff, and a tenth as far.
    stage = _read(folder / "stiff.csv") * [1, 0.1, 10, 0.1]
    np.savetxt(
        folder / "stage.csv", stage, "%.9g", ",", header="time_s,position_rad,torque_nm,command_rad", comments=""
    )
    for run in ("ddp", "direct_collocation"):
        measured, desired = (
            _read(SHARED / f"recordings/dfki-simple-pendulum/{run}/data_{kind}.csv") for kind in ("measured", "desired")
        )
        _save(folder / f"{run}.csv", np.c_[measured, desired[:, 1:]])
    _save(folder / "ddp_first.csv", _read(folder / "ddp.csv")[:2100])
    double = SHARED / "recordings/dfki-double-pendulum"
    measured, desired = _read(double / "20220812-061157-PM_measured.csv"), _read(double / "trajectory-pos-20.csv")
    for joint, name in enumerate(("shoulder", "elbow"), 1):
        commands = [np.interp(measured[:, 0], desired[:, 0], desired[:, joint + column]) for column in (0, 2)]
        _save(folder / f"{name}.csv", np.column_stack([measured[:, [0, joint, joint + 2, joint + 4]], *commands]))
