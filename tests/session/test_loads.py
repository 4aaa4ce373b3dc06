"""No command lets go of a load that it raised. All is judged by the simulated shaft itself."""

import os
import signal

import numpy as np
import pytest
import tomlkit

from acquire.sim.board import SimBoard
from tests.support.bench import once_moving
from tests.support.wire import assert_ends_with_confirmed_stop, motion

KP, VELOCITY, FEEDFORWARD = 0x023, 0x021, 0x022
LIMITS = {"cap_nm": 1.0, "max_speed_rad_s": 2.0, "amplitude_rad": 0.8}
GAINS = {"kp_nm_rad": 10.0, "kd_nm_s_rad": 0.2}
PENDULUM = {"load": {"pendulum": True}}
HANGING = {"gravity_nm": 0.3, "coulomb_nm": 0.02}


def write(bench, can_id=7, sim=HANGING, **keys):
    table = {"can_id": can_id, "name": f"j{can_id}", "rate_hz": 200, "frame": {"board_ratio": 1.0}}
    table |= {"limits": LIMITS, "gains": GAINS, "sim": {"inertia_kg_m2": 0.006, "kv_rpm_v": 40.0} | sim} | keys
    path = bench.station(14).with_name(f"can{can_id}.toml")
    path.write_text(tomlkit.dumps({key: value for key, value in table.items() if value is not None}))


class Truth:
    """The first board's shaft every 10 ms, to 2 s after the command has ended."""

    def __init__(self, bench, monkeypatch, *words, **hooks):
        seen, pass_time = [], SimBoard._pass_time

        def watched(board, span_s):
            pass_time(board, span_s)
            if board.station.can_id == 7:
                seen.append((board.plant.joint.angle_rad, board.plant.joint.speed_rad_s, board.servo.mode == 0))

        monkeypatch.setattr(SimBoard, "_pass_time", watched)
        self.outcome = bench.run(*words, can_id=7, **hooks)
        for board in self.outcome.adapter.boards:
            board.advance(board.now_s + 2)
        angle_rad, speed_rad_s, is_limp = np.array(seen).T
        self.furthest_rad, self.ends_rad = np.abs(angle_rad).max(), angle_rad[-1]
        self.top_rad_s, self.limp_rad_s = np.abs(speed_rad_s).max(), np.abs(speed_rad_s * is_limp).max()


@pytest.fixture
def truth(bench, monkeypatch):
    return lambda *words, **hooks: Truth(bench, monkeypatch, *words, **hooks)


def ctrl_c(after_s):
    return once_moving(after_s, lambda _: os.kill(os.getpid(), signal.SIGINT))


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
def test_a_declared_load_sinks_under_damping_alone(bench, truth, at_s, keys, sim):
    write(bench, sim=sim, **keys)
    seen = truth("tape", "--speed", "fast", on_frame=ctrl_c(at_s))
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
def test_no_neighbour_cancels_a_loads_way_down(bench, truth, keys, flag, neighbour):
    write(bench, **keys)
    write(bench, 8, sim={}, **neighbour)
    seen = truth("tape", "--speed", "fast", flag, 8, on_frame=ctrl_c(1.4))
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


@pytest.mark.parametrize(
    ("sim", "by_rad", "within_rad"),
    [
        (HANGING, 0.8, 0.2),
        ({"gravity_nm": 0.3, "coulomb_nm": 0.16}, -0.8, 0.85),  # Only the last of the way is too steep.
        ({"gravity_nm": 0.5, "coulomb_nm": 0.05, "gravity_bottom_rad": 3.1416}, 0.8, 0.2),
        ({"gravity_nm": 0.1, "coulomb_nm": 0.01, "viscous_nm_s_rad": 0.2}, 0.5, 0.55),
    ],
)
def test_move_takes_a_load_back_that_would_not_stay(bench, truth, sim, by_rad, within_rad):
    write(bench, sim=sim)
    seen = truth("move", "--by-rad", by_rad)
    assert (seen.outcome.exit, "taken back" in seen.outcome.error) == (1, True)
    assert (seen.furthest_rad < within_rad, seen.limp_rad_s < 0.1, abs(seen.ends_rad) < 0.03) == (True, True, True)


@pytest.mark.parametrize(
    "sim",
    [
        {"gravity_nm": 0.1, "coulomb_nm": 0.3},
        {"inertia_kg_m2": 0.02, "coulomb_nm": 0.004, "viscous_nm_s_rad": 0.0},
        {"coulomb_nm": 0.5},  # It lags by a sixth of the way.
    ],
)
def test_move_parks_a_shaft_that_will_stay(bench, truth, sim):
    write(bench, sim=sim)
    seen = truth("move", "--by-rad", 0.3)
    assert (seen.outcome.exit, seen.ends_rad) == (0, pytest.approx(0.3, abs=0.02)), seen.outcome.error
    assert [run["kind"] for key in ("probes", "runs") for run in seen.outcome.result[key]] == ["probe", "probe", "move"]


def test_a_move_that_does_not_arrive_fails(bench):
    write(bench, sim={}, gains=GAINS | {"kp_nm_rad": 2.0})
    outcome = bench.run("move", "--by-rad", 0.2, "--inject", "block@0", can_id=7)
    assert (outcome.exit, "blocked" in outcome.error, outcome.result["moved_rad"]) == (
        1,
        True,
        pytest.approx(0, abs=0.01),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gravity_nm", "coulomb_nm", "exit_code"), [(0.5, 0.05, 0), (0.5, 0.012, 0), (0.1, 0.01, 0), (3.0, 0.2, 3)]
)
def test_tune_never_topples_an_arm_that_stands_upright(bench, truth, gravity_nm, coulomb_nm, exit_code):
    write(bench, gains=None, sim={"gravity_nm": gravity_nm, "coulomb_nm": coulomb_nm, "gravity_bottom_rad": 3.1416})
    seen = truth("tune", "--yes")
    assert seen.outcome.exit == exit_code, seen.outcome.error
    assert (seen.furthest_rad < 0.9, seen.limp_rad_s < 0.1, abs(seen.ends_rad) < 0.05) == (True, True, True)
