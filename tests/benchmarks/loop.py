"""Our whole loop, the stock library and a bare loop, interleaved on one responder.

python -m tests.benchmarks.loop [ROUNDS] [SECONDS]
"""

import asyncio
import contextlib
import dataclasses
import gc
import os
import pickle
import resource
import select
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import moteus
import numpy as np
from rich.console import Console

from acquire import processes
from acquire.bench.filming import Filming
from acquire.bench.provenance import command_record
from acquire.bench.step_records import step_records
from acquire.bench.steps import Step
from acquire.bus.board import Watch
from acquire.bus.exchange import Exchanger
from acquire.bus.fdcanusb import FdcanusbLink
from acquire.bus.tty import opened_tty
from acquire.cli.output import Output
from acquire.cli.screen import RunScreen
from acquire.clock import RealClock
from acquire.evidence import naming
from acquire.evidence.rows import ROW_DTYPE
from acquire.evidence.writer import RunWriter
from acquire.model.controllers.settings import factory_settings
from acquire.plan import Common, Motion
from acquire.plan.recording import RecordingRequest
from acquire.plan.tape import build_tape
from acquire.protocol import frames, lines
from acquire.protocol.board import Board
from acquire.session import session
from acquire.session.checks.origin import origin_here
from acquire.session.events import RunEnded, unobserved
from acquire.session.host.signals import caught_signals
from acquire.session.preflight import Preflight
from tests.benchmarks.responder import responder
from tests.support.bench import station

RATE_HZ = 1000


class UnpacedClock(RealClock):
    """It still looks for signals every cycle, and does not sleep."""

    def wait(self, until_s, descriptors=()):
        return super().wait(0.0, descriptors)


def cpu_s():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def ours(path, seconds, paced, filming=None, axes=1, rate_hz=RATE_HZ):
    """Gate, guards, journal and live view, in their two processes. The CPU time is that of both."""
    common = Common(rate_hz=rate_hz, cap_nm=1.0)
    # Each cycle uses up a tick, so unpaced, the tape must be longer to last as long.
    tape = build_tape(
        Motion(common).hold("rest", seconds if paced else 15 * seconds * RATE_HZ / rate_hz / axes).segments, common
    )
    sample = frames.Sample(0, 0, 0, 0, 0, 24, 30, 0, 0, 0, 0)
    session.recheck = lambda *_, **__: sample
    ours_end, theirs = os.openpty()
    threading.Thread(target=lambda: [None for _ in iter(lambda: os.read(ours_end, 65536), b"")], daemon=True).start()
    with contextlib.ExitStack() as stack:
        interrupts = stack.enter_context(caught_signals())
        output = Output(False, interrupts, stack)
        output.console = Console(file=os.fdopen(theirs, "w"), force_terminal=True, width=100)
        screen = RunScreen(output)

        def observer(event):
            return isinstance(event, RunEnded) or screen(event)

        clock = RealClock() if paced else UnpacedClock()
        exchanger = Exchanger(FdcanusbLink(stack.enter_context(opened_tty(path, exclusive=False)), clock), clock)
        exchanger.avoid(can_ids := range(1, 1 + axes))
        exchanger.ask_patiently(1, frames.QUERY)  # As in preflight, the adapter shows its firmware.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        runs, watch = [], Watch([sample], [0.0], 1, 0.0)
        for can_id in can_ids:
            ((files, journal),) = naming.reserve(folder, f"run{can_id}", [""], ROW_DTYPE, count_up=False)
            step = Step("tape", dataclasses.replace(station(14), can_id=can_id), {"note": ""}, {}, "run", False)
            writer = RunWriter(files, journal, step_records(step, "", [], dry_run=True)[0] | command_record(folder))
            writer.plan(tape)
            board = Board(can_id, "SIMULATE00000014", 0x10100, 1, factory_settings())
            checked = Preflight(exchanger, step.station, board, origin_here(board, watch), watch, [], [])
            runs.append(session.AxisRun(checked, tape, writer))
        more_tasks = [stack.enter_context(filming.beside(runs[0].writer, interrupts))] if filming else []
        before_s = cpu_s()
        session.Session(clock, interrupts, observer, True).play(
            runs, after_a_run=False, when_orphaned=lambda: None, more_tasks=more_tasks
        )
        return np.load(runs[0].writer.files.npz)["t_s"][:-2], cpu_s() - before_s


