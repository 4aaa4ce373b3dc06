"""Each boundary, from both sides."""

import dataclasses
import itertools
import math

import pytest

from acquire.protocol.frames import NO_SETPOINT, Sample
from acquire.safety import guards
from acquire.safety.limits import Resolution
from acquire.safety.tracking_guards import OscillationGuard, StallGuard
from tests.support.limits import COMMAND, LIMITS, SAMPLE

NAN, INF = math.nan, math.inf


def reasons(guard, *changes, command=COMMAND, every_s=0.01):
    aborts = [guard.check(SAMPLE._replace(**each), command, 7 + index * every_s) for index, each in enumerate(changes)]
    return [abort and abort.reason for abort in aborts]


def modes(*numbers):
    return [{"mode": number} for number in numbers]


def test_start_up_may_climb_once():
    assert not any(reasons(guards.ModeGuard(), *modes(0, 0, 2, 3, 3, 4, 10, 10)))
    assert reasons(guards.ModeGuard(), *modes(0, 3, 0)) == [None, None, "mode"]
    assert reasons(guards.ModeGuard(), *modes(0, 2, 3, 3), every_s=0.0625) == [None, None, "mode", "mode"]


@pytest.mark.parametrize("mode", [0, 2, 3, 4, 5, 9, 12, 13, 15, 77, -1])
def test_no_other_mode_may_follow_position_mode(mode):
    assert reasons(guards.ModeGuard(), *modes(10, mode)) == [None, "mode"]


@pytest.mark.parametrize(
    ("mode", "code", "reason"),
    [(1, 0, "fault"), (10, 32, "fault"), (10, 95, "fault"), (10, 96, None), (11, 102, "watchdog"), (12, 0, "mode")],
)
def test_faults_abort_and_limiters_do_not(mode, code, reason):
    assert reasons(guards.ModeGuard(), {"mode": mode, "fault": code}) == [reason]


@pytest.mark.parametrize("value", [NAN, INF, -INF])
@pytest.mark.parametrize("field", [name for name in Sample._fields[:10] if name not in ("mode", "fault")])
def test_each_measurement_must_be_finite(field, value):
    guard = guards.FiniteGuard()
    starting, entering, moving = (
        guard.check(SAMPLE._replace(mode=m, **{field: value}), COMMAND, 0) for m in (3, 10, 10)
    )
    assert (starting is None) == (entering is None) == field.startswith("control")
    assert (moving.reason, field in moving.detail) == ("bad_reply", True)


def test_the_clock_may_wrap_but_not_jump():
    assert (
        reasons(guards.RebootGuard(2**31 - 1, 7), {"board_ms": -(2**31) + 2}, {"board_ms": -(2**31) + 2}) == [None] * 2
    )
    assert reasons(guards.RebootGuard(5000, 7), {"board_ms": 5010}, {"board_ms": 5009}) == [None, "reboot"]
    assert reasons(guards.RebootGuard(5000, 7), {"board_ms": 6000}, {"board_ms": 7100}) == [None, "reboot"]
    assert reasons(guards.RebootGuard(5000, 7 - 1000), {"board_ms": 1_010_000}) == [None]


def test_a_restart_says_how_far_the_clock_jumped():
    assert "by -2.500 s" in guards.RebootGuard(7500, 7).check(SAMPLE, COMMAND, 7).detail


def speeds(*values):
    return reasons(guards.SpeedGuard(LIMITS), *({"velocity_rev_s": value} for value in values))


def test_overspeed_is_the_mean_of_ten_and_never_one_sample():
    assert not any(speeds(*[2.0] * 30))
    assert speeds(*[-2.01] * 10) == [None] * 9 + ["overspeed"]
    assert not any(speeds(*[1.9] * 10, 1e6, *[1.9] * 9, 1e6, 1.9))
    assert speeds(11, -11) == [None, "overspeed"]
    assert not any(speeds(10, 10, *[0] * 10))
    assert not any(speeds(*[2.0] * 20, 1e6))


def test_a_spike_counts_for_exactly_ten_samples():
    assert speeds(1e6, *[0] * 8, 2.1)[-1] == "overspeed"
    assert not any(speeds(2.1, *[0] * 9, 1e6))
    assert speeds(*[2.0] * 10, *[2.01] * 2)[-1] == "overspeed"
    assert not any(speeds(2.1, *[0] * 10, 1e6))


