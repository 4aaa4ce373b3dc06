"""Several axes in one run: python -m tests.benchmarks.axes rate [ROUNDS] | stop [TIMES]"""

import contextlib
import statistics
import sys
import time

from tests.benchmarks.commands import fresh_rig, report
from tests.benchmarks.loop import bare, measure, ours, stock
from tests.benchmarks.responder import responder
from tests.support import SHARED
from tests.support.bench import write_station
from tests.support.rig import HostStalled, is_gone, until

_LIMB = (14, 12, 13)
_SILENCE_IS_SEEN_AFTER_S = 0.1


def rate(rounds=5, seconds=3):
    with responder() as path:
        for axes, rate_hz in ((3, 1000), (12, 400)):
            unpaced, paced, hosts_own = {ours: [], stock: []}, [], []
            for _ in range(rounds):
                for contender, rates in unpaced.items():
                    rates.append(measure(contender, path, seconds, False, axes=axes)["cycles a second"])
                paced.append(measure(ours, path, seconds, True, axes=axes, rate_hz=rate_hz))
                hosts_own.append(measure(bare, path, seconds, True)["ticks missed a second"])
            own, theirs = map(statistics.mean, unpaced.values())
            print(f"{axes} axes, unpaced: {own:.0f} cycles a second, stock {theirs:.0f}: {own / theirs:.1f} times")
            print(f"  a bare loop of one axis at 1000 Hz misses {statistics.mean(hosts_own):.1f} ticks a second")
            for name in paced[0]:
                print(f"  at {rate_hz} Hz, {name}: {statistics.mean(each[name] for each in paced):.1f}", flush=True)


def _latch(board):
    board.mode, board.fault = 1, 33


BLOWS = {
    "a fault on a held board": lambda bus, process, loop: _latch(bus.boards[13]),
    "a silent board": lambda bus, process, loop: setattr(bus.boards[13], "silent", True),
    "kill -9 of the supervisor": lambda bus, process, loop: process.kill(),
    "kill -9 of the loop": lambda bus, process, loop: loop.kill(),
}


def struck(rig, blow):
    """On the independent rig's bus. Returns when each board first got STOP, in s after the blow."""
    from bus import Bus

    with contextlib.closing(Bus(_LIMB)) as bus:
        rig.port, text = bus.port, write_station(rig.stations, 14).read_text()
        for can_id in _LIMB:
            (rig.stations / f"can{can_id}.toml").write_text(text.replace("can_id = 14", f"can_id = {can_id}"))
            assert rig.acquire("bind", "--can-id", can_id, "--yes", "--port", bus.port).exit == 0
        process = rig.start("sine", "--cycles", 30, "--also", 12, "--hold", 13, "--rate-hz", 200)
        until(lambda: len(bus.motion()) > 150 or process.poll() is not None)
        if process.poll() is not None:
            raise HostStalled(process.communicate())
        loop, struck_s = rig.loop_of(process), time.monotonic()
        BLOWS[blow](bus, process, loop)
        process.wait()
        until(lambda: is_gone(loop))
        return {
            can_id: next(at_s for at_s, mode, _ in board.log if mode == 0) - struck_s
            for can_id, board in bus.boards.items()
        }


def stop(times=10):
    sys.path.insert(0, str(SHARED / "rig"))
    sys.dont_write_bytecode = True
    for blow in BLOWS:
        delays_ms = []
        while len(delays_ms) < times:
            with fresh_rig() as rig, contextlib.suppress(HostStalled):
                delays_s = struck(rig, blow)
                unseen_s = _SILENCE_IS_SEEN_AFTER_S if "silent" in blow else 0.0
                delays_ms.append(1e3 * (max(delays_s[14], delays_s[12]) - unseen_s))
        report(blow, delays_ms, "ms")


if __name__ == "__main__":
    {"rate": rate, "stop": stop}[sys.argv[1]](*map(int, sys.argv[2:]))
