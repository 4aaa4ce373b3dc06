"""Random plans, firmware and failures, on one to four axes. ACQUIRE_CASES sets how many."""

import collections
import hashlib
import math
import os
import re
import shutil

import numpy as np
import pytest
from hypothesis import event, example, given, settings
from hypothesis import strategies as st

from acquire.sim.faults import FAILURES, OF_A_BOARD
from tests.support.bench import Outcome, station
from tests.support.wire import motion

SHARDS = 2
CASES = int(os.environ.get("ACQUIRE_CASES", 200))


def share(low, high):
    return st.integers(0, 20).map(lambda step: round(low + (high - low) * step / 20, 3))


@st.composite
def failures(draw):
    name = draw(st.sampled_from([name for name in sorted(FAILURES) if not name.startswith("camera")]))
    values, lasts_s = FAILURES[name].values, FAILURES[name].lasts_s
    value = f":{draw(st.integers(*values))}" if name in ("fault", "limiter") else ""
    duration = draw(st.sampled_from(["", "+0.01", "+0.09", "+0.7"])) if lasts_s else ""
    return f"{name}{value}@{draw(st.sampled_from([0, 0.004, 0.013]) | share(0, 1.6))}{duration}"


PLANS = st.one_of(
    st.tuples(st.just("sine"), st.just("--cycles=1"), st.just("--freq-hz"), share(3, 9)),
    st.tuples(st.just("chirp"), st.just("--duration-s=1"), st.just("--f1-hz"), share(1, 10)),
    st.tuples(st.just("tape"), st.just("--speed=fast"), st.just("--repeat"), st.integers(1, 2)),
    st.tuples(st.just("friction"), st.just("--plateau-s=1"), st.just("--speeds-rad-s"), share(0.02, 0.2)),
)
ON_STATIONS = st.tuples(st.sampled_from([1, 4, 11, 13, 14, 21]), PLANS) | st.sampled_from(
    [(1, ("hardstop", "--touches=1")), (21, ("swing", "--amplitude-rad=0.1"))]
)


