"""The independent rig's hard plants in virtual time, where a campaign takes seconds and no host can stall it."""

import contextlib
import random
import sys
import types
from unittest import mock

from acquire.bench import job
from acquire.clock import VirtualClock
from acquire.protocol import firmware
from acquire.sim import virtual
from tests.support import SHARED, require

NAMES = ("can14", "planetary", "cogger", "belt", "sticky", "warmup")
_ONE_WAY_S = 1e-4


def rig_module(name):
    require((SHARED / "rig").is_dir(), "the independent rig is not here: set ACQUIRE_SHARED")
    with mock.patch.object(sys, "path", [str(SHARED / "rig"), *sys.path]), mock.patch("sys.dont_write_bytecode", True):
        return __import__(name)


class _Port:
    """Each way takes a time that varies, and that the product cannot see."""

    def __init__(self, board, clock, seed):
        self._board, self._clock, self._rng = board, clock, random.Random(seed)
        self._pending = self._output = b""

    def _travel(self):
        self._clock.wait(self._clock.now() + _ONE_WAY_S * (1 + 0.3 * self._rng.expovariate(1)))

    def write(self, data, deadline_s):
        *lines, self._pending = (self._pending + data).replace(b"\r", b"\n").split(b"\n")
        self._travel()
        self._output += b"".join(self._board.answer(line.decode("latin1").split(" ")) for line in lines if line)
        return True

    def read(self, deadline_s):
        self._travel() if self._output else self._clock.wait(deadline_s)
        output, self._output = self._output, b""
        return output


@contextlib.contextmanager
def in_virtual_time(name, folder, seed=1, **changes):
    """Dry runs with --fast meet this plant, whose station is written into the folder. Gives the options for them."""
    plants, witness, clock = rig_module("plants"), rig_module("witness"), VirtualClock()
    time = types.SimpleNamespace(monotonic=clock.now)
    with contextlib.ExitStack() as stack:
        for module in (plants, witness):
            stack.enter_context(mock.patch.object(module, "time", time))
        stack.enter_context(mock.patch.object(plants.HardWitness, "serve", lambda _: None))
        board = stack.enter_context(contextlib.closing(plants.HardWitness(name, seed)))
        board.actuator = plants.Actuator(name, seed, **changes)
        stack.enter_context(mock.patch.object(job, "chosen_clock", lambda fast: clock))
        stack.enter_context(mock.patch.object(virtual, "VirtualPort", lambda *_: _Port(board, clock, seed)))
        (folder / "stations").mkdir(parents=True, exist_ok=True)
        serial = firmware.serial_text([board.serial, 2, 3])
        binding = f'serial = "{serial}"\noutput_sign = 1\noutput_offset_rev = 0.0\n'
        (folder / "stations/can14.toml").write_text(binding + plants.station(name))
        clock.wait(3.0)  # A pendulum comes to rest on its cogging.
        yield {"can_id": 14, "dry_run": True, "fast": True, "countdown": 0, "stations": folder / "stations"}