def filmed(path, seconds, paced):
    """Ours, while the simulated camera is rendered, captured and written to the disk."""
    filming = Filming(RecordingRequest(), RealClock(), unobserved, dry_run=True, inject=())
    with contextlib.closing(filming.camera):
        filming.camera.await_ready(lambda: None)
        return ours(path, seconds, paced, filming)


def stock(path, seconds, paced, axes=1):
    moteus.fdcanusb_device._get_fdcanusb_properties = lambda _: {"is_fdcanusb": True}

    async def main():
        transport = moteus.Fdcanusb(path)
        controllers = [moteus.Controller(can_id, transport=transport) for can_id in range(1, 1 + axes)]
        times, before_s, start_s = [], cpu_s(), time.monotonic()
        while (now_s := time.monotonic()) < start_s + seconds:
            times.append(now_s)
            fields = {"velocity": 0, "feedforward_torque": 0, "kp_scale": 1, "kd_scale": 1, "maximum_torque": 1}
            await transport.cycle(
                [each.make_position(position=0, **fields, watchdog_timeout=0.25, query=True) for each in controllers]
            )
            if paced:
                await asyncio.sleep(next_tick_s(start_s, now_s) - time.monotonic())
        return np.array(times), cpu_s() - before_s

    return asyncio.run(main())


def bare(path, seconds, paced):
    descriptor = os.open(path, os.O_RDWR | os.O_NOCTTY)
    line = lines.send_line(0x800E, frames.MotionTemplate(0x10100).pack(frames.Command(0, 0, 0, 1, 1, 1)))
    gc.disable()
    times, before_s, start_s = [], cpu_s(), time.monotonic()
    while (now_s := time.monotonic()) < start_s + seconds:
        times.append(now_s)
        os.write(descriptor, line)
        while not os.read(descriptor, 4096).endswith(b"x-1\r\n"):
            pass
        if paced:
            select.select([], [], [], max(0.0, next_tick_s(start_s, now_s) - time.monotonic()))
    return np.array(times), cpu_s() - before_s


def next_tick_s(start_s, sent_s):
    return start_s + (round((sent_s - start_s) * RATE_HZ) + 1) / RATE_HZ


def measure(contender, path, seconds, paced, **more):
    """In a process of its own. All three get real-time priority where it is to be had, as ours does."""
    with tempfile.TemporaryFile() as result:

        def work():
            if contender in (stock, bare):
                processes.ask_for_realtime()
            pickle.dump(contender(path, seconds, paced, **more), result)
            result.flush()

        os.waitpid(processes.fork_detached(work), 0)
        result.seek(0)
        times_s, used_s = pickle.load(result)
    rate_hz = more.get("rate_hz", RATE_HZ)
    duration_s, error_us = times_s[-1] - times_s[0], np.abs(np.diff(times_s) - 1 / rate_hz) * 1e6
    if not paced:
        return {"cycles a second": len(times_s) / duration_s, "CPU a cycle, µs": used_s / len(times_s) * 1e6}
    return {
        "median period error, µs": np.median(error_us),
        "p99 period error, µs": np.percentile(error_us, 99),
        "ticks missed a second": max(0, round(duration_s * rate_hz) + 1 - len(times_s)) / duration_s,
    }


def compare(contenders, rounds, seconds, modes=(False, True)):
    """Each figure by contender: the mean over the rounds, so that a bad one is not hidden."""
    figures = {}
    with responder() as path:
        for _ in range(rounds):
            for paced in modes:
                for contender in contenders:
                    for name, value in measure(contender, path, seconds, paced).items():
                        figures.setdefault(name, {}).setdefault(contender.__name__, []).append(value)
    return {name: {who: statistics.mean(each) for who, each in row.items()} for name, row in figures.items()}


if __name__ == "__main__":
    rounds, seconds = (*map(int, sys.argv[1:]), 7, 4)[:2] if len(sys.argv) != 2 else (int(sys.argv[1]), 4)
    print(f"{'':26}{'ours':>10}{'stock':>10}{'bare':>10}{'÷ stock':>10}{'÷ bare':>10}")
    for name, row in compare((ours, stock, bare), rounds, seconds).items():
        ratios = [row["ours"] / row[other] if row[other] else float("nan") for other in ("stock", "bare")]
        print(
            f"{name:26}" + "".join(f"{value:10.1f}" for value in row.values()) + "".join(f"{r:10.2f}" for r in ratios)
        )
    print(f"\n{'':26}{'filmed':>10}{'unfilmed':>10}")
    for name, row in compare((filmed, ours), rounds, seconds, modes=(True,)).items():
        print(f"{name:26}" + "".join(f"{value:10.1f}" for value in row.values()))
