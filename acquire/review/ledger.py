"""The ledger: every run and recording under some paths, each with its verdict."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from acquire.errors import BadInput
from acquire.evidence.files import RunFiles
from acquire.evidence.imported import ImportedLog, read_imported, share_rows
from acquire.evidence.integrity import QUICK_HASH_BYTES, damaged_files
from acquire.evidence.order import doubt, ordered_walls, seconds
from acquire.evidence.record import (
    HOLDING,
    IMPORTED,
    Damaged,
    Foreign,
    NewerFormat,
    Record,
    moves_together,
    partners_of,
    read_record,
)
from acquire.evidence.run import Run, read_run
from acquire.evidence.same_motion import share_motion
from acquire.evidence.verdict import USABLE, Verdict, judge
from acquire.review.discovery import discover, holds_our_data
from acquire.review.overlap import overlaps

_MOTION_COMMAND = re.compile(r"acquire (campaign )?\w+ --can-id \d+( --[\w-]+( [\w.,]*\w)?)*")
_HELD = "the list of axes held"  # A joint whose neighbours flop carries another load.
_IMPORT = "Logs that other programs made need acquire import first."


@dataclass(eq=False)
class Entry:
    label: str
    files: RunFiles
    record: Record  # Empty if the JSON cannot be trusted.
    damage: list[str]
    changed: str = ""  # What the station's newest evidence no longer has.
    copy_of: str | None = None
    spoiled: str = ""  # What is wrong with another axis of its run.
    filmed_by: list["Entry"] = field(default_factory=list)  # The recordings that overlap it in wall time.
    began_wall: float = math.inf  # When its command did, put right where the clock was set back.

    @property
    def verdict(self) -> Verdict:
        return judge(self.record, self.damage, self.changed)

    @property
    def is_run(self) -> bool:
        return self.record.get("type") == "run"

    @property
    def is_imported(self) -> bool:
        return self.record.get("type") == IMPORTED

    @property
    def has_data(self) -> bool:
        return not self.damage and bool(self.record["npz_sha256"])

    @property
    def left_out_because(self) -> str | None:
        """Why no headline may rest on it."""
        verdict = self.verdict
        if (purpose := self.record.get("purpose")) and not (self.damage or self.record["abort"]):
            return f"made for {purpose}"
        if verdict.name != USABLE:
            return f"{verdict.name}: {verdict.figure}"
        return f"a copy of {self.copy_of}" if self.copy_of else self.spoiled or None

    @property
    def station_key(self) -> tuple[int, bool]:
        """Simulated and real runs are never pooled."""
        return self.record["can_id"], bool(self.record["simulated"])

    @property
    def began(self) -> str:
        """Of an imported log, only the time of its import is known."""
        return str(self.record["imported" if self.is_imported else "started"])

    @property
    def order(self) -> tuple[float, float]:
        """By when its command began: a run in virtual time may start in the future."""
        return self.began_wall, seconds(self.record.get("started"))

    @property
    def partner_paths(self) -> list[Path]:
        """The JSON files of the other axes of its run."""
        return [self.files.folder / f"{member['name']}.json" for member in partners_of(self.record)]

    def addressed(self, words: str, out: Path | None = None) -> str:
        """Each command in these words, with the flags that put its run on this one's bus and beside its files."""
        if self.is_imported:
            return words
        adapter = self.record["adapter"]
        held = ",".join(str(member["can_id"]) for member in partners_of(self.record))
        flags = [*(["--hold", held] if held else []), *adapter.get("flags", ()), "--out", str(out or self.files.folder)]
        flags += ["--dry-run"] if adapter["simulation"] else []
        return _MOTION_COMMAND.sub(lambda command: f"{command[0]} {shlex.join(flags)}", words)

    def load(self) -> Run:
        return read_run(self.files, self.record)

    def load_imported(self) -> ImportedLog:
        return read_imported(self.files, self.record)


@dataclass(frozen=True)
class Stray:
    """A file or folder that gave no entry."""

    path: Path
    problem: Literal["foreign", "newer-format", "unreadable"]
    message: str


