"""A twin of one of the independent rig's plants at its limits, held against that plant."""

import json

import numpy as np

from tests.support.foreign import write_table
from tests.support.hard_plants import rig_module

_STRIDES_S = 5.0  # A whole number of the trot's strides.


def true_peak_c(folder):
    """Of the winding, when the plant lives through the bench's runs again."""
    judge, actuator, rises_k = rig_module("judge"), rig_module("plants").Actuator(folder.name), [0.0]
    run = actuator.run
    actuator.run = lambda seconds: (run(seconds), rises_k.append(actuator.state.winding_k))
    judge.oracle(folder.name, judge.runs_of(folder), None, actuator)
    return 25 + max(rises_k)


def trot(folder, minutes, size=0.5):
    """Its table of position commands, one of the board's torques when cold, and the plant's rise after so long."""
    deploy, actuator = rig_module("deploy"), rig_module("plants").Actuator(folder.name)
    _, x, v, kp, kd, cap = next(motion for motion in deploy.motions(folder.name) if motion[0] == "trot x1")
    x, v = x[0] + size * (x - x[0]), size * v  # At its full size, it would burn `hot` within a minute.
    _, speed_rad_s, torque_nm = deploy.play(actuator, x, v, kp, kd, cap)
    rows = slice(round(deploy.RATE_HZ * deploy.EASE_S), round(deploy.RATE_HZ * (deploy.EASE_S + _STRIDES_S)))
    commands = {"t_s": deploy.T[rows], "cmd_position_rad": x[rows], "cmd_velocity_rad_s": v[rows]}
    torques = {"t_s": deploy.T[rows], "torque_nm": torque_nm[rows], "speed_rad_s": speed_rad_s[rows]}
    repeated = (np.r_[line[: rows.start], np.tile(line[rows], round(60 * minutes / _STRIDES_S))] for line in (x, v))
    deploy.play(actuator, *repeated, kp, kd, cap)
    tables = write_table(folder / "commands.csv", commands), write_table(folder / "torques.csv", torques)
    return *tables, actuator.state.winding_k


def terms_of(folder):
    return json.loads((folder / "scorecard/identified/can14.json").read_text())["terms"]
