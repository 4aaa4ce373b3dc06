"""The command line in this process, against the simulator in virtual time."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tomlkit

from acquire.bench import wiring
from acquire.cli import main
from acquire.plan.rack import Rack
from acquire.plan.station_file import load_station
from acquire.shipped import shipped
from tests.support.wire import Frame

SHIPPED = Rack(shipped("stations"))


def station(can_id):
    return load_station(SHIPPED, can_id)


def write_station(folder, can_id, **changes):
    """A shipped station with some keys changed. A table's keys are merged; None removes a key."""
    folder.mkdir(exist_ok=True)
    document = tomlkit.parse(SHIPPED.path(can_id).read_text()).unwrap()
    for key, value in changes.items():
        if isinstance(value, dict):
            value = {name: each for name, each in (document.get(key, {}) | value).items() if each is not None}
        document[key] = value
    text = tomlkit.dumps({key: value for key, value in document.items() if value is not None})
    (folder / f"can{can_id}.toml").write_text(text)
    return folder / f"can{can_id}.toml"


@dataclass
class Outcome:
    result: dict
    screen: str
    wire: list
    adapter: object = None

    @property
    def exit(self):
        return self.result["exit"]

    @property
    def error(self):
        return self.result["error"]

    @property
    def codes(self):
        return [finding["code"] for finding in self.result["findings"]]

    @property
    def paths(self):
        return [Path(run["json"]) for run in self.result["runs"]]

    @property
    def records(self):
        return [json.loads(path.read_text()) for path in self.paths]

    @property
    def record(self):
        return self.records[0]

    @property
    def rows(self):
        return dict(np.load(self.paths[0].with_suffix(".npz")))

    @property
    def reason(self):
        return (self.record["abort"] or {}).get("reason")


class Bench:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder = folder
        self.monkeypatch = monkeypatch
        self._capsys = capsys
        self.build_rack = wiring.simulated_rack
        self.stations = folder / "stations"

    def station(self, can_id, **changes):
        if not self.stations.exists():
            shutil.copytree(SHIPPED.folder, self.stations)
            self.monkeypatch.setenv("ACQUIRE_STATIONS", str(self.stations))
        return write_station(self.stations, can_id, **changes)

    def text(self, *arguments):
        """The exit code and all that a person would see."""
        self._capsys.readouterr()
        exit_code = main.run([str(each) for each in arguments])
        captured = self._capsys.readouterr()
        return exit_code, captured.out + captured.err

    def acquire(self, *arguments, prepare=None, on_frame=None):
        """`prepare` is given the simulated adapter before anything is sent, and `on_frame` it and each frame."""
        wire, adapters = [], []

        def build_rack(*given, **more):
            adapter = self.build_rack(*given, **more)

            def note(delivery):
                wire.append(Frame(*delivery))
                if on_frame:
                    on_frame(adapter, wire[-1])

            adapter.on_delivery = note
            adapters.append(adapter)
            if prepare:
                prepare(adapter)
            return adapter

        self.monkeypatch.setattr(wiring, "simulated_rack", build_rack)
        self._capsys.readouterr()
        exit_code = main.run([*map(str, arguments), "--json"])
        captured = self._capsys.readouterr()
        outcome = Outcome(json.loads(captured.out), captured.err, wire, adapters[0] if adapters else None)
        assert outcome.exit == exit_code
        assert "Traceback" not in outcome.screen
        return outcome

    def run(self, kind, *arguments, can_id=14, **hooks):
        return self.acquire(kind, "--can-id", can_id, "--dry-run", "--fast", "--countdown", 0, *arguments, **hooks)

    def tape(self, *arguments, **more):
        """The shortest frozen tape."""
        return self.run("tape", "--speed", "fast", *arguments, **more)


def once_moving(after_s, action):
    """An `on_frame` that acts once, this long after the first motion frame."""
    state = {}

    def on_frame(adapter, frame):
        if frame.is_motion and frame.t_s - state.setdefault("start_s", frame.t_s) >= after_s and "done" not in state:
            state["done"] = True
            action(adapter)

    return on_frame


def nudge(board, to_rad):
    """Put a simulated shaft somewhere else, on both sides of its gear. It still creeps, so that the board wakes."""
    joint = board.plant.joint
    joint.angle_rad, joint.output_rad, joint.speed_rad_s = to_rad, to_rad, 0.001
