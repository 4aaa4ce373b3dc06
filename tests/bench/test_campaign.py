import pytest

from acquire.bench.campaign import campaign_steps
from tests.support.bench import SHIPPED, once_moving
from tests.support.wire import motion

CAMPAIGN = """
rate_hz = 100
[[step]]
kind = "sine"
can_id = [14, 4]
freq_hz = 4
cycles = 1
[[step]]
kind = "tape"
can_id = 4
speed = "fast"
repeat = 2
"""
NAMES = ["01_can14_sine", "01_can4_sine", "02_can4_tape_r1", "02_can4_tape_r2"]


@pytest.fixture
def campaign(bench, tmp_path):
    def run(*arguments, text=CAMPAIGN, **hooks):
        (tmp_path / "rack.toml").write_text(text)
        return bench.acquire("campaign", "rack.toml", "--dry-run", "--fast", "--countdown", 2, *arguments, **hooks)

    return run


def test_all_tapes_come_first_and_each_new_motor_gets_a_countdown(campaign, tmp_path):
    on_disk = []
    outcome = campaign(on_frame=once_moving(0, lambda _: on_disk.extend(tmp_path.glob("evidence/*/*.tape.csv"))))
    assert (outcome.exit, [path.stem for path in outcome.paths], len(on_disk)) == (0, NAMES, 4)
    assert "3 steps, up to 10.5 s" in outcome.screen
    assert (outcome.screen.count("CAN 14 moves in 2"), outcome.screen.count("CAN 4 moves in 2")) == (1, 1)
    assert len({record["command_id"] for record in outcome.records}) == 1


def test_it_halts_at_the_first_abort_and_resumes_even_on_another_day(campaign, tmp_path):
    halted = campaign("--inject", "fault:33@12")
    assert (halted.exit, [record["status"] for record in halted.records]) == (4, ["complete"] * 3 + ["aborted"])
    assert "--resume" in halted.error
    folder = halted.paths[0].parent.rename(tmp_path / "evidence/2001-01-01")
    resumed = campaign("--resume")
    assert [(path.parent.name, path.stem) for path in resumed.paths] == [(folder.name, "02_can4_tape_2_r2")]
    assert campaign("--resume").paths == []
    changed = campaign("--resume", text=CAMPAIGN.replace("cycles = 1", "cycles = 2"))
    assert [record["kind"] for record in changed.records] == ["sine", "sine"]


@pytest.mark.slow
def test_resuming_goes_by_the_latest_attempt(campaign):
    assert campaign().exit == 0
    assert campaign("--inject", "fault:33@0.1").exit == 4
    assert len(campaign("--resume").paths) == 4


def test_a_hot_board_is_waited_for(campaign):
    outcome = campaign(prepare=lambda adapter: setattr(adapter.boards[1].servo, "temperature_c", 58.0))
    assert outcome.exit == 0
    assert "CAN 4 is cooling to 45" in outcome.screen
    assert 40 < outcome.records[1]["preflight"]["temperature_c"] <= 45


def test_every_station_is_checked_before_the_first_moves(bench, campaign):
    bench.station(4, sim={"config": {"servo.timeout_mode": 10}})
    outcome = campaign()
    assert (outcome.exit, outcome.codes, motion(outcome.wire)) == (3, ["timeout_mode"], [])
    assert "CAN 4:" in outcome.error


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("speed =", "sped =", "step 2: There is no option sped. Did you mean speed?"),
        ('"sine"', '"sin"', "step 1: There is no kind of run called sin. Did you mean sine?"),
        ("freq_hz = 4", "freq_hz = nan", "step 1: --freq-hz nan"),
        ("can_id = 4\n", "", "step 2: --can-id is missing"),
        ("[14, 4]", "[14, 14]", "two runs would be called"),
        ("rate_hz", "rate", "Did you mean rate_hz?"),
        ("[[step]]", "[[steps]]", "Did you mean step?"),
    ],
)
def test_a_bad_file_opens_no_bus(campaign, old, new, words):
    outcome = campaign(text=CAMPAIGN.replace(old, new))
    assert (outcome.exit, outcome.adapter) == (2, None)
    assert words in outcome.error


def test_the_shipped_campaigns_plan_on_every_station():
    folder = SHIPPED.folder / "campaigns"
    assert {step.station.can_id for step in campaign_steps(folder / "rack.toml", SHIPPED, ())} == set(SHIPPED.can_ids())
    for can_id in SHIPPED.can_ids():
        kinds = {step.kind for step in campaign_steps(folder / "characterise.toml", SHIPPED, [can_id])}
        assert kinds >= {"gravity", "friction", "chirp", "tape", "multisine"}
