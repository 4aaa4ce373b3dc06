"""Judging the scorecard on a random plant. Only the judge knows the truth: the analysis gets the evidence alone."""

import dataclasses
import math
import shutil
import statistics

from acquire.backends.replay import replay
from acquire.backends.scene import twin_scene
from acquire.data.dataset import datasets
from acquire.judge.scores import median_score, score
from acquire.model.actuator import Actuator
from acquire.model.terms.gravity import Gravity
from acquire.plan.rack import Rack
from acquire.plan.station import Cad, Sim
from acquire.review.ledger import read_ledger
from acquire.scorecard.analysis import analysed
from acquire.sim.plant import sim_terms
from tests.support.plants import KINDS, draw_station, take_runs

COVERED = ("coulomb", "viscous", "gravity", "gravity_bottom", "ripple", "inertia")
ABSENT = ("spring", "weakening", "breakaway", "capture", "load_friction", "asymmetry", "warm_up", "gear_stiffness")


def trial(seed, folder, kinds=KINDS):
    if not (folder / "taken").exists():
        shutil.rmtree(folder, ignore_errors=True)
        take_runs(seed, folder, kinds)
        (folder / "taken").touch()
    (dataset,) = datasets(read_ledger([folder / "evidence"]), Rack(folder, is_example=True))
    held_out = [log for log in dataset.logs.values() if log.role == "held_out"]
    true_terms = sim_terms(Sim(**draw_station(seed)["sim"]), dataset.station.output_per_rotor)
    true_twin = Actuator(held_out[0].controller, tuple(true_terms))
    truth, gravity = true_twin.exported(), true_twin.by_name.get("gravity", Gravity())
    harmonics = true_twin.by_name["ripple"].harmonics if "ripple" in true_twin.by_name else []
    # Right in all but its gravity, which makes it harder to beat than any real export.
    wrong_nm = 1.5 * gravity.level_nm or 2 * truth.friction_nm
    (folder / "cad.xml").write_text(
        twin_scene(true_twin.with_terms(Gravity.hanging(wrong_nm, gravity.bottom_rad))).text
    )
    dataset.station = dataclasses.replace(dataset.station, cad=Cad(mjcf=str(folder / "cad.xml"), joint="output"))
    analysis = analysed(dataset, "trial", (), lambda *_: None)
    best = median_score([score(log, replay(true_twin, log), 1.0) for log in held_out])
    return {
        "seed": seed,
        "terms": analysis.terms,
        "truth": {
            "coulomb": truth.friction_nm,
            "viscous": truth.damping_nm_s_rad,
            "gravity": gravity.level_nm,
            "gravity_bottom": gravity.bottom_rad if gravity.level_nm else math.nan,
            "ripple": math.sqrt(sum(amplitude_nm**2 for _, amplitude_nm, _ in harmonics) / 2),
            "inertia": truth.inertia_kg_m2,
        },
        "error_rad": {name: analysis.scores.models[name].error_mrad / 1e3 for name in ("full", "bare", "cad")}
        | {"true": best.angle_rad.rms},
    }


def summary(trials):
    def mean(values):
        return statistics.fmean(values) if (values := list(values)) else math.nan

    def measured(name, among=trials):
        return [
            (each["terms"][name], each["truth"][name]) for each in among if each["terms"][name].status == "measured"
        ]

    figures = {}
    for name, least in (("coulomb", 0.0), ("gravity", 1e-9), ("inertia", 1e-3)):
        among = [each for each in trials if each["truth"][name] >= least]
        figures[f"{name}: measured"] = len(measured(name, among)) / len(among)
        figures[f"{name}: median error"] = statistics.median(abs(t.value / v - 1) for t, v in measured(name, among))
    for name in COVERED:
        figures[f"{name}: intervals"] = len(measured(name))
        figures[f"{name}: covered"] = mean(term.low <= value <= term.high for term, value in measured(name))
    figures["gravity: found where there is none"] = sum(not value for _, value in measured("gravity"))
    figures["others: found where there are none"] = sum(
        each["terms"][name].status == "measured" for each in trials for name in ABSENT
    )
    errors = [each["error_rad"] for each in trials]
    for other in ("true", "bare", "cad"):
        figures[f"full over {other}: median"] = statistics.median(each["full"] / each[other] for each in errors)
    figures["full over true: worst"] = max(each["full"] / each["true"] for each in errors)
    for other in ("bare", "cad"):
        figures[f"full beats {other}"] = mean(each["full"] < each[other] for each in errors)
    return figures
