import datetime
import os
import shutil
from pathlib import Path

import pytest

from acquire.bench import wiring
from acquire.evidence import order
from acquire.evidence.record import read_record, write_record

QUICK = ("--rate-hz", 100, "--out", "ev")


def verdicts(outcome):
    return {run["name"]: run["verdict"] for run in outcome.result["runs"]}


@pytest.mark.slow
def test_a_rack_campaign_with_failures_and_damage_gets_exactly_the_expected_verdicts(bench, monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("a bus was opened")

    Path("rack.toml").write_text(
        'can_id = [1, 4, 11, 12, 13, 14, 15, 21]\nrate_hz = 100\n[[step]]\nkind = "tape"\nspeed = "fast"\n'
    )
    expected = {f"a/b/01_can{can_id}_tape": "damaged" for can_id in (1, 4, 11)}
    expected |= {"a/b/01_can12_tape": "usable", "a/b/01_can13_tape": "usable", "a/b/01_can14_tape": "usable"}
    bench.acquire(
        "campaign", "rack.toml", "--dry-run", "--fast", "--out", "ev/a/b", "--countdown", 0, "--inject", "fault:33@29"
    )
    expected |= {"a/b/01_can15_tape": "hard-fault", "a/b/01_can21_tape": "skipped"}
    os.truncate("ev/a/b/01_can1_tape.npz", 5000)
    Path("ev/a/b/01_can4_tape.json").unlink()
    shutil.copy("ev/a/b/01_can12_tape.tape.csv", "ev/a/b/01_can11_tape.tape.csv")
    Path("ev/notes.json").write_text("[1, 2]")

    def slow_setpoint(adapter):
        adapter.boards[0].servo._limit = lambda _, key: 0.09 if "velocity" in key else float("nan")

    gaps = [f"--inject=mute@{0.3 * n:.1f}+0.05" for n in range(1, 11)]
    for name, verdict, arguments, hooks in [
        ("soft", "usable", ("--kp-scale", 0.15), {}),
        ("hiccup", "usable", ("--inject", "lose@1", "--inject", "limiter@2"), {}),
        ("blocked", "aborted", ("--inject", "block@1"), {}),
        ("latched", "watchdog-latched", ("--inject", "watchdog@1"), {}),
        ("stuck", "did-not-move", ("--amplitude-rad", 0.005), {}),
        ("gaps", "too-many-gaps", gaps, {}),
        ("limited", "mostly-at-limiter", ("--inject", "limiter@0+9"), {}),
        ("reshaped", "setpoint-not-followed", (), {"prepare": slow_setpoint}),
    ]:
        assert bench.tape(*QUICK, "--name", name, *arguments, **hooks).result["runs"][0]["verdict"] == verdict
        expected[name] = verdict
    bench.run("chirp", *QUICK, "--duration-s", 5, "--name", "chirp")
    expected["chirp"] = "usable"

    monkeypatch.setattr(wiring, "connected", refuse)
    shutil.move("ev", "moved")
    listed, verified = bench.acquire("runs", "moved"), bench.acquire("verify", "moved")
    assert verdicts(listed) == verdicts(verified) == expected
    assert (listed.exit, verified.exit) == (0, 1)
    assert all(run["verdict_figure"] for run in listed.result["runs"])
    for name in ("01_can1_tape.npz", "01_can4_tape.json", "01_can11_tape.tape.csv", "notes.json"):
        assert name in listed.screen.replace("\n", "")
        assert name in verified.screen
    assert [run["name"] for run in verified.result["runs"] if not run["verified"]] == [
        name for name in verdicts(verified) if expected[name] == "damaged"
    ]
    assert list(verdicts(bench.acquire("runs", "moved", "--kind", "Chirp"))) == ["chirp"]
    assert list(verdicts(bench.acquire("runs", "moved", "--can-id", "15,21", "--verdict", "skipped"))) == [
        "a/b/01_can21_tape"
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "figure"),
    [
        ({"setup": "with arm"}, "setup was 'bare plate' and is now 'with arm'"),
        ({"sim": {"firmware": 0x010E}}, "the firmware was '0x10100'"),
        ({"sim": {"config": {"servo.pid_position.kp": 8.0}}}, "servo.pid_position.kp was 4.0"),
        ({"gains": {"kp_nm_rad": 5.0}}, None),
    ],
)
def test_what_the_newest_evidence_no_longer_has_is_superseded(bench, changes, figure):
    bench.tape(*QUICK, "--repeat", 2, "--name", "old")
    bench.station(14, **changes)
    bench.tape(*QUICK, "--name", "new")
    bench.tape(*QUICK, "--name", "scaled", "--kp-scale", 2)
    listed, old = bench.acquire("runs", "ev"), "superseded" if figure else "usable"
    assert verdicts(listed) == {"old_r1": old, "old_r2": old, "new": "usable", "scaled": "usable"}
    assert (figure or "tracking") in listed.result["runs"][0]["verdict_figure"]
    assert bench.acquire("floor", "ev").result["floors"][0]["n"] == (0 if figure else 2)


