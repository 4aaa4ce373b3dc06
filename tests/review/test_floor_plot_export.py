import csv
import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import acquire
from acquire.review.export import as_text
from acquire.review.response import frequency_response
from acquire.review.thinning import extremes

QUICK = ("--rate-hz", 100, "--out", "ev")


def test_the_floor_is_the_median_pairwise_rms_at_the_output(bench):
    paths = bench.tape(*QUICK, "--repeat", 3, can_id=1).paths
    bench.tape(*QUICK, "--inject", "fault@2", can_id=1)
    curves = [
        rows["position_rev"][rows["tape_row"] >= 0] * 200 * np.pi for rows in map(np.load, Path().glob("ev/*_r?.npz"))
    ]
    off = np.argmax(np.abs(curves[0] - curves[0][0]) > 20)  # Until then, they differ by where they started.
    moving, whole = (
        np.median([np.sqrt(np.sum((a - b)[first:] ** 2) / len(a)) for a, b in itertools.combinations(curves, 2)])
        for first in (off, 0)
    )
    (floor,) = bench.acquire("floor", "ev").result["floors"]
    assert moving < floor["floor_mrad"] < 1.25 * moving < whole
    assert (floor["n"], floor["pairs"], floor["stand_in"], floor["assumed_frame"]) == (3, 3, False, True)
    assert floor["tapes"][0]["runs"] == [path.stem for path in paths]


def test_with_no_repeats_a_sine_stands_in_even_if_a_cycle_is_no_whole_number_of_rows(bench):
    bench.station(14, sim={"friction_wander": 0.0})
    bench.run("sine", *QUICK, "--freq-hz", 1.3)
    outcome = bench.acquire("floor", "ev")
    (floor,) = outcome.result["floors"]
    assert (floor["stand_in"], floor["n"]) == (True, 4)
    assert 0 < floor["floor_mrad"] < 0.5  # Half a row out of step would make it 4.
    assert "STAND-IN" in outcome.screen


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "can_id", "arguments", "shown"),
    [
        ("friction", 14, ("--speeds-rad-s", 0.5), ["speed, rad/s"]),
        ("gravity", 21, ("--sweeps", 1, "--speed-rad-s", 2), ["Sweeps up"]),
        ("hardstop", 1, ("--touches", 1), ["While pressing", "at a limiter"]),
        ("chirp", 14, ("--duration-s", 4), ["frequency, Hz", "gain, dB", "phase, degrees"]),
        ("chirp", 14, ("--inject", "fault@0.001"), ["abort: fault"]),
        (
            "tape",
            14,
            ("--speed", "fast", "--repeat", 2, "--inject", "mute@1+0.05"),
            ["2 repeats", "_r2: usable", "gap"],
        ),
    ],
)
def test_a_plot_is_fitted_to_its_kind(bench, kind, can_id, arguments, shown):
    bench.run(kind, *QUICK, "--note", r"$\bad{ <b>", *arguments, can_id=can_id)
    assert bench.acquire("plot", "ev", "--out", "one.svg").exit == 0
    words = " ".join(re.findall(r">([^<]+)</text>", Path("one.svg").read_text()))
    for each in (*shown, "time, s", "torque, N·m", "[simulated]", r"$\bad{ &lt;b&gt;"):
        assert each in words


@pytest.mark.slow
def test_the_bode_plot_is_that_of_a_plant_with_no_friction(bench):
    bench.station(21, sim={"coulomb_nm": 0.0, "viscous_nm_s_rad": 0.0, "gravity_nm": 0.0, "cogging": []})
    response = frequency_response(
        acquire.load(bench.run("chirp", "--duration-s", 16, "--rate-hz", 1000, can_id=21).paths[0])
    )
    s = 2j * np.pi * response.freq_hz
    speed_filter = 1 / (1 + s / (2 * np.pi * 200 / 2.48)) ** 2
    expected = (10 + 0.2 * s) / (6e-3 * s**2 + 10 + 0.2 * s * speed_filter)
    assert response.freq_hz[-1] > 10
    np.testing.assert_allclose(response.gain_db, 20 * np.log10(abs(expected)), atol=0.5)
    np.testing.assert_allclose(response.phase_deg, np.degrees(np.angle(expected)), atol=4)


def test_thinning_keeps_a_spike():
    values = np.zeros(100_001)
    values[[7, 54_321, 100_000]], values[900:2000] = (-1, 1, 1), np.nan
    kept = extremes(values, 500)
    assert len(kept) <= 502
    assert {7, 54_321, 100_000} <= set(kept)


def test_an_export_is_at_the_output_and_keeps_text_as_text(bench):
    (path,) = bench.tape(*QUICK, "--name", "1e5", "--note", '=1+1,"é"\nnext', "--inject", "lose@1", can_id=1).paths
    (written,) = bench.acquire("export", path, "--format", "csv").result["files"]
    with Path(written["path"]).open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    raw = np.load(path.with_suffix(".npz"))
    assert (table[0]["run"], table[0]["note"], table[0]["simulated"]) == ("'1e5", '\'=1+1,"é" next', "1")
    for name, expected in (("position_rad", raw["position_rev"] * 0.2 * np.pi), ("torque_nm", raw["torque_nm"] * 10)):
        np.testing.assert_allclose([float(row[name] or "nan") for row in table], expected, rtol=1e-6)
    assert [row["position_rad"] for row in table if row["replied"] == "0"] == [""]


@pytest.mark.parametrize("words", ["=A1", "+1", "-x", "@x", " =A1", "\t=A1", "007", "2026-12-25", "TRUE", "Dec 25"])
def test_what_a_spreadsheet_would_convert_is_guarded(words):
    assert as_text(words) == f"'{words.strip()}"


@pytest.mark.slow
def test_outputs_never_share_a_name_or_replace_evidence(bench):
    for folder, name in (("ev", "a"), ("ev", "a.tape"), ("ev", "a_tape"), ("ev/x", "a")):
        bench.tape(
            "--rate-hz",
            50,
            "--out",
            folder,
            "--name",
            name,
            "--note",
            f"{folder}",
            "--kp-scale",
            len(folder + name) / 4,
        )
    assert len({each["path"] for each in bench.acquire("export", "ev", "--out", "ev").result["files"]}) == 4
    assert bench.acquire("export", "ev/a.json", "--out", "ev/a.tape.csv").exit == 2
    assert bench.acquire("export", "ev", "--out", "one.csv").exit == 2
    assert bench.acquire("verify", "ev").exit == 0


def test_the_friction_plot_of_a_pendulum_shows_its_friction_without_gravity(bench):
    from acquire.review.kind_panels import KIND_PANELS

    bench.station(21, sim={"coulomb_nm": 0.02, "viscous_nm_s_rad": 0.004, "friction_wander": 0.0, "cogging": []})
    run = acquire.load(bench.run("friction", "--rate-hz", 100, can_id=21).paths[0])
    count, draw = KIND_PANELS["friction"]
    draw(panels := Figure().subplots(count), run, "red")
    as_measured, alone = (
        np.array([it.get_xydata()[0] for it in each.lines if it.get_marker() == "o"]) for each in panels
    )
    true_nm = 0.02 * np.sign(alone[:, 0]) + 0.004 * alone[:, 0]
    assert np.abs(alone[:, 1] - true_nm).max() < 0.005 < 0.015 < np.abs(as_measured[:, 1] - true_nm).max()
