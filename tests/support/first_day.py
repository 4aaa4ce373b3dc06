"""A drawn rig with only its three limits known: `tune`, then `tape`, judged against the truth."""

import copy
import json
import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import tomlkit

import acquire
from acquire.bench.flags import JobFlags
from acquire.bench.station_edit import write_tuned
from acquire.plan.rack import Rack
from acquire.plan.station_file import load_station
from acquire.planner.experiments import first_round
from acquire.session.events import unobserved
from acquire.session.host.signals import caught_signals
from acquire.workflows.probes import least_reach_rad
from acquire.workflows.tune import tune
from tests.support.drawn_rigs import is_stable, unkind_link


@dataclass
class Day:
    outcome: str
    words: str = ""
    error_share: float = math.nan
    bench_s: float = 0.0


def as_bound(rig):
    """As `bind` leaves it: a dry run has no port for `bind` itself."""
    table = {key: copy.deepcopy(value) for key, value in rig.station.items() if key not in ("gains", "rate_hz")}
    limits = table["limits"]
    limits["following_error_rad"] = min(0.75 * limits["amplitude_rad"], max(0.25, 6.5 * rig.step_rad))
    return table


def first_day(rig, observer=unobserved, identify_share=0.0):
    """With a share, the round follows that `identify` plays before it has a twin to rehearse on."""
    with (
        tempfile.TemporaryDirectory() as name,
        mock.patch.dict(os.environ, ACQUIRE_SIM_SEED=str(rig.seed)),
        unkind_link(rig, lambda board, since_s: None),
    ):
        rack = Rack(Path(name))
        rack.path(7).write_text(tomlkit.dumps(as_bound(rig)))
        places = {"stations": rack.folder, "out": rack.folder / "out", "dry_run": True, "fast": True, "countdown": 0}
        station, stage = load_station(rack, 7), "tune"
        try:
            with caught_signals() as interrupts:
                tuning = tune(station, JobFlags(**places), rack, observer, interrupts)
            write_tuned(rack.path(7), station, tuning.station, simulated=True)
            stage = "tape"
            runs = [acquire.load(path) for path in acquire.run("tape", can_id=7, **places)]
            stage = "identify"
            for experiment in first_round(tuning.station, identify_share) if identify_share else ():
                if np.ptp(experiment.tape(tuning.station).path_rad()) >= least_reach_rad(station, tuning.board):
                    acquire.run(experiment.kind, can_id=7, **experiment.options, **places)
        except acquire.AcquireError as error:
            return _ended_early(stage, error)
        first, last = (acquire.load(path).raw["wall"] for path in (tuning.runs[0], tuning.runs[-1]))
    gains = tuning.station.gains
    share = max(run.record["tracking"]["error_rms_rad"] for run in runs) / station.limits.amplitude_rad
    words = f"{gains}, {[run.verdict for run in runs]}, {share:.1%}, inertia {tuning.sliding.inertia_kg_m2:.2g}"
    outcome = "tuned"
    if not all(is_stable(rig, kp * gains.kp_nm_rad, kd * gains.kd_nm_s_rad) for kp, kd in ((2, 2), (2, 1), (1, 2))):
        outcome = "WRONG: within 2× of instability"
    elif share >= 0.05 or any(run.verdict != "usable" for run in runs):
        outcome = "WRONG: poor tapes"
    return Day(outcome, f"{words} of {rig.station['sim']['inertia_kg_m2']:.2g}", share, last[-1] - first[0])


def _ended_early(stage, error):
    aborts = [record["abort"]["reason"] for path in error.runs if (record := json.loads(path.read_text()))["abort"]]
    codes = [finding.code for finding in getattr(error, "findings", ())]
    if stage == "tune" and codes:
        return Day(f"refused: {codes[0]}", str(error))
    return Day(f"WRONG: {stage} ended with {'+'.join(aborts + codes) or 'an error'}", str(error))
