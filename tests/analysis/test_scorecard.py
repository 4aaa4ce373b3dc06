import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.browser import read_on_a_phone
from tests.support.camera import the_camera
from tests.support.rig import program

FORMAT_1 = Path(__file__).parents[1] / "evidence/format1"
HOSTILE = "<script>alert(1)</script> {{ 7*7 }} $x^$"
ARM = """
<mujoco><custom><numeric name="ripple" data="1"/></custom><worldbody><body><freejoint/><geom size="0.1"/>
  <body><joint name="elbow" axis="0 -1 0" frictionloss="0.012"/><geom size="0.02" pos="0 0 -0.2" mass="0.3"/>
    <body pos="0 0 -0.2"><joint name="wrist"/><geom size="0.01" mass="0.01"/></body>
  </body>
</body></worldbody><actuator><position joint="wrist"/></actuator></mujoco>
"""


def read(path):
    return json.loads(Path(path).read_text())


def quick(bench, words, can_id=14, out="evidence"):
    return bench.run(*words.split(), "--rate-hz", 100, "--out", out, can_id=can_id)


@pytest.mark.slow
def test_a_pendulum_whose_board_misjudges_its_torque(bench):
    changes = {"name": HOSTILE, "sim": {"config": {"motor.Kv": 40 / 1.36}}, "load": {"mass_kg": 0.153, "arm_m": 0.2}}
    bench.station(21, **changes)
    for words in ("gravity --sweeps 1", "friction --speeds-rad-s 0.2,0.2,1.2,1.2", "chirp --duration-s 6"):
        quick(bench, words, 21, "monday")
    bench.tape("--rate-hz", 100, "--repeat", 2, "--note", HOSTILE, "--out", "tuesday", can_id=21)
    quick(bench, "sine --inject fault:33@0.3", 21, "tuesday")
    Path("tuesday/broken.json").write_text('{"command_id": ')
    # The model is named only after the runs.
    bench.station(21, **changes, cad={"mjcf": "arm.mjcf", "joint": "elbow", "sign": -1})
    (bench.stations / "arm.mjcf").write_text(ARM)

    outcome = bench.acquire("scorecard", "--evidence", "monday", "--evidence", "tuesday", "--out", "out")
    assert outcome.exit == 0
    split, scorecard, found = (read(f"out/{name}.json") for name in ("split", "scorecard", "identified/can21"))
    assert {run["name"]: run["role"] for run in split["runs"]} == {
        **{f"monday/can21_{kind}": "train" for kind in ("gravity", "friction", "chirp")},
        **{f"tuesday/can21_tape_r{number}": "held_out" for number in (1, 2)},
        **dict.fromkeys(("tuesday/can21_sine", "tuesday/broken"), "left_out"),
    }
    digest = hashlib.sha256(json.dumps(split["runs"], sort_keys=True, separators=(",", ":")).encode()).hexdigest()
    assert split["digest"] == scorecard["split_digest"] == found["split_digest"] == digest
    assert {run["npz_sha256"] for run in found["runs"]} == {
        read(p)["npz_sha256"] for p in Path("monday").glob("*.json")
    }

    terms = found["terms"]
    assert all({"value", "low", "high", "unit", "status", "method", "reason"} <= set(term) for term in terms.values())
    for name, truth in (("torque_scale", 1 / 1.36), ("gravity", 0.3), ("coulomb", 0.012), ("inertia", 6e-3)):
        assert (terms[name]["status"], terms[name]["value"]) == ("measured", pytest.approx(truth, rel=0.15)), name
    (card,) = scorecard["stations"]
    errors = {name: (model["held_out"] or {}).get("angle_rad", {}).get("rms") for name, model in card["models"].items()}
    assert errors["full"] < 0.001 < errors["bare"] < min(errors["cad"], errors["without_gravity"])
    assert errors["weakening"] is None
    assert card["floor_multiple"] == pytest.approx(errors["full"] * 1e3 / card["floor_mrad"])
    assert (list(card["classes"]), card["floor_stand_in"], card["drift"]) == (["slow"], True, None)
    assert {f"twins/{path.name}" for path in Path("out/twins").iterdir()} == {
        model["scene"] for model in card["models"].values()
    } - {None}

    page = Path("out/report.html").read_text().partition("</main>")[0]
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; {{ 7*7 }} $x^$" in page
    assert not re.search(r"""(src|href)=["'](?!#)|url\((?!#)|\b(nan|None)\b""", page)
    assert all(words in page for words in ("simulated", "assumed frame", "hard-fault", "tuesday/broken"))


@pytest.mark.slow
def test_held_out_runs_never_touch_the_fit_and_the_split_comes_first(bench, monkeypatch, few_terms):
    from acquire.scorecard import stages, writing

    quick(bench, "friction --speeds-rad-s 0.3,0.6 --plateau-s 2")
    bench.acquire("scorecard", "--evidence", "evidence", "--out", "alone")
    (alone,) = read("alone/scorecard.json")["stations"]
    assert (alone["gate"], alone["twin_error_mrad"], alone["floor_mrad"]) == (None, None, None)

    bench.station(14, sim={"coulomb_nm": 0.1})
    quick(bench, "sine --cycles 3 --freq-hz 1")
    split, identify, steps = writing.declared_split, stages.fitted, []
    monkeypatch.setattr(writing, "declared_split", lambda ledger: steps.append(split(ledger)) or steps[-1])
    monkeypatch.setattr(stages, "fitted", lambda *given, **more: steps.append("fit") or identify(*given, **more))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("another_cache").absolute()))
    (both,) = bench.acquire("scorecard", "--evidence", "evidence", "--out", "both").result["stations"]
    assert steps == [{key: read("both/split.json")[key] for key in ("digest", "runs")}, "fit"]
    assert read("both/identified/can14.json")["terms"] == read("alone/identified/can14.json")["terms"]
    assert (both["gate"], both["floor_stand_in"]) == ("fail", True)
    assert "stand-in floor" in Path("both/report.html").read_text()