def test_overspeed_is_counted_and_told_at_the_output():
    guard = guards.SpeedGuard(dataclasses.replace(LIMITS, rad_per_rev=3.0))
    *_, abort = (guard.check(SAMPLE._replace(velocity_rev_s=v), COMMAND, 0) for v in (0, 1, 1, 2.0, -10, 11))
    assert guard.samples_over == 2
    assert abort.detail == "the shaft reached 7.50 rad/s; limits.max_speed_rad_s is 6"


def test_travel_and_heat_end_at_their_limits():
    positions = [{"position_rev": value} for value in (0.5, 2.0, 0.499, 2.001)]
    assert reasons(guards.TravelGuard(LIMITS), *positions) == [None, None, "travel", "travel"]
    abort = guards.TravelGuard(LIMITS).check(SAMPLE._replace(position_rev=4.0), COMMAND, 0)
    assert "+6.000 rad from the origin, outside -1.000 to +2.000" in abort.detail
    assert not any(heat(*[60] * 50))
    assert heat(*[60.1] * 50).index("temperature") in (20, 21)


def heat(*readings_c, every_s=0.01):
    return reasons(guards.HeatGuard(60), *({"temperature_c": each} for each in readings_c), every_s=every_s)


def test_wild_temperatures_neither_end_a_run_nor_hide_a_hot_board():
    assert not any(heat(*[30, 900, 30, 900, 30] * 100))
    assert not any(heat(30, 900, 900, 900, 30, every_s=0.09))
    assert any(heat(*[70, -200, 70, 70] * 15))


def strides(*steps_rev, position_rev=0.0):
    """The board reports no speed, and 10 ms pass from each sample to the next."""
    guard = guards.StrideGuard(dataclasses.replace(LIMITS, resolution=Resolution(position_rev, 0, 0, 0)))
    places = itertools.accumulate(steps_rev, initial=1.0)
    return reasons(guard, *({"position_rev": rev, "board_ms": 10 * count} for count, rev in enumerate(places)))


def test_speed_is_also_judged_by_position_with_room_for_the_encoders_step():
    assert not any(strides(*[0.0199] * 100, *[-0.0199] * 100))
    assert strides(*[-0.09] * 3).index("overspeed") == 1
    assert strides(*[0.0225] * 50).index("overspeed") in (24, 25)
    assert not any(strides(*[0.15, *[0] * 9] * 10, position_rev=0.3))
    assert any(strides(*[0.15] * 4, position_rev=0.3))


def swings(asked_nm, velocities=(0.0,), every_s=0.01, command=COMMAND, limits=LIMITS):
    """When an oscillation is seen, as the loop asks for these torques over and over."""
    guard = OscillationGuard(limits)
    for count, nm, velocity in zip(range(200), itertools.cycle(asked_nm), itertools.cycle(velocities)):
        sample = SAMPLE._replace(velocity_rev_s=velocity - nm, control_velocity_rev_s=velocity)
        if guard.check(sample, command._replace(velocity_rev_s=velocity), count * every_s):
            return count
    return None


def test_an_oscillation_is_strong_quick_and_not_commanded():
    assert swings([0.6, -0.6]) in (5, 6, 7)
    assert swings([0.25, -0.25]) is None
    assert swings([1.0, 0.2]) is not None  # About a load.
    assert swings([3, -3, *[0] * 18]) is None  # Now and then.
    assert swings([0.6, -0.6], every_s=0.3) is None
    assert swings([0.6, -0.6], velocities=(1.0, -1.0)) is None
    assert swings([0.6, -0.6], command=COMMAND._replace(kp_scale=0.0)) is None
    assert swings([0.6, -0.6], limits=dataclasses.replace(LIMITS, resolution=Resolution(0, 0.8, 0, 0))) is None


def stall_time_s(position, target, command=COMMAND, *, velocity_mode=False, contact=False):
    guard = StallGuard(LIMITS, {0} if contact else ())
    command = command._replace(segment=0)
    for t_s in (tick / 1000 for tick in range(2000)):
        sample = SAMPLE._replace(position_rev=position(t_s), control_position_rev=target(t_s))
        sent = command._replace(position_rev=NAN if velocity_mode else target(t_s)) if t_s else NO_SETPOINT
        if abort := guard.check(
            sample._replace(control_position_rev=target(t_s)) if not t_s else sample, sent, 7 + t_s
        ):
            assert abort.reason == "stall"
            return pytest.approx(t_s, abs=0.004)
    return None


