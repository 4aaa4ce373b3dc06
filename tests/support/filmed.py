"""Judging the camera's analysis on a random joint, filmed by the simulator."""

import math
import os
import random
import shutil
import statistics
from unittest import mock

import acquire
from acquire.review.ledger import read_ledger
from acquire.tags.terms import ARCMIN_PER_RAD, motor_terms
from acquire.tags.witness import witness
from tests.support.bench import write_station


def filmed_trial(seed, folder, tag_px=100, sweep_rad=1.0, load="drag", kind="staircase"):
    """`load` is drag, weight or none. The recording is large, so it is not kept."""
    rng = random.Random(seed)
    can_id = 21 if load == "weight" else rng.choice([11, 14])
    sim = {
        "tag_px": tag_px,
        "tag_tilt_rad": math.radians(rng.uniform(0, 40)),
        "camera_latency_s": rng.uniform(0.01, 0.12),
        "backlash_rad": rng.uniform(5, 30) / ARCMIN_PER_RAD,
        "output_drag_nm": {"drag": 0.3 if can_id == 11 else 0.02, "weight": 0.005, "none": 0.0}[load],
        "start_rad": 0.0 if load == "weight" else rng.uniform(-3, 3),
    }
    folder.mkdir(parents=True, exist_ok=True)
    write_station(folder / "stations", can_id, sim=sim)
    with mock.patch.dict(os.environ, ACQUIRE_SIM_SEED=str(seed)):
        flags = {"dry_run": True, "fast": True, "countdown": 0, "camera": True, "amplitude_rad": sweep_rad / 2}
        acquire.run(kind, can_id=can_id, stations=folder / "stations", out=folder / "evidence", **flags)
    terms = motor_terms(witness(read_ledger([folder / "evidence"]).entries, lambda _: None), can_id)
    shutil.rmtree(folder)
    truth = {"camera_ratio": 1.0, "camera_latency": sim["camera_latency_s"], "backlash": sim["backlash_rad"]}
    return {name: (terms[name], value) for name, value in truth.items()}


def filmed_summary(trials):
    lines = []
    for name, factor, unit in (
        ("camera_ratio", 100, "%"),
        ("camera_latency", 1e3, "ms"),
        ("backlash", ARCMIN_PER_RAD, "arcmin"),
    ):
        pairs = [each[name] for each in trials]
        bounds = [(term, truth) for term, truth in pairs if term.details.get("lower_bound")]
        measured = [(term, truth) for term, truth in pairs if term.measured and not term.details.get("lower_bound")]
        line = f"  {name:15} measured {len(measured)} of {len(pairs)}"
        if measured:
            errors = [abs(term.value - truth) * factor for term, truth in measured]
            width = statistics.median((term.high - term.low) / 2 * factor for term, _ in measured)
            covered = sum(term.low <= truth <= term.high for term, truth in measured)
            line += f", covered {covered}, error median {statistics.median(errors):.2g} and worst {max(errors):.2g}"
            line += f", interval ±{width:.2g} {unit}"
        if bounds:
            line += f"; {len(bounds)} lower bounds, {sum(term.low <= truth for term, truth in bounds)} of them true"
        lines.append(line)
    return "\n".join(lines)
