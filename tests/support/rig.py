"""Real processes in real time: `acquire sim` on a pty, and commands that talk to it."""

import contextlib
import functools
import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from tests.support.bench import Outcome, write_station
from tests.support.wire import Frame, motion

ACQUIRE = [sys.executable, "-m", "acquire"]
PATIENCE_S = 60
_TRIES = 8


class HostStalled(Exception):
    """The machine froze, and the guards rightly ended a run that the test meant to end another way."""


def program(patch=None):
    """`patch` is Python that runs in the process first, to change something in it."""
    return [sys.executable, "-c", f"{patch}\nimport acquire.cli.main as m; m.main()"] if patch else ACQUIRE


def until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.01)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def as_another_user(command):
    """As `nobody`, who may still read our interpreter. Only root can do this."""
    caps = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *caps, *command]


class Rig:
    def __init__(self, stack):
        self._stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o777)
        self.stations, self.out, self._log = self.folder / "stations", self.folder / "out", self.folder / "wire.jsonl"
        self.port = self.simulator = None
        self.environment = os.environ | {"ACQUIRE_STATIONS": str(self.stations), "PYTHONDONTWRITEBYTECODE": "1"}

    def spawn(self, command, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        options = pipes | {"start_new_session": True} | options
        process = subprocess.Popen(list(map(str, command)), cwd=self.folder, env=self.environment, **options)
        self._stack.enter_context(process)
        self._stack.callback(_kill_tree, process)
        return process

    def serve(self, *arguments, can_ids=(14,), patch=None, **changes):
        for can_id in can_ids:
            write_station(self.stations, can_id, **changes)
        self.simulator = self.spawn([*program(patch), "sim", "--log", self._log, *arguments])
        self.port = self.simulator.stdout.readline().strip()
        assert self.port.startswith("/dev/pts/"), self.simulator.stderr.read()
        return self

    def command(self, kind="tape", *arguments, can_id=14, patch=None):
        bus = ["--port", self.port] if self.port else ["--dry-run"]
        return [*program(patch), kind, "--can-id", can_id, *bus, "--out", self.out, "--countdown", 0, *arguments]

    def start(self, *arguments, **more):
        return self.spawn([*self.command(*arguments, **more), "--json"])

    def start_moving(self, *arguments, frames=100, **more):
        return self.await_motion(self.start(*arguments, **more), frames)

    def await_motion(self, process, frames=100):
        until(lambda: len(motion(self.wire())) >= frames or process.poll() is not None)
        if process.poll() is not None:
            raise HostStalled(process.communicate())
        return process

    def finish(self, process, *, expect=()):
        stdout, stderr = process.communicate(timeout=PATIENCE_S)
        assert "Traceback" not in stderr, stderr
        outcome = Outcome(json.loads(stdout), stderr, self.wire())
        assert outcome.exit == process.returncode
        self.check_host([(run.get("abort") or {}).get("reason") for run in outcome.result["runs"]], expect)
        self.check_host(outcome.codes if outcome.exit == 3 else [], expect)
        return outcome

    @staticmethod
    def check_host(reasons, expect=()):
        if set(reasons) & {"host_stall", "link", "slow_link", "lossy_link", "silent_adapter"} - set(expect):
            raise HostStalled(reasons)

    def acquire(self, *arguments, **more):
        return self.finish(self.spawn([*ACQUIRE, *arguments, "--json"]), **more)

    def records(self, expect=()):
        records = [json.loads(path.read_text()) for path in sorted(self.out.glob("*.json"))]
        self.check_host([(record.get("abort") or {}).get("reason") for record in records], expect)
        return records

    def wire(self):
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        return [Frame(**each | {"payload": bytes.fromhex(each["payload"])}) for each in map(json.loads, lines)]

    @staticmethod
    def loop_of(process):
        children = psutil.Process(process.pid).children()
        if not children:
            raise HostStalled("the run has ended already")
        return max(children, key=lambda child: child.pid)


def _kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in [*psutil.Process(process.pid).children(recursive=True), process] if process.poll() is None else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                each.send_signal(signal.SIGKILL)


def on_a_rig(test):
    """Give the test a `rig`, and a fresh one whenever the host stalls under it. A failed assertion is final."""

    @functools.wraps(test)
    def patient(**fixtures):
        for _ in range(_TRIES):
            with contextlib.ExitStack() as stack:
                try:
                    return test(rig=Rig(stack), **fixtures)
                except HostStalled as stalled:
                    last = stalled
        pytest.fail(f"{_TRIES} runs in a row ended early: {last}")

    signature = inspect.signature(test)
    patient.__signature__ = signature.replace(parameters=[p for p in signature.parameters.values() if p.name != "rig"])
    del patient.__wrapped__
    return patient


def can_switch_user():
    return os.geteuid() == 0 and shutil.which("setpriv") is not None
