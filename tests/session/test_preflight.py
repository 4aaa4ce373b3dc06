import math

import pytest

from acquire.evidence import naming
from acquire.sim.board import SimBoard
from acquire.sim.servo import ServoCommand
from tests.support.bench import nudge, station
from tests.support.wire import motion

REAL = "ACUAQTVTUAogNzkx"


def assert_refused_and_untouched(outcome, *codes):
    assert (outcome.exit, sorted(set(outcome.codes))) == (3, sorted(codes)), outcome.error
    assert not any(frame.written for frame in outcome.wire)
    for board in outcome.adapter.boards:
        assert all(line.startswith(("conf get", "tel stop", "tel get")) for line in board.console.history)
    assert all(finding["remedy"] or finding["conf"] for finding in outcome.result["findings"])


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"motor.poles": 0}, "uncalibrated"),
        ({"servo.pid_position.sign": 1}, "unsafe_setting"),
        ({"servo.fixed_voltage_mode": 1}, "unsafe_setting"),
        ({"servo.pid_position.kp": 0}, "unsafe_setting"),
        ({"servo.timeout_mode": 10}, "timeout_mode"),
        ({"servo.bemf_feedforward": 1}, "default_limits"),
        ({"motor_position.rotor_to_output_ratio": 0.125}, "ratio"),
        ({"servopos.position_max": 0.07}, "position_bounds"),
        ({"servopos.position_min": 0.01}, "position_bounds"),
        ({"servo.max_velocity": 0.1}, "max_velocity"),
        ({"servo.max_voltage": 20}, "voltage"),
    ],
)
def test_a_setting_that_would_bite_is_refused(bench, config, code):
    bench.station(14, sim={"config": config})
    assert_refused_and_untouched(bench.tape(), code)
    assert not (bench.folder / "evidence").exists()


def test_every_failure_is_listed_at_once(bench, monkeypatch):
    bench.station(14, sim={"supply_v": 8.0, "config": {"servo.timeout_mode": 10}})
    monkeypatch.setattr(naming, "free_bytes", lambda folder: 5_100_000)

    def prepare(adapter):
        adapter.boards[0].servo.temperature_c = 57
        adapter.boards[0].plant.forced_rad_s = 0.2
        adapter.latency_s = 0.003

    outcome = bench.tape(prepare=prepare)
    assert_refused_and_untouched(outcome, "voltage", "timeout_mode", "temperature", "moving", "slow_link", "disk")
    assert "--rate-hz 200" in outcome.error


@pytest.mark.parametrize(("latch", "words"), [(lambda servo: servo.latch(34), "overvoltage"), (None, "mode 11")])
def test_a_latched_board_is_named_and_left_latched(bench, latch, words):
    latch = latch or (lambda servo: servo.expire_watchdog())
    outcome = bench.tape(prepare=lambda adapter: latch(adapter.boards[0].servo))
    assert_refused_and_untouched(outcome, "latched")
    assert words in outcome.error
    assert "acquire stop" in outcome.error
    assert outcome.adapter.boards[0].servo.mode in (1, 11)


def test_two_boards_on_one_id_and_none(bench):
    twins = bench.tape(prepare=lambda adapter: adapter.boards.append(SimBoard(station(14), 0, serial=REAL)))
    assert_refused_and_untouched(twins, "duplicate_id")
    assert_refused_and_untouched(bench.tape(prepare=lambda adapter: adapter.boards.clear()), "silent_board")


def test_default_limits_are_switched_off_only_where_the_firmware_can(bench):
    limits = {"servo.default_velocity_limit": 0.02, "servo.default_accel_limit": 0.1}
    bench.station(14, sim={"config": limits})
    outcome = bench.tape()
    assert outcome.result["runs"][0]["verdict"] == "usable"
    assert {frame.written[0x029] for frame in motion(outcome.wire)} == {-1}

    bench.station(14, sim={"config": limits, "firmware": 0x0109})
    assert_refused_and_untouched(bench.tape(), "default_limits")
    bench.station(14, sim={"firmware": 0x0109})
    old = bench.tape()
    assert old.exit == 0
    assert not any({0x028, 0x029} & set(frame.written) for frame in motion(old.wire))


def test_firmware_without_the_guards_registers_is_refused(bench):
    bench.station(14, sim={"firmware": 0x0104})
    assert_refused_and_untouched(bench.tape(), "old_firmware")


@pytest.mark.parametrize(
    ("binding", "codes"),
    [
        ({}, ["unbound"]),
        ({"serial": "AAAAAAAAAAAAAAAA", "output_sign": 1}, ["serial"]),
        ({"serial": REAL, "output_sign": -1, "output_offset_rev": 0.25}, ["sign", "offset"]),
        ({"serial": REAL, "output_sign": 1}, []),
    ],
)
def test_a_real_board_moves_only_while_it_matches_its_binding(bench, binding, codes):
    bench.station(14, **binding)
    outcome = bench.tape(prepare=lambda adapter: adapter.boards.__setitem__(0, SimBoard(station(14), 0, serial=REAL)))
    if codes:
        assert_refused_and_untouched(outcome, *codes)
    else:
        assert (outcome.exit, outcome.record["simulated"]) == (0, False)


def test_the_example_rack_serves_no_real_board(bench, monkeypatch):
    monkeypatch.delenv("ACQUIRE_STATIONS")
    assert bench.tape().exit == 0
    outcome = bench.tape(prepare=lambda adapter: adapter.boards.__setitem__(0, SimBoard(station(14), 0, serial=REAL)))
    assert_refused_and_untouched(outcome, "example_rack")


def test_an_absolute_window_holds_the_plan_with_its_run_on(bench):
    bench.station(4, limits={"continuous": False, "window_rad": [-1, 0.52]})
    assert_refused_and_untouched(bench.tape(can_id=4), "window")
    assert bench.tape("--amplitude-rad", 0.4, can_id=4).exit == 0
    bench.station(14, limits={"window_rad": [-1, 1]})
    assert_refused_and_untouched(bench.tape(), "not_homed")


def test_what_another_client_left_half_said_is_never_run(bench):
    def prepare(adapter):
        adapter.write(b"can send 800E 01000A", 0.0)
        adapter.boards[0].console.write(b"conf enumerate servo\nconf set servo.max_current_A 1")

    outcome = bench.tape(prepare=prepare)
    assert outcome.exit == 0
    assert all(frame.written[0x025] == 1.0 for frame in motion(outcome.wire))
    assert not any(line.startswith("conf set") for line in outcome.adapter.boards[0].console.history)


def test_a_lossy_link_still_reads_the_configuration_right(bench):
    outcome = bench.tape(prepare=lambda adapter: setattr(adapter, "loss_share", 0.02))
    assert outcome.record["board"]["settings"] == bench.tape().record["board"]["settings"]


@pytest.mark.parametrize(
    ("meddle", "code"),
    [
        (lambda board: nudge(board, 0.05), "moved"),
        (lambda board: board.reboot(), "rebooted"),
        (lambda board: board.servo.obey(ServoCommand(12, watchdog_s=math.nan)), "latched"),
    ],
)
def test_the_board_is_checked_again_after_the_countdown(bench, meddle, code):
    times = [0.0]

    def on_frame(adapter, frame):
        if frame.t_s - times[-1] > 4:
            meddle(adapter.boards[0])
            adapter.boards[0].advance(frame.t_s + 0.05)
        times.append(frame.t_s)

    outcome = bench.tape("--countdown", 5, on_frame=on_frame)
    assert_refused_and_untouched(outcome, code)
    assert outcome.record["status"] == "skipped"
