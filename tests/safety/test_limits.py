"""From a station and its board to the limits and the guards of one run."""

import dataclasses
import math

import numpy as np
import pytest

from acquire.plan import Common, Motion, Segment
from acquire.plan.tape import build_tape
from acquire.protocol.board import Board
from acquire.protocol.frames import NO_SETPOINT
from acquire.safety.guard_list import Guards
from acquire.safety.limits import effective_gains, envelope_rad, max_motor_temperature_c
from acquire.safety.segment_guard import Arrival, SegmentGuard
from tests.support.bench import station
from tests.support.limits import COMMAND, LIMITS, SAMPLE

COMMON = Common(rate_hz=100, cap_nm=0.5)
ROWS = np.zeros(100)
REST = Segment("rest", ROWS)
CREEP = Segment("creep", ROWS, until="contact", required=True)


def tape(*segments):
    return build_tape([*segments, *Motion(COMMON).hold("rest").segments], COMMON)


def limited(can_id, **changes):
    return dataclasses.replace(station(can_id), limits=dataclasses.replace(station(can_id).limits, **changes))


def board(**servo):
    settings = {"servo.pid_position.kp": 20 * math.pi, "servo.pid_position.kd": 0.2 * math.pi}
    return Board(21, "serial", 0x10100, 1, settings | {f"servo.{key}": value for key, value in servo.items()})


def test_gains_are_the_stations_or_else_the_boards():
    assert dataclasses.astuple(effective_gains(station(21), board())) == pytest.approx((10, 0.2, 1, 2))
    without = dataclasses.replace(station(21), gains=None)
    assert dataclasses.astuple(effective_gains(without, board())) == pytest.approx((10, 0.1, 1, 1))


def test_the_motors_limit_is_the_stations_or_else_under_the_boards_derating():
    sensing = board(enable_motor_temperature=1, motor_fault_temperature=100)
    assert max_motor_temperature_c(station(21), board()) is None
    assert max_motor_temperature_c(station(21), board(enable_motor_temperature=1)) == 80
    assert max_motor_temperature_c(station(21), sensing) == 75
    for key, value in (("motor_temperature_margin", 30), ("motor_derate_temperature", 70)):
        wider = board(enable_motor_temperature=1, motor_fault_temperature=100, **{key: value})
        assert max_motor_temperature_c(station(21), wider) == 65
    assert max_motor_temperature_c(limited(21, max_motor_temperature_c=70), sensing) == 70


def test_a_hot_motor_ends_a_run_only_where_it_has_a_sensor():
    def details(limit_c):
        guards = Guards(dataclasses.replace(LIMITS, max_motor_temperature_c=limit_c), tape(), SAMPLE, 0.0).in_order
        hot = SAMPLE._replace(motor_temperature_c=90.0)
        aborts = [guard.check(hot, COMMAND, tick / 100) for tick in range(30) for guard in guards]
        return {abort.detail for abort in aborts if abort}

    assert details(None) == details(90) == set()
    assert details(80) == {"the motor is at 90.0 °C; limits.max_motor_temperature_c is 80"}


def test_the_envelope_opens_toward_the_stop_only_for_a_tape_that_seeks_it():
    low_rad, high_rad = envelope_rad(station(1), tape())
    assert (low_rad, 0.4 < high_rad < 0.6) == (-0.03, True)
    assert envelope_rad(limited(1, side="negative"), tape()) == (-high_rad, 0.03)
    assert envelope_rad(station(1), tape(REST, CREEP)) == pytest.approx((-0.33, high_rad))
    assert envelope_rad(limited(14, clearance_rad=0.51), tape()) == (-0.51, 0.51)


def test_the_envelope_of_a_freely_turning_shaft_follows_the_tape():
    spin = tape(REST, Segment("spin", math.nan, np.full(1000, 5.0)))
    low_rad, high_rad = envelope_rad(limited(14, continuous=True), spin)
    assert low_rad == envelope_rad(station(14), spin)[0]
    assert 50.5 < high_rad < 51.5  # 50 rad, by a clock that may be 1% off.


def first_abort(segments, position_rev, segment=1, **changes):
    """The row and the abort, as the shaft goes through a segment of 100 rows, commanded to stay at 1 rev."""
    guards = Guards(LIMITS, tape(REST, *segments), SAMPLE, 0.0).in_order
    (guard,) = (each for each in guards if isinstance(each, SegmentGuard))
    assert guard.check(SAMPLE, NO_SETPOINT, 0.0) is None
    for row in range(100):
        sent = COMMAND._replace(segment=segment, row=100 * segment + row, anchor_rev=1.0, **changes)
        if abort := guard.check(SAMPLE._replace(position_rev=position_rev(row)), sent, 0.0):
            return row, abort.reason, abort.detail
    return None


def test_a_creep_must_move_and_must_find_the_stop():
    row, reason, detail = first_abort([CREEP], lambda row: 1.3)
    assert (row in (10, 11), reason, "never crept" in detail) == (True, "no_contact", True)
    row, reason, detail = first_abort([CREEP], lambda row: 1.3 - row / 1000)
    assert (row, reason, "found no stop" in detail) == (99, "no_contact", True)


def test_a_stop_may_not_give_way():
    pressing = [CREEP, Segment("press", ROWS, anchor="measured")]
    assert first_abort(pressing, lambda row: 1.0 - 0.014, segment=2) is None
    assert "gave way" in first_abort(pressing, lambda row: 1.0 - 0.016, segment=2)[2]


def test_a_wait_for_stillness_may_run_out_only_if_it_is_not_required():
    assert first_abort([Segment("wait", ROWS, until="still")], lambda row: row) is None
    assert first_abort([Segment("wait", ROWS, until="still", required=True)], lambda row: row)[:2] == (99, "not_still")


@pytest.mark.parametrize(
    ("until", "stands_at_rev", "rows"),
    [("contact", 1.3, (30, 31)), ("contact", 1.2, (None,)), ("still", 1.2, (70, 71))],
)
def test_a_contact_is_a_short_stand_against_the_whole_cap_and_stillness_a_long_one(until, stands_at_rev, rows):
    arrival = Arrival(tape(Segment("wait", ROWS, until=until)).spans[0], LIMITS)
    samples = (SAMPLE._replace(position_rev=stands_at_rev + max(20 - row, 0) / 100) for row in range(100))
    arrived = (row for row, sample in enumerate(samples) if arrival.has_arrived(sample, COMMAND._replace(row=row)))
    assert next(arrived, None) in rows
