"""Everything that a script may rely on, as sets of lines, so that a later release can be seen to keep them all.

To pin a release, run `python -m tests.released.surface` in its checkout. Lines are only ever added to the pins.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import os
import shutil
import tempfile
import typing
from pathlib import Path

import numpy as np
import typer

import acquire
import acquire.plan
from acquire.bench.steps import build_step, find_kind
from acquire.cli import dispatch, main
from acquire.cli.output import Output
from acquire.plan.tape_text import tape_sha256
from acquire.sim.adapter import SimAdapter
from acquire.sim.board import SimBoard
from acquire.sim.faults import FAILURES
from acquire.sim.terminal import served_in_background
from tests.support.bench import station, write_station
from tests.support.robot_models import WALKER
from tests.support.round_twin import with_round_limits

PINS = Path(__file__).with_name("pins.json")
# Their keys are data, such as the names of runs.
_KEYED_BY_DATA = ("events", "limiter_counts", "changes", "timestamp_domains", "winding.filter", ".sha256", "runs_mrad")
_DRY = ("--dry-run", "--fast")


def flags():
    for name, command in typer.main.get_command(dispatch._app([], Output(False, None, None))).commands.items():
        yield name
        for parameter in command.params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                for value in parameter.metavar.strip().split("|"):
                    yield f"{name} {flag} {value}".strip() if flag[0] == "-" else f"{name} PATHS"
    yield from (f"--inject {name}" for name in FAILURES)


def python_names():
    for package in (acquire, acquire.plan):
        for name in package.__all__:
            public, where = getattr(package, name), f"{package.__name__}.{name}"
            yield where
            if isinstance(public, type) and issubclass(public, Exception):
                yield f"{where} exits {(public(2) if name == 'Interrupted' else public).exit_code}"
                continue
            yield from _parameters(where, public)
            for member, value in vars(public).items() if isinstance(public, type) else ():
                if not member.startswith("_"):
                    yield f"{where}.{member}"
                    yield from _parameters(f"{where}.{member}", value) if inspect.isfunction(value) else ()


def _parameters(where, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        yield f"{where}({each.name})" if each.kind >= each.KEYWORD_ONLY else f"{where}({place}: {each.name})"


def station_keys(table=acquire.plan.Station, prefix=""):
    for name, hint in typing.get_type_hints(table).items():
        if not name.startswith("_"):
            yield prefix + name
        for option in typing.get_args(hint) or (hint,):
            if dataclasses.is_dataclass(option):
                yield from station_keys(option, f"{name}.")


def tape_hashes():
    for can_id in (1, 14, 21):
        for name in ("slow", "medium", "fast", "pickplace"):
            (tape,) = build_step(find_kind("tape"), station(can_id), {"can_id": can_id, "tape": name}).runs.values()
            yield f"{name} on {can_id}: {tape_sha256(tape)}"


def _keys(where, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{where}[]", item)
    elif isinstance(value, dict) and not where.endswith(_KEYED_BY_DATA):
        for key, item in value.items():
            inner = f"{where}.*" if where.endswith(".runs") else f"{where}.{key}"
            if key != "confused_with":  # Which figures have it depends on the data.
                yield inner
                yield from _keys(inner, item)


def _printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(io.StringIO()):
        main.run([*map(str, arguments), "--json"])
    return _keys(arguments[0], json.loads(printed.getvalue()))


def _stored(pattern):
    (path,) = Path().glob(pattern)
    return _keys(pattern, json.loads(path.read_text()))


def json_keys():
    """In an empty working folder."""
    write_station(Path("stations"), 14)
    run = ("--can-id", 14, *_DRY, "--countdown", 0, "--rate-hz", 50, "--stations", "stations", "--out", "runs")
    Path("one.toml").write_text('[[step]]\nkind = "sine"\ncycles = 2\nfreq_hz = 2\nrate_hz = 50\nrepeat = 2')
    yield from _printed("tape", "--speed", "fast", "--inject", "fault@1", *run)
    yield from _printed("campaign", "one.toml", *run[:6], *run[8:])
    yield from _stored("runs/can14_tape.json")
    yield from _stored("runs/01_can14_sine_r1.json")
    yield from (f"npz {name} {column.dtype}" for name, column in np.load("runs/can14_tape.npz").items())
    for command in ("runs", "verify", "floor", "recover"):
        yield from _printed(command, "runs")
    for command in ("plot", "export"):
        yield from _printed(command, "runs/can14_tape.json")
    yield from (f"export {name}" for name in Path("exports/can14_tape.csv").read_text().split("\n")[0].split(","))
    write_station(Path("stations"), 14, sim={"config": {"servo.timeout_mode": 10}})
    yield from _printed("tape", *run)
    write_station(Path("stations"), 1)
    yield from _printed("home", "--can-id", 1, *run[2:6], *run[8:], "--yes")
    yield from _printed("stations", "--stations", "stations")
    yield from _printed("doctor", *_DRY, "--stations", "stations")
    yield from _printed("inventory", *_DRY, "--config", "--stations", "stations")
    with served_in_background(SimAdapter([SimBoard(station(14), 0)])) as port:
        yield from _printed("bind", "--can-id", 14, "--yes", "--port", port, "--stations", "stations")
        yield from _printed("stop", "--port", port, "--stations", "stations")


def analysis_keys():
    """In an empty working folder."""
    write_station(Path("stations"), 14)
    run = ("--can-id", 14, *_DRY, "--countdown", 0, "--rate-hz", 50, "--stations", "stations", "--out", "runs")
    _printed("sine", "--freq-hz", 1, "--cycles", 1, "--repeat", 2, "--camera", *run)
    yield from _stored("runs/can14_sine_r1.camera.json")
    yield from _printed("tags", "--evidence", "runs")
    yield from _printed("scorecard", "--evidence", "runs", "--stations", "stations")
    for pattern in ("tags/tags.json", "scorecard/scorecard.json", "scorecard/split.json", "scorecard/*/can14.json"):
        yield from _stored(pattern)
    folder = shutil.copytree(Path(__file__).parents[1] / "analysis/scorecard2", Path("saved"))
    Path("gait.csv").write_text("t_s,torque_nm,speed_rad_s\n0,0.1,0\n1,0.2,1\n2,0.1,0\n")
    yield from _printed("duty", with_round_limits(folder / "identified/can21.json")[0], "gait.csv", "--minutes", 0.1)
    Path("walker.xml").write_text(WALKER)
    flags = "--joint", f"fl_knee={folder}/identified/can21.json", "--for", "mjx", "--out", "new.xml"
    yield from _printed("apply", "walker.xml", *flags)
    yield from _stored("new.json")


def calibration_keys():
    """In an empty working folder."""
    example = Path(__file__).parents[2] / "examples/legs"
    yield from _printed("calibrate", example / "robot.xml", "--plan", "motion.csv", "--seconds", 10)
    yield from _printed(
        "calibrate", example / "robot.xml", example / "log.csv", "--kp-nm-rad", 25, "--kd-nm-s-rad", 0.6
    )
    yield from _stored("calibrated/calibration.json")


PARTS = {
    part.__name__: part
    for part in (flags, python_names, station_keys, tape_hashes, json_keys, analysis_keys, calibration_keys)
}

if __name__ == "__main__":
    os.environ["ACQUIRE_SIM_SEED"] = "1"
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    for name, part in PARTS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            pins[name] = sorted({*pins.get(name, ()), *part()})
    PINS.write_text(json.dumps(pins, indent=0) + "\n")
