"""Random plants around the real rack's values, and each kind's default run on them."""

import contextlib
import math
import os
import random
from unittest import mock

import tomlkit

import acquire
from acquire.clock import VirtualClock

KINDS = ("gravity", "friction", "chirp", "tape", "sine")
_LATE_S = 1e-4  # The mean of how late the host wakes.


def draw_station(seed):
    """Gains and limits are what an operator would choose from a rough idea of the load."""
    rng = random.Random(seed)

    def between(low, high):
        return low * (high / low) ** rng.random()

    inertia, coulomb, ratio = between(1e-4, 2e-2), between(0.02, 0.3), rng.choice([1.0, 0.1])
    # A mass on an arm of under a centimetre is no pendulum.
    gravity = min(between(0.1, 1.0), inertia * 9.81 / 0.01) if seed % 2 else 0.0
    bottom = rng.uniform(-0.5, 0.5)
    ripple, order = rng.uniform(0.0, 0.5) * coulomb, rng.choice([8, 12, 14])
    kp = min(max(100 * coulomb, 15 * gravity, inertia * 40**2), inertia * 190**2)
    kd = min(2 * rng.uniform(0.5, 0.9) * math.sqrt(kp * inertia), 360 * inertia)
    return {
        "can_id": 7,
        "name": f"plant {seed}",
        "frame": {"board_ratio": ratio},
        "limits": {
            "cap_nm": 0.3 + 2 * gravity + 8 * coulomb + 150 * inertia,
            "max_speed_rad_s": 6.0,
            "amplitude_rad": 1.0 if gravity else rng.choice([0.5, 1.0]),
            "continuous": not gravity and rng.random() < 0.3,
        },
        "gains": {"kp_nm_rad": kp, "kd_nm_s_rad": kd},
        "sim": {
            "inertia_kg_m2": inertia,
            "coulomb_nm": coulomb,
            "viscous_nm_s_rad": coulomb * between(0.03, 0.5),
            "gravity_nm": gravity,
            "gravity_bottom_rad": bottom,
            "start_rad": bottom,
            "cogging": [[order, 0.7 * ripple], [2 * order, 0.3 * ripple]],
            "kv_rpm_v": 40.0 if ratio == 1.0 else 130.0,
            "resistance_ohm": between(0.25, 0.6),
            "inductance_h": between(2e-4, 7e-4),
            "clock_error": rng.uniform(-0.005, 0.005),
        },
    }


def take_runs(seed, folder, kinds=KINDS, station=None, **options):
    """Leave the evidence in folder/evidence, with a late host and a few lost replies in every run."""
    rng, wait = random.Random(seed), VirtualClock.wait
    station = station or draw_station(seed)
    (folder / "stations").mkdir(parents=True)
    (folder / f"stations/can{station['can_id']}.toml").write_text(tomlkit.dumps(station))

    def wake_late(clock, until_s, descriptors=()):
        return wait(clock, until_s + rng.expovariate(1 / _LATE_S) if until_s > clock.now() else until_s, descriptors)

    for kind in kinds:
        lost = [f"lose@{rng.uniform(0, 20):.3f}" for _ in range(10)]
        with (
            mock.patch.dict(os.environ, ACQUIRE_SIM_SEED=str(rng.getrandbits(31))),
            mock.patch.object(VirtualClock, "wait", wake_late),
            contextlib.suppress(acquire.Aborted),  # It is kept, and the analysis must cope.
        ):
            places = {"stations": folder / "stations", "out": folder / "evidence"}
            acquire.run(
                kind, can_id=station["can_id"], dry_run=True, fast=True, countdown=0, inject=lost, **places, **options
            )