@dataclass
class Ledger:
    entries: list[Entry] = field(default_factory=list)
    strays: list[Stray] = field(default_factory=list)
    imported: list[Entry] = field(default_factory=list)  # Kept apart, so that they are never pooled with runs.

    @property
    def everything(self) -> list[Entry]:
        return [*self.entries, *self.imported]

    def by_motor(self) -> dict[str, list[Entry]]:
        """The imported logs."""
        motors: dict[str, list[Entry]] = {}
        for entry in self.imported:
            motors.setdefault(entry.record["motor"], []).append(entry)
        return dict(sorted(motors.items()))

    def by_station(self) -> dict[tuple[int, bool], list[Entry]]:
        """The runs, oldest first."""
        stations: dict[tuple[int, bool], list[Entry]] = {}
        for entry in self.entries:
            if entry.is_run:
                stations.setdefault(entry.station_key, []).append(entry)
        return dict(sorted(stations.items()))


def read_ledger(paths: Sequence[Path], hash_up_to_bytes: float = QUICK_HASH_BYTES) -> Ledger:
    found = discover(paths)
    ledger = Ledger(strays=[Stray(path, "unreadable", message) for path, message in found.unreadable.items()])
    for label, files in found.runs.items():
        match _open(label, files):
            case Entry() as entry:
                ledger.entries.append(entry)
            case Stray() as stray:
                ledger.strays.append(stray)
    if not ledger.entries and not any(stray.problem != "foreign" for stray in ledger.strays):
        foreign = "".join(f" {stray.message}" for stray in ledger.strays[:3])
        raise BadInput(f"There is no evidence in {', '.join(map(str, paths))}.{foreign} Check the path. {_IMPORT}")

    def check(entry: Entry) -> None:
        entry.damage = entry.damage or damaged_files(entry.files, entry.record, hash_up_to_bytes)

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as hashers:
        list(hashers.map(check, ledger.entries))
    ledger.imported = [entry for entry in ledger.entries if entry.is_imported]
    ledger.entries = [entry for entry in ledger.entries if not entry.is_imported]
    for entry, wall in zip(ledger.entries, ordered_walls([each.record for each in ledger.entries]), strict=True):
        entry.began_wall = wall
    ledger.entries.sort(key=lambda entry: entry.order)
    for entries in ledger.by_station().values():
        _mark_superseded([entry for entry in entries if "board" in entry.record])
    _mark_copies(ledger.entries)
    for group in groups(ledger.entries):
        _mark_spoiled(group)
    for entries in ledger.by_motor().values():
        _mark_reimported(entries)
    _mark_filmed(ledger.entries)
    return ledger


def _open(label: str, files: RunFiles) -> Entry | Stray | None:
    try:
        if files.json.is_file():
            return Entry(label, files, read_record(files.json), [])
        lack = "is missing"
    except NewerFormat as error:
        return Stray(files.json, "newer-format", str(error))
    except Foreign:
        lack = "is not the file that acquire wrote"
    except Damaged as error:
        return Entry(label, files, {}, [str(error)])
    except OSError as error:
        return Stray(files.json, "unreadable", f"{files.json} cannot be read: {error.strerror}. Check its permissions.")
    if holds_our_data(files):
        return Entry(label, files, {}, [f"{files.json} {lack}. Restore it from a copy."])
    for path in (files.json, files.npz, files.tape, files.folder / files.name):
        if os.path.lexists(path):
            return Stray(path, "foreign", f"{path} is not acquire evidence.")
    return None  # A name that a command has only just reserved.


def conditions(record: Record) -> Record:
    """What two runs must share to have been made on the same thing. Gains are a run's own affair."""
    board, station = record["board"], record["station"]
    return {
        "the board": board["serial"],
        "the firmware": hex(board["firmware"]),
        "setup": station["setup"],
        "frame.output_per_board": station["frame"]["output_per_board"],
        **{f"load.{key}": station["load"][key] for key in ("mass_kg", "arm_m")},
        **({} if moves_together(record) else {_HELD: sorted(it["can_id"] for it in partners_of(record))}),
        **board["settings"],
    }


