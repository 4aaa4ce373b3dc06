"""The winding's guard: on made-up readings of a motor whose heat is known, and then on the simulator."""

import json
import math
import pickle
import types

import numpy as np
import pytest

import acquire
from acquire.evidence.record import wall_span, write_record
from acquire.protocol.board import Board
from acquire.safety.winding import Winding
from tests.support.bench import station
from tests.support.limits import COMMAND, SAMPLE

OHM, KT_NM_A, STEP_S = 0.5, 0.08, 0.01
# Station 21's pendulum on a winding that a few seconds of shaking make hot.
QUICK = {"resistance_ohm": 2.0, "terms": {"winding_rth": {"k_w": 8.0, "time_s": 20.0}}}


class FakeBoard:
    setting = Board.setting
    has_motor_sensor, reports_power, motor_derates_from_c = False, True, math.nan
    settings = types.MappingProxyType({"motor.resistance_ohm": OHM})


def heated(current_a, j_k, seconds, true_ohm=OHM, from_c=25.0, earlier=None):
    """Shaken with no cooling, until the guard ends it. Gives the true temperatures, and the guard."""
    winding, true_c = Winding(station(14), FakeBoard()), [from_c]
    if earlier:
        winding.go_on_from(earlier, -200.0)
    winding.begin_run(SAMPLE, 0.0)
    for t_s in np.arange(STEP_S, seconds, STEP_S).tolist():
        now_a, speed_rad_s = current_a * (0.6 + 0.4 * math.sin(3 * t_s)) * math.sin(20 * t_s), 30 * math.cos(17 * t_s)
        copper_w = 1.5 * true_ohm * (235 + true_c[-1]) / 260 * now_a**2
        true_c.append(true_c[-1] + copper_w * STEP_S / j_k)
        sample = SAMPLE._replace(
            velocity_rev_s=speed_rad_s / math.tau,
            torque_nm=KT_NM_A * now_a,
            q_current_a=now_a,
            power_w=copper_w + KT_NM_A * now_a * speed_rad_s + 0.3 * abs(now_a),
        )
        if abort := winding.check(sample, COMMAND, t_s):
            return true_c[-1], winding, abort
    return true_c[-1], winding, None


@pytest.mark.parametrize("true_ohm", [0.85 * OHM, 1.15 * OHM])
@pytest.mark.parametrize("j_k", [3.0, 25.0])
def test_with_no_thermistor_a_run_ends_soon_after_the_limit_and_never_before(j_k, true_ohm):
    true_c, winding, abort = heated(12.0, j_k, 200.0, true_ohm)
    assert (winding.limit_c, abort.reason, "by its resistance" in abort.detail) == (80, "temperature", True)
    assert 80 < true_c < 100


def test_a_motor_that_the_last_command_left_warm_is_stopped_as_early():
    earlier = json.loads(json.dumps(heated(12.0, 6.0, 15.0)[1].as_json()))
    known_c, unknown_c = (
        heated(12.0, 6.0, 200.0, from_c=55.0, earlier=stored)[0]
        for stored in (earlier, earlier | {"filter": {"ohm": 1.0}})
    )
    assert 80 < known_c < 90 < unknown_c


def test_a_command_goes_on_from_the_last_run_of_its_own_board(bench):
    from acquire.session.warm_start import winding_as_left

    record = (outcome := true_peak_c(bench, "heat", "--speed-share", 0.8, "--heat-s", 3, "--cool-s", 1)[0]).record
    board = types.SimpleNamespace(
        **{name: getattr(FakeBoard, name) for name in ("has_motor_sensor", "reports_power", "motor_derates_from_c")}
    )
    board.setting, board.serial = record["board"]["settings"].get, record["board"]["serial"]
    checked, folder = types.SimpleNamespace(station=station(21), board=board), outcome.paths[0].parent
    clock = types.SimpleNamespace(now=lambda: 0.0, wall=lambda: wall_span(record)[1])
    assert winding_as_left(checked, folder, clock).temperature_c(0.0) == 25
    write_record(outcome.paths[0], record | {"adapter": record["adapter"] | {"simulation": None}})
    assert 30 < winding_as_left(checked, folder, clock).temperature_c(0.0) <= record["winding"]["peak_c"]
    board.serial = "another"
    assert winding_as_left(checked, folder, clock).temperature_c(0.0) == 25


