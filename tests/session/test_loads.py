"""The first Ctrl-C drops no load that its station declares. All is judged by the simulated shaft itself."""

import os
import signal

import pytest

from tests.support.bench import once_moving
from tests.support.loads import FEEDFORWARD, HANGING, KP, PENDULUM, VELOCITY, Truth, arm, ctrl_c, gains, upright, write
from tests.support.wire import assert_ends_with_confirmed_stop, motion


@pytest.mark.parametrize(
    ("at_s", "keys", "sim"),
    [
        (1.0, PENDULUM, HANGING),
        (1.7, {"load": {"mass_kg": 0.3, "arm_m": 0.1}}, HANGING),
        (1.7, PENDULUM | {"gains": {"kp_nm_rad": 40.0, "kd_nm_s_rad": 1.0}}, HANGING),  # It would stay up.
        (1.7, PENDULUM, {"gravity_nm": 0.9, "inertia_kg_m2": 0.02}),  # It would fall too fast.
        (2.6, PENDULUM | {"rate_hz": 50}, HANGING),
    ],
)
def test_a_declared_load_sinks_under_damping_alone(bench, at_s, keys, sim):
    write(bench, sim=sim, **keys)
    seen = Truth(bench, "tape", "--speed", "fast", on_frame=ctrl_c(at_s))
    assert (seen.outcome.exit, "sink under damping" in seen.outcome.screen) == (130, True)
    frames = motion(seen.outcome.wire)
    after = [frame for frame in frames if frame.t_s - frames[0].t_s > at_s + 0.03]
    assert {frame.written[register] for frame in after for register in (KP, VELOCITY, FEEDFORWARD)} == {0.0}
    assert after[-1].t_s - frames[0].t_s <= at_s + 3.03
    assert (seen.limp_rad_s < 0.3, seen.top_rad_s < 2.0, abs(seen.ends_rad) < 0.12) == (True, True, True)
    assert_ends_with_confirmed_stop(seen.outcome.wire)


@pytest.mark.parametrize(
    ("keys", "signals"),
    [({"on_interrupt": "stop"}, [signal.SIGINT]), ({}, [signal.SIGINT] * 2), ({}, [signal.SIGTERM])],
)
def test_whatever_asks_for_stop_gets_it_at_once(bench, keys, signals):
    write(bench, **PENDULUM, **keys)
    send = once_moving(1.7, lambda _: [os.kill(os.getpid(), number) for number in signals])
    frames = motion(bench.tape(can_id=7, on_frame=send).wire)
    assert frames[-1].t_s - frames[0].t_s < 1.72


def test_the_guards_stay_on_while_it_sinks(bench):
    write(bench, **PENDULUM)
    outcome = bench.tape("--inject", "overspeed@1.9", can_id=7, on_frame=ctrl_c(1.7))
    assert (outcome.exit, outcome.reason) == (4, "overspeed")


@pytest.mark.parametrize("keys", [PENDULUM, {"on_interrupt": "lower"}])
@pytest.mark.parametrize(("flag", "neighbour"), [("--hold", {}), ("--hold", PENDULUM), ("--also", {})])
def test_no_neighbour_cancels_a_loads_way_down(bench, keys, flag, neighbour):
    write(bench, **keys)
    write(bench, 8, sim={}, **neighbour)
    seen = Truth(bench, "tape", "--speed", "fast", flag, 8, on_frame=ctrl_c(1.4))
    assert (seen.outcome.exit, seen.limp_rad_s < 0.3) == (130, True)
    own, its = ([frame for frame in seen.outcome.wire if frame.can_id == can_id] for can_id in (7, 8))
    if flag == "--hold":
        assert (motion(its)[-1].written[KP] > 0, motion(its)[-1].t_s) == (
            True,
            pytest.approx(motion(own)[-1].t_s, abs=0.01),
        )
    else:
        assert motion(its)[-1].t_s - motion(its)[0].t_s < 1.42
    assert_ends_with_confirmed_stop(its)
    assert bench.acquire("verify", "evidence").exit == 0


@pytest.mark.parametrize("at_s", [1.1, 1.4, 1.7, 2.4, 2.9])
@pytest.mark.parametrize(
    ("keys", "sim"),
    [
        (gains(10.0, 0.05), arm(0.9, 0.02)),  # It would need more damping than the gate allows.
        (gains(8.0, 0.06), arm(0.7, 0.02, inertia_kg_m2=0.0003)),
        ({}, upright(0.5, 0.05)),
        (gains(10.0, 0.5), upright(0.5, 0.02, inertia_kg_m2=0.03)),
    ],
)
def test_a_load_that_damping_cannot_bring_down_is_lowered(bench, keys, sim, at_s):
    write(bench, sim=sim, **PENDULUM, **keys)
    seen = Truth(bench, "tape", "--speed", "fast", on_frame=ctrl_c(at_s))
    assert (seen.outcome.exit, seen.limp_rad_s < 0.3, abs(seen.ends_rad) < 0.06) == (130, True, True)
    frames = motion(seen.outcome.wire)
    assert frames[-1].t_s - frames[0].t_s <= at_s + 3.03
    way = "was lowered" if frames[-1].written[KP] else "sank"
    assert seen.outcome.record["abort"]["detail"] == f"SIGINT; the load {way} first"


def test_a_held_axis_whose_station_asks_for_stop_gets_it_and_the_load_still_comes_down(bench):
    write(bench, **PENDULUM)
    write(bench, 8, sim={}, on_interrupt="stop")
    seen = Truth(bench, "tape", "--speed", "fast", "--hold", 8, on_frame=ctrl_c(1.4))
    assert (seen.outcome.exit, seen.limp_rad_s < 0.3) == (130, True)
    assert "drops whatever it carries" in " ".join(seen.outcome.screen.split())
    held = motion([frame for frame in seen.outcome.wire if frame.can_id == 8])
    assert held[-1].t_s - held[0].t_s < 1.42
    assert [record["abort"]["detail"] for record in seen.outcome.records] == ["SIGINT; the load sank first", "SIGINT"]
