"""`acquire.load`, and the stored format-1 evidence that every later release must read. Never regenerate that."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import acquire
from acquire.evidence.record import read_record, write_record

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "stored"))


def test_format_1_passes_every_command(bench):
    verified = bench.acquire("verify", FORMAT_1)
    assert verified.exit == 0
    assert {run["name"]: run["verdict"] for run in verified.result["runs"]} == {
        "can1_tape_r1": "usable",
        "can1_tape_r2": "usable",
        "can14_tape_r1": "hard-fault",
        "can14_tape_r2": "skipped",
        "record": "usable",
    }
    assert [floor["n"] for floor in bench.acquire("floor", FORMAT_1).result["floors"]] == [2, 0]
    assert len(bench.acquire("plot", FORMAT_1).result["files"]) == 3
    assert len(bench.acquire("export", FORMAT_1).result["files"]) == 3


@pytest.mark.parametrize("ending", ["", ".json", ".npz", ".tape.csv"])
def test_a_geared_run_is_raw_and_at_the_output(ending):
    run = acquire.load(f"{FORMAT_1}/can1_tape_r1{ending}")
    assert isinstance(run, acquire.Run)
    assert (run.name, run.kind, run.can_id, run.simulated, run.verdict) == ("can1_tape_r1", "tape", 1, True, "usable")
    raw = np.load(FORMAT_1 / "can1_tape_r1.npz")
    assert set(run.raw) == set(raw)
    np.testing.assert_allclose(run.position_rad, raw["position_rev"] * 0.2 * np.pi, rtol=1e-6)
    np.testing.assert_allclose(run.torque_nm, raw["torque_nm"] * 10, rtol=1e-6)
    assert np.nanmax(run.cmd_position_rad) - run.origin_rad == pytest.approx(0.4)
    held = [np.nanmax(each) for each in (run.cmd_max_torque_nm, run.cmd_kp_nm_rad, run.cmd_kd_nm_s_rad)]
    assert held == pytest.approx([0.6, 4.0, 0.04])


@pytest.mark.parametrize(
    ("name", "words"), [("can14_tape_r2", "never moved"), ("record", "recording"), ("no", "no.json")]
)
def test_what_is_no_finished_run_is_refused(name, words):
    with pytest.raises(acquire.BadInput, match=words):
        acquire.load(FORMAT_1 / name)


def test_a_newer_format_is_refused_by_name(bench, stored):
    path = stored / "can1_tape_r1.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 7}))
    with pytest.raises(acquire.BadInput, match=r"can1_tape_r1.json is evidence format 7.*Upgrade"):
        acquire.load(path)
    listed = bench.acquire("runs", stored)
    assert (listed.exit, len(listed.result["runs"])) == (0, 4)
    assert [each["problem"] for each in listed.result["problems"]] == ["newer-format"]
    assert bench.acquire("verify", stored).exit == 1


def test_changed_data_is_not_loaded(stored):
    shutil.copy(stored / "can1_tape_r2.npz", stored / "can1_tape_r1.npz")
    with pytest.raises(acquire.BadInput, match=r"can1_tape_r1\.npz does not match"):
        acquire.load(stored / "can1_tape_r1")


def test_keys_that_a_later_release_adds_are_passed_over(bench, stored):
    record = read_record(stored / "can1_tape_r2.json")
    record["station"]["limits"]["later_rad"] = record["station"]["later"] = record["later"] = 1
    record["board"]["settings"]["servo.later"] = 1
    write_record(stored / "can1_tape_r2.json", record)
    assert bench.acquire("verify", stored).exit == 0
    assert bench.acquire("floor", stored).result["floors"][0]["n"] == 2


@pytest.mark.parametrize("name", ["can1_tape_r1.json", "can1_tape_r1.npz", "can1_tape_r1.tape.csv", "record.npz"])
@pytest.mark.parametrize("harm", ["flip", "cut", "empty", "remove", "swap"])
def test_verify_names_the_file(bench, stored, name, harm):
    path = stored / name
    whole = path.read_bytes()
    flips = np.linspace(0, len(whole) - 1, 12).astype(int)
    versions = {
        "flip": [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in flips],
        "cut": [whole[:-1], whole[: len(whole) // 2]],
        "empty": [b""],
        "swap": [(stored / ("can14_tape_r1" + name[name.index(".") :])).read_bytes()],
        "remove": [None],
    }
    for version in versions[harm]:
        path.unlink() if version is None else path.write_bytes(version)
        outcome = bench.acquire("verify", stored)
        assert outcome.exit == 1
        assert name in outcome.screen
        assert sum(run["verified"] for run in outcome.result["runs"]) == 4


@pytest.mark.parametrize(
    ("column", "row", "factor", "words"),
    [
        ("cmd_position_rev", 60, 1.001, "position commanded in row 60 is not the tape's"),
        ("cmd_velocity_rev_s", 60, 1.001, "velocity commanded in row 60"),
        ("cmd_kp_scale", 60, 1.001, "kp scale commanded in row 60"),
        ("cmd_max_torque_nm", 60, 0.999, "torque cap commanded in row 60 is not the tape's"),
        ("cmd_max_torque_nm", 3, 1.001, "torque cap commanded in row 3 is beyond"),
        ("cmd_max_torque_nm", 3, np.nan, "torque cap commanded in row 3 is beyond"),
        ("cmd_kd_scale", 3, 5, "damping commanded in row 3 is beyond"),
        ("tape_row", 60, 0, "in order"),
        ("segment", 60, 0, "segment numbers"),
    ],
)
def test_verify_checks_the_commands_even_where_the_hashes_match(bench, stored, column, row, factor, words):
    path = stored / "can1_tape_r1.npz"
    rows = dict(np.load(path))
    rows[column][row] *= factor
    np.savez(path, **rows)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    write_record(path.with_suffix(".json"), read_record(path.with_suffix(".json")) | {"npz_sha256": digest})
    outcome = bench.acquire("verify", stored)
    assert outcome.exit == 1
    assert words in outcome.screen
