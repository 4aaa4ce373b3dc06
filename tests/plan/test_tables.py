"""Headings, flags, cycles and exports: a table plays as its author meant, or is refused by line."""

import csv
import io
import math

import numpy as np
import pytest

import acquire
from acquire.bench.steps import build_step, find_kind
from acquire.errors import BadInput
from acquire.plan.tape_text import tape_sha256
from tests.support.bench import station

ROWS = "0,0\n1,12\n2,-6\n3,0\n"
CLEAN = "time_s,position_deg\n" + ROWS
JOINTS = "time_s,hip_deg,knee_deg\n0,0,0\n1,3,12\n2,4,-6\n3,0,0\n"
KNEE = {"position_column": "knee_deg"}


@pytest.fixture
def play(tmp_path):
    def tape_of(text, **flags):
        (tmp_path / "my.csv").write_text(text, encoding="utf-8")
        return build_step(find_kind("tape"), station(14), {"can_id": 14, "file": tmp_path / "my.csv", **flags}).runs[""]

    return tape_of


def table(t_s, position_rad, decimals=7):
    return "time_s,position_rad\n" + "".join(
        f"{t:.5f},{p:.{decimals}f}\n" for t, p in zip(t_s, position_rad, strict=True)
    )


def span(tape, label):
    return next(each.rows for each in tape.spans if each.label == label)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Elapsed time (s),Desired angle [°]\n" + ROWS, {}),
        ("Time / s,Position 1 in degrees\n" + ROWS, {}),
        ("t_s,Target position (deg),Actual position (deg)\n0,0,1\n1,12,9\n2,-6,1\n3,0,1\n", {}),
        ("Time and position\n" + CLEAN.replace(",", "   "), {}),
        ("Time (s) Position (deg)\n" + ROWS.replace(",", " "), {}),
        ("# made by hand\n" + CLEAN.replace("1,12\n", "1,12\n# time to turn, slowly\n#1.5,25\n"), {}),
        ("#,time_s,position_deg\n1,0,0\n2,1,12\n3,2,-6\n4,3,0\n", {}),
        ("tag,time_s,position_deg\ngo,0,0\n#1,1,12\n# a comment\n#2 low,2,-6\nend,3,0\n", {}),
        ('time_s,position_deg,note\n0,0,"two\nlines, here"\n1,12,5" arm\n2,-6,#3\n3,0,\n', {}),
        ("time,position\n" + ROWS, {"time_unit": "s", "position_unit": "deg"}),
        (
            "Zeit,Winkel\n" + ROWS,
            {"time_column": "zeit", "time_unit": "s", "position_column": "Winkel", "position_unit": "deg"},
        ),
        (JOINTS, KNEE),
        (JOINTS.replace("knee_deg", "Knee Deg"), KNEE),
        ("t_s,pos_deg_2\n" + ROWS, {"position_column": "pos_deg_2", "position_unit": "deg"}),
        ("t_s,θ position[0] <deg>\n" + ROWS, {}),
        (JOINTS, KNEE | {"position_unit": "deg"}),
        ("# " + JOINTS.replace(",", " "), KNEE),
        (
            "__time,/js/j2/effort,/js/j2/position,/js/j2/velocity\n70,1,0,0\n71,1,12,0\n72,1,-6,0\n73,1,0,0\n",
            {"position_column": "/js/j2/position", "position_unit": "deg"},
        ),
    ],
)
def test_it_plays_the_same_as_a_clean_table(play, text, flags):
    assert tape_sha256(play(text, **flags)) == tape_sha256(play(CLEAN))


@pytest.mark.parametrize("header", ["time_s position_deg", "time_s,position_deg", "Time (s), Target position (deg)"])
@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_what_numpy_saves_plays(play, header, delimiter):
    saved = io.StringIO()
    np.savetxt(saved, np.loadtxt(io.StringIO(ROWS), delimiter=","), header=header, delimiter=delimiter)
    assert tape_sha256(play(saved.getvalue())) == tape_sha256(play(CLEAN))


