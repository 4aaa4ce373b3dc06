import os
import subprocess
import sys

import numpy as np
import pytest

import acquire
from acquire.plan.rack import Rack
from acquire.plan.station_file import load_station
from acquire.workflows.gains import Lags
from tests.support.bench import once_moving
from tests.support.drawn_rigs import draw_rig
from tests.support.first_day import first_day

STATION = """\
# Mind the cable.
can_id = 7
name = "elbow"
{top}
[frame]
board_ratio = 0.1

[limits]
cap_nm = {cap_nm}  # fuse
max_speed_rad_s = 4.0
amplitude_rad = 0.5
{limits}
[sim]
inertia_kg_m2 = 0.01
coulomb_nm = 0.1
{sim}
"""


def write(bench, top="", cap_nm=1.0, limits="", sim=""):
    path = bench.station(14).with_name("can7.toml")
    path.write_text(STATION.format(top=top, cap_nm=cap_nm, limits=limits, sim=sim))
    return path


def tune(bench, *words, **hooks):
    return bench.run("tune", *words, can_id=7, **hooks)


@pytest.mark.slow
def test_tuning_keeps_comments_and_limits_and_its_probes_enter_no_floor(bench):
    path = write(bench, top="setup\xa0=\xa0'pasted'")
    before = load_station(Rack(bench.stations), 7)
    outcome = tune(bench, "--yes", "--out", "out")
    after = load_station(Rack(bench.stations), 7)
    assert (outcome.exit, outcome.result["next"]) == (0, "acquire tape --can-id 7 --dry-run")
    assert all(words in path.read_text() for words in ("# Mind the cable.", "cap_nm = 1.0  # fuse"))
    assert (outcome.result["friction_nm"], outcome.result["inertia_kg_m2"]) == pytest.approx((0.1, 0.01), rel=0.25)
    assert 0.15 < after.breakaway_nm <= before.breakaway_nm
    assert outcome.records[0]["gains"]["kp_nm_rad"] < after.gains.kp_nm_rad / 5
    assert len({record["origin_rev"] for record in outcome.records}) == 1

    played = bench.tape("--out", "out", can_id=7)
    assert played.result["runs"][0]["tracking_error_rad"] < 0.05 * 0.5
    assert played.record["tape"]["sha256"] == outcome.records[-1]["tape"]["sha256"]  # Yet they make no repeat.
    assert bench.acquire("verify", "out").exit == 0
    assert bench.text("runs", "out")[1].count("made for tuning") == len(outcome.paths)
    assert not any(each["floor_mrad"] for each in bench.acquire("floor", "out").result["floors"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "words", "exit_code"), [({}, (), 3), ({"top": 'serial = "ACUAQTVTUAogNzkx"'}, ("--yes",), 0)]
)
def test_with_no_yes_or_on_the_simulator_a_real_station_is_left_alone(bench, changes, words, exit_code):
    text = (path := write(bench, **changes)).read_text()
    outcome = tune(bench, *words)
    assert (outcome.exit, outcome.result["written"], path.read_text()) == (exit_code, False, text)


@pytest.mark.slow
def test_a_cap_too_low_for_the_load_is_refused_with_one_that_is_enough(bench):
    text = (path := write(bench, cap_nm=0.45, sim="gravity_nm = 1.0")).read_text()
    outcome = tune(bench, "--yes")
    assert (outcome.exit, outcome.codes, path.read_text()) == (3, ["cap_too_low"], text), outcome.error
    write(bench, cap_nm=outcome.error.split("cap_nm = ")[1].split(";")[0], sim="gravity_nm = 1.0")
    assert tune(bench, "--yes").exit == 0


@pytest.mark.slow
def test_a_shaft_that_never_moves_is_pulled_with_less_than_the_cap(bench):
    write(bench, cap_nm=0.06)
    outcome = tune(bench, "--yes")
    assert (outcome.exit, outcome.codes) == (3, ["cap_too_low"])
    assert max(np.nanmax(acquire.load(path).cmd_max_torque_nm) for path in outcome.paths) <= 0.060001


@pytest.mark.slow
def test_a_one_sided_station_is_probed_on_its_free_side(bench):
    write(bench, limits='side = "negative"')
    outcome = tune(bench, "--yes")
    assert outcome.exit == 0
    assert max(np.nanmax(run.position_rad - run.origin_rad) for run in map(acquire.load, outcome.paths)) < 0.02


