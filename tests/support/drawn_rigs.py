"""Rigs as other people have them, drawn from a seed, and `acquire tape` on each: healthy, and with a failure."""

import contextlib
import copy
import json
import math
import os
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import tomlkit

import acquire
from acquire.bench import wiring
from acquire.plan.station_file import parse_station
from acquire.sim.plant import SimPlant
from acquire.sim.virtual import VirtualPort

FACTORY_KP = 4 / math.tau
LINKS = ("quick", "lossy", "slow", "slow and lossy")
_SOURCE = "motor_position.sources"


@dataclass
class Rig:
    seed: int
    station: dict
    link: str
    step_rad: float
    filter_hz: float

    @property
    def lag_rad(self):
        """How far behind a free shaft must be for the gains to overcome its friction and its load."""
        sim, amplitude_rad = self.station["sim"], self.station["limits"]["amplitude_rad"]
        friction_nm = 1.3 * sim["coulomb_nm"] + sim["weakening_nm"] + sim["cogging"][0][1]
        moving_nm = (sim["viscous_nm_s_rad"] * math.pi / 2 + sim["inertia_kg_m2"] * math.pi**2 / 2) * amplitude_rad
        return (friction_nm + moving_nm + sim["gravity_nm"]) / self.station["gains"]["kp_nm_rad"]

    @property
    def is_too_soft(self):
        """Such a shaft stands as a blocked one does, for as far as the station lets it fall behind."""
        return self.lag_rad > parse_station(self.station, Path("can7.toml")).following_error_rad

    def with_breakaway(self):
        """As an owner states it who has felt the shaft: half as much again as it takes to turn it."""
        changed, needed_nm = copy.deepcopy(self), self.lag_rad * self.station["gains"]["kp_nm_rad"]
        changed.station["limits"]["breakaway_nm"] = 1.5 * needed_nm
        return changed

    def with_gains(self, kp, kd):
        changed = copy.deepcopy(self)
        changed.station["gains"] = {"kp_nm_rad": kp, "kd_nm_s_rad": kd}
        return changed


def is_stable(rig, kp, kd):
    """Without dry friction: the inertia, the winding in its 200 Hz current loop, a delay and the encoder's filter."""
    sim, s = rig.station["sim"], np.polynomial.Polynomial([0, 1])
    natural, current_loop = math.tau * rig.filter_hz / 2.48, math.tau * 200
    winding = 2e-4 * s + sim["resistance_ohm"]
    back_emf = (8.27 / sim["kv_rpm_v"] / rig.station["frame"]["board_ratio"]) ** 2 / 1.5 * s**2
    plant = (sim["inertia_kg_m2"] * s**2 + sim["viscous_nm_s_rad"] * s) * winding * (s + current_loop) + back_emf
    control = kp * (2 * natural * s + natural**2) + kd * natural**2 * s
    drive = current_loop * winding + sim["resistance_ohm"] * s
    return (plant * (1e-4 * s + 1) * (s + natural) ** 2 + control * drive).roots().real.max() < 0


def draw_rig(seed):
    rng = random.Random(seed)

    def between(low, high):
        return low * (high / low) ** rng.random()

    gearing = 1.0 if rng.random() < 0.2 else between(1, 600)
    kv = between(60, 330)
    inertia = between(1e-5, 3e-4) * gearing**2 + between(5e-5, 2e-2)
    sensor = rng.choice(["halls", "12 bits", "14 bits", "14 bits", "16 bits", "on the output"])
    source = int(sensor == "on the output")
    counts = {"halls": rng.choice([42, 48, 60, 90]), "12 bits": 4096, "16 bits": 65536}.get(sensor, 16384)
    filter_hz = rng.choice([50, 100]) if sensor == "halls" else rng.choice([200, 400])
    config = {"motor_position.output.source": source, f"{_SOURCE}.{source}.cpr": counts}
    config |= {
        f"{_SOURCE}.{source}.pll_filter_hz": filter_hz,
        f"{_SOURCE}.{source}.type": 4 if sensor == "halls" else 1,
    }

    top_rad_s = 0.5 * 12 * 1.5 * kv / 8.27 / gearing  # Half of what the supply allows.
    max_speed = min(between(2, 10), top_rad_s)
    amplitude = min(between(0.2, 3.0), max_speed * rng.uniform(0.25, 0.55))
    cap = max(between(0.5, 8) * 8.27 / kv * gearing, 4 * inertia * amplitude * math.pi**2 / 2)
    friction = rng.uniform(0.02, 0.6) * cap
    link = rng.choice(LINKS)
    station = {
        "can_id": 7,
        "name": f"{gearing:.3g}:1, {sensor}, {link} link",
        "rate_hz": 250 if "slow" in link else rng.choice([50, 100, 400, 400]),
        "frame": {"board_ratio": round(1 / gearing, 6)},
        "limits": {"cap_nm": min(cap, 1000), "max_speed_rad_s": max_speed, "amplitude_rad": amplitude},
        "sim": {
            "inertia_kg_m2": inertia,
            "coulomb_nm": 0.9 * friction,
            "weakening_nm": 0.1 * friction,
            "viscous_nm_s_rad": rng.uniform(0, 0.05) * cap / max_speed,
            "gravity_nm": rng.choice([0, rng.uniform(0, 0.15)]) * cap,
            "cogging": [[14, rng.uniform(0, 0.03) * cap]],
            "kv_rpm_v": kv,
            "resistance_ohm": between(0.1, 0.5),
            "clock_error": rng.uniform(-0.005, 0.005),
            "config": config,
        },
    }
    rig = Rig(seed, station, link, math.tau / counts / (1 if source else gearing), filter_hz)
    for _ in range(50):  # Stable, and still so at half as much again.
        kp = between(FACTORY_KP, 5000)
        kd = 2 * between(0.25, 1.5) * math.sqrt(kp * inertia)
        if is_stable(rig, kp, kd) and is_stable(rig, 1.5 * kp, 1.5 * kd):
            return rig.with_gains(kp, kd)
    return draw_rig(seed + 1_000_000)  # So light a load on so slow a filter is unstable even at the factory's kp.