def test_simulated_and_real_runs_are_never_pooled(bench):
    for path in bench.tape(*QUICK, "--repeat", 4).paths[:2]:
        record = read_record(path)
        record["board"]["firmware"] = 0x010E
        write_record(path, record | {"simulated": False})
    assert set(verdicts(bench.acquire("runs", "ev")).values()) == {"usable"}
    floors = bench.acquire("floor", "ev").result["floors"]
    assert [(floor["simulated"], floor["n"]) for floor in floors] == [(False, 2), (True, 2)]


def test_a_run_counts_once_however_it_is_reached_and_a_backup_is_no_repeat(bench):
    bench.tape(*QUICK)
    Path("ev/loop").symlink_to(Path("ev").absolute())
    os.mkfifo("ev/pipe.json")
    assert len(bench.acquire("runs", "ev", "ev/", "ev/can14_tape.npz").result["runs"]) == 1
    shutil.copytree("ev", "old/ev", ignore=shutil.ignore_patterns("loop", "pipe*"))
    outcome = bench.acquire("floor", "ev", "old/ev")
    assert outcome.result["floors"][0]["floor_mrad"] is None
    first, second = outcome.result["runs"]
    assert (second["name"], second["copy_of"]) == ("old/ev/can14_tape", first["name"])


@pytest.mark.parametrize("command", ["runs", "verify", "floor", "plot", "export"])
def test_a_wrong_path_or_an_empty_folder_is_bad_input(bench, command):
    Path("empty").mkdir()
    for path, words in (("nowhere", "There is no nowhere"), ("empty", "no evidence in empty")):
        outcome = bench.acquire(command, path)
        assert outcome.exit == 2
        assert words in outcome.error


def test_a_missing_recording_fails_verify_and_leaves_the_run_usable(bench):
    (path,) = bench.tape(*QUICK).paths
    write_record(path, read_record(path) | {"camera": "can14_tape.camera.json"})
    outcome = bench.acquire("verify", "ev")
    assert (outcome.exit, verdicts(outcome)) == (1, {"can14_tape": "usable"})
    assert "can14_tape.camera.json is missing" in outcome.screen


@pytest.mark.parametrize(
    ("rebooted", "folder", "stored"),
    [(False, "ev/elsewhere", True), (True, "ev", True), (True, "ev", False)],
)
def test_a_clock_that_is_set_back_does_not_supersede_the_newer_setup(bench, monkeypatch, rebooted, folder, stored):
    (path,) = bench.tape(*QUICK, "--name", "old").paths
    record, ahead = read_record(path), datetime.datetime.now().astimezone() + datetime.timedelta(days=400)
    record |= dict.fromkeys(["planned", "started"], ahead.isoformat())
    write_record(path, {key: value for key, value in record.items() if stored or key != "order"})
    if rebooted:
        Path("boot_id").write_text("another")
        monkeypatch.setattr(order, "_BOOT_ID", Path("boot_id"))
    bench.station(14, setup="with arm")
    bench.tape("--rate-hz", 100, "--out", folder, "--name", "new")
    old, new = bench.acquire("runs", "ev").result["runs"]
    assert (old["name"], old["verdict"], new["verdict"]) == ("old", "superseded", "usable")
    assert "the clock was set back" in old["verdict_figure"]


def test_an_order_that_two_boots_contradict_is_named_as_ambiguous(bench):
    (path,) = bench.tape(*QUICK, "--name", "one").paths
    write_record(path, read_record(path) | {"order": read_record(path)["order"] | {"boot_id": "another"}})
    bench.station(14, setup="with arm")
    bench.tape("--rate-hz", 100, "--out", "ev/elsewhere")
    assert "ambiguous" in bench.acquire("runs", "ev").result["runs"][0]["verdict_figure"]


@pytest.mark.parametrize("command", ["runs", "verify", "floor", "plot"])
def test_with_no_path_the_evidence_folder_is_read(bench, command):
    outcome = bench.acquire(command)
    assert (outcome.exit, "There is no evidence/ folder here" in outcome.error) == (2, True)
    bench.tape("--rate-hz", 50)
    outcome = bench.acquire(command)
    assert (outcome.exit, len(outcome.result["runs"])) == (0, 1)
