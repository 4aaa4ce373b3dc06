"""Logs that others made up or recorded, on which a fit can go wrong. The truths are those of their READMEs."""

import json
from pathlib import Path

import pytest

from tests.support.camera import require_libraries
from tests.support.cases import IMPORTS, write_cases

pytestmark = pytest.mark.slow
USUAL = {"inertia": 0.02, "coulomb": 0.15, "viscous": 0.05, "delay": 0.006}
TRUTHS = {
    "plain": USUAL,
    "swing_up": {"inertia": 0.15, "gravity": 3.0, "coulomb": 0.15},
    "stiff": {"inertia": 0.95, "coulomb": 2.0, "viscous": 2.0},
    "stage": {"inertia": 95.0, "coulomb": 20.0, "viscous": 200.0},
    "feedforward": USUAL | {"gravity": 2.0},
    "wrap25": {"coulomb": 0.15, "viscous": 0.02},
    "slew": USUAL | {"slew_limit": 3.0},
    "slow_rate": USUAL,
    "topics": {"inertia": 0.02, "coulomb": 0.15, "viscous": 0.05},
    **{name: {"coulomb": 0.15, "viscous": 0.05} for name in ("sine", "speed_only", "zeroed")},
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    require_libraries("mujoco, numba, scipy, jinja2")
    write_cases(folder := tmp_path_factory.mktemp("cases"))
    return folder


def scored(bench, cases, name):
    for file, *flags in map(str.split, IMPORTS[name]):
        outcome = bench.acquire("import", cases / file, *flags, "--name", "m", "--out", "logs")
        assert outcome.exit == 0, outcome.error
    assert bench.acquire("scorecard", "--evidence", "logs").exit == 0
    (station,) = json.loads(Path("scorecard/scorecard.json").read_text())["stations"]
    return station, json.loads(Path("scorecard/identified/imported_m.json").read_text())["terms"]


@pytest.mark.parametrize("name", TRUTHS)
def test_the_truth_is_measured(bench, cases, name):
    station, terms = scored(bench, cases, name)
    assert station["objection"] is None
    for term, truth in TRUTHS[name].items():
        assert (terms[term]["status"], terms[term]["low"] <= truth <= terms[term]["high"]) == ("measured", True), term


@pytest.mark.parametrize(
    ("name", "words"), [("half_kd", "contradict their stated gains"), ("flipped", "sign is reversed")]
)
def test_what_cannot_be_so_is_named_and_nothing_is_measured(bench, cases, name, words):
    station, terms = scored(bench, cases, name)
    assert words in " ".join(station["notes"])
    assert [term for term, figure in terms.items() if figure["status"] == "measured"] == []
    assert station["gate"] == ("fail" if name == "half_kd" else None)


@pytest.mark.parametrize(("name", "factor"), [("ddp", 1.8), ("collocation", 2), ("shoulder", 2)])
def test_a_real_pendulum_beats_the_delayed_command(bench, cases, name, factor):
    station, _ = scored(bench, cases, name)
    assert station["twin_mae_mrad"] < station["delayed_command_mae_mrad"] / factor
