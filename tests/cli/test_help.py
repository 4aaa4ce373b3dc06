"""What a newcomer reads and types."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from acquire.cli import command, dispatch, main
from acquire.cli.examples import example
from acquire.cli.output import Output
from acquire.plan.options import REQUIRED

NAMES = list(typer.main.get_command(dispatch._app([], Output(False, None, None))).commands)


def test_no_switch_seems_to_take_a_value_and_each_command_accepts_its_example(capsys, monkeypatch):
    class Accepted(BaseException):
        pass

    def validated(options, given):
        values = validate(options, given)
        assert {name for name, option in options.items() if option.default is REQUIRED} <= set(values)
        raise Accepted

    validate, accepted = command.validate_options, []
    monkeypatch.setattr(command, "validate_options", validated)
    for words in ([], *([name] for name in NAMES)):
        assert main.run([*words, "--help"]) == 0
        text = capsys.readouterr().out
        assert "<bool>" not in text
        try:
            main.run(shlex.split(text.partition("Example: acquire")[2]))
        except Accepted:
            accepted += words
        capsys.readouterr()
    assert accepted == NAMES


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if "--dry-run" in example(name) and name != "inventory"])
def test_an_example_that_moves_is_a_dry_run_that_the_shipped_rack_allows(bench, name):
    outcome = bench.acquire(*shlex.split(example(name))[1:], "--fast", "--countdown", 0, "--inject", "fault:33@0.1")
    assert (outcome.exit, outcome.reason) == (4, "fault"), outcome.error


def test_a_switch_with_a_value_is_told_to_drop_it(bench):
    outcome = bench.acquire("sine", "--can-id", 14, "--dry-run", "false")
    assert (outcome.exit, "--dry-run takes no value" in outcome.result["error"]) == (2, True)


def test_the_shell_completes_commands_flags_and_choices():
    def offered(line):
        asked = {"_ACQUIRE_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        program = Path(sys.executable).with_name("acquire")
        return subprocess.check_output([program], env=os.environ | asked, text=True).split()

    assert offered("acquire sco") == ["scorecard"]
    assert offered("acquire sine --dry") == ["--dry-run"]
    assert offered("acquire apply --for mj") == ["mjx", "mjlab"]