@pytest.mark.parametrize(
    "heading",
    [
        "Position (0.5 deg)",
        "Position x10 (deg)",
        "Position (deg) ×100",
        "Position (deg/10)",
        "Position/2 (deg)",
        "Position (-deg)",
        "position_10_deg",
        "position_deg_100",
        "10 position_deg",
        "position_centideg",
        "Target position (tenths of deg)",
        "knee_milli_deg",
        "knee_mDeg",
        "knee_deg_s",
        "position_counts",
        "Position (mm)",
    ],
)
@pytest.mark.parametrize("by_flag", [False, True])
def test_a_scaled_or_foreign_unit_is_refused_whatever_the_flags(play, heading, by_flag):
    flags = {"position_column": heading, "position_unit": "deg"} if by_flag else {}
    with pytest.raises(BadInput, match="line 1: ") as raised:
        play(f"time_s,{heading}\n{ROWS}", **flags)
    assert heading in str(raised.value)


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("time (10 ms),position_deg\n" + ROWS, {}, "'10 ms' is not understood"),
        ("time_s,position_deg_2\n" + ROWS, {}, "'2' is not understood"),
        ("time_s,position_motor_deg\n" + ROWS, {}, "'motor' is not understood"),
        ("time_s,knee_deg_inverted\n" + ROWS, {"position_column": "knee_deg_inverted"}, "'knee inverted' is not"),
        ("time_s,position_deg,ff (0.1 Nm)\n0,0,0\n1,0,1\n", {}, "'0.1 nm' is not understood"),
        (JOINTS, {}, "'time_s', 'hip_deg', 'knee_deg'. Name one with --position-column"),
        (JOINTS, {"position_column": "ankle"}, "no column is named 'ankle'. The columns are"),
        (JOINTS, KNEE | {"position_unit": "rad"}, "--position-unit rad contradicts 'knee_deg'"),
        (JOINTS, {"position_column": "time_s"}, "is a time, not a position"),
        (CLEAN, {"time_unit": "ms"}, "--time-unit ms contradicts 'time_s'"),
        ("__time,/js/position\n" + ROWS, {"position_column": "/js/position"}, "give --position-unit"),
        ("t_s,hip_deg,knee_deg,ff_nm\n0,0,0,0\n1,0,0,0\n", KNEE, "is 'ff_nm' to be sent?"),
        ('time_s,position_deg,note\n0,0,a\n1,9,"up\n2,0,b\n', {}, "line 3: a quote opens"),
        ('note,time_s,position_deg\na,0,0\n",1,9\n",2,0\nb,3,0\n', {}, "line 3: a quote opens"),
        ('"My test\n' + CLEAN, {}, "line 1: a quote opens"),
        ("tag,time_s,position_deg\na,0,0\n#top,1,9\nb,2,0\n", {}, "line 3: '#top' could label a row"),
        ("n,time_s,position_deg\n1,0,0\n#2,1,9\n3,2,0\n", {}, "line 3: '#2' could label a row"),
        ("0,0\ntime_s,position_deg\n1,9\n2,0\n", {}, "line 1: this row is above the header"),
        ("n time_s position_deg\n1 0 0\n2 1 5\n2 0\n", {}, "line 4: it has 2 cells under 3 headings"),
        ("time_ms,position_deg\n0,0\n0.5,0.05\n1,0\n", {}, "line 3: this row falls between two ticks"),
        ("time_s,position_deg\n0,0\n0.5004,0\n0.501,2\n0.502,0\n1,0\n", {}, "line 4: this row falls between"),
        ("t_s,pos_deg,ff_nm\n0,0,0\n0.5004,0,0\n0.501,0,0.5\n0.502,0,0\n1,0,0\n", {}, "line 4: this row falls"),
        ("time_s,position_deg\n0,0\n0.5004,0\n0.501,2\n0.502,0\n1,0\n", {"cycles": 2}, "line 4: this row falls"),
        ("time_s,position_deg\n0,0\n1,4\n2,8\n3,12\n", {"cycles": 2}, "line 5: the file ends 0.209 rad from"),
        ("time_s,position_deg\n0,0\n0.5,8\n3,4\n", {"cycles": 2}, "cannot tell how it repeats"),
    ],
)
def test_it_is_refused_by_line_and_cause(play, text, flags, words):
    with pytest.raises(BadInput) as raised:
        play(text, **flags)
    assert words in str(raised.value)


