"""`acquire import`, and the commands that review what it stores."""

import csv
import hashlib
import json
import math
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import acquire
from acquire.data import reading
from tests.support.foreign import KD, KP, pd_log, registers, write_bam, write_pace, write_table

GAINS = ("--kp-nm-rad", KP, "--kd-nm-s-rad", KD)


def take(bench, *arguments, name="knee", out="logs"):
    return bench.acquire("import", *arguments, "--name", name, "--out", out)


def loaded(bench, *arguments, **more):
    outcome = take(bench, *arguments, **more)
    assert outcome.exit == 0, outcome.error
    return acquire.load(outcome.paths[0])


def moteus_csv(name="log.csv", log=None, **changes):
    columns = registers(log or pd_log()) | changes
    return write_table(Path(name), {key: values for key, values in columns.items() if values is not None})


def test_a_moteus_csv_is_stored_at_the_joint_with_its_hash_and_its_regressed_gains(bench):
    log = loaded(bench, source := moteus_csv())
    assert isinstance(log, acquire.ImportedLog)
    assert log.position_rad == pytest.approx(pd_log()["q"])
    assert log.cmd_velocity_rad_s == pytest.approx(pd_log()["goal_v"])
    assert log.record["source"]["sha256"] == hashlib.sha256(source.read_bytes()).hexdigest()
    controller = log.record["controller"]
    assert (controller["basis"], controller["cap_nm"]) == ("regressed", None)
    assert (controller["kp_nm_rad"], controller["kd_nm_s_rad"]) == pytest.approx((KP, KD), rel=0.02)
    assert "regressed" in " ".join(log.record["assumptions"])
    assert log.record["left_out"] == {}


@pytest.mark.parametrize(("separator", "decimal"), [(";", "."), (";", ","), ("\t", "."), ("|", "."), (" ", ".")])
def test_the_order_the_separator_other_columns_and_nanoseconds_change_nothing(bench, separator, decimal):
    columns = registers(pd_log())
    columns |= {"TIME": (columns["TIME"] * 1e9).round().astype(int) + 1_720_000_000 * 10**9, "who": ["me"] * 800}
    log = loaded(bench, write_table(Path("log.csv"), dict(reversed(columns.items())), separator, decimal))
    assert log.t_s == pytest.approx(pd_log()["t"], abs=1e-6)
    assert log.torque_nm == pytest.approx(pd_log()["torque"])