def unstable(rig):
    """Three times the gain at which the loop turns unstable: too much kd, or too much kp for its kd."""
    kp, kd = rig.station["gains"].values()
    raises_kd = rig.seed % 2
    while is_stable(rig, kp, kd):
        kp, kd = (kp, kd * 1.1) if raises_kd else (kp * 1.1, kd)
    return rig.with_gains(kp, 3 * kd) if raises_kd else rig.with_gains(3 * kp, kd)


def _run_away(seed, board):
    """A position loop whose sign has turned, or a load that overhauls the motor."""
    if seed % 2:
        board.servo.configure(board.settings | {"servo.pid_position.sign": 1})
    else:
        board.plant.external_nm = 2.5 * board.station.limits.cap_nm


@dataclass
class Ending:
    exit: int
    cause: str  # The abort's reason, or the refusal's code.
    words: str
    records: list
    reversals: int  # Of the true torque, past half the cap each way.


@contextlib.contextmanager
def unkind_link(rig, on_motion):
    """Frames arrive late as well as replies, and on a slow link the host stalls for 30 ms about once a second."""
    rng, build, write = random.Random(rig.seed), wiring.simulated_rack, VirtualPort.write
    is_slow, moved_s = "slow" in rig.link, []

    def rack(*given, **more):
        adapter = build(*given, **more)
        adapter.loss_share = 0.05 if "lossy" in rig.link else 0.0
        adapter.latency_s, adapter.jitter_s = (0.0012, 0.0002) if is_slow else (0.0, 0.0)
        return adapter

    def late_write(port, data, deadline_s):
        clock, board = port._clock, port.adapter.boards[0]
        delay_s = rng.expovariate(1 / 0.0002) + 0.0004 if is_slow else rng.expovariate(1 / 0.00005)
        clock.wait(clock.now() + delay_s + (0.03 if is_slow and rng.random() < 0.004 else 0.0))
        if board.servo.mode == 10:
            moved_s[:] = moved_s or [clock.now()]
            on_motion(board, clock.now() - moved_s[0])
        return write(port, data, deadline_s)

    with mock.patch.object(wiring, "simulated_rack", rack), mock.patch.object(VirtualPort, "write", late_write):
        yield


def play(rig, failure=None, kind="tape", **options):
    """`failure` is None, "blocked", "runaway" or "unstable". The first two strike before or in the first move."""
    at_s = random.Random(f"{rig.seed} {failure}").uniform(0.0, 1.0)
    rig = unstable(rig) if failure == "unstable" else rig
    inject = [f"block@{at_s:.3f}"] if failure == "blocked" else None

    def on_motion(board, since_s):
        if failure == "runaway" and since_s > at_s:
            _run_away(rig.seed, board)

    torques_nm, step = [], SimPlant.step

    def watched(plant, nm, step_s):
        torques_nm.append(nm)
        step(plant, nm, step_s)

    with (
        mock.patch.object(SimPlant, "step", watched),
        tempfile.TemporaryDirectory() as name,
        mock.patch.dict(os.environ, ACQUIRE_SIM_SEED=str(rig.seed)),
        unkind_link(rig, on_motion),
    ):
        folder = Path(name)
        (folder / "can7.toml").write_text(tomlkit.dumps(rig.station))
        places = {"stations": folder, "out": folder / "out", "dry_run": True, "fast": True, "countdown": 0}
        try:
            paths, error = acquire.run(kind, can_id=7, inject=inject, **places, **options), None
        except acquire.AcquireError as raised:
            paths, error = raised.runs, raised
        records = [json.loads(path.read_text()) for path in paths]
    causes = [record["abort"]["reason"] for record in records if record["abort"]]
    causes += [finding.code for finding in getattr(error, "findings", ())]
    strong_nm = [nm for nm in torques_nm if abs(nm) > rig.station["limits"]["cap_nm"] / 2]
    reversals = np.count_nonzero(np.diff(np.sign(strong_nm)))
    return Ending(error.exit_code if error else 0, "+".join(causes), str(error or ""), records, reversals)


def outcome_when_healthy(rig, **options):
    """Anything but the first five is a fault of ours."""
    ending = play(rig, **options)
    if ending.exit == 0:
        return "completed", ending
    if ending.cause == "coarse_encoder" and rig.station["limits"]["amplitude_rad"] < 5 * rig.step_rad:
        return "refused: too few counts", ending
    if ending.cause == "noisy_gains":
        return "refused: gains that buzz on this encoder", ending
    if ending.cause == "soft_gains":
        return "refused: gains too soft for the stated breakaway", ending
    if (
        ending.cause == "stall"
        and "breakaway_nm" not in rig.station["limits"]
        and rig.is_too_soft
        and "too soft" in ending.words
    ):
        return "stopped: gains too soft to follow", ending
    return f"FALSE: exit {ending.exit}, {ending.cause}", ending