def _mark_superseded(entries: Sequence[Entry]) -> None:
    measured = [entry for entry in entries if not entry.record.get("purpose")]
    measured = measured or [entry for entry in entries if entry.record["purpose"] != HOLDING]
    newest = conditions(measured[-1].record) if measured else {}
    if alone := [entry for entry in measured if not moves_together(entry.record)]:
        newest[_HELD] = conditions(alone[-1].record)[_HELD]
    for entry in measured:
        # A setting that only one release stored has not changed.
        changes = [(key, was) for key, was in conditions(entry.record).items() if newest.get(key, was) != was]
        entry.changed = "; ".join(f"{key} was {was!r} and is now {newest[key]!r}" for key, was in changes[:3])
        if changes and (words := doubt(entry.record, measured[-1].record)):
            entry.changed += f" ({words})"


def _mark_copies(entries: Iterable[Entry]) -> None:
    """A run and its backup would make a perfect repeat."""
    first: dict[object, Entry] = {}
    for entry in (entry for entry in entries if entry.has_data):
        # An npz that another Python made again has the same rows under another hash.
        made_as = tuple(entry.record.get(key) for key in ("command_id", "name", "started", "rows"))
        for key in (entry.record["npz_sha256"], *([made_as] if entry.is_run else [])):
            if (original := first.setdefault(key, entry)) is not entry:
                entry.copy_of = original.label


def _mark_spoiled(group: Sequence[Entry]) -> None:
    """A neighbour that slipped, or whose motion is not known, has pulled on the others."""
    for bad in (each for each in group if each.verdict.name not in (USABLE, "superseded")):
        for entry in group:
            entry.spoiled = f"CAN {bad.record['can_id']}'s part of the run is {bad.verdict.name}"


def _mark_reimported(entries: Sequence[Entry]) -> None:
    """Rows that were imported twice would make a perfect repeat, or a test of what the twin was taught."""
    kept: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: entry.record["role"] != "train"):
        entry.copy_of = next((each.label for each in kept if _is_copy(entry, each)), None)
        kept += [entry] if entry.has_data and not entry.copy_of else []


def _is_copy(entry: Entry, of: Entry) -> bool:
    is_rival = entry.has_data and entry.record["role"] != of.record["role"]
    is_rival = is_rival and entry.record["source"]["sha256"] != of.record["source"]["sha256"]
    return share_rows(of.record, entry.record) or (
        is_rival and share_motion(of.load_imported().raw, entry.load_imported().raw)
    )


def _mark_filmed(entries: Sequence[Entry]) -> None:
    whole = [entry for entry in entries if entry.has_data and not entry.copy_of]
    runs = [entry for entry in whole if entry.is_run]
    recordings = [entry for entry in whole if not entry.is_run and entry.record["timing"]["frames"]]
    for run, recording in overlaps([each.record for each in runs], [each.record for each in recordings]):
        runs[run].filmed_by.append(recordings[recording])


def groups(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The axes of each run that had several, in the order in which they were served."""
    found: dict[str, list[Entry]] = {}
    for entry in (each for each in entries if each.record.get("group_id") and not each.copy_of):
        found.setdefault(entry.record["group_id"], []).append(entry)

    def place(entry: Entry) -> int:
        return [member["can_id"] for member in entry.record["group"]].index(entry.record["can_id"])

    return [sorted(members, key=place) for members in found.values()]


def runs_by_tape(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Runs with data, grouped by tape, board, settings and the station's gains."""
    alike: dict[str, list[Entry]] = {}
    for entry in entries:
        record = entry.record
        # What has changed since the newest run stands for the conditions, which releases may store differently.
        made_on = conditions(record) if entry.changed else None
        others = sorted((each["can_id"], each["held"] or each["tape_sha256"]) for each in partners_of(record))
        key = repr((entry.station_key, record["tape"]["sha256"], record["gains"], made_on, others))
        alike.setdefault(key, []).append(entry)
    return list(alike.values())