def test_empty_cells_a_coarse_clock_a_cut_row_and_a_fault_at_the_end(bench):
    columns = registers(pd_log())
    columns["TIME"] = (columns["TIME"] // 0.0156 * 0.0156).round(3)
    columns["CONTROL_POSITION"][:2] = columns["POSITION"][400] = np.nan
    columns["FAULT"] = [102] * 790 + [34] * 10  # A limiter's code is no fault.
    source = write_table(Path("log.csv"), columns)
    source.write_text(source.read_text() + "4.1,0.0")
    log = loaded(bench, source)
    assert (len(log.t_s), log.record["fault"]) == (789, 34)
    assert np.diff(log.t_s).min() > 0
    assert log.record["left_out"] == {"no command was logged": {"stretches": 1, "rows": 2}}


def test_a_stretch_where_the_torque_falls_short_is_left_out_and_counted(bench):
    log = loaded(bench, moteus_csv(log=pd_log(weak_from_s=2.0)))
    assert log.record["left_out"]["the torque falls short of its command"]["stretches"] == 1
    left_out_s = log.t_s[log.raw["left_out"]]
    assert 1.8 < left_out_s.min() < 2.05
    assert 2.3 < left_out_s.max() < 2.7


def test_any_table_by_its_flags(bench):
    made = pd_log()
    columns = {"stamp": made["t"] * 1e3, "knee": np.degrees(made["q"]), "aim (rad)": made["goal"], "x": made["v"]}
    names = ("--time-column", "stamp", "--time-unit", "ms", "--position-column", "knee", "--position-unit", "deg")
    source = write_table(Path("table.csv"), columns)
    assert "--command-column" in take(bench, source, *names).error
    assert "--kp-nm-rad" in take(bench, source, *names, "--command-column", "aim (rad)").error
    log = loaded(bench, source, *names, "--command-column", "aim (rad)", *GAINS)
    assert (log.t_s, log.position_rad) == (pytest.approx(made["t"]), pytest.approx(made["q"]))
    assert log.cmd_position_rad == pytest.approx(made["goal"])
    assert np.isnan(log.torque_nm).all()


def test_small_letters_are_never_taken_for_registers_in_turns(bench):
    source = write_table(
        Path("table.csv"), {"time_s": pd_log()["t"], "position": pd_log()["q"], "torque": pd_log()["q"]}
    )
    assert "--position-unit" in take(bench, source).error


def test_the_gains_of_a_dump_and_gains_that_the_log_contradicts(bench):
    lines = {"servo.pid_position.kp": KP * math.tau, "servo.pid_position.kd": KD * math.tau, "uuid.uuid.0": 7}
    lines |= {"motor_position.rotor_to_output_ratio": 0.1, "servo.max_current_A": 10, "motor.Kv": 82.7}
    Path("board.cfg").write_text("".join(f"{key} {value}\r\n" for key, value in lines.items()))
    record = loaded(bench, moteus_csv(CONTROL_TORQUE=None), "--config", "board.cfg").record
    assert [record["controller"][key] for key in ("kp_nm_rad", "kd_nm_s_rad", "cap_nm")] == pytest.approx([KP, KD, 10])
    assert (record["controller"]["basis"], record["output_per_rotor"]) == ("dump", 0.1)
    for kp, kd in ((KP * math.tau, KD), (KP, KD * math.tau)):
        assert "Check their units" in take(bench, moteus_csv(), "--kp-nm-rad", kp, "--kd-nm-s-rad", kd).error
    assert "over --cap-nm" in take(bench, moteus_csv(), "--cap-nm", 0.1).error


@pytest.mark.parametrize("changes", [{"CONTROL_VELOCITY": None}, {"CONTROL_TORQUE": np.cos(np.arange(800))}])
def test_a_law_that_cannot_be_known_is_not_guessed_and_the_torques_are_kept(bench, changes):
    record = loaded(bench, moteus_csv(**changes)).record
    assert (record["controller"], "cannot be replayed" in record["assumptions"][-1]) == (None, True)


def test_a_wrapped_angle_a_spike_and_a_pause(bench):
    t_s = np.arange(800) / 100 + 200 * (np.arange(800) > 400)
    angle_rad = np.arange(800) / 30
    logged_rad = np.where(np.arange(800) == 100, 0.9, angle_rad % math.tau)
    source = write_table(Path("table.csv"), {"time_s": t_s, "position_rad": logged_rad, "tau_nm": np.ones(800)})
    assert loaded(bench, source, "--torque-column", "tau_nm").position_rad == pytest.approx(np.delete(angle_rad, 100))


def test_a_recording_is_known_again_when_saved_anew_or_resampled(bench):
    take(bench, moteus_csv(), write_bam(Path("raw.json")))
    write_table(Path("again.csv"), {name: values.round(8) for name, values in registers(pd_log()).items()}, ";")
    fields = json.loads(Path("raw.json").read_text())
    lines = {key: [entry[key] for entry in fields["entries"]] for key in fields["entries"][0]}
    times_s = np.arange(0, 2.9, 0.005)
    fields["entries"] = [{key: np.interp(t, lines["timestamp"], lines[key]) for key in lines} for t in times_s]
    fields["entries"] = [entry | {"timestamp": t} for entry, t in zip(fields["entries"], times_s, strict=True)]
    Path("processed.json").write_text(json.dumps(fields))
    assert take(bench, "again.csv", "processed.json", "--role", "held_out").error.count("another role") == 2


def test_bam_raw_and_processed(bench):
    raw = loaded(bench, source := write_bam(Path("raw.json")))
    assert raw.record["controller"]["duty_per_rad"] == pytest.approx(1.151, rel=1e-3)
    assert raw.record["load"] == {"mass_kg": 0.3, "arm_m": 0.1, "arm_mass_kg": 0.0}
    assert raw.raw["powered"].mean() == 0.75
    fields = json.loads(source.read_text()) | {"dt": 0.005, "arm_mass": 0.02}
    fields["entries"] = [{key: it[key] for key in it if key != "timestamp"} for it in fields["entries"]]
    Path("processed.json").write_text(json.dumps(fields), "utf-8-sig")
    processed = loaded(bench, "processed.json", name="other")
    assert (processed.t_s, processed.record["load"]["arm_mass_kg"]) == (pytest.approx(raw.t_s), 0.02)
    assert "--duty-per-rad" in take(bench, write_bam(Path("new.json"), seconds=0.5, motor="erob")).error
    assert "has no length" in take(bench, write_bam(Path("bare.json"), seconds=0.5, length=None)).error


def pace_file(**changes):
    logs = [pd_log(), pd_log(seed=1)]
    still = np.random.default_rng(0).normal(size=800)
    tensors = {"time": logs[0]["t"], "dof_pos": np.array([logs[0]["q"], -logs[1]["q"], still]).T}
    tensors["des_dof_pos"] = np.column_stack([logs[0]["goal"], -logs[1]["goal"], still])
    return write_pace(Path("walk.pt"), tensors | changes)


def test_pace_gives_a_log_for_each_joint_and_each_role(bench):
    assert "--kp-nm-rad" in take(bench, pace_file()).error
    assert not Path("logs").exists()
    outcome = take(bench, pace_file(), *GAINS, "--hold-out-last", 0.25)
    found = [(each["motor"], each["role"], each["rows"], each["moved_with"]) for each in outcome.records]
    others = ["knee_01", "knee_02"]
    assert found[:2] == [("knee_00", "train", 600, others), ("knee_00", "held_out", 200, others)]
    assert found[5] == ("knee_02", "held_out", 200, ["knee_00", "knee_01"])
    assert acquire.load(outcome.paths[3]).position_rad == pytest.approx(-pd_log(seed=1)["q"][600:], abs=1e-6)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_a_pickle_is_never_run(bench):
    outcome = take(bench, write_pace(Path("trap.pt"), {}, {"time": Trap()}), *GAINS)
    assert (outcome.exit, "mkdir" in outcome.error, Path("sprung").exists()) == (2, True, False)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def huge():
    with Path("huge.csv").open("wb") as file:
        file.truncate(reading.LARGEST_BYTES + 1_000_000)
    return "huge.csv"


def written(text):
    Path("words.txt").write_text(text)
    return "words.txt"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (huge, "the most is 300"),
        (lambda: "nothing.csv", "cannot be read"),
        (lambda: ".", "is not a file"),
        (lambda: written(""), "no header"),
        (lambda: written("Dear reader,\nthis is a licence.\n"), "no header"),
        (lambda: written('{"entries": [{"position": "a", "goal_position": 1}]}'), "no number"),
        (lambda: written('{"a": 1}'), "not a BAM log"),
        (lambda: cut(write_bam(Path("cut.json"), seconds=0.5)), "not valid JSON"),
        (lambda: cut(pace_file()), "not a whole file"),
        (lambda: pace_file(time=[0.0, 1.0]), "differ in size"),
        (lambda: moteus_csv(TIME=pd_log()["t"] * 1e3), "--time-unit"),
        (lambda: moteus_csv(TIME=pd_log()["t"] % 3), "goes back"),
        (lambda: moteus_csv(TIME=np.zeros(800)), "800 rows in 0 s"),
        (lambda: moteus_csv(FAULT=[0] * 20 + [33] * 780), "before its fault"),
        (lambda: moteus_csv(TORQUE=[1] * 500 + ["oops"] * 300), "line 502"),
        (lambda: moteus_csv(CONTROL_TORQUE=None), "--kp-nm-rad"),
        (lambda: moteus_csv(FAULT=[33] * 800), "every row has fault 33"),
        (lambda: moteus_csv(MODE=[9] * 800), "never in position mode"),
        (lambda: moteus_csv(TORQUE=None, CONTROL_POSITION=None), "neither a command nor a torque"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_the_others_are_kept(bench, make, words):
    outcome = take(bench, make(), moteus_csv("good.csv", pd_log(seed=2)))
    assert (outcome.exit, words in outcome.error) == (2, True), outcome.error
    assert sorted(path.name for path in Path("logs").iterdir()) == ["knee_good.json", "knee_good.npz"]


def test_too_many_rows_are_refused(bench, monkeypatch):
    monkeypatch.setattr(reading, "MOST_ROWS", 500)
    for source in (moteus_csv(), write_bam(Path("raw.json")), pace_file()):
        assert "over 500 rows" in take(bench, source).error


def test_a_file_is_imported_once_and_never_in_two_roles(bench):
    first = take(bench, moteus_csv()).paths
    before = first[0].read_bytes()
    assert take(bench, shutil.copy("log.csv", "renamed.csv")).paths == first
    assert "another role" in take(bench, "log.csv", "--role", "held_out").error
    assert (first[0].read_bytes(), len(list(Path("logs").iterdir()))) == (before, 2)
    take(bench, "log.csv", "--hold-out-last", 0.5, out="elsewhere")
    listed = bench.acquire("runs", "logs", "elsewhere").result["runs"]
    assert [each["role"] for each in listed if not each["copy_of"]] == ["train"]


def test_the_other_commands_take_them_marked_and_apart_from_runs(bench):
    bench.tape("--out", "logs")
    paths = take(bench, *(moteus_csv(f"{seed}.csv", pd_log(seed=seed)) for seed in range(3))).paths
    take(bench, moteus_csv("alone.csv", pd_log(phase=1.0)), name="hip")
    assert "Imported, knee: 3 usable" in bench.text("runs", "logs")[1]
    assert len(bench.acquire("runs", "logs", "--kind", "imported").paths) == 4
    floors = {each.get("name"): each["floor_mrad"] for each in bench.acquire("floor", "logs").result["floors"]}
    assert floors == {None: None, "hip": None, "knee": pytest.approx(0.141, rel=0.1)}
    assert bench.acquire("plot", paths[0], "--out", "one.svg").exit == 0
    assert "[imported]" in Path("one.svg").read_text()
    assert bench.acquire("export", paths[0], "--out", "one.csv").exit == 0
    rows = list(csv.DictReader(Path("one.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["position_rad"]) for row in rows] == pytest.approx(pd_log()["q"])
    assert (rows[0]["imported"], rows[0]["motor"]) == ("1", "knee")
    assert bench.acquire("verify", "logs").exit == 0
    cut(paths[1].with_suffix(".npz"))
    assert [each["name"] for each in bench.acquire("verify", "logs").result["runs"] if not each["verified"]] == [
        "knee_1"
    ]
    with pytest.raises(acquire.BadInput, match="hash"):
        acquire.load(paths[1])
