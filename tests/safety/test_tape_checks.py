"""Whatever a plugin returns, these are refused before the bus is opened."""

import dataclasses
import math

import numpy as np
import pytest

from acquire.plan import Common, Motion, Segment
from acquire.plan.tape import build_tape
from acquire.safety.tape_checks import broken_limit, broken_option
from tests.support.bench import station

COMMON = Common(rate_hz=400, cap_nm=0.6)
ZEROS = np.zeros(40)
CREEP = np.arange(400) / 400 * -0.1
RAMP = np.linspace(0.0, 0.3, 40)
BUMP = np.sin(np.linspace(0.0, math.pi, 400))


def problem(*middle, can_id=1):
    motion = Motion(COMMON).hold("rest")
    for piece in middle:
        piece(motion) if callable(piece) else motion.add(piece)
    return broken_limit(build_tape(motion.hold("rest").segments, COMMON), station(can_id), COMMON)


def there_and_back(to_rad, duration_s):
    return lambda motion: motion.move("out", to_rad, duration_s).move("back", 0.0, duration_s)


def creep(position=CREEP, velocity=-0.1, **changes):
    return Segment("creep", position, velocity, **{"cap_nm": 0.15, "until": "contact", "required": True} | changes)


def test_what_keeps_to_the_limits_passes():
    assert problem(there_and_back(0.4, 1.0)) is None
    assert problem(creep()) is None


@pytest.mark.parametrize(
    ("pieces", "words"),
    [
        ([there_and_back(0.401, 1.0)], "0.401 rad from the origin"),
        ([there_and_back(-0.01, 1.0)], "toward the stop"),
        ([there_and_back(0.4, 0.17)], "the limit is 3.6 rad/s"),
        ([there_and_back(0.4, 0.2)], "would run on"),
        ([Segment("jump", np.full(4, math.nan), 0.35)], "accelerates"),
        ([Segment("step", ZEROS + 0.01)], "position steps"),
        ([Segment("lie", ZEROS, 0.2 * np.sin(np.arange(40) / 40 * math.pi))], "disagrees with the velocity"),
        ([Segment("x", ZEROS, math.nan)], "velocity_rad_s is not a finite"),
        ([Segment("x", ZEROS + math.inf)], "all finite"),
        ([Segment("x", ZEROS, cap_nm=math.inf)], "cap_nm is not a finite"),
        ([Segment("x", ZEROS, cap_nm=0.0)], "cap must be at least"),
        ([Segment("x", ZEROS, cap_nm=-0.1)], "cap must be at least"),
        ([Segment("x", ZEROS, cap_nm=0.61)], "the limit is 0.6"),
        ([Segment("x", ZEROS, feedforward_nm=0.7)], "feedforward"),
        ([Segment("x", ZEROS, kd_scale=0.0)], "kd_scale must be above 0"),
        ([Segment("x", ZEROS, kp_scale=-1.0)], "must not be negative"),
        ([Segment("x", ZEROS, kp_scale=4.1)], "multiplies"),
        ([Segment("x", np.full(4000, math.nan), 0.1)], "from the origin"),
        ([lambda motion: motion.move("out", 0.1, 1.0)], "must end at rest at the origin"),
        ([Segment("x", ZEROS, feedforward_nm=0.5)], "feedforward changes at 200 N·m/s"),
        ([Segment("x", np.zeros(400), feedforward_nm=-0.1 * BUMP)], "push the shaft past the origin"),
        ([Segment("x", ZEROS, 0.001, until="still")], "its velocity must be 0"),
        ([Segment("x", np.full(40, math.nan), RAMP), Segment("y", ZEROS, RAMP[::-1], anchor="measured")], "anchor"),
        ([creep(cap_nm=0.2)], "higher cap"),
        ([creep(required=False)], "must be required"),
        ([creep(CREEP * 2, -0.2)], "creeps faster"),
        ([creep(np.arange(1300) / 400 * -0.1)], "further toward the stop"),
        ([creep(CREEP * math.nan)], "wind up"),
        ([creep(), Segment("press", ZEROS, anchor="measured", cap_nm=0.6)], "higher cap"),
        ([creep(), Segment("press", ZEROS - 0.01, anchor="measured", cap_nm=0.1)], "further toward the stop"),
    ],
)
def test_what_breaks_one_is_named(pieces, words):
    assert words in problem(*pieces)


def test_only_a_declared_stop_permits_contact():
    assert "declares no [stop]" in problem(creep(), can_id=14)


@pytest.mark.parametrize(("name", "limit"), [("cap_nm", 0.6), ("amplitude_rad", 0.4)])
def test_an_option_may_narrow_a_limit_and_never_widen_it(name, limit):
    at, over = (broken_option(station(1), dataclasses.replace(COMMON, **{name: each})) for each in (limit, 0.61))
    assert (at, over) == (None, f"--{name.replace('_', '-')} 0.61 is more than station 1 allows, {limit}.")


def test_a_tape_that_parks_may_end_away_from_the_origin_and_is_spared_nothing_else():
    def parking(motion, parks=True):
        return broken_limit(build_tape(motion.segments, COMMON), station(14), COMMON, parks=parks)

    def out(to_rad):
        return Motion(COMMON).hold("rest").move("out", to_rad, 1.0)

    assert parking(out(0.3).hold("park")) is None
    assert "must end at rest" in parking(out(0.3).hold("park"), parks=False)
    assert "0.51 rad from the origin" in parking(out(0.51).hold("park"))
    assert "must end at rest" in parking(out(0.3).add(Segment("on", 0.3 + ZEROS, RAMP)))
    assert "must end at rest" in parking(out(0.3).add(Segment("where it is", ZEROS, anchor="measured")))
    assert "must start at rest" in parking(Motion(COMMON).add(Segment("there", 0.3 + ZEROS)))


def test_only_a_shaft_that_turns_freely_may_go_on_in_velocity_mode():
    free = station(14)
    free = dataclasses.replace(free, limits=dataclasses.replace(free.limits, continuous=True))
    spin = [*Motion(COMMON).hold("rest").segments, Segment("spin", math.nan, 2.0 * np.append(BUMP, -BUMP))]
    tape = build_tape([*spin, *Motion(COMMON).hold("rest").segments], COMMON)
    assert "1.27 rad from the origin" in broken_limit(tape, station(14), COMMON)
    assert broken_limit(tape, free, COMMON) is None
