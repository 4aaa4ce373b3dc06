"""One motor's evidence, and the station that it is read with."""

import dataclasses
import functools
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from acquire.analysis.limb.limb import Limb
from acquire.analysis.split import role_of
from acquire.errors import BadInput
from acquire.evidence.record import HOLDING
from acquire.evidence.verdict import USABLE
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
    rack_mates: "dict[int, Subject]" = field(default_factory=dict, repr=False)  # By id, with itself.

    @property
    def key(self) -> tuple[int, bool]:
        return self.station.can_id, self.simulated

    def logs(self) -> dict[str, Log]:
        """Of the runs that can be replayed, by label, oldest first."""
        runs = [entry for entry in self.entries if not entry.copy_of]
        return {
            entry.label: self._with_pull(entry, log_of(entry.load(), entry.label, role, powered_s))
            for entry, powered_s in zip(runs, powered_before_s([entry.record for entry in runs]), strict=True)
            if (role := role_of(entry)) not in ("left_out", "stop", "limb")
        }

    def whole_group(self, entry: Entry) -> list[Entry] | None:
        """Every axis of its run, in the order of their ids, if all of them can be used."""
        mates = map(self.rack_mates.get, sorted(member["can_id"] for member in entry.record["group"]))
        found = [
            next((it for it in mate.entries if it.record.get("group_id") == entry.record["group_id"]), None)
            for mate in mates
            if mate
        ]
        usable = [each for each in found if each and each.verdict.name == USABLE]
        return usable if len(usable) == len(entry.record["group"]) else None

    @functools.cached_property
    def held_limb(self) -> Limb | None:
        """Its own joint and those that were held around it, where the user's model has them."""
        if not (entry := self._newest_with_others_held()):
            return None
        try:
            if not (group := self.whole_group(entry)):
                raise BadInput("The runs of the held axes are missing, or cannot be used. See: acquire runs")
            limb = Limb.of([self.rack_mates[each.record["can_id"]].station for each in group], self.folder)
        except BadInput as error:
            self.notes.append(f"The held joints are taken to be rigid, and their links are an unknown load. {error}")
            return None
        if loose := ", ".join(limb.fixed_beyond(group.index(entry))):
            self.notes.append(f"These joints of the model were not held, and are taken to be locked: {loose}.")
        return limb

    @property
    def links_kg_m2(self) -> float | None:
        """What the model says that this joint turns, with the others at their origins."""
        entry = self._newest_with_others_held()
        if not (self.held_limb and entry and (group := self.whole_group(entry))):
            return None
        return self.held_limb.inertia_kg_m2(group.index(entry), np.array([it.load().origin_rad for it in group]))

    def _newest_with_others_held(self) -> Entry | None:
        own = [it for it in reversed(self.entries) if it.record.get("group") and role_of(it) in ("train", "held_out")]
        return next(filter(self.whole_group, own), next(iter(own), None))

    def _with_pull(self, entry: Entry, log: Log) -> Log:
        if not (entry.record.get("group") and self.held_limb):
            return log
        if not (group := self.whole_group(entry)):
            if (
                note := f"The held axes' runs of {entry.label} are missing, so they are taken as rigid."
            ) not in self.notes:
                self.notes.append(note)
            return log
        pulled_nm = self.held_limb.pull_on(group.index(entry), [each.load() for each in group], log.t_s)
        return dataclasses.replace(log, pulled_nm=pulled_nm)


def stem_of(key: tuple[int, bool], all_keys: Container[tuple[int, bool]]) -> str:
    can_id, simulated = key
    return f"can{can_id}" + ("_simulated" if simulated and (can_id, False) in all_keys else "")


def subjects(ledger: Ledger, rack: Rack) -> list[Subject]:
    found, stations = [], ledger.by_station()
    for can_id in [can_id for can_id, simulated in stations if simulated]:
        # A run that `acquire sim` never started does not say that it is simulated, and is no real motor.
        if all(entry.record["simulated"] is None for entry in stations.get((can_id, False), ())):
            stations.pop((can_id, False), None)
    for (can_id, simulated), entries in stations.items():
        stem = stem_of((can_id, simulated), stations)
        newest = next((entry for entry in reversed(entries) if not entry.left_out_because), entries[-1])
        station = stored_station(newest.record["station"], newest.files.json)
        found.append(Subject(stem, simulated, entries, station, Path() if rack.is_example else rack.folder))
        if not rack.is_example and rack.path(can_id).is_file():
            _take_later_keys(found[-1], rack.path(can_id))
    for subject in found:
        subject.rack_mates = {each.station.can_id: each for each in found if each.simulated == subject.simulated}
    return [each for each in found if any(entry.record.get("purpose") != HOLDING for entry in each.entries)]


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
