"""Links that are lossy, slow and shared, in virtual time."""

import pytest

from acquire.bench import stop
from acquire.bus.console import Console
from acquire.bus.exchange import Exchanger
from acquire.bus.fdcanusb import FdcanusbLink
from acquire.clock import VirtualClock
from acquire.errors import Refused
from acquire.sim.adapter import SimAdapter
from acquire.sim.board import SimBoard
from acquire.sim.virtual import VirtualPort
from tests.support.bench import SHIPPED, station
from tests.support.wire import assert_ends_with_confirmed_stop


def link_of(**values):
    return lambda adapter: vars(adapter).update(values)


def exchanger_for(adapter):
    clock = VirtualClock()
    return Exchanger(FdcanusbLink(VirtualPort(adapter, clock), clock), clock)


@pytest.mark.parametrize("seed", range(3))
def test_a_run_starts_and_completes_at_5_percent_loss_with_2_ms_and_stalls(bench, monkeypatch, seed):
    monkeypatch.setenv("ACQUIRE_SIM_SEED", str(seed))
    stalls = ",".join(f"stall@{0.3 * each:.1f}" for each in range(10))
    outcome = bench.tape("--rate-hz", 250, "--inject", stalls, prepare=link_of(loss_share=0.05, latency_s=0.002))
    assert (outcome.exit, outcome.record["timing"]["ticks_missed"] > 60) == (0, True), outcome.error


@pytest.mark.parametrize("seed", range(3))
def test_a_lossy_console_gives_the_same_configuration(seed):
    clean, lossy = (SimAdapter([SimBoard(station(14), 0)], seed=seed) for _ in range(2))
    lossy.loss_share = 0.1
    consoles = [Console(exchanger_for(adapter), 14) for adapter in (clean, lossy)]
    for adapter in (clean, lossy):
        for key in [key for key in adapter.boards[0].settings if "compensation" in key or "cogging_dq_comp" in key][
            50:
        ]:
            del adapter.boards[0].settings[key]
    keys = [*list(clean.boards[0].settings)[:60], "servo.no_such_key"]
    first, second = ((each.get(keys), each.hardware(), list(each.enumerate().items())) for each in consoles)
    assert repr(first) == repr(second)
    assert (len(first[0]), first[1], len(first[2]) > 100) == (60, ("c1", 8), True)


def test_a_console_that_loss_defeats_names_the_loss():
    adapter = SimAdapter([SimBoard(station(14), 0)])
    adapter.loss_share = 0.9
    with pytest.raises(Refused, match=r"\d+ of \d+ replies were lost"):
        Console(exchanger_for(adapter), 14).get(["motor.poles"] * 50)


def test_a_slow_link_runs_at_the_rate_that_is_advised_up_to_a_limit_that_is_named(bench):
    refused = bench.tape(prepare=link_of(latency_s=0.0046))
    assert (refused.codes, "--rate-hz 125" in refused.error) == (["slow_link"], True)
    assert bench.tape("--rate-hz", 125, prepare=link_of(latency_s=0.0046)).exit == 0
    assert "5 ms at most" in bench.tape("--rate-hz", 50, prepare=link_of(latency_s=0.0055)).error


def test_marginal_wiring_is_cured_by_the_flag_that_is_offered(bench):
    def marginal(adapter):
        adapter.schedule.note_motion(14, 0.0)

    refused = bench.tape("--inject", "marginal:1@0", prepare=marginal)
    assert (refused.exit, "--can-disable-brs" in refused.error) == (3, True)
    assert bench.tape("--inject", "marginal:1@0", "--can-disable-brs", prepare=marginal).exit == 0


def test_an_adapter_that_goes_bus_off_is_restarted_for_stop_and_refused_before_a_run(bench):
    outcome = bench.tape("--inject", "bus-off@1")
    assert (outcome.exit, outcome.reason, outcome.record["events"]["bus_off"] > 0) == (4, "link", True)
    assert_ends_with_confirmed_stop(outcome.wire)
    refused = bench.tape(prepare=link_of(_bus_off=True))
    assert (refused.codes, "acquire stop" in refused.error) == (["bus_off"], True)


def test_into_a_silence_stop_is_within_the_ten_frames_that_socketcan_queues(bench):
    rows = bench.tape("--inject", "silence@1").rows
    unanswered = rows["cmd_mode"][~rows["replied"]]
    assert list(unanswered).index(0) < 10


def old_crowded_adapter(adapter):
    adapter._generation, adapter.power_dist = "2025-07", True


def test_behind_an_old_adapter_and_beside_a_power_dist_every_motor_is_found_and_stopped(bench):
    found = bench.acquire("inventory", "--dry-run", "--fast", prepare=old_crowded_adapter).result["boards"]
    assert [board["can_id"] for board in found] == SHIPPED.can_ids()
    adapter = SimAdapter([SimBoard(station(can_id), 0) for can_id in SHIPPED.can_ids()])
    old_crowded_adapter(adapter)
    stopped = stop._stop_boards(exchanger_for(adapter), "bus", [], expected_ids=[])
    assert [(board.can_id, board.confirmed) for board in stopped] == [(each, True) for each in SHIPPED.can_ids()]