@pytest.mark.parametrize("command", ["tune --yes", "identify"])
def test_a_station_that_could_not_be_written_is_refused_before_anything_moves(bench, command):
    write(bench).parent.chmod(0o555)
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    words = f"{command} --can-id 7 --dry-run --fast --out out".split()
    ended = subprocess.run([*as_a_user, sys.executable, "-m", "acquire", *words], capture_output=True, text=True)
    bench.stations.chmod(0o755)
    assert (ended.returncode, "can7.toml cannot be written" in ended.stderr) == (2, True)
    assert not list(bench.folder.rglob("*.npz"))


@pytest.mark.slow
def test_other_axes_are_held_through_every_probe(bench):
    path = write(bench)
    outcome = tune(bench, "--yes", "--hold", "7,11")
    assert (outcome.exit, "[gains]" in path.read_text()) == (0, True)
    assert [record["can_id"] for record in outcome.records] == [7, 11] * (len(outcome.records) // 2)
    assert {record["purpose"] for record in outcome.records[1::2]} == {"holding"}
    assert outcome.result["next"] == "acquire tape --can-id 7 --hold 11 --dry-run"


@pytest.mark.slow
def test_a_heavy_load_gets_an_acceleration_that_its_cap_can_give(bench):
    path = write(bench, cap_nm=0.4)
    path.write_text(path.read_text().replace("m2 = 0.01", "m2 = 0.03"))
    assert tune(bench, "--yes").exit == 0
    assert 8 <= load_station(Rack(bench.stations), 7).max_accel_rad_s2 < 20
    assert [bench.run(*words, can_id=7).exit for words in (["multisine"], ["tape", "--tape", "pickplace"])] == [0, 0]


def test_an_abort_ends_the_tuning(bench):
    text = (path := write(bench)).read_text()
    outcome = tune(bench, "--yes", "--inject", "fault:33@1")
    assert (outcome.exit, outcome.records[-1]["abort"]["reason"], path.read_text()) == (4, "fault", text)


@pytest.mark.slow
def test_a_station_that_is_edited_meanwhile_is_not_overwritten(bench):
    path = write(bench)
    outcome = tune(bench, "--yes", on_frame=once_moving(1.0, lambda _: write(bench, cap_nm=0.5)))
    assert (outcome.exit, "[gains]" in path.read_text()) == (2, False)


@pytest.mark.parametrize(("kp", "kd"), [(3, 0.05), (30, 0.3), (3, 1.0), (300, 0.05), (300, 0.2)])
def test_stability_is_that_of_a_stepped_loop(kp, kd):
    at, speed, seen, seen_speed, torque, step_s, swings = 1.0, 0.0, 1.0, 0.0, 0.0, 2e-5, []
    for _ in range(30_000):
        seen_speed += 800**2 * (at - seen) * step_s
        seen += (seen_speed + 2 * 800 * (at - seen)) * step_s
        torque += (-kp * seen - kd * seen_speed - torque) * 1000 * step_s
        speed += torque / 1e-3 * step_s
        at += speed * step_s
        swings.append(abs(at))
    assert Lags(800, 1000).is_stable(1e-3, kp, kd) == (max(swings[-5000:]) < 1)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_most_drawn_rigs_are_tuned_and_none_is_aborted():
    """Were one in twenty refused, three or more of these would be in 1% of draws."""
    days = [first_day(draw_rig(seed), identify_share=0.2) for seed in range(1, 10)]
    assert sum(day.outcome in ("tuned", "refused: coarse_encoder") for day in days) >= 7, days
    assert not [day for day in days if "ended with" in day.outcome or day.bench_s > 70]


@pytest.mark.slow
@pytest.mark.parametrize("side", ["both", "positive"])
def test_a_flywheel_with_hardly_any_friction_is_not_left_to_coast(bench, side):
    path = write(bench, cap_nm=0.5, limits=f'side = "{side}"', sim="viscous_nm_s_rad = 0.0")
    changes = {"amplitude_rad = 0.5": "amplitude_rad = 0.2", "m2 = 0.01": "m2 = 0.02", "nm = 0.1": "nm = 0.002"}
    for old, new in changes.items():
        path.write_text(path.read_text().replace(old, new))
    outcome = tune(bench, "--yes")
    assert (outcome.exit, outcome.error) == (0, None)
    for run in map(acquire.load, outcome.paths):
        assert abs(np.nanmean(run.velocity_rad_s[-10:])) < 0.05
        assert np.nanmin(run.position_rad - run.origin_rad) > (-0.03 if side == "positive" else -0.1)


@pytest.mark.slow
def test_a_rehearsal_leaves_a_hand_written_station_alone(bench):
    path = write(bench)
    path.write_text(text := path.read_text().partition("[sim]")[0])
    assert (tune(bench, "--yes").exit, path.read_text()) == (0, text)