@pytest.mark.parametrize("flag", [("--cycles", 2), ("--time-unit", "s"), ("--position-column", "knee")])
def test_a_tables_flag_needs_a_table(bench, flag):
    outcome = bench.run("tape", *flag, can_id=14)
    assert (outcome.exit, f"{flag[0]} describes a table" in outcome.error) == (2, True)


def test_the_named_joint_brings_its_own_feedforward(play):
    tape = play("t_s,hip_deg,hip_ff_nm,knee_deg,ff_knee_nm\n0,0,0.3,0,0.1\n1,0,0.3,5,0.1\n", **KNEE)
    assert tape.feedforward_nm.max() == 0.1


def test_a_log_denser_than_the_ticks_plays(play):
    t_s = np.arange(2001) / 1000
    tape = play(table(t_s, 0.1 * (1 - np.cos(math.tau * t_s))))
    assert tape.position_rad[span(tape, "file")][[100, 200, 400]] == pytest.approx([0.1, 0.2, 0], abs=1e-5)


@pytest.mark.parametrize("repeats_first_row", [False, True])
@pytest.mark.parametrize(("step_s", "phase_rad", "decimals"), [(0.02, 0.0, 5), (0.02, math.pi / 2, 5), (0.001, 1.0, 4)])
def test_one_cycle_plays_n_times_between_fades(play, repeats_first_row, step_s, phase_rad, decimals):
    def gait_rad(t_s):
        return 0.2 + 0.15 * np.sin(math.tau * t_s / 0.8 + phase_rad)

    t_s = np.arange(round(0.8 / step_s) + repeats_first_row) * step_s
    tape = play(table(t_s, gait_rad(t_s), decimals), cycles=3)
    assert [each.label for each in tape.spans[2:-2]] == ["fade in", "cycle 1", "cycle 2", "cycle 3", "fade out"]
    assert tape.position_rad[span(tape, "cycle 3")] == pytest.approx(gait_rad(np.arange(320) / 400), abs=0.002)
    assert (tape.position_rad.min(), tape.position_rad.max()) == pytest.approx((0, 0.35), abs=0.002)


def test_a_start_in_motion_is_told_of_cycles(play):
    t_s = np.arange(101) / 200
    with pytest.raises(BadInput, match="--cycles"):
        play(table(t_s, 0.2 * np.sin(2 * math.tau * t_s)))


def test_an_export_plays_what_its_run_commanded(bench, play):
    run = bench.run("sine", "--freq-hz", 1, "--cycles", 2, "--inject", "lose@2", can_id=14).paths[0]
    bench.text("export", run, "--out", "run.csv")
    rows = list(csv.DictReader(io.StringIO((bench.folder / "run.csv").read_text())))
    random = np.random.default_rng(1)
    for row in rows:  # As if a busy host had run it, far from the board's zero.
        row["t_s"] = f"{float(row['t_s']) + random.uniform(0, 0.0004):.6f}"
        for name in ("cmd_position_rad", "origin_rad"):
            row[name] = row[name] and float(row[name]) + 3
    tape = play("\n".join(",".join(map(str, cells)) for cells in [rows[0], *(row.values() for row in rows)]))
    taped = np.loadtxt(run.with_suffix(".tape.csv"), delimiter=",", skiprows=1, usecols=1)
    assert tape.position_rad[span(tape, "file")][: len(taped)] == pytest.approx(taped, abs=1e-5)
    assert np.nanmax(np.abs(acquire.load(run).torque_nm)) > 0
    assert not tape.feedforward_nm.any()


def test_the_export_of_a_run_that_let_go_is_refused(bench, play):
    bench.text("export", bench.run("swing", can_id=21).paths[0], "--out", "run.csv")
    with pytest.raises(BadInput, match=r"line \d+: the run changed its gains .* \.tape\.csv"):
        play((bench.folder / "run.csv").read_text())
