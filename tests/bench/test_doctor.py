import itertools
import re
from pathlib import Path

import pytest

from acquire.bench import doctor
from acquire.bus import adapters
from acquire.shipped import shipped
from tests.support.rig import on_a_rig

DOCTOR = ("doctor", "--dry-run", "--fast")
ROOT = Path(__file__).parents[2]


def examined(bench, more=None):
    def prepare(adapter):
        adapter.boards[:] = [board for board in adapter.boards if board.station.can_id == 14]
        if more:
            more(adapter)

    outcome = bench.acquire(*DOCTOR, prepare=prepare)
    assert not any(frame.written for frame in outcome.wire)
    return outcome, outcome.result["boards"][0]


def test_a_healthy_rack_passes(bench):
    outcome = bench.acquire(*DOCTOR)
    assert (outcome.exit, len(outcome.result["boards"])) == (0, 8)
    assert {"python", "moteus", "groups", "serial_ports"} <= set(outcome.result["host"])


def test_a_bad_link_is_measured(bench):
    outcome, report = examined(bench, lambda adapter: vars(adapter).update(latency_s=0.0025, loss_share=0.01))
    assert (outcome.exit, {finding["code"] for finding in report["findings"]}) == (1, {"slow_link", "lossy_link"})
    link = report["link"]
    assert 0.0025 < link["round_trip_median_s"] < link["round_trip_p99_s"] <= link["round_trip_worst_s"] < 0.003
    assert (link["highest_rate_hz"], 0 < link["lost"] < 15) == (pytest.approx(315, abs=3), True)


@pytest.mark.parametrize(
    ("config", "code", "exit_code"),
    [
        ({"servopos.position_min": -0.01, "servopos.position_max": 0.01}, "position_bounds", 1),
        ({"servo.timeout_mode": 0}, "timeout_mode", 0),
        ({"servo.timeout_mode": 15}, "timeout_mode", 0),
        ({"servo.timeout_mode": 10}, "timeout_mode", 1),
        ({"servo.max_voltage": 54}, "regeneration", 0),
        ({"servo.max_voltage": 27.5}, "regeneration", 0),
        ({"servo.max_voltage": 26}, "flux_braking", 1),
    ],
)
def test_configuration_that_will_bite_comes_with_its_remedy(bench, config, code, exit_code):
    bench.station(14, sim={"config": config})
    outcome, report = examined(bench)
    ((finding,),) = [report["findings"]]
    assert (finding["code"], outcome.exit) == (code, exit_code)
    assert finding["conf"] or "acquire bind" in finding["remedy"]
    if finding["conf"]:
        bench.station(
            14, sim={"config": config | {line.split()[2]: float(line.split()[3]) for line in finding["conf"]}}
        )
        assert examined(bench)[1]["findings"] == []


def test_with_no_adapter_it_still_reports_the_host(bench):
    outcome = bench.acquire("doctor")
    assert (outcome.exit, "no_adapter" in outcome.codes, "cores" in outcome.result["host"]) == (1, True, True)


@on_a_rig
def test_the_udev_rule_is_looked_for(rig, bench, monkeypatch, tmp_path):
    found = adapters.Adapter(rig.serve().port, usb_id="1209:2323", tty=rig.port)
    monkeypatch.setattr(adapters, "attached_fdcanusbs", lambda: [found])
    levels = []
    for folder in (tmp_path, shipped("udev")):
        monkeypatch.setattr(doctor, "UDEV_FOLDERS", [folder])
        outcome = bench.acquire("doctor")
        rig.check_host(outcome.codes)
        levels += [finding["level"] for finding in outcome.result["findings"] if finding["code"] == "udev"]
    assert levels == ["warn", "ok"]


def test_the_troubleshooting_page_covers_every_finding():
    source = "".join(path.read_text() for path in (ROOT / "acquire").rglob("*.py"))
    codes = set(re.findall(r'Finding\(\s*"(\w+)"', source))
    page = (ROOT / "docs/troubleshooting.md").read_text()
    assert len(codes) > 30
    assert {code for code in codes if f"`{code}`" not in page} == set()


def test_replies_that_the_loop_would_give_up_on_count_as_lost(bench):
    def often_slow(adapter):
        slow = itertools.cycle([0.02, 0.0003, 0.0003])
        adapter.on_delivery = lambda _: setattr(adapter, "latency_s", next(slow))

    outcome, report = examined(bench, often_slow)
    assert (outcome.exit, 150 < report["link"]["lost"] < 180) == (1, True)
    assert sum(finding["code"] == "silent_board" for finding in outcome.result["findings"]) == 7
