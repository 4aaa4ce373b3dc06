"""All that is known of one motor, whether its logs are our own runs or were imported."""

import dataclasses
import functools
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from acquire.data.electrical import Heatings
from acquire.data.imported import replayable
from acquire.data.log import Log
from acquire.data.runs import log_of, powered_before_s
from acquire.data.split import role_of
from acquire.data.zeros import shifted, zero_shifts_rad
from acquire.errors import BadInput
from acquire.evidence.record import HOLDING, jsonable
from acquire.evidence.verdict import USABLE
from acquire.model.actuator import Controller
from acquire.plan.rack import Rack
from acquire.plan.station import Station
from acquire.plan.station_file import stored_station
from acquire.plan.textfile import read_toml
from acquire.review.ledger import Entry, Ledger, conditions
from acquire.twin.schema import Identity, Json, MotorKey


class Take(NamedTuple):
    """Several logs on one clock: the axes of one run, in the order of their ids."""

    datasets: "list[Dataset]"
    entries: list[Entry]


@dataclass(eq=False)
class Dataset:
    key: MotorKey
    entries: list[Entry]
    station: Station | None = None  # Imported logs have none.
    folder: Path = Path()  # Where the station's relative paths start.
    notes: list[str] = field(default_factory=list)
    damaged_films: list[Entry] = field(default_factory=list)  # Of any motor, since some cannot say whose they are.
    rack_mates: "dict[int, Dataset]" = field(default_factory=dict, repr=False)  # By id, with itself.

    @property
    def identity(self) -> Identity:
        if not (station := self.station):
            return Identity(can_id=None, name=str(self.key[0]), imported=True, simulated=False)
        marks = {"simulated": self.key[1], "assumed_frame": station.frame.assumed}
        return Identity(can_id=station.can_id, name=station.name, setup=station.setup, **marks)

    @functools.cached_property
    def usable(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.left_out_because]

    @functools.cached_property
    def logs(self) -> dict[str, Log]:
        """Those that can be replayed, by label, with one zero for all. Runs are oldest first."""
        return {name: shifted(log, self.zero_shifts_rad.get(log.zero_set_by, 0.0)) for name, log in self._logs.items()}

    @functools.cached_property
    def zero_shifts_rad(self) -> dict[str, float]:
        return zero_shifts_rad(self._logs)

    @functools.cached_property
    def _logs(self) -> dict[str, Log]:
        if not self.station:
            return replayable(self.usable)
        runs = [entry for entry in self.entries if not entry.copy_of]
        logs, heatings = {}, Heatings()
        for entry, powered_s in zip(runs, powered_before_s([entry.record for entry in runs]), strict=True):
            if not (entry.has_data and entry.record.get("timing") and entry.record.get("board")):
                continue
            electrical = heatings.after(run := entry.load(), entry.label)
            if (role := role_of(entry)) not in ("left_out", "stop", "limb"):
                logs[entry.label] = dataclasses.replace(
                    log_of(run, entry.label, role, powered_s), electrical=electrical
                )
        return logs

    @property
    def controller(self) -> Controller | None:
        return next((log.controller for log in reversed(self.logs.values())), None)

    @property
    def winding_limit_c(self) -> float | None:
        windings = (entry.record.get("winding") for entry in reversed(self.usable))
        return next((winding["limit_c"] for winding in windings if winding), None)

    @property
    def part(self) -> str | None:
        return self.station.datasheet.part if self.station and self.station.datasheet else None

    def conditions(self, entries: Sequence[Entry]) -> Json | None:
        """What these of its logs were made on."""
        if not entries or self.station:
            return jsonable(conditions(entries[-1].record)) if entries else None
        records = [entry.record for entry in entries]
        return {
            "the control law": sorted({record["controller"]["law"] for record in records if record["controller"]}),
            "the masses in kg": sorted({record["load"]["mass_kg"] for record in records if record["load"]}),
            "output_per_rotor": records[-1]["output_per_rotor"],
        }

    def take_of(self, entry: Entry) -> Take | None:
        """Of a run that had several axes, if all of them can be used."""
        take = Take([], [])
        for can_id in sorted(member["can_id"] for member in entry.record["group"]):
            mate = self.rack_mates.get(can_id)
            runs = (
                (run for run in mate.entries if run.record.get("group_id") == entry.record["group_id"]) if mate else ()
            )
            if not (mate and (run := next(iter(runs), None)) and run.verdict.name == USABLE):
                return None
            take.datasets.append(mate)
            take.entries.append(run)
        return take


def label_of(key: MotorKey) -> str:
    return key[0] if isinstance(key[0], str) else f"CAN {key[0]}"


def stem_of(key: MotorKey, all_keys: Container[MotorKey]) -> str:
    """Of its files. A real motor has the plain name."""
    name, simulated = key
    if isinstance(name, str):
        return f"imported_{name}"
    return f"can{name}" + ("_simulated" if simulated and (name, False) in all_keys else "")


def datasets(ledger: Ledger, rack: Rack) -> list[Dataset]:
    found, stations = {}, ledger.by_station()
    for can_id in [can_id for can_id, simulated in stations if simulated]:
        # A run that `acquire sim` never started does not say that it is simulated, and is no real motor.
        if all(entry.record["simulated"] is None for entry in stations.get((can_id, False), ())):
            stations.pop((can_id, False), None)
    films = [entry for entry in ledger.entries if entry.damage and not entry.is_run]
    for key, entries in stations.items():
        newest = next((entry for entry in reversed(entries) if not entry.left_out_because), entries[-1])
        station, notes = stored_station(newest.record["station"], newest.files.json), list[str]()
        if not rack.is_example and rack.path(key[0]).is_file():
            station = _with_later_keys(station, rack.path(key[0]), notes)
        found[key] = Dataset(key, entries, station, Path() if rack.is_example else rack.folder, notes, films)
    for dataset in found.values():
        dataset.rack_mates = {key[0]: mate for key, mate in found.items() if key[1] == dataset.key[1]}
    return [
        *(mate for mate in found.values() if any(entry.record.get("purpose") != HOLDING for entry in mate.entries)),
        *(Dataset((name, False), entries, damaged_films=films) for name, entries in ledger.by_motor().items()),
    ]


def _with_later_keys(was: Station, path: Path, notes: list[str]) -> Station:
    """A model is exported, a load weighed and a gate moved after the runs were made, with no need to run again."""
    try:
        now = stored_station(read_toml(path), path)
    except BadInput as error:
        notes.append(f"The station was read from the evidence alone. {error}")
        return was
    if (now.name, now.setup) != (was.name, was.setup):
        notes.append(f"{path} was not used: its name or setup is not that of the evidence.")
        return was
    stop = was.stop
    if stop and now.stop:
        gates = {key: getattr(now.stop, key) for key in ("repeat_gate_rad", "stiffness_gate_nm_rad")}
        stop = dataclasses.replace(stop, **gates)
    load = now.load if now.load.mass_kg else was.load
    own_kg_m2 = was.load.own_inertia_kg_m2 if now.load.own_inertia_kg_m2 is None else now.load.own_inertia_kg_m2
    load = dataclasses.replace(load, own_inertia_kg_m2=own_kg_m2)
    if (load.mass_kg, load.arm_m) != (was.load.mass_kg, was.load.arm_m):
        notes.append(
            f"The mass of {load.mass_kg:g} kg at {load.arm_m:g} m is from {path}, and not from the evidence. "
            "It must have been mounted for these runs."
        )
    datasheet = now.datasheet or was.datasheet
    return dataclasses.replace(was, cad=now.cad or was.cad, load=load, stop=stop, datasheet=datasheet)
