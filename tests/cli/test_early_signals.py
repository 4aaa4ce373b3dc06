"""A signal while the program is still loading."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = "from acquire.cli.main import main; main()"
MODULE = "import runpy; runpy.run_module('acquire', run_name='__main__')"
ON_IMPORT = """
import os, sys

def send():
    os.kill(os.getpid(), {number})
    for _ in range(100):
        pass

class in_a_finaliser:
    __del__ = lambda _: send()

def as_an_import_error():
    try:
        send()
    except BaseException:
        raise ImportError("initialization failed") from None

def swallowed():
    try:
        send()
    except BaseException:
        pass

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            {how}()

sys.modules.pop({module!r}, None)
sys.meta_path.insert(0, Finder())
"""


def interrupted(entry, module, how="send", number=signal.SIGINT):
    script = ON_IMPORT.format(module=module, how=how, number=int(number)) + entry
    arguments = ["sine", "--can-id", "14", "--dry-run", "--fast", "--json"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr, list(Path().rglob("*.npz"))) == (128 + number, False, [])
    return done


@pytest.mark.parametrize(("entry", "module"), [(MODULE, "acquire.cli.main"), (SCRIPT, "signal")])
def test_ctrl_c_before_signals_are_held_ends_it_quietly(entry, module):
    assert interrupted(entry, module).stderr == ""


@pytest.mark.parametrize(("entry", "number"), [(SCRIPT, signal.SIGINT), (MODULE, signal.SIGTERM)])
def test_a_signal_while_the_command_line_loads_is_reported_as_any_other(entry, number):
    assert json.loads(interrupted(entry, "typing", number=number).stdout)["error"] == f"Ended by {number.name}."


@pytest.mark.parametrize("how", ["in_a_finaliser", "as_an_import_error", "swallowed"])
def test_a_library_that_is_being_loaded_cannot_lose_or_disguise_ctrl_c(how):
    assert json.loads(interrupted(SCRIPT, "numpy", how).stdout)["error"] == "Ended by SIGINT."
