"""Logs as people really have them, and logs that contradict themselves."""

import datetime
import json
import math
from pathlib import Path

import numpy as np
import pytest

import acquire
from tests.support.foreign import KD, KP, pd_log, registers, write_bam, write_pace, write_table

GAINS = ("--kp-nm-rad", KP, "--kd-nm-s-rad", KD)
TORQUE = ("--torque-column", "torque_nm")


def take(bench, *arguments, out="logs"):
    return bench.acquire("import", *arguments, "--name", "knee", "--out", out)


def loaded(bench, *arguments, **more):
    outcome = take(bench, *arguments, **more)
    assert outcome.exit == 0, outcome.error
    return acquire.load(outcome.paths[0])


def table(name="log.csv", log=None, **changes):
    log = log or pd_log()
    columns = {
        "time_s": log["t"],
        "position_rad": log["q"],
        "cmd_position_rad": log["goal"],
        "torque_nm": log["torque"],
    }
    return write_table(Path(name), {key: values for key, values in (columns | changes).items() if values is not None})


def dated(text):
    header, *rows = text.splitlines()
    began = datetime.datetime(2026, 3, 1, 23, 59, 58)
    moments = ((began + datetime.timedelta(seconds=float(row.split(",")[0]))).isoformat() for row in rows)
    return "\n".join(
        [
            header.replace("time_s", "timestamp"),
            *(f"{at}Z,{row.split(',', 1)[1]}" for at, row in zip(moments, rows, strict=True)),
        ]
    )


@pytest.mark.parametrize(
    "saved",
    [
        dated,
        lambda text: "time,position,cmd position,torque_nm\ns,[rad],(rad),N·m\n" + text.split("\n", 1)[1],
        lambda text: text.replace("\n", "\ns,-,-,-\n", 1),
        lambda text: text + "4.0,0.1,0.1,-0",
        lambda text: text + "4.0,0.1",
        lambda text: text + "4.0,0.1,0.1,-",
        lambda text: text + "4.0,0.1,0.1,1.5e",
        lambda text: text + "4.0,0.1,0.1,0" + "\0" * 4000,
    ],
    ids=["dates", "units", "one unit", "number", "short", "sign", "exponent", "NULs"],
)
def test_an_ordinary_file_gives_what_a_clean_one_does(bench, saved):
    clean = loaded(bench, table(), *GAINS, *TORQUE)
    Path("other.csv").write_text(saved(Path("log.csv").read_text()))
    other = loaded(bench, "other.csv", *GAINS, *TORQUE, out="others")
    assert other.raw.keys() == clean.raw.keys() >= {"cmd_position_rad", "torque_nm"}
    for channel, values in clean.raw.items():
        assert other.raw[channel] == pytest.approx(values, abs=1e-6), channel


def test_columns_by_number_counts_and_a_name_that_looks_like_a_unit(bench):
    made = pd_log()
    np.savetxt("bare.csv", np.c_[made["torque"], made["t"] * 1e3, made["q"]], delimiter=",")
    assert "--time-column 1" in take(bench, "bare.csv").error
    log = loaded(
        bench, "bare.csv", "--time-column", 2, "--time-unit", "ms", "--position-column", 3, "--torque-column", 1
    )
    assert (log.t_s, log.position_rad) == (pytest.approx(made["t"]), pytest.approx(made["q"]))
    assert "taken to be in s, rad" in log.record["doubts"][0]

    write_table(
        Path("ticks.csv"),
        {"pi_time": made["t"], "position_ticks": made["q"] * 4096 / math.tau, "torque_nm": made["torque"]},
    )
    flags = ("ticks.csv", *TORQUE, "--time-column", "pi_time", "--time-unit", "s")
    assert "--counts-per-turn" in take(bench, *flags, out="ticks").error
    assert loaded(bench, *flags, "--counts-per-turn", 4096, out="ticks").position_rad == pytest.approx(made["q"])


