import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.camera import require_libraries
from tests.support.wire import assert_ends_with_confirmed_stop

QUICK = {"rate_hz": 100, "sim": {"backlash_rad": 0.0}}


@pytest.fixture(autouse=True)
def fixed_seeds(monkeypatch):
    """The tests' seeds come from the time at which it began."""
    require_libraries("cv2, mujoco, numba, scipy, jinja2")
    monkeypatch.setattr("acquire.workflows.identify.time", SimpleNamespace(time=lambda: 1.8e9))


def identify(bench, minutes, *more, can_id=14, **hooks):
    return bench.run("identify", "--out", "out", "--max-minutes", minutes, *more, can_id=can_id, **hooks)


def records():
    return [json.loads(path.read_text()) for path in sorted(Path("out/evidence").glob("*.json"))]


@pytest.mark.parametrize(
    ("can_id", "minutes", "more", "words"),
    [(14, 0.5, (), "Give --max-minutes"), ("14,14", 5, (), "twice"), (14, 5, ("--resume",), "holds no run")],
)
def test_what_cannot_be_done_is_refused_before_the_bus_opens(bench, can_id, minutes, more, words):
    outcome = identify(bench, minutes, *more, can_id=can_id)
    assert (outcome.exit, outcome.adapter) == (2, None)
    assert words in outcome.error


@pytest.mark.slow
def test_an_abort_ends_it_and_resume_goes_on_from_the_same_origin_to_a_judged_twin(bench, few_terms):
    bench.station(14, **QUICK)
    aborted = identify(bench, 2.2, "--inject", "fault:33@9")
    assert (aborted.exit, "--resume" in aborted.screen) == (4, True)
    assert not Path("out/scorecard").exists()

    outcome = identify(bench, 2.2, "--resume")
    assert outcome.exit == 0, outcome.error
    assert_ends_with_confirmed_stop(outcome.wire)
    assert outcome.screen.count("STARTS AGAIN") == 1
    moved = [record for record in records() if "board" in record]
    assert len({record["origin_rev"] for record in moved}) == 1
    assert sum(record["campaign"]["step"] == 1 for record in moved) == 1
    assert sum(record["timing"]["duration_s"] for record in moved) < 2.2 * 60
    roles = [record["role"] for record in sorted(moved, key=lambda record: record["campaign"]["step"])]
    assert roles == sorted(roles, reverse=True)

    (head,) = outcome.result["stations"]
    assert list(head["classes"]) == ["slow", "fast", "reversing", "soft_gains"]
    assert (head["classes_not_tested"], "--max-minutes 7" in outcome.screen) == (["policy", "at_limits"], True)
    assert not any(each["floor_stand_in"] for each in head["classes"].values())
    assert head["worst_multiple"] < 2
    trained = [each["training_runs"] for each in head["history"]]
    assert trained == sorted(set(trained))
    assert len(trained) > 1
    # The scorecard is the one that anybody would get from this evidence.
    (again,) = bench.acquire("scorecard", "--evidence", "out/evidence").result["stations"]
    assert again["history"][-1]["twin_sha256"] == head["history"][-1]["twin_sha256"]


@pytest.mark.slow
def test_each_motor_in_turn_is_tuned_if_it_has_no_gains_and_a_rack_gets_one_table(bench, few_terms):
    bench.station(14, **QUICK, gains=None)
    bench.station(21, rate_hz=100)
    in_tuning = identify(bench, 2.6, "--inject", "fault:33@1")
    assert (in_tuning.exit, "--resume" in in_tuning.screen) == (4, False)
    outcome = identify(bench, 2.6, can_id="21,14")
    assert outcome.exit == 0, outcome.error
    assert [each["can_id"] for each in outcome.result["stations"]] == [14, 21]
    assert {record["can_id"] for record in records() if record["purpose"] == "tuning"} == {14}
    assert "kp_nm_rad" in (bench.stations / "can14.toml").read_text()
    assert "worst class" in outcome.screen
    assert "95% interval" not in outcome.screen


@pytest.mark.slow
def test_after_a_guard_has_ended_a_lunge_resume_goes_on_with_no_more_of_them(bench, monkeypatch, few_terms):
    monkeypatch.setattr("acquire.workflows.rounds._LIMITS_FROM_S", 0.0)
    bench.station(21, rate_hz=100)

    def fault_in_the_first_lunge(adapter, frame):
        if (
            frame.is_motion
            and any(Path("out/evidence").glob("70_*.journal"))
            and not any(Path("out/evidence").glob("0*.journal"))
        ):
            adapter.boards[0].servo.latch(33)

    assert identify(bench, 2.2, can_id=21, on_frame=fault_in_the_first_lunge).exit == 4
    outcome = identify(bench, 2.2, "--resume", can_id=21)
    assert (outcome.exit, "A guard ended a lunge before" in outcome.screen) == (0, True)
    assert [record["status"] for record in records() if record["kind"] == "lunge" and "board" in record] == ["aborted"]
    (head,) = outcome.result["stations"]
    assert ("policy" in head["classes"], head["next_step"]["state"] != "ready") == (True, True)


@pytest.mark.slow
def test_a_signal_during_a_fit_ends_it_and_nothing_moves_again(bench, monkeypatch):
    import signal

    from acquire.identify import search

    bench.station(14, **QUICK)
    solve = search.solve
    monkeypatch.setattr(
        search, "solve", lambda *given, **more: signal.raise_signal(signal.SIGINT) or solve(*given, **more)
    )
    outcome = identify(bench, 2.2)
    assert (outcome.exit, len(outcome.result["runs"])) == (130, 3)
    assert_ends_with_confirmed_stop(outcome.wire)


@pytest.mark.parametrize("can_id", [1, 4, 14, 21])
def test_every_class_has_a_test_and_every_experiment_is_a_command_that_the_station_allows(can_id):
    from acquire.bench.steps import build_step, find_kind
    from acquire.judge.classes import EVERYDAY, classes_for
    from acquire.plan.tape_text import tape_sha256
    from acquire.planner.experiments import candidates, first_round, tests_of
    from tests.support.bench import station

    own = station(can_id)
    needed = [*first_round(own, 0.2), *first_round(own, 1.0)]
    needed += [tests_of(name, 7)[0] for name in classes_for(own) if name in EVERYDAY]
    for each in (*needed, *(each for each in candidates(own, 7) if each.tape(own))):
        step = build_step(find_kind(each.kind), own, {"can_id": can_id, **each.options})
        assert tape_sha256(step.distinct_tapes[0]) == tape_sha256(each.tape(own))
