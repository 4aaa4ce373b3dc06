import json

import pytest


@pytest.mark.parametrize("value", ["nan", "inf", "-inf", "0", "-1", "1e999", "1e300", "1,5", "abc", ""])
@pytest.mark.parametrize("flag", ["--cap-nm", "--amplitude-rad", "--kp-scale", "--rate-hz", "--repeat", "--can-id"])
def test_a_bad_number_names_its_flag(bench, flag, value):
    outcome = bench.tape(flag, value)
    assert (outcome.exit, outcome.adapter) == (2, None)
    assert flag in outcome.error


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--name", "../up"], "holds a path"),
        (["--name", ""], "--name"),
        (["--name", "x" * 300], "--name"),
        (["--name", "run.json"], "leave out the ending"),
        (["--out", "/proc/nope"], "--out /proc/nope cannot be written"),
        (["--out", "/dev/null"], "--out /dev/null cannot be written"),
        (["--stations", "absent"], "--stations absent is not a folder"),
        (["--rate-hz", 2001], "at least 50 and at most 2000"),
        (["--countdown", "nan"], "--countdown"),
        (["--speed", "ludicrous"], "slow, medium, fast"),
        (["--tape", "slow"], "Give one of them"),
        (["--inject", "falt@1"], "Did you mean fault?"),
        (["--inject", "fault:7@1"], "from 32 to 50"),
        (["--port", "a", "--channel", "b"], "Give one of them"),
        (["--cap", 1], "--cap-nm"),
        (["--cap-nm"], "--cap-nm"),
    ],
)
def test_one_message_names_the_cause(bench, arguments, words):
    outcome = (
        bench.tape(*arguments)
        if arguments != ["--cap-nm"]
        else bench.acquire("tape", "--json", "--can-id", 14, *arguments)
    )
    assert (outcome.exit, outcome.wire, outcome.result["runs"]) == (2, [], [])
    assert words in outcome.error
    assert not (bench.folder / "evidence").exists()


@pytest.mark.parametrize("arguments", [["sine", "--freq-hz", "1e-9"], ["chirp", "--duration-s", "1e12"]])
def test_a_run_that_is_too_long_is_refused_at_once(bench, arguments):
    assert "3600 s at most" in bench.run(*arguments).error


@pytest.mark.parametrize("flags", [["--fast"], ["--inject", "fault@1"]])
def test_simulator_flags_never_reach_a_real_bus(bench, flags):
    assert "for the simulator only" in bench.acquire("tape", "--can-id", 14, *flags).error


def test_a_default_name_counts_up_and_a_given_one_is_refused(bench):
    quick = ("sine", "--freq-hz", 4, "--cycles", 1)
    first = bench.run(*quick, "--note", "[bold]ünï\x1b", "--inject", "fault@0.1")
    before = first.paths[0].read_bytes()
    assert bench.run(*quick).paths[0].name == "can14_sine_2.json"
    refused = bench.run(*quick, "--name", "can14_sine")
    assert (refused.exit, refused.adapter, first.paths[0].read_bytes()) == (2, None, before)
    assert json.loads(before)["note"] == "[bold]ünï\x1b"


def test_a_file_of_someone_elses_is_never_overwritten(bench, tmp_path):
    (tmp_path / "mine.tape.csv").write_text("precious")
    assert bench.tape("--out", tmp_path, "--name", "mine").exit == 2


def test_a_station_that_is_missing_is_to_be_bound_on_the_same_bus(bench):
    outcome = bench.acquire("tape", "--can-id", 99, "--channel", "can3")
    assert (outcome.exit, outcome.error.endswith("acquire bind --can-id 99 --channel can3")) == (2, True)