def test_capitals_alone_do_not_make_a_moteus_log(bench):
    source = write_table(
        Path("log.csv"), {"TIME": pd_log()["t"], "POSITION": pd_log()["q"], "TORQUE": pd_log()["torque"]}
    )
    assert "--position-unit rev" in take(bench, source).error
    for unit, factor in (("rad", 1), ("rev", math.tau)):
        log = loaded(bench, source, "--position-unit", unit, out=unit)
        assert (log.position_rad, log.torque_nm) == (
            pytest.approx(factor * pd_log()["q"]),
            pytest.approx(pd_log()["torque"]),
        )


def test_feedforward_is_read_by_its_heading_or_by_its_flag(bench):
    push_nm = np.sin(pd_log()["t"])
    assert loaded(bench, table(feedforward_nm=push_nm), *GAINS).raw["cmd_feedforward_nm"] == pytest.approx(push_nm)
    flags = ("--feedforward-column", "tau_cmd", "--torque-unit", "nm")
    log = loaded(bench, table(tau_cmd=push_nm), *GAINS, *flags, out="named")
    assert log.raw["cmd_feedforward_nm"] == pytest.approx(push_nm)


def test_commands_and_states_on_rows_of_their_own(bench):
    made, gaps = pd_log(), np.full(len(pd_log()["t"]), np.nan)
    columns = {
        "time_s": (made["t"], made["t"] + 4e-4),
        "cmd_position_rad": (made["goal"], gaps),
        "position_rad": (gaps, made["q"]),
    }
    log = loaded(
        bench, write_table(Path("log.csv"), {key: np.ravel(both, "F") for key, both in columns.items()}), *GAINS
    )
    assert log.record["left_out"] == {}
    assert (log.cmd_position_rad[::2], log.position_rad[::2]) == (pytest.approx(made["goal"]), pytest.approx(made["q"]))


@pytest.mark.parametrize("range_rad", [math.tau, 25.0, 8 * math.pi, 7.3, 6.0, math.tau / 9])
def test_a_position_is_unwrapped_at_whatever_range(bench, range_rad):
    t_s = np.arange(0, 24, 0.01)
    angle_rad = np.cumsum(np.interp(t_s, [0, 6, 18, 24], [0, 12, -12, 0])) * 0.01
    wrapped_rad = (angle_rad + range_rad / 2) % range_rad - range_rad / 2
    source = write_table(
        Path("log.csv"), {"time_s": t_s, "position_rad": wrapped_rad, "torque_nm": np.gradient(angle_rad)}
    )
    assert loaded(bench, source, *TORQUE).position_rad == pytest.approx(angle_rad, abs=1e-3)


@pytest.mark.parametrize(("rows", "jump_rad"), [(1, 6.0), (20, -1.5), (400, 3.0)])
def test_a_new_zero_is_no_wrap(bench, rows, jump_rad):
    made = pd_log()
    is_early = np.arange(len(made["t"])) < rows
    source = table(time_s=made["t"] - 0.4 * is_early * (rows == 1), position_rad=made["q"] + jump_rad * is_early)
    if rows == 400:
        assert "Split the file" in take(bench, source, *TORQUE).error
        return
    log = loaded(bench, source, *TORQUE)
    assert (log.position_rad, "jumps" in log.record["doubts"][0]) == (pytest.approx(made["q"][rows:]), True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (lambda log: {"speed_rad_s": 2 * log["v"]}, "velocity is 2 times the slope"),
        (lambda log: {"speed_rad_s": -log["v"]}, "velocity is -1 times the slope"),
        (lambda log: {"speed_rad_s": log["v"], "cmd_position_rad": -log["goal"]}, "goes against its command"),
        (
            lambda log: {"speed_rad_s": log["v"], "cmd_position_rad": np.degrees(log["goal"])},
            "times as far as its command",
        ),
    ],
)
def test_a_log_that_contradicts_itself_is_refused(bench, changes, words):
    outcome = take(bench, table(**changes(pd_log())), *GAINS, "--velocity-column", "speed_rad_s")
    assert (outcome.exit, words in outcome.error) == (2, True), outcome.error


