"""What every registered kind promises, on every shipped station."""

import re

import numpy as np
import pytest

from acquire.bench.steps import build_step, find_kind
from acquire.errors import BadInput
from acquire.kinds.registry import registered
from tests.support.bench import SHIPPED, station
from tests.support.wire import assert_ends_with_confirmed_stop, motion

KINDS = [name for name in sorted(registered()) if find_kind(name).moves]
ONLY_ON = {"swing": [21], "hardstop": [1]}
AT_THE_LIMITS = ("lunge", "policy")  # These may take all the acceleration that the station allows.
PAIRS = [(kind, can_id) for kind in KINDS for can_id in SHIPPED.can_ids()]
SUITED = [(kind, can_id) for kind, can_id in PAIRS if can_id in ONLY_ON.get(kind, [can_id])]


# The one-sided station is run every day, and the rest in the long tests.
@pytest.mark.parametrize(
    ("kind", "can_id"),
    [pytest.param(*each, marks=() if each[1] == 1 and each[0] != "heat" else pytest.mark.slow) for each in SUITED],
)
def test_the_default_run_is_useful_and_safe(bench, kind, can_id):
    # A quarter of the usual rate makes the suite quick, and any step in the commands four times as large.
    outcome = bench.run(kind, "--rate-hz", 100, can_id=can_id)
    assert outcome.exit == 0, outcome.error
    assert {run["verdict"] for run in outcome.result["runs"]} == {"usable"}
    assert_ends_with_confirmed_stop(outcome.wire)
    limits, rad_per_rev = station(can_id).limits, station(can_id).conversion.rad_per_rev
    for path, record in zip(outcome.paths, outcome.records, strict=True):
        rows = dict(np.load(path.with_suffix(".npz")))
        moving = rows["cmd_mode"] == 10
        position = (rows["cmd_position_rev"][moving] - record["origin_rev"]) * rad_per_rev
        velocity = rows["cmd_velocity_rev_s"][moving] * rad_per_rev
        measured = (rows["position_rev"] - record["origin_rev"]) * rad_per_rev
        assert abs(position[0] - measured[0]) < 0.002
        assert (position[-1], velocity[0], velocity[-1]) == (pytest.approx(0, abs=1e-5), 0, 0)
        assert abs(measured[-1]) < 0.02
        held = (rows["cmd_kp_scale"][moving] > 0)[:-1]
        slip = np.diff(position) - (velocity[1:] + velocity[:-1]) / 200
        sharpness = 2 if kind in AT_THE_LIMITS else 1
        assert np.nanmax(np.abs(slip[held])) < 0.002 * sharpness
        assert np.abs(np.diff(velocity)).max() < limits.max_speed_rad_s / 8 * sharpness
        assert np.ptp(measured) > 0.2 * limits.amplitude_rad
        assert record["tracking"]["error_rms_rad"] < 0.02
        if limits.side == "positive" and kind != "hardstop":
            assert np.nanmin(position) > -0.002
            assert measured.min() > -0.015
        on_tape = rows["tape_row"] >= 0
        assert set(rows["segment"][on_tape]) == set(range(len(record["segments"])))
        assert all(segment["label"] and segment["anchor_rev"] is not None for segment in record["segments"])


@pytest.mark.parametrize(("kind", "can_id"), sorted(set(PAIRS) - set(SUITED)))
def test_a_station_that_does_not_suit_is_told_why(bench, kind, can_id):
    outcome = bench.run(kind, can_id=can_id)
    assert (outcome.exit, outcome.adapter) == (2, None)
    assert re.search("no pendulum|declares no stop", outcome.error)


@pytest.mark.parametrize("rate_hz", [50, 400, 2000])
@pytest.mark.parametrize(("kind", "can_id"), SUITED)
def test_the_default_plan_passes_at_any_rate(kind, can_id, rate_hz):
    step = build_step(find_kind(kind), station(can_id), {"can_id": can_id, "rate_hz": rate_hz})
    assert {tape.rate_hz for tape in step.runs.values()} == {rate_hz}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "swing"])
def test_a_station_whose_free_side_is_negative_is_mirrored(bench, kind):
    bench.station(1, limits={"side": "negative"}, sim={"stop_rad": 0.15})
    outcome = bench.run(kind, "--rate-hz", 50, can_id=1)
    assert outcome.exit == 0
    highest_rad = outcome.rows["position_rev"].max() * station(1).conversion.rad_per_rev
    assert highest_rad == pytest.approx(0.15 if kind == "hardstop" else 0, abs=0.015)


@pytest.mark.parametrize(
    ("kind", "given", "flag"),
    [
        ("tape", {"amplitude_rad": 0.7}, "amplitude_rad"),
        ("tape", {"cap_nm": 1.5}, "cap_nm"),
        ("tape", {"kp_scale": 9}, "kp_scale"),
        ("sine", {"amplitude_rad": 0.5, "freq_hz": 3}, "amplitude_rad"),
        ("sine", {"amplitude_rad": 0.5, "freq_hz": 3}, "freq_hz"),
        ("chirp", {"f1_hz": 90}, "f1_hz"),
        ("friction", {"speeds_rad_s": 2}, "speeds_rad_s"),
        ("gravity", {"speed_rad_s": 30}, "speed_rad_s"),
    ],
)
def test_a_refusal_gives_the_largest_value_that_passes(kind, given, flag):
    def build(**changes):
        return build_step(find_kind(kind), station(14), {"can_id": 14} | given | changes)

    with pytest.raises(BadInput) as raised:
        build()
    largest = float(re.search(rf"largest --{flag.replace('_', '-')} that passes is ([\d.]*\d)", str(raised.value))[1])
    assert build(**{flag: largest}).runs
    with pytest.raises(BadInput):
        build(**{flag: largest * 1.02})


def test_the_sine_command_of_the_rack_works_as_written(bench, tmp_path):
    written = f"sine --can-id 15 --cap-nm 1.0 --amplitude-rad 0.05 --freq-hz 0.5 --out {tmp_path}/DIR --name can15_sine"
    outcome = bench.acquire(*written.split(), "--dry-run", "--fast")
    assert outcome.paths == [tmp_path / "DIR/can15_sine.json"]
    positions = [frame.written[0x020] * 2 * np.pi for frame in motion(outcome.wire)[::10]]
    assert (min(positions), max(positions)) == pytest.approx((-0.05, 0.05), abs=0.001)


def test_one_conversion_serves_position_torque_and_gains(bench):
    written = motion(bench.tape("--cap-nm", 0.5, "--kp-scale", 0.5, can_id=1).wire)[700].written
    assert written[0x020] == pytest.approx(0.4 / (2 * np.pi * 0.1), abs=0.001)
    assert written[0x025] == pytest.approx(0.05)
    assert written[0x023] * 4.0 == pytest.approx(0.5 * 4.0 * 2 * np.pi * 0.1**2)
    assert written[0x024] * 0.05 == pytest.approx(0.04 * 2 * np.pi * 0.1**2)
