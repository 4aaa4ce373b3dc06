"""Advice is as safe as motion. Each printed remedy is applied to a simulated board, and must do only good."""

import math
import re
import shlex
from pathlib import Path

import pytest
from moteus import moteus_tool

from acquire.plan.command_lines import CommandLines
from acquire.protocol.firmware import factory_max_voltage_v
from tests.support.bench import station

LIMITS = ("servopos.position_min", "servopos.position_max")
FACTORY = dict(zip(LIMITS, (-0.01, 0.01), strict=True))
PLAN = ("tape", "--speed", "fast", "--rate-hz", 50)


def examine(bench, changes, flags=()):
    """All that doctor and a run find, by code, and the run."""
    bench.station(14, **changes)
    run = bench.run(*PLAN, *flags)
    doctor = bench.acquire("doctor", "--can-id", 14, "--dry-run", "--fast")
    found = {each["code"]: each for each in (*doctor.result["boards"][0]["findings"], *run.result["findings"])}
    return found, run


def pasted(run, finding):
    """The settings, read from what a person would see."""
    lines = re.findall(r"^conf set (\S+) (\S+)$", run.error or "", re.MULTILINE)
    lines = lines or [line.split()[2:] for line in finding["conf"]]
    return {key: value if value == "nan" else float(value) for key, value in lines}


def remedies(finding, run, changes):
    """Each way out that the finding offers, as changes to the station and flags for the run."""
    sim, words = changes.get("sim", {}), finding["remedy"]
    if settings := pasted(run, finding):
        yield changes | {"sim": sim | {"config": sim.get("config", {}) | settings}}, ()
    if supply := re.search(r"Lower the supply to (\d+) V\.", words):
        yield changes | {"sim": sim | {"supply_v": float(supply[1])}}, ()
    if turn := re.search(r"urn the shaft by (\S+) rad", words):
        yield changes | {"sim": sim | {"start_rad": sim.get("start_rad", 0.0) + float(turn[1])}}, ()
    if flags := re.search(r"se (--amplitude-rad [\d.]*\d)", words):
        yield changes, flags[1].split()
    if key := re.search(r'et (limits|frame)\.(\w+) = "?([\w.]*\w)', words):
        value = key[3] if key[3].isalpha() else float(key[3])
        yield changes | {key[1]: changes.get(key[1], {}) | {key[2]: value}}, ()


def board(config, **sim):
    return {"sim": {"config": config, **sim}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "code", "ways_out"),
    [
        (board(FACTORY), "position_bounds", 1),
        (board(dict(zip(LIMITS, (-0.25, 0.25), strict=True)), start_rad=1.4), "position_bounds", 3),
        (board({"servo.max_velocity": 0.1}), "max_velocity", 2),
        (board({"servo.max_voltage": 46}, supply_v=44.0, family="r4"), "flux_braking", 1),
        (board({"servo.max_voltage": 46, "servo.flux_brake_margin_voltage": 18.5}, supply_v=36.0), "flux_braking", 2),
        (board({"servo.flux_brake_min_voltage": 23}, firmware=0x010A), "flux_braking", 2),
        (board({"servo.max_voltage": 20}), "voltage", 2),
        (board({"servo.max_voltage": 54}), "regeneration", 1),
        (board({"servo.bemf_feedforward": 1}, firmware=0x0107), "default_limits", 1),
        (board({"servo.default_accel_limit": 20}, firmware=0x0109), "default_limits", 1),
        (board({"servo.pid_position.sign": 1, "servo.timeout_mode": 10} | FACTORY), "unsafe_setting", 1),
        (board({"motor_position.rotor_to_output_ratio": 0.125}), "ratio", 1),
    ],
)
def test_every_way_out_clears_its_finding_and_makes_nothing_worse(bench, changes, code, ways_out):
    before, run = examine(bench, changes)
    offered = list(remedies(before[code], run, changes))
    assert len(offered) == ways_out
    assert (run.error or "").count("conf write") <= 1
    for mended, flags in offered:
        after, again = examine(bench, mended, flags)
        assert (again.exit, again.result["runs"][0]["verdict"]) == (0, "usable"), again.error
        # doctor knows nothing of a flag, and judges all the travel that the station allows, both ways.
        assert code not in after or (code == "position_bounds" and changes["sim"]["config"] != FACTORY)
        assert {each for each in after if after[each]["level"] == "fail"} <= set(before)
        assert again.record["board"]["settings"]["servo.max_voltage"] <= factory_max_voltage_v(
            again.record["board"]["family"], 8
        )