@pytest.mark.parametrize("velocity_mode", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_blocked_shaft_is_caught_at_breakaway_well_below_the_cap(sign, velocity_mode):
    jitter = lambda t: 1.0 + 0.0019 * (round(t * 1000) % 2)  # noqa: E731
    assert stall_time_s(lambda t: 1.0, lambda t: 1 + sign * 0.25 * t, velocity_mode=velocity_mode) == 0.5
    assert stall_time_s(jitter, lambda t: 1 + sign * 0.25 * t, velocity_mode=velocity_mode) is not None


def test_a_pull_that_changes_side_counts_in_full_and_a_sudden_one_is_given_a_moment():
    assert stall_time_s(lambda t: 1.0, lambda t: 1.1 - 0.25 * t + 1e-9) == 0.5
    assert stall_time_s(lambda t: 1.0, lambda t: 1.01 if t < 0.01 else 1.2) == 0.05


def test_a_shaft_that_turns_back_may_first_cross_its_friction_both_ways():
    """It slides up under 0.4 N·m until 0.5 s. The pull then falls by 2 N·m a second, and the cap is out of the way."""
    at_rev = lambda t: 0.5 * min(t, 0.5)  # noqa: E731
    target_rev = lambda t: 0.35 - 0.5 * abs(t - 0.5)  # noqa: E731
    assert stall_time_s(at_rev, target_rev, COMMAND._replace(max_torque_nm=9)) == 0.5 + (0.4 + 0.4 + 0.5) / 2


def test_a_shaft_that_stands_at_the_cap_is_caught():
    assert stall_time_s(lambda t: 1.0, lambda t: 1.0625, COMMAND._replace(max_torque_nm=0.25)) == 0.15


@pytest.mark.parametrize("sign", [1, -1])
def test_a_shaft_that_falls_ever_further_behind_is_caught_while_it_moves(sign):
    soft = COMMAND._replace(kp_scale=0.01)
    assert stall_time_s(lambda t: sign * 0.5 * t, lambda t: sign * t, soft) == 0.75


@pytest.mark.parametrize(
    ("targets_rev", "changes", "words"),
    [
        ((1.2, 1.2), {"max_torque_nm": 0.5}, "is blocked, 0.600 rad"),
        ((1.01, 1.2), {}, "is blocked, 0.600 rad"),
        ((1.01, 1.4), {"kp_scale": 0.01}, "stays 1.200 rad"),
    ],
)
def test_a_stall_is_caught_when_a_late_tick_skips_past_its_threshold(targets_rev, changes, words):
    guard = StallGuard(dataclasses.replace(LIMITS, rad_per_rev=3.0))
    first, late = (COMMAND._replace(position_rev=target_rev, **changes) for target_rev in targets_rev)
    assert guard.check(SAMPLE, first, 0.15) is None
    assert words in guard.check(SAMPLE, late, 0.46).detail


@pytest.mark.parametrize(("moved_rad", "reason"), [(0.0039, "stall"), (-0.0039, "stall"), (0.0041, None)])
def test_a_shaft_that_only_trembles_is_still_blocked(moved_rad, reason):
    positions = [{"position_rev": 1.0 + rad / LIMITS.rad_per_rev} for rad in (0, moved_rad)]
    at_the_cap = COMMAND._replace(position_rev=1.2, max_torque_nm=0.5)
    assert reasons(StallGuard(LIMITS), *positions, command=at_the_cap, every_s=0.2) == [None, reason]


@pytest.mark.parametrize(("kp_scale", "too_soft"), [(0.1, True), (1.0, False)])
def test_soft_gains_are_blamed_only_for_a_small_pull(kp_scale, too_soft):
    guard, command = StallGuard(LIMITS), COMMAND._replace(position_rev=1.4, kp_scale=kp_scale)
    assert guard.check(SAMPLE, command._replace(position_rev=1.01), 7.0) is None
    detail = guard.check(SAMPLE, command, 7.3).detail
    assert ("following_error_rad is 0.5" in detail, "too soft" in detail) == (True, too_soft)


def test_swings_that_answer_a_jumping_setpoint_are_no_oscillation():
    def aborts(jump_rev):
        guard = OscillationGuard(LIMITS)
        for count in range(200):
            sample = SAMPLE._replace(velocity_rev_s=0.6 * (-1) ** count)
            yield guard.check(sample, COMMAND._replace(position_rev=1.0 + jump_rev), count / 100)

    assert (any(aborts(0.01)), any(aborts(0.5))) == (True, False)


def test_what_is_no_stall():
    assert stall_time_s(lambda t: 1.0, lambda t: 1.2) is None  # A load held up.
    assert stall_time_s(lambda t: t, lambda t: t + 0.24) is None  # Lag.
    assert (
        stall_time_s(lambda t: 1 + 0.03 * t, lambda t: 1 + 0.03 * t + 0.1, COMMAND._replace(max_torque_nm=0.1)) is None
    )
    assert (
        stall_time_s(lambda t: math.copysign(0.5, math.sin(20 * t)), lambda t: 0, COMMAND._replace(kp_scale=0.1))
        is None
    )
    assert stall_time_s(lambda t: 1.0, lambda t: 1 + t, COMMAND._replace(kp_scale=0.0)) is None  # Released.
    assert stall_time_s(lambda t: 1.0, lambda t: 1 + t, contact=True) is None


def test_a_buzz_that_noise_could_explain_for_a_moment_is_caught_when_it_lasts():
    noisy = dataclasses.replace(LIMITS, resolution=Resolution(0, 4.0, 0, 0))
    assert swings([2.0, -2.0], limits=noisy) in range(15, 40)
    assert swings([2.0, -2.0, *[0] * 6], limits=noisy) is None
    assert swings([0.9, -0.9], limits=noisy) is None


@pytest.mark.parametrize(("kd_scale", "is_caught"), [(0.002, True), (0.008, False)])
def test_noise_is_no_excuse_where_kd_is_too_small_to_damp(kd_scale, is_caught):
    guard = OscillationGuard(dataclasses.replace(LIMITS, resolution=Resolution(0.5, 0, 0, 0)))
    samples = (SAMPLE._replace(position_rev=1.0 + 0.15 * (-1) ** count) for count in range(200))
    aborts = [guard.check(sample, COMMAND._replace(kd_scale=kd_scale), at / 100) for at, sample in enumerate(samples)]
    assert any(aborts) == is_caught


@pytest.mark.parametrize(("size_rev", "hz", "is_blocked"), [(0.015, 5, False), (0.015, 1, True), (0.1, 5, True)])
def test_a_shaft_may_stand_under_a_small_quick_shake_and_under_no_other(size_rev, hz, is_blocked):
    guard, aborts = StallGuard(dataclasses.replace(LIMITS, board_kp_nm_rev=400.0)), []
    for t_s in (tick / 1000 for tick in range(2000)):
        size = size_rev * min(1.0, max(0.01, 2 * t_s - 0.8))
        wanted_rev, wanted_rev_s = (
            1 + size * math.sin(phase := math.tau * hz * t_s),
            size * math.tau * hz * math.cos(phase),
        )
        sent = COMMAND._replace(position_rev=wanted_rev, velocity_rev_s=wanted_rev_s)
        aborts.append(guard.check(SAMPLE._replace(control_position_rev=wanted_rev), sent, t_s))
    assert any(aborts) == is_blocked


def test_a_heavy_shaft_that_was_braked_may_take_its_friction_to_go_on():
    """It slides under 0.4 N·m, is braked with 0.3 for a moment, and stands at 1.1 s. Then the pull grows again."""
    at_rev = lambda t: 0.2 * min(t, 1.1)  # noqa: E731
    pull_nm = lambda t: 0.4 if t < 1.05 else -0.3 + 2 * max(0.0, t - 1.1)  # noqa: E731
    stalled_s = stall_time_s(at_rev, lambda t: at_rev(t) + pull_nm(t) / 4, COMMAND._replace(max_torque_nm=9))
    assert 0.4 + 0.3 < pull_nm(stalled_s.expected) < 0.4 + 0.5


def test_an_open_thermistor_counts_only_for_the_motor():
    open_c = [{"temperature_c": -46, "motor_temperature_c": -46}] * 50
    assert not any(reasons(guards.HeatGuard(60), *open_c))
    assert "temperature" in reasons(guards.HeatGuard(60, of_motor=True), *open_c)