def test_a_motor_that_stays_cool_is_known_to():
    true_c, winding, abort = heated(3.0, 500.0, 200.0)
    assert (abort, winding.peak_c) == (None, pytest.approx(true_c, abs=10))


def test_a_warm_winding_is_taken_to_cool_slowly_and_goes_down_a_pipe_without_its_samples():
    _, winding, _ = heated(12.0, 6.0, 10.1)
    sent = pickle.dumps(winding)
    now_c, later_c, next_day_c = map(pickle.loads(sent).temperature_c, (10.1, 40.0, 1e5))
    assert (now_c > later_c > 25 + (now_c - 25) / 2, next_day_c, len(sent) < 1500) == (True, 25, True)


def test_a_power_that_is_no_number_teaches_nothing():
    winding = Winding(station(14), FakeBoard())
    winding.begin_run(SAMPLE, 0.0)
    assert (winding.check(SAMPLE._replace(q_current_a=9.0), COMMAND, 1.0), winding.temperature_c(1.0)) == (None, 25)


def true_peak_c(bench, kind, *arguments, **sim):
    bench.station(21, limits={"cap_nm": 1.0}, sim=QUICK | sim)
    rises_k = []

    def note(adapter, frame):
        rises_k.append(adapter.boards[0].plant.joint.winding_k)

    outcome = bench.run(kind, "--rate-hz", 100, *arguments, can_id=21, on_frame=note)
    return outcome, 25 + max(rises_k)


@pytest.mark.parametrize("config", [{}, {"servo.enable_motor_temperature": 1}])
def test_hard_work_is_left_out_before_the_limit_and_the_next_run_waits(bench, config):
    arguments = "--speed-share", 0.8, "--freq-hz", 4, "--heat-s", 15, "--cool-s", 1, "--repeat", 2
    outcome, peak_c = true_peak_c(bench, "heat", *arguments, config=config)
    assert (outcome.exit, [run["verdict"] for run in outcome.result["runs"]]) == (0, ["usable"] * 2)
    assert all(record["events"]["segments_left_out"] for record in outcome.records)
    assert 60 < peak_c < 80
    assert max(record["winding"]["peak_c"] for record in outcome.records) == pytest.approx(peak_c, abs=8)
    first, second = map(acquire.load, outcome.paths)
    assert second.raw["wall"][0] - first.raw["wall"][-1] > 1.5
    assert np.nanmax(np.abs(np.diff(first.cmd_position_rad))) < 0.07


def test_any_other_run_is_aborted_by_the_windings_resistance(bench):
    outcome, peak_c = true_peak_c(bench, "sine", "--freq-hz", 0.1, "--amplitude-rad", 1, gravity_nm=0.7)
    assert (outcome.exit, outcome.reason, peak_c) == (4, "temperature", pytest.approx(80, abs=10))


def test_where_nothing_tells_the_temperature_hard_work_lasts_ten_seconds(bench):
    outcome, _ = true_peak_c(bench, "heat", "--cool-s", 1, firmware=0x0106, terms={})
    rows, segments = outcome.rows, outcome.record["segments"]
    worked = sum(np.sum(rows["segment"] == at) for at, segment in enumerate(segments) if segment["until"] == "warm")
    assert (outcome.exit, outcome.record["winding"]["peak_c"], 10 <= worked / 100 < 12) == (0, None, True)


def test_a_segment_that_cannot_be_left_out_smoothly_is_refused():
    from acquire.plan import Common, Motion
    from acquire.plan.tape import build_tape
    from acquire.safety.tape_checks import broken_limit

    common = Common(rate_hz=100, cap_nm=0.5)
    motion = Motion(common).hold("rest").move("out", 0.2, 1.0, until="warm").move("back", 0.0, 1.0).hold("rest")
    assert "may be left out" in broken_limit(build_tape(motion.segments, common), station(14), common)
