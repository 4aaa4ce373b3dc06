"""The gate: each class against its own floor, drift, and old against new."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("scorecard1")
PLAIN = {"backlash_rad": 0.0}


def take(bench, words, out="evidence", can_id=14):
    bench.monkeypatch.setenv("ACQUIRE_SIM_SEED", str(len(list(Path().rglob("*.npz")))))
    outcome = bench.run(*words.split(), "--rate-hz", 100, "--out", out, can_id=can_id)
    assert outcome.exit == 0, outcome.error


def scored(bench, *folders, more=()):
    outcome = bench.acquire("scorecard", *(word for each in folders for word in ("--evidence", each)), *more)
    assert outcome.exit == 0, outcome.error
    return outcome.result["stations"][0]


def test_runs_fall_into_classes_by_what_they_do(bench):
    for words in (
        "sine --cycles 1 --freq-hz 2 --amplitude-rad 0.05 --name gentle",
        "sine --cycles 1 --freq-hz 2 --amplitude-rad 0.25 --name quick",
        "tape --tape pickplace --name dwells",
        "sine --cycles 1 --freq-hz 2 --amplitude-rad 0.05 --kp-scale 0.25 --name soft",
    ):
        take(bench, words, can_id=21)
    head = scored(bench, "evidence")
    runs = {name: each["runs"] for name, each in head["classes"].items()}
    assert runs == {"slow": ["gentle"], "fast": ["quick"], "reversing": ["dwells"], "soft_gains": ["soft"]}
    assert (head["classes_not_tested"], head["gate"]) == (["free_swing", "policy", "at_limits"], None)
    assert any("To test it: acquire swing --can-id 21 --repeat 3" in note for note in head["notes"])


@pytest.mark.slow
def test_a_worn_motor_drifts_and_its_two_sittings_do_not_raise_the_floor(bench):
    for out, coulomb_nm in (("may", 0.041), ("june", 0.041), ("july", 0.062)):
        bench.station(14, sim=PLAIN | {"coulomb_nm": coulomb_nm})
        take(bench, "tape --tape pickplace --repeat 3", out)
    assert scored(bench, "may", "june")["drift"] is None
    alone, together = scored(bench, "july"), scored(bench, "may", "june", "july")
    assert [each["pooled"] for each in together["drift"]["sittings"]] == [False, False, True]
    assert together["drift"]["sittings"][0]["friction_change"] == pytest.approx(0.45, abs=0.15)
    assert (together["gate"], together["floor_mrad"]) == ("fail", alone["floor_mrad"])
    assert "may/can14_tape_r1" in together["notes"][0]
    floors = [bench.acquire("floor", *each).result["floors"][0]["floor_mrad"] for each in (["july"], ["may", "july"])]
    assert floors[1] < 1.2 * floors[0]


def test_wear_between_single_runs_in_one_folder_is_drift_and_no_floor(bench):
    for coulomb_nm in (0.041, 0.12, 0.12, 0.041):
        bench.station(14, sim=PLAIN | {"coulomb_nm": coulomb_nm})
        take(bench, "tape --speed fast")
    head = scored(bench, "evidence")
    assert [each["pooled"] for each in head["drift"]["sittings"]] == [True, False, False, True]
    assert head["worst_multiple"] > 1.5


def test_a_class_that_the_station_cannot_reach_gets_no_command(bench):
    take(bench, "tape --speed fast --amplitude-rad 0.1", can_id=1)
    (note,) = (each for each in scored(bench, "evidence")["notes"] if "class fast" in each)
    assert ("acquire" in note, "It would take more travel" in note) == (False, True)


def test_two_repeats_are_a_stand_in_and_their_starting_places_do_not_count(bench):
    """With steady friction, two runs differ only in where the dead band has left the shaft."""
    bench.station(14, sim=PLAIN | {"friction_wander": 0.0})
    take(bench, "tape --speed fast --repeat 2")
    (floor,) = bench.acquire("floor", "evidence").result["floors"]
    assert (floor["stand_in"], floor["n"]) == (True, 2)
    assert floor["floor_mrad"] < 0.041 / 4 * 1e3 / 10


@pytest.mark.parametrize("damage", ["missing", "cut", "foreign", "newer", "other motor"])
def test_an_old_scorecard_that_cannot_serve_is_refused_and_nothing_is_written(bench, damage):
    take(bench, "tape --speed fast", can_id=21 if damage == "other motor" else 14)
    shutil.copytree(RELEASED, "old")
    index = Path("old/scorecard.json")
    if damage == "missing":
        Path("old/identified/can14.json").unlink()
    texts = {"cut": index.read_text()[:99], "foreign": "[]", "newer": '{"format": 2}'}
    index.write_text(texts.get(damage, index.read_text()))
    outcome = bench.acquire("scorecard", "--evidence", "evidence", "--against", "old")
    assert (outcome.exit, Path("scorecard").exists()) == (2, False)
    assert {"missing": "can14.json", "newer": "Upgrade", "other motor": "CAN 14"}.get(
        damage, "not a scorecard"
    ) in outcome.error


@pytest.mark.slow
def test_one_bad_class_fails_a_twin_whose_median_is_good(bench):
    """The friction doubles at a speed that no training run reached."""
    from acquire.model.term import Term
    from acquire.sim import plant

    class Churning(Term):
        name = "churning"

        def step(self, joint, step_s):
            joint.friction_nm += 0.06 * (abs(joint.speed_rad_s) > 1.5)

    terms = plant.sim_terms
    bench.monkeypatch.setattr(plant, "sim_terms", lambda *given: [*terms(*given), Churning()])
    bench.station(14, sim=PLAIN)
    take(bench, "multisine --role train --speed-share 0.25 --duration-s 25")
    take(bench, "multisine --seed 1 --speed-share 0.2 --duration-s 5 --repeat 6")
    take(bench, "multisine --seed 2 --duration-s 4 --repeat 3")
    head = scored(bench, "evidence")
    assert head["floor_multiple"] < 1.5
    assert (head["gate"], head["worst_class"], head["classes"]["slow"]["gate"]) == ("fail", "fast", "pass")
    assert head["shown_to_hold"]["speed_rad_s"][1] < 1.5
    assert head["shown_to_hold"]["kp_nm_rad"] == pytest.approx([4.0, 4.0])


@pytest.mark.slow
def test_the_newest_twin_is_held_against_the_old_ones_and_every_round_is_kept(bench, few_terms):
    for out, seed, sim in (("may", 1, {}), ("june", 3, {"coulomb_nm": 0.08})):
        bench.station(14, sim=PLAIN | sim)
        take(bench, f"multisine --role train --seed {seed} --duration-s 20", out)
        take(bench, f"multisine --seed {seed + 1} --duration-s 4 --repeat 3", out)
    old = scored(bench, "may", more=("--out", "old", "--against", RELEASED))
    assert "coulomb" not in old["against"]["changed"]
    assert old["against"]["twin_error_mrad"] < 3 * old["twin_error_mrad"]
    assert old["against"]["conditions_changed"] is None

    # No tape is in both sittings, so it is the twin that shows the change.
    new = scored(bench, "may", "june", more=("--out", "new", "--against", "old"))
    assert new["drift"]["sittings"][0]["pooled"] is False
    found = json.loads(Path("new/identified/can14.json").read_text())
    assert [run["name"].split("/")[0] for run in found["runs"]] == ["june"]
    assert found["terms"]["coulomb"]["value"] == pytest.approx(0.08, rel=0.15)
    assert "coulomb" in new["against"]["changed"]
    assert new["against"]["twin_error_mrad"] > 2 * new["twin_error_mrad"]
    assert new["against"]["conditions_changed"] == {}

    assert [each["round"] for each in new["history"]] == [1, 2, 3]
    assert new["history"][1] == old["history"][1]
    shutil.rmtree("old")
    for path in Path("may").glob("can14_multisine.*"):  # The training run, so that nothing need be fitted again.
        path.unlink()
    back = scored(bench, "may", more=("--out", "back", "--against", Path("new", new["history"][1]["file"])))
    assert back["against"]["twin_error_mrad"] == pytest.approx(old["twin_error_mrad"], rel=0.2)


def test_a_change_of_setting_is_listed_beside_the_terms(bench):
    take(bench, "tape --speed fast", "may")
    (first,) = scored(bench, "may", more=("--out", "old"))["history"]
    assert scored(bench, "may", more=("--out", "old", "--against", Path("old", first["file"])))["history"] == [first]
    bench.station(14, sim={"config": {"servo.max_current_A": 15}})
    take(bench, "tape --speed fast", "june")
    changed = scored(bench, "june", more=("--against", "old"))["against"]["conditions_changed"]
    assert changed == {"servo.max_current_A": {"was": 20, "now": 15}}


@pytest.mark.slow
def test_a_printed_remedy_settles_its_term_about_as_it_says(bench):
    bench.station(14, sim=PLAIN | {"viscous_nm_s_rad": 0.01, "weakening_nm": 0.0})
    take(bench, "multisine --role train --speed-share 0.15 --duration-s 12")

    def terms():
        scored(bench, "evidence")
        return json.loads(Path("scorecard/identified/can14.json").read_text())["terms"]

    name, before = next((name, term) for name, term in terms().items() if term.get("remedy"))
    assert before["status"] == "refused"
    assert before["reason"].endswith(remedy := before["remedy"]["command"])
    assert bench.acquire(*shlex.split(remedy)[1:], "--fast", "--countdown", 0).exit == 0
    after = terms()[name]
    assert after["status"] == "measured"
    foreseen, reached = (
        (each["high"] - each["low"]) / (each["high"] + each["low"]) for each in (before["remedy"], after)
    )
    assert f"±{foreseen:.0%}" in before["reason"]
    assert foreseen / 4 < reached < 2 * foreseen  # From a term that is hardly known, it may promise too little.
