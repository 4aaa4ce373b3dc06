from pathlib import Path

import numpy as np
import pytest

from acquire.bench.campaign import campaign_steps
from acquire.bench.steps import build_step, find_kind
from acquire.errors import BadInput
from acquire.plan.tape_text import tape_sha256
from tests.support.bench import SHIPPED, once_moving, station


def tape(can_id=14, **options):
    (only,) = build_step(find_kind("multisine"), station(can_id), {"can_id": can_id} | options).runs.values()
    return only


def test_a_seed_gives_one_tape_and_another_seed_an_unrelated_one():
    assert tape_sha256(tape(seed=3)) == tape_sha256(tape(seed=3))
    assert abs(np.corrcoef(tape(seed=3).velocity_rad_s, tape(seed=4).velocity_rad_s)[0, 1]) < 0.5


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("can_id", [14, 21])
def test_it_fills_the_travel_and_the_speed(can_id, seed):
    motion, limits = tape(can_id, seed=seed), station(can_id).limits
    assert np.ptp(motion.position_rad) > 1.5 * limits.amplitude_rad
    assert motion.peak_speed_rad_s > 0.55 * limits.max_speed_rad_s


def test_it_keeps_to_its_band():
    motion = tape(f0_hz=2, f1_hz=4, duration_s=30)
    power, frequencies_hz = np.abs(np.fft.rfft(motion.position_rad)) ** 2, np.fft.rfftfreq(len(motion), 1 / 400)
    assert power[(frequencies_hz > 1.7) & (frequencies_hz < 4.3)].sum() > 0.99 * power.sum()


def test_its_rests_are_real_and_of_different_lengths():
    edges = np.flatnonzero(np.diff(tape(rests=4, duration_s=20).velocity_rad_s == 0))
    rests_s = sorted(each for each in np.diff(edges)[1::2] / 400 if each > 0.1)
    assert len(rests_s) == 4
    assert (rests_s[0], rests_s[-1]) == pytest.approx((0.15, 2.0), abs=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"f0_hz": 3, "f1_hz": 1}, "Swap them"), ({"f1_hz": 90}, "--rate-hz"), ({"rests": 50}, "longer --duration-s")],
)
def test_what_cannot_be_played_is_refused_with_its_remedy(options, words):
    with pytest.raises(BadInput, match=words):
        tape(**options)


def test_characterise_takes_each_motor_in_turn_for_under_six_minutes():
    can_ids = [21, 1, 14]
    steps = campaign_steps(SHIPPED.folder / "campaigns/characterise.toml", SHIPPED, can_ids)
    assert [step.station.can_id for step in steps] == sorted((step.station.can_id for step in steps), key=can_ids.index)
    assert [step.station.can_id for step in steps if step.kind == "swing"] == [21]
    for can_id in can_ids:
        own = [step for step in steps if step.station.can_id == can_id]
        assert sum(each.duration_s for step in own for each in step.runs.values()) < 345
        trained = {tape_sha256(each) for step in own if step.role == "train" for each in step.distinct_tapes}
        tests = [step for step in own if step.role == "held_out"]
        assert {len(step.runs) for step in tests} == {3}
        assert trained.isdisjoint(tape_sha256(step.distinct_tapes[0]) for step in tests)


def test_a_role_is_stored_before_anything_moves(bench):
    seen = []
    look = once_moving(0.0, lambda _: seen.extend(path.read_text() for path in Path("out").glob("*.json")))
    assert bench.tape("--role", "train", "--rate-hz", 50, "--out", "out", on_frame=look).record["role"] == "train"
    assert ['"role": "train"' in text for text in seen] == [True]
    assert bench.tape("--rate-hz", 50).record["role"] == "held_out"


def test_a_run_that_touches_a_stop_can_have_no_role(bench):
    outcome = bench.run("hardstop", "--role", "train", can_id=1)
    assert (outcome.exit, "Leave out --role" in outcome.error) == (2, True)