def test_bounds_that_an_owner_set_are_never_rewritten_and_the_factorys_only_as_far_as_needed(bench):
    found, _ = examine(bench, board({"servopos.position_max": 0.05}))
    assert found["position_bounds"]["conf"] == []
    found, run = examine(bench, board(FACTORY, start_rad=3.0))
    low_rad, high_rad = (math.tau * rev for rev in pasted(run, found["position_bounds"]).values())
    assert (low_rad, high_rad) == pytest.approx((3.0 - 0.6, 3.0 + 0.6), abs=0.01)


def test_a_speed_limit_is_raised_last_and_least(bench):
    found, run = examine(bench, board({"servo.max_velocity": 0.1}))
    assert found["max_velocity"]["remedy"].startswith("Use --amplitude-rad 0.")
    peak_rev_s = station(14).limits.amplitude_rad * math.pi / 2 / math.tau
    assert peak_rev_s <= pasted(run, found["max_velocity"])["servo.max_velocity"] < 1.02 * peak_rev_s


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"servo.voltage_mode_control": 1}, "voltage_mode"),
        ({"servo.fault_position_error": 0.02}, "error_fault"),
        ({"servo.fault_velocity_error": 0.5}, "error_fault"),
        ({"servo.max_position_slip": 0.02}, "position_slip"),
    ],
)
def test_a_setting_with_its_own_reasons_is_named_and_left_alone(bench, config, code):
    bench.station(14, **board(config))
    run = bench.run(*PLAN)
    assert [(each["code"], each["conf"]) for each in run.record["preflight"]["findings"]] == [(code, [])]


def test_a_window_counts_as_absolute_only_where_the_encoder_makes_it_so(bench):
    bench.station(14, limits={"window_rad": [-1, 1]}, **board({"motor_position.output.source": 1}))
    assert bench.run(*PLAN).exit == 0
    halls = {"motor_position.sources.0.type": 4}
    bench.station(4, limits={"window_rad": [-1, 1], "continuous": False}, **board(halls))
    assert bench.run(*PLAN, can_id=4).codes == ["not_homed"]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({"port": Path("/dev/my adapter")}, {"fdcanusb": ["/dev/my adapter"]}),
        ({"tty": "/dev/ttyACM3", "can_prefix": 7}, {"fdcanusb": ["/dev/ttyACM3"], "can_prefix": 7}),
        ({"channel": "can1", "can_disable_brs": True}, {"can_chan": ["can1"], "can_disable_brs": True}),
    ],
)
def test_a_printed_moteus_tool_line_is_taken_by_moteus_tool_and_reaches_that_bus(monkeypatch, given, wanted):
    class Parsed(Exception):
        pass

    def runner(arguments):
        raise Parsed(vars(arguments))

    monkeypatch.setattr(moteus_tool, "Runner", runner)
    monkeypatch.setattr("sys.argv", shlex.split(CommandLines(**given).moteus_tool(14, "--console")))
    with pytest.raises(Parsed) as parsed:
        moteus_tool.main()
    assert (wanted | {"target": ["14"], "console": True}).items() <= parsed.value.args[0].items()


def test_our_own_commands_keep_the_stations_and_the_prefix(bench):
    bench.station(14, can_prefix=9)
    flags = ("--stations", bench.stations, "--can-disable-brs")
    outcome = bench.tape(*flags, prepare=lambda adapter: adapter.boards[0].servo.latch(34))
    assert outcome.error.endswith(f"acquire stop --stations {bench.stations} --can-disable-brs --can-prefix 9")


def test_like_findings_are_said_once_and_each_board_gets_one_paste(bench):
    for can_id in (4, 14):
        bench.station(can_id, **board({"servo.timeout_mode": 10, "servo.fixed_voltage_mode": 1}))
    exit_code, text = bench.text("doctor", "--can-id", "4,14", "--dry-run", "--fast")
    assert (exit_code, text.count("CAN 4, 14: servo.timeout_mode is 10"), text.count("conf write")) == (1, 1, 2)
    assert "SIMULATE00000021" not in text
    assert bench.acquire("doctor", "--can-id", 99, "--dry-run", "--fast").codes[-1] == "silent_board"
