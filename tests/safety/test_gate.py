"""The gate stands alone: each boundary from both sides, and then whatever a hostile source can think of."""

import itertools
import math
import random
import struct

import pytest

from acquire.protocol.frames import MotionTemplate
from acquire.safety.abort import Abort
from acquire.safety.gate import Gate
from tests.support.limits import COMMAND, LIMITS, SAMPLE

NAN, INF = math.nan, math.inf
TEMPLATE = MotionTemplate(0x10100)


def through(gate, tick=0, age_s=0.0, measured=None, control=NAN, **changes):
    """Why the gate refuses, or None once it has made exactly this setpoint's frame."""
    setpoint = COMMAND._replace(**changes)
    at_rev = measured or (setpoint.position_rev if math.isfinite(setpoint.position_rev) else 1.0)
    gate.renew(tick / 100 - age_s, SAMPLE._replace(position_rev=at_rev, control_position_rev=control))
    try:
        assert gate.admit(setpoint, tick, tick / 100) == TEMPLATE.pack(setpoint)
    except Abort as abort:
        return abort.detail
    return None


@pytest.fixture
def gate():
    """It has admitted one setpoint, at rest at the origin."""
    gate = Gate(LIMITS, TEMPLATE)
    assert through(gate) is None
    return gate


@pytest.mark.parametrize(
    ("field", "good", "bad", "words"),
    [
        ("max_torque_nm", [1e-7, 1.0, 1.0000001], [0.0, -0.5, 1.001, NAN, INF], "torque"),
        ("feedforward_nm", [-1.0, 1.0], [-1.001, 1.001, NAN], "torque"),
        ("kp_scale", [0.0, 4.0, 4.000001], [-0.001, 4.001, NAN], "gains"),
        ("kd_scale", [0.001, 3.0, 3.000001], [0.0, -0.001, 3.001, NAN], "gains"),
        ("velocity_rev_s", [-2.0, 2.0], [-2.001, 2.001, NAN], "speed"),
        ("position_rev", [0.5, 2.0, NAN], [0.499, 2.001, INF, -INF], "outside the travel"),
    ],
)
def test_the_gate_sweeps_each_field(field, good, bad, words):
    def after_a_second_limp(value):
        gate = Gate(LIMITS, TEMPLATE)
        through(gate, kp_scale=0.0)
        return through(gate, 100, **{field: value})

    assert [after_a_second_limp(value) for value in good] == [None] * len(good)
    assert all(words in after_a_second_limp(value) for value in bad)


def test_a_stale_reply_buys_no_frame_and_a_fresh_one_buys_one(gate):
    assert "0.10 s old" in through(gate, 1, age_s=0.101)
    assert through(gate, 1, age_s=0.099) is None
    with pytest.raises(Abort, match="host_stall"):
        gate.admit(COMMAND, 2, 0.01)


def test_speed_and_feedforward_change_only_so_fast_from_the_very_first_frame(gate):
    assert "acceleration" in through(Gate(LIMITS, TEMPLATE), 50, velocity_rev_s=0.51)
    assert "feedforward" in through(gate, 1, feedforward_nm=-0.101)
    assert through(gate, 1, position_rev=1.0025, velocity_rev_s=0.5, feedforward_nm=0.1) is None
    assert "acceleration" in through(gate, 2, position_rev=1.005, velocity_rev_s=-0.01)
    assert through(gate, 3, position_rev=1.0025, velocity_rev_s=-0.5, feedforward_nm=-0.1) is None


def test_the_position_goes_only_where_the_velocity_leads(gate):
    assert "step in position" in through(gate, 1, position_rev=1.003)
    assert "step in position" in through(gate, 1, position_rev=0.997)
    assert through(gate, 1, position_rev=1.002) is None
    assert through(gate, 9, position_rev=1.08) is None  # It may have gone there and stopped, in the ticks skipped.


@pytest.mark.parametrize(("position_rev", "control"), [(1.9975, NAN), (NAN, 1.9975)])
def test_a_speed_from_which_the_shaft_could_not_stop_is_refused(position_rev, control):
    def first(velocity_rev_s):
        place = {"position_rev": position_rev, "control": control}
        return through(Gate(LIMITS, TEMPLATE), measured=1.9, velocity_rev_s=velocity_rev_s, **place)

    assert (first(0.49), first(-0.5)) == (None, None)
    assert "could not stop" in through(Gate(LIMITS, TEMPLATE), position_rev=0.502, velocity_rev_s=-0.5)
    assert "could not stop" in through(Gate(LIMITS, TEMPLATE), position_rev=NAN, measured=1.998, velocity_rev_s=0.5)