@pytest.mark.slow
def test_the_role_decides_what_is_fitted_and_a_refused_inertia_still_predicts(bench):
    from acquire.model.actuator import Actuator

    words = "sine --cycles 1 --amplitude-rad 0.1"
    for more in (f"{words} --role train", "chirp --duration-s 2 --role held_out", words):
        quick(bench, more)
    _, text = bench.text("scorecard", "--evidence", "evidence")
    roles = {run["name"]: run["role"] for run in read("scorecard/split.json")["runs"]}
    assert sorted(roles.items())[:2] == [("can14_chirp", "held_out"), ("can14_sine", "train")]
    assert "a training run played the same tape" in text
    found, (card,) = read("scorecard/identified/can14.json"), read("scorecard/scorecard.json")["stations"]
    assert found["terms"]["inertia"]["status"] == "refused"
    assert "predicts best" in card["twin_inertia"]["chosen_because"]
    assert Actuator.from_json(found["twin"]).by_name["inertia"].kg_m2 == card["twin_inertia"]["value"]
    covariance = found["twin"]["covariance"]
    assert "coulomb.torque_nm" in covariance["parameters"]
    at, coulomb = covariance["parameters"].index("coulomb.torque_nm"), found["terms"]["coulomb"]
    assert 0 < 2 * covariance["matrix"][at][at] ** 0.5 < coulomb["high"] - coulomb["low"]


def test_stored_evidence_is_scored_and_a_second_scorecard_keeps_the_motor_that_it_lacks(bench):
    shutil.copytree(FORMAT_1, "evidence")
    bench.station(1, cad={"mjcf": "missing.xml", "joint": "knee"})
    outcome = bench.acquire("scorecard", "--evidence", "evidence", "--out", "evidence/out")
    assert [each["can_id"] for each in outcome.result["stations"]] == [1, 14]
    assert "cannot load" in " ".join(outcome.result["stations"][0]["notes"])
    Path("evidence/out/twins/mine.xml").write_text(ARM)
    before = {path: path.read_bytes() for path in Path("evidence/out").glob("*/*") if "can14" not in path.name}
    for path in Path("evidence").glob("can1_*"):
        path.unlink()
    outcome = bench.acquire("scorecard", "--evidence", "evidence", "--out", "evidence/out")
    assert outcome.result["problems"] == []
    assert {path: path.read_bytes() for path in before} == before
    assert outcome.result["kept"] == [{"path": "evidence/out/identified/can1.json"}]
    (kept,) = read("evidence/out/rounds/can1_history.json")["history"]
    assert Path("evidence/out", kept["file"]).exists()


@pytest.mark.parametrize("name", ["split", "scorecard"])
def test_it_never_writes_over_evidence(bench, name):
    before = quick(bench, f"tape --speed fast --name {name}").paths[0].read_bytes()
    outcome = bench.acquire("scorecard", "--evidence", "evidence", "--out", "evidence")
    assert (outcome.exit, Path(f"evidence/{name}.json").read_bytes()) == (2, before)
    assert "Choose another --out" in outcome.error


@pytest.mark.slow
def test_a_filmed_backlash_is_in_the_twin_with_no_training_run_unless_it_is_held_out(bench):
    with the_camera():
        for role, more in (("backlash", ""), ("held_out", "--role held_out")):
            quick(bench, f"staircase --camera --levels 6 --hold-s 0.5 {more}", out=role)
            bench.acquire("scorecard", "--evidence", role, "--out", f"{role}_card")
            assert [run["role"] for run in read(f"{role}_card/split.json")["runs"]] == [role]
            assert Path(f"{role}_card/twins/can14_without_backlash.xml").exists() == (role == "backlash")


def test_runs_from_before_a_known_mass_was_mounted_are_superseded(bench):
    quick(bench, "tape --speed fast", 21)
    bench.station(21, load={"mass_kg": 0.1, "arm_m": 0.2})
    quick(bench, "tape --speed fast", 21)
    assert [run["verdict"] for run in bench.acquire("runs", "evidence").result["runs"]] == ["superseded", "usable"]


@pytest.mark.parametrize(("name", "lacking"), [("scorecard", "mujoco"), ("scorecard", "numba"), ("tags", "cv2")])
def test_without_the_extra_it_gives_the_line_that_installs_it(name, lacking):
    command = [*program(f"import sys; sys.modules[{lacking!r}] = None"), name, "--evidence", FORMAT_1]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "pip install '.[analysis]'" in done.stderr) == (3, True)


@pytest.mark.slow
def test_a_twin_that_blows_up_is_said_to_in_a_whole_sentence(bench, monkeypatch):
    from acquire.identify import fit

    quick(bench, "sine --cycles 3 --freq-hz 4 --amplitude-rad 0.05")
    monkeypatch.setattr(fit, "inertia_from_gains", lambda _: 1e-13)
    _, text = bench.text("scorecard", "--evidence", "evidence")
    assert "The twin blew up" in text
    page = " ".join(read_on_a_phone("scorecard/report.html").values())
    assert "blew up" in page
    assert not re.search(r"blew up\s+mrad|(error|[Rr]atio)\s+blew up", text + page)
    assert not Path("MUJOCO_LOG.TXT").exists()
