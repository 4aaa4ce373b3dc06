"""One motor's evidence, and the station that it is read with."""

import dataclasses
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from acquire.analysis.split import role_of
from acquire.errors import BadInput
from acquire.logs.evidence import log_of, powered_before_s
from acquire.logs.log import Log
from acquire.plan.rack import Rack
from acquire.plan.station import Station
from acquire.plan.station_file import stored_station
from acquire.plan.textfile import read_toml
from acquire.review.ledger import Entry, Ledger


@dataclass
class Subject:
    stem: str  # Of its files.
    simulated: bool
    entries: list[Entry]
    station: Station
    folder: Path  # Where the station's relative paths start.
    notes: list[str] = field(default_factory=list)

    @property
    def key(self) -> tuple[int, bool]:
        return self.station.can_id, self.simulated

    def logs(self) -> dict[str, Log]:
        """Of the runs that can be replayed, by label, oldest first."""
        runs = [entry for entry in self.entries if not entry.copy_of]
        return {
            entry.label: log_of(entry.load(), entry.label, role, powered_s)
            for entry, powered_s in zip(runs, powered_before_s([entry.record for entry in runs]), strict=True)
            if (role := role_of(entry)) not in ("left_out", "stop")
        }


def stem_of(key: tuple[int, bool], all_keys: Container[tuple[int, bool]]) -> str:
    can_id, simulated = key
    return f"can{can_id}" + ("_simulated" if simulated and (can_id, False) in all_keys else "")


def subjects(ledger: Ledger, rack: Rack) -> list[Subject]:
    found, stations = [], ledger.by_station()
    for (can_id, simulated), entries in stations.items():
        stem = stem_of((can_id, simulated), stations)
        newest = next((entry for entry in reversed(entries) if not entry.left_out_because), entries[-1])
        station = stored_station(newest.record["station"], newest.files.json)
        found.append(Subject(stem, simulated, entries, station, Path() if rack.is_example else rack.folder))
        if not rack.is_example and rack.path(can_id).is_file():
            _take_later_keys(found[-1], rack.path(can_id))
    return found


def _take_later_keys(subject: Subject, path: Path) -> None:
    """A model is exported, a load weighed and a gate moved after the runs were made, with no need to run again."""
    was = subject.station
    try:
        now = stored_station(read_toml(path), path)
    except BadInput as error:
        subject.notes.append(f"The station was read from the evidence alone. {error}")
        return
    if (now.name, now.setup) != (was.name, was.setup):
        subject.notes.append(f"{path} was not used: its name or setup is not that of the evidence.")
        return
    stop = was.stop
    if stop and now.stop:
        gates = {key: getattr(now.stop, key) for key in ("repeat_gate_rad", "stiffness_gate_nm_rad")}
        stop = dataclasses.replace(stop, **gates)
    load = now.load if now.load.mass_kg else was.load
    own_kg_m2 = was.load.own_inertia_kg_m2 if now.load.own_inertia_kg_m2 is None else now.load.own_inertia_kg_m2
    load = dataclasses.replace(load, own_inertia_kg_m2=own_kg_m2)
    datasheet = now.datasheet or was.datasheet
    subject.station = dataclasses.replace(was, cad=now.cad or was.cad, load=load, stop=stop, datasheet=datasheet)
    if (load.mass_kg, load.arm_m) != (was.load.mass_kg, was.load.arm_m):
        subject.notes.append(
            f"The mass of {load.mass_kg:g} kg at {load.arm_m:g} m is from {path}, and not from the evidence. "
            "It must have been mounted for these runs."
        )