@pytest.mark.parametrize("letting_go", [{"kp_scale": 0.0}, {"position_rev": NAN}])
def test_a_free_shaft_is_taken_hold_of_only_where_it_is(gate, letting_go):
    assert through(gate, 1, **letting_go) is None
    assert "step in position" in through(gate, 2, position_rev=1.0, measured=1.5)
    assert "step in position" in through(gate, 2, position_rev=1.76, measured=1.5)
    assert through(gate, 2, position_rev=1.75, measured=1.5) is None


def hostile(rng, last, at_rev, ticks, way):
    """Wild values, and those that push a little at every limit: each is more than the last that got through."""
    if rng.random() < 0.2:
        field = rng.choice(COMMAND._fields[:6])
        return last._replace(**{field: rng.choice([NAN, INF, -INF, 0.0, -1.0, 1e30, -getattr(last, field), 5.0])})
    velocity = last.velocity_rev_s + rng.choice([-way, way, way]) * rng.uniform(0.0, 0.6) * ticks
    position = at_rev + (velocity + last.velocity_rev_s) / 200 * ticks + rng.uniform(-0.004, 0.004)
    feedforward = last.feedforward_nm + rng.uniform(-0.15, 0.15) * ticks
    return COMMAND._replace(position_rev=position, velocity_rev_s=velocity, feedforward_nm=feedforward)


def braking(last, at_rev):
    """One tick at the greatest deceleration. A shaft that is slow enough stops within the tick."""
    before = last.velocity_rev_s
    velocity = math.copysign(max(abs(before) - 0.5, 0.0), before)
    position = at_rev + math.copysign(before**2 - velocity**2, before) / 100
    return last._replace(position_rev=position, velocity_rev_s=velocity)


@pytest.mark.parametrize("seed", range(10))
def test_whatever_a_hostile_source_asks_the_wire_keeps_to_the_limits(seed):
    """Judged from the frames alone, against a shaft that follows at once. Refused, the source may always brake."""
    rng, gate, last, wire = random.Random(seed), Gate(LIMITS, TEMPLATE), COMMAND, [(-1, *COMMAND[:6])]
    at_rev, refusals = 1.0, []

    def send(setpoint, ticks):
        gate.renew(0.0, SAMPLE._replace(position_rev=at_rev, control_position_rev=at_rev))
        tick = wire[-1][0] + ticks
        wire.append((tick, *struct.unpack_from("<6f", gate.admit(setpoint, tick, 0.0), 6)))
        return setpoint, setpoint.position_rev if math.isfinite(setpoint.position_rev) else at_rev

    for attempt in range(4000):
        ticks = rng.choice([1, 1, 1, 2, 5])
        try:
            last, at_rev = send(hostile(rng, last, at_rev, ticks, way=(-1) ** (attempt // 400)), ticks)
        except Abort as abort:
            refusals.append(abort.detail)
            if abort.reason == "travel":
                last, at_rev = send(braking(last, at_rev), 1)
    assert 1000 < len(refusals) < 3000
    for words in ("torque:", "gains:", "speed:", "acceleration:", "feedforward:", "position:", "outside", "not stop"):
        assert any(words in refusal for refusal in refusals), words
    positions = [each[1] for each in wire if each[1] == each[1]]
    assert (min(positions), max(positions)) == pytest.approx((0.5, 2.0), abs=0.02)
    for before, (tick, position, velocity, feedforward, kp, kd, cap) in itertools.pairwise(wire):
        passed_s = (tick - before[0]) / 100
        assert (0 < cap <= 1, 0 <= kp <= 4, 0 < kd <= 3, abs(feedforward) <= cap, abs(velocity) <= 2) == (True,) * 5
        assert abs(velocity - before[2]) <= 50.01 * passed_s
        assert abs(feedforward - before[3]) <= 10.01 * passed_s
        if position == position:
            assert 0.4999 <= position + velocity * abs(velocity) / 100 <= 2.0001
        if position == position and before[1] == before[1] and kp and before[4]:
            assert abs(position - before[1]) <= 2.9 * passed_s


@pytest.mark.parametrize("drive", [{}, {"kp_scale": 0.001}, {"velocity_rev_s": 0.001}, {"feedforward_nm": 0.001}])
def test_only_damping_alone_may_follow_any_speed_and_feedforward(gate, drive):
    assert through(gate, 10, position_rev=NAN, velocity_rev_s=1.5, feedforward_nm=0.9) is None
    assert (through(gate, 11, **{"kp_scale": 0.0} | drive) is None) == (not drive)
