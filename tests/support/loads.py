"""Stations with a load, and what their simulated shaft really does."""

import os
import signal

import numpy as np
import tomlkit

from acquire.sim.board import SimBoard
from tests.support.bench import once_moving

KP, VELOCITY, FEEDFORWARD = 0x023, 0x021, 0x022
LIMITS = {"cap_nm": 1.0, "max_speed_rad_s": 2.0, "amplitude_rad": 0.8}
GAINS = {"kp_nm_rad": 10.0, "kd_nm_s_rad": 0.2}
PENDULUM = {"load": {"pendulum": True}}
HANGING = {"gravity_nm": 0.3, "coulomb_nm": 0.02}


def arm(gravity_nm, coulomb_nm, bottom_rad=0.0, **more):
    return {"gravity_nm": gravity_nm, "coulomb_nm": coulomb_nm, "gravity_bottom_rad": bottom_rad} | more


def upright(gravity_nm, coulomb_nm, **more):
    return arm(gravity_nm, coulomb_nm, 3.1416, **more)


def gains(kp_nm_rad, kd_nm_s_rad):
    return {"gains": {"kp_nm_rad": kp_nm_rad, "kd_nm_s_rad": kd_nm_s_rad}}


def write(bench, can_id=7, sim=HANGING, **keys):
    table = {"can_id": can_id, "name": f"j{can_id}", "rate_hz": 200, "frame": {"board_ratio": 1.0}}
    table |= {"limits": LIMITS, "gains": GAINS, "sim": {"inertia_kg_m2": 0.006, "kv_rpm_v": 40.0} | sim} | keys
    path = bench.station(14).with_name(f"can{can_id}.toml")
    path.write_text(tomlkit.dumps({key: value for key, value in table.items() if value is not None}))


class Truth:
    """The first board's shaft every 10 ms, to 2 s after the command has ended."""

    def __init__(self, bench, *words, **hooks):
        seen, pass_time = [], SimBoard._pass_time

        def watched(board, span_s):
            pass_time(board, span_s)
            if board.station.can_id == 7:
                seen.append((board.plant.joint.angle_rad, board.plant.joint.speed_rad_s, board.servo.mode == 0))

        bench.monkeypatch.setattr(SimBoard, "_pass_time", watched)
        self.outcome = bench.run(*words, can_id=7, **hooks)
        for board in self.outcome.adapter.boards:
            board.advance(board.now_s + 2)
        angle_rad, speed_rad_s, is_limp = np.array(seen).T
        self.furthest_rad, self.ends_rad = np.abs(angle_rad).max(), angle_rad[-1]
        self.let_go_rad = angle_rad[1:][np.diff(is_limp) > 0]
        self.top_rad_s, self.limp_rad_s = np.abs(speed_rad_s).max(), np.abs(speed_rad_s * is_limp).max()


def ctrl_c(after_s):
    return once_moving(after_s, lambda _: os.kill(os.getpid(), signal.SIGINT))
