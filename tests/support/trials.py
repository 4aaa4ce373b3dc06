"""Judging the scorecard on a random plant. Only the judge knows the truth: the analysis gets the evidence alone."""

import dataclasses
import math
import shutil
import statistics

from acquire.analysis.card import make_card
from acquire.analysis.subject import subjects
from acquire.analysis.twin.replay import replay
from acquire.analysis.twin.scene import mechanics_of, twin_scene
from acquire.analysis.twin.scores import median_score, score
from acquire.model.actuator import Actuator
from acquire.plan.rack import Rack
from acquire.plan.station import Cad, Sim
from acquire.review.ledger import read_ledger
from acquire.sim.plant import sim_terms
from tests.support.plants import KINDS, draw_station, take_runs

COVERED = ("coulomb", "viscous", "gravity", "gravity_bottom", "ripple", "inertia")
ABSENT = ("spring", "weakening", "breakaway", "capture", "load_friction", "asymmetry", "warm_up", "gear_stiffness")


def trial(seed, folder, kinds=KINDS):
    if not (folder / "taken").exists():
        shutil.rmtree(folder, ignore_errors=True)
        take_runs(seed, folder, kinds)
        (folder / "taken").touch()
    (subject,) = subjects(read_ledger([folder / "evidence"]), Rack(folder, is_example=True))
    held_out = [log for log in subject.logs().values() if log.role == "held_out"]
    true_terms = sim_terms(Sim(**draw_station(seed)["sim"]), subject.station.output_per_rotor)
    true_twin = Actuator(held_out[0].controller, tuple(true_terms))
    truth = mechanics_of(true_twin)
    # Right in all but its gravity, which makes it harder to beat than any real export.
    wrong_nm = 1.5 * truth.gravity_nm or 2 * truth.coulomb_nm
    (folder / "cad.xml").write_text(twin_scene(dataclasses.replace(truth, gravity_nm=wrong_nm)).text)
    subject.station = dataclasses.replace(subject.station, cad=Cad(mjcf=str(folder / "cad.xml"), joint="output"))
    card = make_card(subject)
    best = median_score([score(log, replay(true_twin, log), 1.0) for log in held_out])
    return {
        "seed": seed,
        "terms": card.terms,
        "truth": {
            "coulomb": truth.coulomb_nm,
            "viscous": truth.viscous_nm_s_rad,
            "gravity": truth.gravity_nm,
            "gravity_bottom": truth.gravity_bottom_rad if truth.gravity_nm else math.nan,
            "ripple": math.sqrt(sum(amplitude_nm**2 for _, amplitude_nm, _ in truth.ripple) / 2),
            "inertia": truth.inertia_kg_m2,
        },
        "error_rad": {name: card.scoring.medians[name].angle_rad.rms for name in ("full", "bare", "cad")}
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
