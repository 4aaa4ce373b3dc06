"""A command knows its rig from start to end: one origin for each station, one board and one boot."""

import json

import pytest

from acquire.bench import steps, wiring
from acquire.clock import VirtualClock
from tests.support.bench import nudge
from tests.support.wire import motion

STEP = '[[step]]\nkind = "sine"\ncycles = 1\nfreq_hz = 2\n'
CREEPING = '[[step]]\nkind = "tape"\nspeed = "fast"\n'


@pytest.fixture
def campaign(bench, tmp_path):
    def run(text, *arguments, **hooks):
        (tmp_path / "mine.toml").write_text(f"can_id = 14\nrate_hz = 50\n{text}")
        return bench.acquire("campaign", "mine.toml", "--dry-run", "--fast", "--countdown", 0, *arguments, **hooks)

    return run


@pytest.mark.slow
def test_what_friction_leaves_over_does_not_add_up_from_step_to_step_or_across_a_resume(bench, campaign):
    halted = campaign(CREEPING * 5, "--inject", "fault@9")
    bench.station(14, sim={"start_rad": 0.3})  # Where an abort may leave it.
    resumed = campaign(CREEPING * 5, "--resume")
    assert (halted.exit, resumed.exit, len(resumed.paths)) == (4, 0, 3)
    assert len({record["origin_rev"] for record in halted.records[:3] + resumed.records}) == 1
    assert "RETURNS by -0.300 rad" in resumed.screen
    assert abs(resumed.adapter.boards[0].plant.joint.angle_rad) < 0.02


def test_a_resume_is_refused_where_the_shaft_has_left_its_travel(bench, campaign):
    campaign(STEP * 2, "--inject", "fault@3.5")
    bench.station(14, sim={"start_rad": 1.0})
    resumed = campaign(STEP * 2, "--resume")
    assert (resumed.codes, motion(resumed.wire), "by -1.000 rad" in resumed.error) == (["moved"], [], True)


@pytest.mark.parametrize(
    ("inject", "code"),
    [("reboot@2.76", "rebooted"), ("heat:58@0.5,push:1@8+0.2", "moved"), ("heat:58@0.5,reboot@9", "rebooted")],
)
def test_a_restart_or_a_hand_between_steps_is_refused(campaign, inject, code):
    outcome = campaign(STEP * 2, "--inject", inject)
    assert (outcome.exit, outcome.codes) == (3, [code])
    assert [record["status"] for record in outcome.records] == ["complete", "skipped"]


def test_a_shaft_that_is_turned_while_another_motor_runs_is_refused(campaign):
    def turn_14(adapter, frame):
        if frame.can_id == 4 and frame.is_motion:
            nudge(adapter.boards[0], 0.2)

    outcome = campaign(STEP + STEP + "can_id = 4\n" + STEP, on_frame=turn_14)
    assert (outcome.codes, [record["status"] for record in outcome.records][2]) == (["moved"], "skipped")


@pytest.mark.parametrize(("meanwhile", "codes"), [(None, []), ("reboot", ["rebooted"]), ("zero", ["rezeroed"])])
def test_a_resume_on_a_real_bus_needs_the_same_boot(bench, campaign, monkeypatch, meanwhile, codes):
    """The same adapter and clock serve both commands, which do not know that they are simulated."""
    clock, kept, build, describe = VirtualClock(), [], bench.build_rack, wiring._described
    monkeypatch.setattr("acquire.bench.job.chosen_clock", lambda fast: clock)
    monkeypatch.setattr(bench, "build_rack", lambda *given: (kept or kept.append(build(*given)) or kept)[0])
    monkeypatch.setattr(wiring, "_described", lambda adapter, _, flags: describe(adapter, None, flags))
    monkeypatch.setattr("acquire.bench.api.remainder", _as_real_runs())
    assert campaign(STEP * 2, "--inject", "fault@3.5", "--out", "out").exit == 4
    clock.wait(clock.now() + 100)
    board = kept[0].boards[0]
    board.advance(clock.now())
    if meanwhile:
        board.reboot() if meanwhile == "reboot" else board._rezero(0.01, exactly=True)
    assert campaign(STEP * 2, "--resume", "--out", "out").codes == codes


def _as_real_runs():
    from acquire.bench.resume import remainder

    return lambda steps, folder, dry_run: remainder(steps, folder, dry_run=False)


@pytest.mark.parametrize("spoiled", ["npz lost", "not usable"])
def test_a_resume_runs_again_what_is_lost_or_of_no_use(campaign, spoiled):
    first = campaign(STEP * 2, *(["--inject", "limiter@0+2.5"] if spoiled == "not usable" else []))
    if spoiled == "npz lost":
        first.paths[0].with_suffix(".npz").unlink()
    assert [record["campaign"]["step"] for record in campaign(STEP * 2, "--resume").records] == [1]
    assert campaign(STEP * 2, "--resume").paths == []


@pytest.mark.parametrize("text", [STEP * 401, (STEP + "repeat = 100\n") * 5])
def test_too_many_runs_are_refused_before_a_tape_is_built(campaign, monkeypatch, text):
    monkeypatch.setattr(steps, "build_tape", None)
    assert "may have 400" in campaign(text).error


def test_two_stations_in_one_command_are_refused_and_one_named_twice_is_not(bench):
    outcome = bench.tape("--can-id", 4)
    assert (outcome.exit, outcome.adapter, "as 14 and as 4" in outcome.error) == (2, None, True)
    assert json.dumps(bench.tape("--can-id", 14, "--rate-hz", 50).record["can_id"]) == "14"