@pytest.mark.parametrize("rate_hz", [20, 50])
def test_a_quick_step_is_no_wrap_or_leap_or_new_zero(bench, rate_hz):
    t_s = np.arange(0, 30, 1 / rate_hz)
    goal_rad, since_s = 1.5 * (np.arange(len(t_s)) // (5 * rate_hz) % 2), np.arange(len(t_s)) % (5 * rate_hz) / rate_hz
    left_rad = np.where(t_s < 5, 0.0, 2 * goal_rad - 1.5) * np.exp(-40 * since_s)
    angle_rad = goal_rad - left_rad * np.cos(60 * since_s) + np.random.default_rng(0).normal(0, 2e-4, len(t_s))
    speed_rad_s = left_rad * (40 * np.cos(60 * since_s) + 60 * np.sin(60 * since_s))
    columns = {"time_s": t_s, "position_rad": angle_rad, "cmd_position_rad": goal_rad, "speed_rad_s": speed_rad_s}
    log = loaded(bench, write_table(Path("log.csv"), columns), *GAINS, "--velocity-column", "speed_rad_s")
    assert log.position_rad == pytest.approx(angle_rad)


def test_a_command_that_does_not_wrap_is_left_as_it_is(bench):
    t_s = np.arange(0, 20, 0.005)
    goal_rad = 1.0 + 4 * (t_s // 5 % 2)
    angle_rad = np.convolve(np.r_[np.ones(99), goal_rad], np.ones(100) / 100, "valid")
    columns = {"time_s": t_s, "position_rad": (angle_rad + math.pi) % math.tau - math.pi, "cmd_position_rad": goal_rad}
    log = loaded(bench, write_table(Path("log.csv"), columns), *GAINS)
    assert (log.position_rad, log.cmd_position_rad) == (pytest.approx(angle_rad), pytest.approx(goal_rad))


@pytest.mark.parametrize("factor", [-0.2, 1 / 16])
def test_a_shaft_that_is_shaken_or_blocked_is_only_doubted(bench, factor):
    log = loaded(bench, table(position_rad=factor * pd_log()["goal"]), *GAINS)
    assert "unless the shaft was blocked" in log.record["doubts"][0]


def test_empty_cells_are_no_speed_of_zero(bench):
    speed_rad_s = np.where(np.arange(len(pd_log()["v"])) % 4, pd_log()["v"], np.nan)
    assert take(bench, table(speed_rad_s=speed_rad_s), *GAINS, "--velocity-column", "speed_rad_s").exit == 0


def test_a_reversed_torque_is_named(bench):
    assert loaded(bench, table(), *TORQUE).record["doubts"] == []
    assert "sign is reversed" in take(bench, table(torque_nm=-pd_log()["torque"]), *TORQUE, out="other").screen


@pytest.mark.parametrize(
    "copied",
    [
        lambda log: {key: values.round(4) for key, values in log.items()},
        lambda log: {key: values[37:] for key, values in log.items()},
        lambda log: {key: values[101:600:3].round(3) for key, values in log.items()},
        lambda log: log | {"q": log["q"] + 0.5, "goal": log["goal"] + 0.5},
    ],
    ids=["rounded", "cut", "thinned", "zeroed"],
)
def test_a_copy_of_what_was_taught_is_no_test_and_a_repeat_is(bench, copied):
    take(bench, table(), *GAINS)
    copy = (table("copy.csv", copied(pd_log())), *GAINS, "--role", "held_out")
    assert "another role" in take(bench, *copy).error
    assert take(bench, table("repeat.csv", pd_log(seed=1)), *GAINS, "--role", "held_out").exit == 0
    assert take(bench, *copy, out="elsewhere").exit == 0
    from acquire.review.ledger import read_ledger

    left_out = [
        entry.label for entry in read_ledger([Path("logs"), Path("elsewhere")]).imported if entry.left_out_because
    ]
    assert [Path(label).name for label in left_out] == ["knee_copy"]


def test_each_joint_of_a_file_has_its_own_gains(bench):
    made = pd_log()
    write_pace(
        Path("two.pt"),
        {"time": made["t"], "dof_pos": np.c_[made["q"], made["q"]], "des_dof_pos": np.c_[made["goal"], made["goal"]]},
    )
    outcome = take(bench, "two.pt", "--kp-nm-rad", 100, "--kp-nm-rad", 40, "--kd-nm-s-rad", "2,1", "--cap-nm", 9)
    laws = [acquire.load(path).record["controller"] for path in outcome.paths]
    assert [(law["kp_nm_rad"], law["kd_nm_s_rad"], law["cap_nm"]) for law in laws] == [(100, 2, 9), (40, 1, 9)]
    assert "3 values for 2 motors" in take(bench, "two.pt", "--kp-nm-rad", "1,2,3", "--kd-nm-s-rad", 1).error


def test_gains_are_regressed_through_a_noisy_speed(bench):
    made = pd_log()
    noisy = registers(made | {"v": made["v"] + np.random.default_rng(0).normal(0, 0.5, len(made["v"]))})
    law = loaded(bench, write_table(Path("log.csv"), noisy)).record["controller"]
    assert (law["kp_nm_rad"], law["kd_nm_s_rad"]) == pytest.approx((KP, KD), rel=0.1)


def test_a_board_that_damps_or_brakes_is_not_taken_to_coast(bench):
    modes = np.repeat([10, 11, 10, 15, 10, 0, 10, 10], 100)
    log = loaded(bench, write_table(Path("log.csv"), registers(pd_log()) | {"MODE": modes}))
    assert log.raw["left_out"][np.isin(modes, (11, 15))].all()
    assert not (log.raw["left_out"] | log.raw["powered"])[modes == 0].any()


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_the_logs_of_tview(bench, suffix):
    made = {name.lower(): values for name, values in registers(pd_log()).items()}
    fields = {name: made[name] for name in ("position", "velocity", "control_position", "control_velocity")}
    fields |= {"torque_Nm": made["torque"], "mode": np.full(len(made["time"]), 10), "q_A": made["torque"]}
    source, times_s = Path(f"log.{suffix}"), made["time"] + 1.77e9
    write_table(source, {"timestamp": times_s} | fields)
    if suffix == "jsonl":
        stats = [{name: values[row].item() for name, values in fields.items()} for row in range(len(times_s))]
        lines = (
            json.dumps({"controller": "1", "timestamp": at_s, "channel": channel, "data": data})
            for at_s, row in zip(times_s.tolist(), stats, strict=True)
            for channel, data in (("servo_cmd", {"position": 9.0}), ("servo_stats", row))
        )
        source.write_text("\n".join(lines) + '\n{"controller": "1", "timest')
    log = loaded(bench, source, *GAINS)
    assert (log.position_rad, log.torque_nm) == (pytest.approx(pd_log()["q"]), pytest.approx(pd_log()["torque"]))
    assert log.cmd_velocity_rad_s == pytest.approx(pd_log()["goal_v"])


def test_an_sts3215_whose_vin_is_not_what_it_logged(bench):
    made = json.loads(write_bam(Path("log.json"), 32, motor="feetech_sts3215_7_4V", vin=15.0).read_text())
    Path("log.json").write_text(
        json.dumps(made | {"entries": [entry | {"input_volts": 7.3} for entry in made["entries"]]})
    )
    log = loaded(bench, "log.json")
    assert (log.record["controller"]["supply_v"], log.record["controller"]["duty_per_rad"]) == (7.3, 32 * 0.166)
    assert "vin is 15 V" in log.record["doubts"][0]
