"""What is in a scorecard's folder survives the next scorecard."""

import json
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

import acquire
from acquire.evidence.record import read_record, write_record
from tests.support.rig import program

HERE = Path(__file__).parent
FOLDER = Path("scorecard")
pytestmark = pytest.mark.filterwarnings("ignore:.*The armature was not measured")


@pytest.fixture
def take(bench, few_terms):
    def record(out, can_id=21, **changes):
        """The changes are to its JSON, as if another board had played it."""
        words = "sine --cycles 1 --freq-hz 2 --amplitude-rad 0.05 --rate-hz 100"
        (path,) = bench.run(*words.split(), "--out", out, can_id=can_id).paths
        write_record(path, read_record(path) | changes)
        return out

    return record


def score(bench, evidence, *more):
    outcome = bench.acquire("scorecard", "--evidence", evidence, *more)
    assert outcome.exit == 0, outcome.error
    return outcome.result


def read(name, folder=FOLDER):
    return json.loads((folder / name).read_text())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def simulated_rounds(stem):
    return [read(entry["file"])["simulated"] for entry in read(f"rounds/{stem}_history.json")["history"]]


@pytest.mark.slow
def test_a_second_motor_leaves_the_first_ones_twin_to_load_and_to_compare_with(bench, take):
    score(bench, take("knee"))
    before = {name: content for name, content in contents(FOLDER).items() if "can21" in name.name}
    exit_code, screen = bench.text("scorecard", "--evidence", take("hip", 14))
    assert (exit_code, "Kept" in screen, "identified/can21.json" in screen) == (0, True, True)
    score(bench, "hip")
    assert before.items() <= contents(FOLDER).items()
    assert acquire.load_twin(FOLDER / "identified/can21.json")
    assert score(bench, "knee", "--out", "other", "--against", FOLDER)["stations"][0]["against"]["changed"] == []


@pytest.mark.slow
def test_a_second_motor_on_the_same_can_id_leaves_a_copy_of_the_first(bench, take):
    score(bench, take("first"))
    before = contents(FOLDER)
    bench.station(21, name="another")
    assert score(bench, take("second"))["kept_copy"] == "scorecard/kept/1"
    assert (contents(FOLDER / "kept/1"), score(bench, "second")["kept_copy"]) == (before, None)


@pytest.mark.slow
def test_a_rehearsal_stays_out_of_the_history_of_the_real_motor_that_follows_it(bench, take):
    score(bench, take("rehearsal"))
    bench.station(21, gains={"kp_nm_rad": 3.0})
    score(bench, take("real", simulated=False))
    assert (simulated_rounds("can21"), simulated_rounds("can21_simulated")) == ([False], [True])
    assert read("kept/1/identified/can21.json")["simulated"]


@pytest.mark.slow
def test_a_rehearsal_never_takes_the_place_of_a_real_twin(bench, take):
    score(bench, take("real", simulated=False))
    before = {name: content for name, content in contents(FOLDER).items() if "can21" in name.name}
    take("rehearsal")
    take("rehearsal", simulated=None, status="skipped", npz_sha256=None)  # As one that `acquire sim` never began.
    assert [head["stem"] for head in score(bench, "rehearsal")["stations"]] == ["can21_simulated"]
    assert before.items() <= contents(FOLDER).items()


@pytest.mark.parametrize("old", ["scorecard", "old"])
@pytest.mark.slow
def test_a_rehearsal_that_a_former_release_let_into_a_history_is_taken_out(bench, take, old):
    (rehearsed,) = score(bench, take("rehearsal"), "--out", "sim")["stations"][0]["history"]
    bench.station(21, gains={"kp_nm_rad": 3.0})
    score(bench, take("real", simulated=False), "--out", old)
    shutil.copy(Path("sim", rehearsed["file"]), Path(old, "rounds"))
    index, history = read("scorecard.json", Path(old)), read("rounds/can21_history.json", Path(old))
    history["history"] = index["stations"][0]["history"] = [rehearsed, *history["history"]]
    Path(old, "scorecard.json").write_text(json.dumps(index | {"files": [*index["files"], rehearsed["file"]]}))
    Path(old, "rounds/can21_history.json").write_text(json.dumps(history))
    Path(old, ".acquire-written").unlink()
    score(bench, "real", "--against", old)
    assert simulated_rounds("can21") == [False]


@pytest.mark.parametrize(("released", "can_id"), [("scorecard1", 14), ("scorecard1", 21), ("scorecard2", 21)])
@pytest.mark.slow
def test_a_folder_with_no_hashes_is_copied_once_and_scored_again(bench, take, released, can_id):
    shutil.copytree(HERE / released, FOLDER)
    copies = [score(bench, evidence)["kept_copy"] for evidence in [take("evidence", can_id)] * 2]
    assert (copies, contents(FOLDER / "kept/1")) == (["scorecard/kept/1", None], contents(HERE / released))


@pytest.mark.slow
@pytest.mark.parametrize("is_edit", [False, True])
def test_a_file_of_the_users_is_refused_before_the_fit(bench, take, is_edit):
    take("evidence")
    if is_edit:
        score(bench, "evidence")
    bench.monkeypatch.setattr("acquire.scorecard.writing.score_motor", None)
    for name in ("report.html", "scorecard.json", "identified/can21.json", "twins/can21_full.xml"):
        (path := FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        was = path.read_bytes() if is_edit else b""
        path.write_bytes(was + b"\n")
        outcome = bench.acquire("scorecard", "--evidence", "evidence")
        assert (outcome.exit, name in outcome.error, path.read_bytes()) == (2, True, was + b"\n")
        path.write_bytes(was) if is_edit else path.unlink()


def test_identify_moves_nothing_unless_it_can_write_its_scorecard(bench):
    from acquire.review.results import open_results

    with open_results(Path("m/scorecard"), "scorecard.json"):
        busy = bench.run("identify", "--out", "m", can_id=21)
        Path("m/scorecard/report.html").write_text("mine")
    foreign = bench.run("identify", "--out", "m", can_id=21)
    assert (busy.exit, busy.wire, "Another acquire" in busy.error) == (2, [], True)
    assert (foreign.exit, foreign.wire, "report.html" in foreign.error) == (2, [], True)


def test_the_twins_are_saved_before_the_report_is_drawn(bench, take):
    def failing(_):
        assert acquire.load_twin(FOLDER / "identified/can21.json")
        raise MemoryError

    bench.monkeypatch.setattr("acquire.report.page.report_html", failing)
    outcome = bench.acquire("scorecard", "--evidence", take("evidence"))
    assert (outcome.exit, "twins are saved" in outcome.error, "MemoryError" in outcome.error) == (1, True, True)
    assert "not drawn" in (FOLDER / "report.html").read_text()


@pytest.mark.slow
def test_under_a_limit_on_virtual_memory_the_report_lacks_only_its_charts(take):
    done = subprocess.run(
        [*program(), "scorecard", "--evidence", take("evidence")],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (6_000_000 * 1024,) * 2),
    )
    assert (done.returncode, "no charts" in " ".join(done.stdout.split())) == (0, True), done.stderr
    assert "CAN 21" in (FOLDER / "report.html").read_text()
    assert acquire.load_twin(FOLDER / "identified/can21.json")
