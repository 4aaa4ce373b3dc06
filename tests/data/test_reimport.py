"""Corrections, files of several motors, and imports that are killed or overlap."""

import fcntl
import itertools
import math
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import acquire
from acquire.data.import_flags import ImportFlags
from acquire.data.importing.importer import Importer
from acquire.review.ledger import read_ledger
from tests.support.foreign import KD, KP, pd_log, registers, write_table

FLAGS = ("--command-column", "goal", "--kp-nm-rad", KP, "--kd-nm-s-rad", KD)


def take(bench, *arguments):
    return bench.acquire("import", *arguments, "--name", "knee", "--out", "logs")


def in_degrees(name="log.csv", time="time_s", position="position", **more):
    log = pd_log()
    columns = {time: log["t"], position: np.degrees(log["q"]), "goal": np.degrees(log["goal"])}
    return write_table(Path(name), columns | {"a_nm": log["torque"], "b_nm": log["asked"]} | more)


def contents():
    return {path.read_bytes() for path in Path("logs").iterdir() if path.is_file()}


def usable():
    return [entry.load_imported() for entry in read_ledger([Path("logs")]).imported if not entry.left_out_because]


@pytest.mark.parametrize("forgotten", [("--gear-ratio", 9), ("--mass-kg", 0.5, "--arm-m", 0.1)])
def test_a_forgotten_flag_is_named_and_replaces_nothing(bench, forgotten):
    given = (in_degrees(), *FLAGS, "--position-unit", "deg")
    take(bench, *given, *forgotten)
    before, outcome = contents(), take(bench, *given)
    assert (outcome.exit, forgotten[0] in outcome.error, contents()) == (2, True, before)


@pytest.mark.parametrize("split", [(), ("--hold-out-last", 0.25)])
@pytest.mark.parametrize(
    "wrong",
    [("--position-unit", "rad"), ("--torque-column", "b_nm"), ("--cap-nm", 9), ("--gear-ratio", 9)],
    ids=lambda flag: flag[0],
)
def test_a_corrected_flag_replaces_the_log_and_the_old_one_is_kept(bench, wrong, split):
    right = (in_degrees(), *FLAGS, "--position-unit", "deg", "--torque-column", "a_nm", "--gear-ratio", 5, *split)
    first, before = take(bench, *right, *wrong), contents()
    outcome = take(bench, *right)
    assert (outcome.exit, outcome.paths) == (0, first.paths)
    assert {Path(path).read_bytes() for path in outcome.result["kept"]} == before
    logs = usable()
    assert np.concatenate([log.position_rad for log in logs]) == pytest.approx(pd_log()["q"])
    assert np.concatenate([log.torque_nm for log in logs]) == pytest.approx(pd_log()["torque"])
    assert (logs[0].record["controller"]["kp_nm_rad"], logs[0].record["output_per_rotor"]) == (KP, 0.2)
    after = contents()
    assert ("there already" in take(bench, *right).screen, contents()) == (True, after)
    assert bench.acquire("verify", "logs").exit == 0


@pytest.mark.parametrize("name", ["log.csv", "mended.csv"])
def test_a_corrected_heading_replaces_the_log_too(bench, name):
    take(bench, in_degrees(position="position_rad"), "--torque-column", "a_nm")
    assert take(bench, in_degrees(name, position="position_deg"), "--torque-column", "a_nm").exit == 0
    (log,) = usable()
    assert log.position_rad == pytest.approx(pd_log()["q"])


def test_a_corrected_heading_of_the_time_does_too(bench):
    for time in ("time_ms", "time_s"):
        source = in_degrees(time=time, position="position_deg", **{time: np.arange(800) / 20})
        assert take(bench, source, "--torque-column", "a_nm").exit == 0
    assert [log.t_s[-1] for log in usable()] == [pytest.approx(39.95)]


def test_one_command_with_two_versions_of_a_recording_does_not_choose(bench):
    files = in_degrees("a.csv", position="position_deg"), in_degrees("b.csv", position="position_rad")
    assert "b.csv is the same recording as a.csv" in take(bench, *files, "--torque-column", "a_nm").error


def two_boards(heading="ID", ids=(1, 12), order="turns", **more):
    logs = registers(pd_log()), registers(pd_log(phase=1.0))
    columns = {key: [log[key] for log in logs] for key in logs[0]} | {heading: [[it] * 800 for it in ids]}
    flat = {key: np.ravel(values, "F" if order == "turns" else "C") for key, values in columns.items()}
    return write_table(Path("log.csv"), flat | more)


