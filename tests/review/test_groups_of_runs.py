"""A table for several joints, and what the readers make of a group's evidence."""

import csv
from pathlib import Path

import numpy as np
import pytest

import acquire

T_S = np.linspace(0, 1.5, 76)
BUMP = 1 - np.cos(2 * np.pi * T_S / 1.5)


def play(bench, header, *more):
    bench.station(14, name="Left knee")
    bench.station(11, name="hip")
    columns = [T_S, 0.2 + 0.05 * BUMP, -0.03 * BUMP, 0.5 * BUMP]
    np.savetxt("gait.csv", np.transpose(columns[: header.count(",") + 1]), "%.6f", ",", header=header, comments="")
    return bench.run("tape", "--file", "gait.csv", "--also", 11, "--rate-hz", 100, "--out", "evidence", *more)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "time_s,left_knee_rad,hip_rad",
        "Time (s),Left Knee angle (rad),HIP [rad],right knee (rad)",
        "t_s,can14_rad,CAN 11 position (rad)",
        "time_s,position_14_rad,11_rad,can111_rad",
        "time_s,14,11 --position-unit rad",
    ],
)
def test_each_station_plays_its_own_column_at_the_same_moment(bench, line):
    header, _, unit = line.partition(" --position-unit ")
    outcome = play(bench, header, *(["--position-unit", unit] if unit else []))
    assert outcome.exit == 0, outcome.error
    knee, hip = (acquire.load(path) for path in outcome.paths)
    knee_rad, hip_rad = (run.cmd_position_rad - run.origin_rad for run in (knee, hip))
    assert (np.nanmax(knee_rad), np.nanmin(hip_rad)) == pytest.approx((0.3, -0.06), abs=1e-3)
    assert knee.t_s[np.nanargmax(knee_rad)] == pytest.approx(hip.t_s[np.nanargmin(hip_rad)], abs=0.011)


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("time_s,left_knee_rad,ankle_rad", "CAN 11: gait.csv, line 1: no column gives the position"),
        ("time_s,position_rad", "no column gives the position"),
        ("time_s,left_knee_rad,hip_rad,can11_rad", "more than one column"),
        ("time_s,left_knee,hip", "names no unit"),
    ],
)
def test_a_table_that_leaves_doubt_is_refused(bench, header, words):
    outcome = play(bench, header)
    assert (outcome.exit, words in outcome.error) == (2, True), outcome.error


def test_one_axis_stands_for_its_group_in_plot_and_export_and_verify_misses_a_member(bench):
    knee, hip = play(bench, "time_s,14_rad,11_rad").paths
    (picture,) = bench.acquire("plot", hip, "--together").result["files"]
    (table,) = bench.acquire("export", hip, "--together").result["files"]
    assert len(picture["runs"]) == len(table["runs"]) == 2
    rows = [row for row in csv.DictReader(Path(table["path"]).read_text().splitlines()) if row["can11_t_s"]]
    peak = max(rows, key=lambda row: float(row["can14_cmd_position_rad"]))
    assert float(peak["can11_cmd_position_rad"]) == pytest.approx(-0.06, abs=2e-3)
    assert len(rows) == np.count_nonzero(acquire.load(hip).raw["cmd_mode"] == 10)
    for path in Path("evidence").glob("can11_*"):
        path.unlink()
    outcome = bench.acquire("verify", knee)
    assert (outcome.exit, "is CAN 11's part of the same run" in outcome.screen) == (1, True)


def test_runs_with_a_neighbour_that_flopped_are_not_pooled_with_those_where_it_was_held(bench):
    for more in ((), ("--hold", 11), ("--also", 11)):
        bench.tape("--rate-hz", 100, *more)
    verdicts = [run["verdict"] for run in bench.acquire("runs", "--can-id", 14).result["runs"]]
    assert verdicts == ["superseded", "usable", "usable"]


def test_a_name_that_two_stations_share_heads_no_column(bench):
    Path("gait.csv").write_text("time_s,unknown motor (deg)\n0,0\n1,2\n2,0\n")
    assert "no column gives" in bench.run("tape", "--file", "gait.csv", "--also", 13, can_id=12).error
