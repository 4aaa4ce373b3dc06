"""Whole robots of the independent simulator, and a real Go2: python -m tests.benchmarks.calibrate FOLDER [NAME ...]"""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.recordings import real_recordings
from tests.support.hard_plants import rig_module


def calibrated(name, folder):
    """What it found, its CPU seconds, and its megabytes."""
    if name == "go2":
        arguments = [real_recordings() / f"pace-go2/{file}" for file in ("go2.xml", "traj_0.pt")]
        arguments += ["--kp-nm-rad", 20, "--kd-nm-s-rad", 1.5]
    else:
        rig_module("robots").record(name, folder)
        robot = rig_module("robots").ROBOTS[name]
        arguments = [
            *(folder / file for file in ("robot.xml", "chirp.csv", "steps.csv")),
            "--held-out",
            folder / "trot.csv",
        ]
        arguments += ["--kp-nm-rad", robot["kp"], "--kd-nm-s-rad", robot["kd"], "--cap-nm", robot["cap"]]
    command = [sys.executable, "-m", "acquire", "calibrate", *map(str, [*arguments, "--out", folder / "out"])]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    return (
        json.loads((folder / "out/calibration.json").read_text()),
        used.ru_utime + used.ru_stime,
        used.ru_maxrss / 1e3,
    )


def main(root, *names):
    for name in names or ("dog", "arm", "go2"):
        found, cpu_s, megabytes = calibrated(name, Path(root, name))
        print(f"{name}: {cpu_s:.0f} CPU s, {megabytes:.0f} MB, odd {found['odd_joints']}, held out {found['held_out']}")
        if name != "go2":
            rig_module("robots").judge(name, Path(root, name, "out/robot.xml"))


if __name__ == "__main__":
    main(*sys.argv[1:])
