"""From tables, bags, PACE's files and our own evidence to the motions of a robot."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from acquire.backends.limb import Limb
from acquire.calibrate.flags import CalibrateFlags
from acquire.calibrate.gains import laws_of
from acquire.calibrate.motion import Motion, turned
from acquire.calibrate.robot import Robot
from acquire.data.dataset import datasets
from acquire.data.formats import pace, read_file, ros_bag
from acquire.data.import_flags import ImportFlags
from acquire.data.imported import log_of_imported
from acquire.data.importing.parts import parts_of
from acquire.data.log import Log
from acquire.data.reading import Reading, naming_the_motor
from acquire.data.runs import log_of
from acquire.data.tables.wide import read_wide
from acquire.errors import BadInput
from acquire.evidence.files import file_sha256
from acquire.evidence.imported import ImportedLog
from acquire.plan.options import matching
from acquire.plan.rack import Rack
from acquire.review.ledger import read_ledger

_PASSED_ON = "time_column", "time_unit", "position_unit", "state_topic", "command_topic"
_CLOCK = "clock_s"  # Tidying starts each joint's time afresh, and may drop its first rows.


@dataclass
class Sources:
    """It reads files, and keeps what the user must know of them."""

    robot: Robot
    flags: CalibrateFlags
    rack: Rack
    notes: list[str] = field(default_factory=list)
    hashes: dict[str, str | None] = field(default_factory=dict)
    simulated: bool = False

    def read(self, path: Path) -> list[Motion]:
        files = ros_bag.files_of(path)
        is_evidence = files[0].is_dir() or path.suffix == ".json"
        motions = list(self._evidence(path) if is_evidence else map(self._foreign, files))
        joints = self.robot.joints
        flipped = {joint for pattern in self.flags.reversed for joint in matching("reversed", pattern, joints)}
        signs = [-1 if joint in flipped else 1 for joint in joints]
        return [dataclasses.replace(motion, logs=tuple(map(turned, motion.logs, signs))) for motion in motions]

    def _foreign(self, path: Path) -> Motion:
        given = {key: getattr(self.flags, key) for key in _PASSED_ON}
        flags = ImportFlags(name="robot", out=Path(), joint=(joints := self.robot.joints), **given)
        with np.errstate(all="ignore"):
            readings = read_file(path, flags, self._table)
            order = self._pace_order(path, len(readings)) if readings[0].format == pace.FORMAT else joints
            if len(readings) != len(order) or readings[0].format not in (pace.FORMAT, ros_bag.FORMAT, "table"):
                raise BadInput(f"{path} is the log of single motors. Give it to acquire import.")
            self.hashes[str(path)] = file_sha256(path)
            logs, remarks = {}, collections.defaultdict(list)
            laws = dict(zip(joints, laws_of(self.flags, joints), strict=True))
            for joint, reading in ((joint, each) for joint, each in zip(order, readings, strict=True) if joint in laws):
                reading.joint, reading.moved_with = joint, []
                reading.assumptions *= reading.format == ros_bag.FORMAT
                reading.channels[_CLOCK] = reading.channels["t_s"] - np.nanmin(reading.channels["t_s"])
                with naming_the_motor(reading):
                    (part,) = parts_of(reading, laws[joint], path, {"sha256": ""}, flags, None)
                if not part.record["controller"]:
                    raise BadInput(f"{path}: {joint} has no target. Log it, or give --locked.")
                log = log_of_imported(ImportedLog(path, part.record, part.channels), joint)
                logs[joint] = dataclasses.replace(log, t_s=log.t_s + part.channels[_CLOCK][0])
                for words in part.record["assumptions"]:
                    remarks[words].append(joint)
        for words, named in remarks.items():
            if not words.startswith("No commanded velocity"):
                self.notes.append(f"{path}{'' if len(named) == len(joints) else ', ' + ', '.join(named)}: {words}")
        return Motion.of(str(path), [logs[joint] for joint in joints])

    def _table(self, path: Path, flags: ImportFlags) -> list[Reading]:
        readings, notes = read_wide(path, flags, self.robot.joints, self.robot.locked)
        self.notes += [f"{path}: {note}" for note in notes]
        return readings

    def _pace_order(self, path: Path, columns: int) -> Sequence[str]:
        known = [*self.robot.joints, *self.robot.locked]
        order = [name for text in self.flags.joints for name in matching("joints", text, known)] or self.robot.joints
        if not len(set(order)) == len(order) == columns or not set(order) >= set(self.robot.joints):
            raise BadInput(
                f"{path} has {columns} columns with no names, for the joints {', '.join(self.robot.joints)}. "
                "Name the joint of each column once with --joints, and give --locked for those that it lacks."
            )
        if not self.flags.joints:
            self.notes.append(f"{path} names no joints, so its columns are taken to be {', '.join(order)}.")
        return order

    def _evidence(self, path: Path) -> Iterator[Motion]:
        """A run's file stands for its whole group."""
        found = datasets(read_ledger([path if path.is_dir() else path.parent], np.inf), self.rack)
        takes = {
            entry.record["group_id"]: take
            for dataset in found
            for mate in dataset.rack_mates.values()
            for entry in mate.entries
            if entry.record.get("group") and (path.is_dir() or entry.files.json.samefile(path))
            if (take := mate.take_of(entry))
        }
        if not takes:
            raise BadInput(f"{path} has no usable run of several axes. Record one with acquire tape --also.")
        for take in takes.values():
            logs: dict[str, Log] = {}
            for cad, entry in zip(Limb.cads_of(take), take.entries, strict=True):
                logs[cad.joint] = turned(log_of(entry.load(), cad.joint, "train"), cad.sign, cad.offset_rad)
                self.hashes[entry.label] = file_sha256(entry.files.npz)
                self.simulated |= bool(entry.record["simulated"])
            if lacking := [joint for joint in self.robot.joints if joint not in logs]:
                raise BadInput(
                    f"{take.entries[0].label} has no axis whose [cad] names {', '.join(lacking)}, but only "
                    f"{', '.join(logs)}. Correct cad.joint, or give --locked for a joint that could not move."
                )
            yield Motion.of(take.entries[0].label, [logs[joint] for joint in self.robot.joints])