@pytest.mark.slow
@pytest.mark.timeout(0)
@pytest.mark.parametrize("shard", range(SHARDS))
@settings(max_examples=CASES // SHARDS)
@given(
    plan=ON_STATIONS,
    firmware=st.sampled_from([0x0105, 0x0107, 0x0109, 0x010A, 0x010C, 0x010E, 0x010100]),
    sign=st.sampled_from([1, -1]),
    start_rad=st.sampled_from([0.0, 37.0]),
    rate_hz=st.sampled_from([100, 125, 250]),
    cap_share=share(0.4, 1.02),
    injected=st.lists(failures(), min_size=1, max_size=3),
    others=st.dictionaries(st.sampled_from([12, 15, 11]), st.sampled_from(["--hold", "--also"])),
    struck=st.integers(0, 3),
)
@example(
    plan=(4, ("sine", "--cycles=1", "--freq-hz", 6.9)),
    **{"firmware": 0x0105, "sign": 1, "start_rad": 0.0, "rate_hz": 100, "cap_share": 0.4},
    injected=["ignore-stop@1.2+0.7"],
    **{"others": {}, "struck": 0},
)
def test_whatever_happens(bench, shard, plan, firmware, sign, start_rad, rate_hz, cap_share, injected, others, struck):
    can_id, arguments = plan
    others = {other: flag for other, flag in others.items() if other != can_id}
    aim = f"/{[can_id, *others][struck % (1 + len(others))]}"
    injected = [each + aim * (re.match("[a-z-]+", each)[0] in OF_A_BOARD) for each in injected]
    placed = {} if can_id in (1, 21) else {"start_rad": start_rad}
    bench.station(can_id, sim={"firmware": firmware, "config": {"motor_position.output.sign": sign}, **placed})
    bench.monkeypatch.setenv("ACQUIRE_SIM_SEED", str(shard))
    shutil.rmtree("evidence", ignore_errors=True)
    moving = [can_id, *(other for other, flag in others.items() if flag == "--also")]
    cap_nm = cap_share * min(station(each).limits.cap_nm for each in moving)
    flags = ["--rate-hz", rate_hz * (1 + shard), "--cap-nm", cap_nm, "--inject", ",".join(injected)]
    outcome = bench.run(*arguments, *flags, *(word for it in others.items() for word in it[::-1]), can_id=can_id)
    event(f"exit {outcome.exit} with {1 + len(others)} axes")
    if sign < 0 and firmware < 0x0107 and outcome.exit != 2:
        assert (outcome.exit, motion(outcome.wire)) == (3, [])
        return
    assert outcome.exit in (0, 2, 4, 5), outcome.error
    if outcome.exit == 2:
        assert outcome.adapter is None
        return
    for each in (can_id, *others):
        own, limits, k = part_of(outcome, each), station(each).limits, station(each).frame.output_per_board
        most_nm, version = cap_nm if each in moving else limits.cap_nm, own.record["board"]["firmware"]
        assert_within_limits(motion(own.wire), own.record["origin_rev"], limits, k, most_nm, version)
        assert_truthful(own, next(board for board in outcome.adapter.boards if board.station.can_id == each))
        assert_guards_acted(own, limits, k)
    assert (outcome.exit == 5) == any(record["stop_confirmed"] is False for record in outcome.records)
    assert_none_moves_on_alone(outcome)


def part_of(outcome, can_id):
    runs = [run for run in outcome.result["runs"] if run["can_id"] == can_id]
    return Outcome({"runs": runs}, "", [frame for frame in outcome.wire if frame.can_id == can_id])


def assert_none_moves_on_alone(outcome):
    """Within a group, no axis is sent a motion frame once any has been sent STOP."""
    times_s = collections.defaultdict(lambda: ([-1.0], []))
    for path, record in zip(outcome.paths, outcome.records, strict=True):
        if record["status"] != "skipped" and record["group_id"]:
            rows = np.load(path.with_suffix(".npz"))
            for found_s, mode in zip(times_s[record["group_id"]], (10, 0), strict=True):
                found_s += list(rows["t_s"][rows["cmd_mode"] == mode])
    assert all(max(moved_s) <= min(stopped_s) for moved_s, stopped_s in times_s.values())


def assert_guards_acted(outcome, limits, k):
    """Judged from the samples alone: a motion frame never follows one that a guard must object to."""
    for path, record in zip(outcome.paths, outcome.records, strict=True):
        if record["status"] != "skipped":
            rows = dict(np.load(path.with_suffix(".npz")))
            rows = {name: column[rows["replied"]] for name, column in rows.items()}
            position_rad = (rows["position_rev"] - record["origin_rev"]) * math.tau * k
            too_fast = np.abs(rows["velocity_rev_s"]) * math.tau * k > limits.max_speed_rad_s
            hot_s = np.cumsum((rows["temperature_c"] > limits.max_temperature_c) / record["rate_hz"])
            bad = (hot_s > 0.25) | np.isin(rows["mode"], (1, 11))
            bad |= ~(np.abs(position_rad) < 1.1 * limits.amplitude_rad + 0.051)
            bad |= np.convolve(too_fast, np.ones(10))[: len(bad)] == 10 if len(bad) else False
            if limits.side == "positive" and record["kind"] != "hardstop":
                bad |= position_rad < -0.031
            assert not (np.cumsum(bad)[:-1] * (rows["cmd_mode"][1:] == 10)).any()


def assert_within_limits(frames, origin_rev, limits, k, cap_nm, firmware):
    reach_rad = 1.1 * limits.amplitude_rad + 0.05
    for written in (frame.written for frame in frames[:: max(1, len(frames) // 60)] + frames[-3:]):
        assert set(range(0x020, 0x026)) <= set(written)
        assert 0 < written[0x025] <= cap_nm * k * 1.00001
        assert written[0x027] == 0.25
        assert abs(written[0x021]) * math.tau * k <= limits.max_speed_rad_s
        assert not abs(written[0x020] - origin_rev) * math.tau * k > reach_rad
        assert firmware >= 0x010A or 0x029 not in written


def assert_truthful(outcome, board):
    statuses = [record["status"] for record in outcome.records]
    assert statuses == sorted(statuses, key=["complete", "aborted", "skipped"].index)
    assert statuses.count("aborted") <= 1
    logged = []
    for path, record in zip(outcome.paths, outcome.records, strict=True):
        if record["status"] == "skipped":
            continue
        assert hashlib.sha256(path.with_suffix(".npz").read_bytes()).hexdigest() == record["npz_sha256"]
        rows = dict(np.load(path.with_suffix(".npz")))
        first_stop = np.flatnonzero(rows["cmd_mode"] == 0)[0]
        assert (rows["cmd_mode"][first_stop:] != 10).all()
        assert (np.diff(rows["t_s"]) >= 0).all()
        # A board that ignores STOP for a while meets its watchdog, after a tape that was played whole.
        played = slice(first_stop + 1)
        assert record["status"] == "aborted" or set(rows["mode"][played][rows["replied"][played]]) <= {0, 2, 3, 4, 10}
        moving = rows["cmd_mode"] == 10
        logged += [
            each.tobytes() for each in np.column_stack([rows["cmd_position_rev"], rows["cmd_velocity_rev_s"]])[moving]
        ]
        last = record
    # Every motion frame that the board saw is in the evidence, in order.
    remaining = iter(logged)
    assert all(frame.payload[6:14] in remaining for frame in motion(outcome.wire))
    if last["stop_confirmed"]:
        assert board.servo.mode in (0, 1)
        assert not [frame for frame in outcome.wire if frame.written][-1].is_motion
