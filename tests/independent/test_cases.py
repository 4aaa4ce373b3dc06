"""Against an adapter and boards that share no code with ours. ACQUIRE_SHARED names the folder that holds them."""

import contextlib
import json
import shutil
import sys

import pytest

from tests.support import SHARED, require
from tests.support.rig import ACQUIRE, on_a_rig

pytestmark = pytest.mark.slow
BIND = ("bind", "--can-id", 14, "--yes")
FAST = ("tape", "--speed", "fast")


@pytest.fixture(autouse=True)
def independent_rig(monkeypatch):
    require((SHARED / "rig").is_dir(), "the independent rig is not here: set ACQUIRE_SHARED")
    monkeypatch.syspath_prepend(SHARED / "rig")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


@contextlib.contextmanager
def served(rig, board, station=None):
    rig.port = board.port
    rig.stations.mkdir()
    if station:
        shutil.copyfile(SHARED / "cases/boards" / station, rig.stations / "can14.toml")
    with contextlib.closing(board):
        yield board


def case(name):
    from serve import CaseBoard

    return CaseBoard(SHARED / f"cases/boards/{name}.cfg")


def ask(rig, *words):
    return rig.acquire(*words, "--port", rig.port)


@pytest.mark.parametrize(
    ("name", "station", "plan", "ending", "words"),
    [
        ("maxvel", None, ("tape", "--tape", "pickplace"), "max_velocity", "Use --amplitude-rad"),
        ("nofilter", "nofilter.toml", (*FAST, "--amplitude-rad", 0.1), "overspeed", "max_speed_rad_s"),
        ("fluxbrake", "station.toml", FAST, "flux_braking", "Lower the supply"),
        ("hall", None, FAST, "coarse_encoder", "1.5 counts"),
        ("lossy", "station.toml", FAST, None, ""),
        ("fault33", "station.toml", FAST, "fault", "0x0680 and 0x0040"),
    ],
)
@on_a_rig
def test_a_run(rig, name, station, plan, ending, words):
    with served(rig, case(name), station):
        assert ask(rig, *BIND).exit == 0
        outcome = rig.finish(rig.start(*plan))
    assert (outcome.codes[0] if outcome.exit == 3 else outcome.reason) == ending
    assert words in (outcome.error or "")


@pytest.mark.parametrize(("name", "code"), [("volts", "flux_braking"), ("nan", "bad_reading")])
@on_a_rig
def test_doctor(rig, name, code):
    with served(rig, case(name)):
        (report,) = ask(rig, "doctor").result["boards"]
    assert [finding["conf"] for finding in report["findings"] if finding["code"] == code] == [[]]


@on_a_rig
def test_bind_keeps_a_knees_bounds(rig):
    with served(rig, case("bounds")):
        outcome = ask(rig, *BIND)
    assert (outcome.result["conf"], 'side = "negative"' in outcome.screen) == ([], True)


@on_a_rig
def test_bind_writes_the_rate_that_a_slow_link_holds(rig):
    board = case("slow")
    board.given["delay_ms"] = ["2"]
    with served(rig, board):
        ask(rig, *BIND)
        outcome = rig.finish(rig.start(*FAST))
    assert (outcome.exit, 100 <= outcome.record["rate_hz"] <= 250) == (0, True)


@on_a_rig
def test_stop_and_bind_on_a_crowded_bus(rig):
    from bus import Bus

    with served(rig, Bus((14, 3, 7, 21), power_dist=True, forwards=3)):
        stopped = json.loads(rig.spawn([*ACQUIRE, "stop", "--port", rig.port, "--json"]).communicate()[0])
        assert ask(rig, "bind", "--can-id", 21, "--yes").exit == 0
    assert (stopped["exit"], [board["can_id"] for board in stopped["boards"]]) == (0, [3, 7, 14, 21])


@pytest.mark.parametrize(("blow", "unconfirmed"), [("a fault on a held board", []), ("a silent board", [13])])
@on_a_rig
def test_a_held_board_that_fails_stops_the_whole_limb(rig, blow, unconfirmed):
    from tests.benchmarks.axes import struck

    assert set(struck(rig, blow)) == {14, 12, 13}
    records = rig.records(expect=["link"] if unconfirmed else [])
    rig.check_host(["link" for record in records if record["abort"].get("can_id") != 13])
    assert [record["can_id"] for record in records if not record["stop_confirmed"]] == unconfirmed
