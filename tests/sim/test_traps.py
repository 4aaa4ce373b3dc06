"""The simulator must be as unkind as the real thing. Frames are built by the library."""

import math

import moteus
import numpy as np
import pytest
from moteus import Register

from acquire.protocol import frames
from acquire.sim.adapter import SimAdapter, crc8
from acquire.sim.board import SimBoard
from acquire.sim.faults import Schedule, parse_injection
from tests.support.bench import station

LIBRARY = moteus.Controller()


def board(can_id, **settings):
    made = SimBoard(station(can_id), 0)
    made.settings |= settings
    made.servo.configure(made.settings)
    made.advance(0.0)
    return made


def say(to, payload, then_s=0.0):
    reply = to.handle(0x8000 | to.station.can_id, payload, to.now_s)[1]
    to.advance(to.now_s + then_s)
    return moteus.parse_registers(reply)


def command(to, then_s, **fields):
    return say(to, LIBRARY.make_position(**{"watchdog_timeout": math.nan, "query": True} | fields).data, then_s)


def test_a_reply_predates_its_command_and_stop_drops_the_arm():
    arm = board(21)
    assert command(arm, 1.0, position=0.1, kp_scale=10, kd_scale=10).response[Register.MODE] == 0
    assert arm.plant.joint.angle_rad == pytest.approx(0.6, abs=0.02)
    assert say(arm, frames.STOP, 0.25).response[Register.MODE] == 10
    assert arm.plant.joint.angle_rad < 0.1


def test_a_negative_cap_drives_the_motor():
    plate = board(14)
    command(plate, 0.1, position=math.nan, maximum_torque=-0.2)
    assert abs(plate.plant.joint.speed_rad_s) > 5


@pytest.mark.parametrize(("can_id", "runs_away"), [(12, False), (13, True)])
def test_switching_limits_off_runs_old_firmware_away(can_id, runs_away):
    motor = board(can_id)
    command(motor, 0.5, position=0.0, velocity_limit=-1, accel_limit=-1)
    assert (abs(motor.plant.joint.angle_rad) > 0.3) == runs_away


def test_a_register_that_the_firmware_lacks_is_an_error_and_the_rest_still_runs():
    old = board(13)
    assert command(old, 0.1, ignore_position_bounds=1).errors == [(0x02D, 1)]
    assert old.servo.mode == 10


def test_queries_do_not_feed_the_watchdog_and_the_counter_wraps_after_5_minutes():
    plate = board(14)
    command(plate, 0.0, watchdog_timeout=0.25)
    modes = [say(plate, frames.QUERY, 0.1).response[Register.MODE] for _ in range(4)]
    assert modes[1:] == [10, 10, 11]
    assert say(plate, frames.STOP).response[Register.MILLISECOND_COUNTER] > 0
    plate.schedule = Schedule()
    plate.advance(300.0)
    assert say(plate, frames.QUERY).response[Register.MILLISECOND_COUNTER] < 0


def test_a_motor_that_pulls_hard_heats_up_and_is_derated():
    stalled = board(15)
    stalled.plant.forced_rad_s = 0.0
    stalled.schedule.note_motion = lambda *_: None
    stalled.servo.temperature_c = 69.0
    command(stalled, 2.0, position=1.0, kp_scale=10, maximum_torque=4.0)
    state = say(stalled, frames.QUERY).response
    assert state[Register.TEMPERATURE] > 67.0
    assert stalled.servo.temperature_c > 25 + 44 * math.exp(-2 / 60) + 0.5


def test_the_output_lags_the_encoder_by_the_backlash():
    plate = board(14)
    play = []
    for velocity in (0.05, -0.05):
        command(plate, 0.5, position=math.nan, velocity=velocity, kp_scale=6, kd_scale=5)
        play.append(plate.plant.joint.angle_rad - plate.plant.joint.output_rad)
    assert play[0] - play[1] == pytest.approx(station(14).sim.backlash_rad, rel=0.05)


@pytest.mark.slow
def test_repeats_differ_by_1_to_3_mrad(bench):
    runs = [dict(np.load(path.with_suffix(".npz"))) for path in bench.tape("--repeat", 4).paths]
    played = [run["position_rev"][run["tape_row"] >= 0] * math.tau for run in runs]
    differences = [np.std(one - other) for index, one in enumerate(played) for other in played[:index]]
    assert 0.001 < np.median(differences) < 0.003


def test_a_bare_newline_runs_a_half_line_and_a_spoiled_one_draws_err():
    for ending, answer, mode in ((b"\n", b"OK", 10), (b"!\n", b"ERR data invalid length", 0)):
        adapter = SimAdapter([board(14)])
        adapter.write(b"can send 000E 01000A", 0.0)
        adapter.write(ending, 0.0)
        adapter.advance(0.05)
        assert (adapter.read(1.0), adapter.boards[0].servo.mode) == (answer + b"\r\n", mode)


def test_checksums_are_refused_unless_asked_for():
    line = b"can send 0001 010000 BF *FE\n"
    real, kind = SimAdapter([]), SimAdapter([], accepts_checksums=True)
    real.write(line, 0.0)
    kind.write(line, 0.0)
    assert (real.read(0.0), kind.read(0.0), crc8(b"OK ")) == (b"ERR unknown flag\r\n", b"OK *BD\r\n", 0xBD)


@pytest.mark.parametrize(("generation", "mode"), [("2026", 10), ("2025-07", 0)])
def test_frames_sent_into_a_silence_fill_the_queue_and_stop_is_dropped_with_ok(generation, mode):
    adapter = SimAdapter([board(14)], Schedule([parse_injection("silence@0+0.04")]), generation)
    adapter.schedule.note_motion(adapter.boards[0].station.can_id, 0.0)
    adapter.write(b"can send 000E 01000A BF\n" * 35 + b"can send 000E 010000 BF\n", 0.01)
    assert adapter.read(0.01) == b"OK\r\n" * 36
    adapter.advance(0.045)
    adapter.advance(0.08)
    assert adapter.boards[0].servo.mode == mode