@pytest.mark.parametrize(
    ("made", "flags", "motors"),
    [
        ({}, (), ("01", "12")),
        ({"order": "blocks", "heading": "Servo ID", "ids": (1.0, 12.0)}, (), ("01", "12")),
        ({"name": ["a", "b"] * 800, "id": range(1600)}, (), ("01", "12")),
        ({"ids": (1, 1), "BUS": [1, 2] * 800}, (), ("01", "02")),
        (
            {"heading": "joint", "ids": ("hip", "left knee")},
            ("--position-unit", "rev", "--time-unit", "s", "--torque-column", "TORQUE", "--torque-unit", "nm"),
            ("hip", "left_knee"),
        ),
    ],
)
def test_each_board_of_a_file_is_a_motor(bench, made, flags, motors):
    outcome = take(bench, two_boards(**made), *flags)
    assert outcome.exit == 0, outcome.error
    for log, motor, phase in zip(usable(), motors, (0.0, 1.0), strict=True):
        assert (log.motor, log.position_rad) == (f"knee_{motor}", pytest.approx(pd_log(phase=phase)["q"]))


@pytest.mark.parametrize("more", [{"ID": [3] * 800}, {"id": range(800)}, {"name": ["up"] * 400 + ["down"] * 400}])
def test_one_id_a_count_of_rows_or_the_names_of_stages_leave_one_motor(bench, more):
    outcome = take(bench, write_table(Path("log.csv"), registers(pd_log()) | more))
    assert [(record["motor"], record["rows"]) for record in outcome.records] == [("knee", 800)]


def test_a_refusal_names_the_board_or_the_row_that_has_none(bench):
    assert "Motor 12 of log.csv: the board was never" in take(bench, two_boards(MODE=[10, 0] * 800)).error
    assert "line 4: ID is empty" in take(bench, two_boards(ID=[1, 2, math.nan, 2] + [1, 2] * 798)).error


def test_boards_that_an_earlier_release_stored_as_one_motor_are_replaced(bench, monkeypatch):
    flags = (two_boards(), "--position-unit", "rev", "--time-unit", "s", "--torque-column", "TORQUE")
    with monkeypatch.context() as patch:
        patch.setattr("acquire.data.tables.motor_ids.MotorIds.motors", lambda _: {})
        assert take(bench, *flags, "--torque-unit", "nm").records[0]["motor"] == "knee"
    take(bench, "log.csv")
    assert [log.motor for log in usable()] == ["knee_01", "knee_12"]


@pytest.mark.parametrize("rows", ["", "# nothing yet\n", "0,10,0,0\n", ",,,\n" * 60, "0,10,1e308,0\n" * 60])
def test_a_file_with_no_use_is_refused_and_the_others_are_imported(bench, rows):
    Path("bad.csv").write_text("TIME,MODE,POSITION,Q_CURRENT\n" + rows)
    outcome = take(bench, "bad.csv", write_table(Path("good.csv"), registers(pd_log())))
    assert (outcome.exit, [log.name for log in usable()]) == (2, ["knee_good"])
    assert outcome.error.startswith("bad.csv has ")


def importer(unit):
    flags = {"position_unit": unit, "torque_column": "a_nm", "hold_out_last": 0.5}
    return Importer(ImportFlags(name="knee", out=Path("logs"), **flags))


@pytest.mark.slow
def test_a_kill_at_any_step_loses_nothing_and_mixes_nothing(monkeypatch):
    with importer("rad") as wrong:
        wrong.take(source := in_degrees())
    before, steps = contents(), itertools.count()

    def after_a_snapshot(rename):
        return lambda *paths: (shutil.copytree("logs", f"killed/{next(steps)}"), rename(*paths))[1]

    with monkeypatch.context() as patch, importer("deg") as right:
        for name in ("rename", "replace"):
            patch.setattr(os, name, after_a_snapshot(getattr(os, name)))
        right.take(source)
    assert next(steps) > 10
    for snapshot in Path("killed").iterdir():
        shutil.rmtree("logs")
        snapshot.rename("logs")
        assert before <= contents()
        logs = usable() if list(Path("logs").glob("*.json")) else []
        assert len({np.ptp(log.position_rad) > 5 for log in logs}) <= 1
        with importer("deg") as right:
            right.take(source)
        assert np.concatenate([log.position_rad for log in usable()]) == pytest.approx(pd_log()["q"])
        assert (before <= contents(), len(list(Path("logs").iterdir()))) == (True, 8)


def test_a_second_import_waits_and_sees_what_the_first_stored(monkeypatch):
    asked, flock, taken = threading.Event(), fcntl.flock, []
    other = write_table(Path("other.csv"), {"time_s": pd_log()["t"], "position": pd_log()["v"], "a_nm": np.ones(800)})

    def second():
        with importer("deg") as late:
            taken.append(late.take(Path("log.csv")))

    with importer("deg") as first:
        first.take(other)
        monkeypatch.setattr(fcntl, "flock", lambda *arguments: (asked.set(), flock(*arguments)))
        source, thread = in_degrees(), threading.Thread(target=second)
        thread.start()
        assert asked.wait(60)
        stored = first.take(source).new
    thread.join()
    assert (taken[0].new, [log.files for log in taken[0].logs]) == ([], [log.files for log in stored])
    assert len(acquire.load(stored[0].files.json).t_s) == 400
