"""Whole commands, as real processes against the simulator.

python -m tests.benchmarks.commands NAME [NUMBER], for each function at the end of this file.
"""

import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time

import numpy as np
import psutil

from acquire.clock import steady_s
from tests.support.rig import ACQUIRE, Rig, is_gone, until
from tests.support.wire import motion


@contextlib.contextmanager
def fresh_rig():
    with contextlib.ExitStack() as stack:
        yield Rig(stack)


def first_stop_ms(rig, since_s):
    """The simulator stamps each frame with the same monotonic clock."""
    stop = until(lambda: next((frame for frame in rig.wire() if frame.is_stop and frame.t_s >= since_s), None))
    return (stop.t_s - since_s) * 1e3


def report(name, values, unit):
    median, p99 = np.percentile(values, [50, 99])
    print(f"{name:32} median {median:7.1f} {unit}   p99 {p99:7.1f} {unit}   n={len(values)}", flush=True)


def stop(times=100):
    blows = {
        "SIGINT": lambda process, loop: os.killpg(process.pid, signal.SIGINT),
        "kill -9 of the supervisor": lambda process, loop: process.kill(),
        "kill -9 of the loop": lambda process, loop: loop.kill(),
    }
    for name, strike in blows.items():
        delays_ms = []
        for _ in range(times):
            with fresh_rig() as rig:
                process = rig.serve().start_moving("tape", "--speed", "fast", "--rate-hz", 1000)
                loop, struck_s = rig.loop_of(process), steady_s()
                strike(process, loop)
                process.wait()
                until(lambda loop=loop: is_gone(loop))
                delays_ms.append(first_stop_ms(rig, struck_s))
        report(f"{name} to STOP", delays_ms, "ms")


def timed_ms(command, **options):
    began_s = steady_s()
    subprocess.run(list(map(str, command)), capture_output=True, check=True, **options)
    return (steady_s() - began_s) * 1e3


def launch(times=20):
    report("python alone", [timed_ms([sys.executable, "-c", ""]) for _ in range(times)], "ms")
    report("acquire --help", [timed_ms([*ACQUIRE, "--help"]) for _ in range(times)], "ms")
    with fresh_rig() as rig:
        rig.serve()
        delays_ms = []
        for _ in range(times):
            began_s = steady_s()
            timed_ms([*ACQUIRE, "stop", "--port", rig.port])
            delays_ms.append(first_stop_ms(rig, began_s))
    report("acquire stop, launch to STOP", delays_ms, "ms")


def fast(times=5):
    with fresh_rig() as rig:
        command = [*ACQUIRE, "tape", "--can-id", 14, "--dry-run", "--fast", "--out", rig.out]
        taken_s = statistics.median(timed_ms(command) for _ in range(times)) / 1e3
        moved_s = sum(record["timing"]["duration_s"] for record in rig.records()) / times
    print(f"{moved_s:.1f} s of motion in {taken_s:.2f} s: {moved_s / taken_s:.1f}× real time")


def long(minutes=30):
    """Memory is the proportional set size of the supervisor and the loop together, sampled four times a second."""
    for length_min in (minutes / 10, minutes):
        with fresh_rig() as rig:
            rig.serve()
            began_s = steady_s()
            process = rig.start("sine", "--rate-hz", 1000, "--freq-hz", 0.5, "--cycles", round(length_min * 30) - 2)
            ready_s = until(lambda rig=rig: motion(rig.wire()))[0].t_s - began_s
            peak_mb, cpu_s, supervisor = 0.0, [], psutil.Process(process.pid)
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    both = [supervisor, *supervisor.children()]
                    peak_mb = max(peak_mb, sum(each.memory_full_info().pss for each in both) / 1e6)
                    if len(both) == 2:
                        cpu_s.append((steady_s(), sum(sum(each.cpu_times()[:2]) for each in both)))
                time.sleep(0.25)
            record = json.loads(next(rig.out.glob("*.json")).read_text())
        (first_s, before_s), (last_s, after_s) = cpu_s[0], cpu_s[-20]
        cycle_us = (after_s - before_s) / (last_s - first_s) / record["timing"]["achieved_rate_hz"] * 1e6
        print(
            f"{record['timing']['duration_s'] / 60:.1f} min, {record['abort'] or 'complete'}: "
            f"{cycle_us:.0f} µs of CPU a cycle, {peak_mb:.0f} MB, moving after {ready_s:.1f} s",
            flush=True,
        )


def peak_memory_mb(process):
    """The proportional set size of a process and its children, until it ends."""
    peak_mb = 0.0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            peak_mb = max(peak_mb, sum(each.memory_full_info().pss for each in family) / 1e6)
        time.sleep(0.1)
    return peak_mb


def record(seconds=120):
    for length_s in (seconds / 10, seconds):
        with fresh_rig() as rig:
            process = rig.spawn([*ACQUIRE, "record", "--dry-run", "--duration-s", length_s, "--out", rig.out])
            peak_mb, timing = peak_memory_mb(process), rig.records()[0]["timing"]
        print(f"{timing['frames']} frames, {timing['dropped_frames']} dropped: {peak_mb:.0f} MB", flush=True)


def ledger(count=1000):
    """Default runs of `tape`, with their hashes checked."""
    with fresh_rig() as rig:
        timed_ms([*ACQUIRE, "tape", "--can-id", 14, "--dry-run", "--fast", "--out", rig.out / "0"])
        for number in range(1, -(-count // 3)):
            shutil.copytree(rig.out / "0", rig.out / str(number))
        report("acquire --help", [timed_ms([*ACQUIRE, "--help"]) for _ in range(5)], "ms")
        report(f"acquire runs, {count} runs", [timed_ms([*ACQUIRE, "runs", rig.out]) for _ in range(5)], "ms")


def scorecard(can_id=14):
    """One station: the characterise campaign, and a filmed staircase."""
    with fresh_rig() as rig:
        flags = ["--can-id", can_id, "--dry-run", "--fast", "--countdown", 0, "--out", rig.out]
        timed_ms([*ACQUIRE, "campaign", "characterise", *flags])
        timed_ms([*ACQUIRE, "staircase", "--camera", *flags])
        rig.stations.mkdir()
        began_s = steady_s()
        process = rig.spawn([*ACQUIRE, "scorecard", "--evidence", rig.out])
        peak_mb = peak_memory_mb(process)
        print(f"exit {process.returncode}: {steady_s() - began_s:.0f} s, {peak_mb:.0f} MB")


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (stop, launch, fast, long, record, ledger, scorecard)}
    benchmarks[sys.argv[1]](*map(int, sys.argv[2:]))
