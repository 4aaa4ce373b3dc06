"""Whether a twin can be trusted: each class of held-out motion against its own floor, and where it is shown to hold."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from acquire.backends.replay import replay
from acquire.data.dataset import Dataset
from acquire.data.log import Log
from acquire.data.repeats import repeats
from acquire.data.signals import ranges_of
from acquire.data.sittings import sittings
from acquire.data.split import role_of
from acquire.judge.classes import SOFT, Classifier, classes_for
from acquire.judge.floor import FULL_REPEATS, Floor, floor_of
from acquire.model.actuator import Actuator
from acquire.review.ledger import Entry
from acquire.twin.measurement import Objection
from acquire.twin.schema import Gate, Ranges, Schema, SizeOrInfinity

TWIN_GRADE = 1.5  # Multiples of the floor.


@dataclass(frozen=True)
class Test:
    """The held-out repeats of one motion, within one sitting."""

    runs: list[str]
    in_class: str
    floor_mrad: float | None
    floor_stand_in: bool


@dataclass(frozen=True)
class ClassResult:
    """Its figures are those of its worst test."""

    runs: list[str]
    twin_error_mrad: SizeOrInfinity
    floor_mrad: float | None
    floor_stand_in: bool
    floor_multiple: float | None
    gate: Gate


class Summary(Schema):
    """How one twin does on a motor's held-out runs."""

    twin_error_mrad: float | None = None
    floor_multiple: float | None = None
    worst_class: str | None = None
    worst_multiple: float | None = None
    gate: Gate = None


def tests_among(entries: Sequence[Entry], class_of: Callable[[Entry], str], floor: Floor) -> list[Test]:
    """A test with too few repeats borrows the lowest floor: of its class if that has one, and else of any."""
    own = [
        ([entry.label for entry in group], class_of(group[0]), floor_of(group).floor_mrad if group[1:] else None)
        for sitting in sittings(entries)
        for group in repeats(sitting)
    ]
    tests = []
    for runs, name, floor_mrad in own:
        if len(runs) >= FULL_REPEATS and floor_mrad:
            tests.append(Test(runs, name, floor_mrad, False))
            continue
        alike = [other for labels, its, other in own if other and its == name and len(labels) >= FULL_REPEATS]
        others = filter(None, (floor_mrad, *(tape.floor_mrad for tape in floor.tapes)))
        tests.append(Test(runs, name, min(alike or others, default=None), True))
    return tests


def judged(tests: Sequence[Test], errors_mrad: Mapping[str, float]) -> ClassResult:
    # Not the median: one odd run of three is in most pairs, and so in the floor.
    means_mrad = [statistics.fmean(errors_mrad[run] for run in test.runs) for test in tests]
    multiples = [error / (test.floor_mrad or math.inf) for test, error in zip(tests, means_mrad, strict=True)]
    at = int(np.argmax(multiples if tests[0].floor_mrad else means_mrad))
    worst, multiple = tests[at], multiples[at] if tests[at].floor_mrad else None
    gate: Gate = None if multiple is None else "pass" if multiple <= TWIN_GRADE else "fail"
    runs = [run for test in tests for run in test.runs]
    return ClassResult(runs, means_mrad[at], worst.floor_mrad, worst.floor_stand_in, multiple, gate)


@dataclass(frozen=True)
class HeldOut:
    """The tests that any twin of a motor must meet."""

    logs: dict[str, Log]
    tests: list[Test]
    expected: list[str]  # The classes.
    floor: Floor
    drifted: bool
    objection: Objection | None

    @classmethod
    def of(cls, dataset: Dataset, pooled: Mapping[str, Log], drifted: bool, objection: Objection | None = None) -> Self:
        logs, classifier = {name: log for name, log in pooled.items() if log.role == "held_out"}, Classifier.of(dataset)
        floor = floor_of([entry for entry in dataset.entries if entry.label in pooled or role_of(entry) == "stop"])
        entries = [entry for entry in dataset.entries if entry.label in logs]
        tests = tests_among(entries, lambda entry: classifier.class_of(entry, logs[entry.label]), floor)
        has_one_gain = not dataset.station and len({log.commands.kp_nm_rad.max() for log in pooled.values()}) < 2
        expected = [name for name in classes_for(dataset.station) if not (name == SOFT and has_one_gain)]
        return cls(logs, tests, expected, floor, drifted, objection)

    @property
    def not_tested(self) -> list[str]:
        return [name for name in self.expected if all(test.in_class != name for test in self.tests)]

    def errors_mrad(self, twin: Actuator | None) -> dict[str, float]:
        return {name: log.rms_miss_mrad(replay(twin, log).position_rad) for name, log in self.logs.items() if twin}

    def classes(self, errors_mrad: Mapping[str, float]) -> dict[str, ClassResult]:
        order = dict.fromkeys([*self.expected, *(test.in_class for test in self.tests)])
        by_class = {name: [test for test in self.tests if test.in_class == name] for name in order}
        return {name: judged(tests, errors_mrad) for name, tests in by_class.items() if tests and errors_mrad}

    def summary(self, errors_mrad: Mapping[str, float]) -> Summary:
        if not (classes := self.classes(errors_mrad)):
            return Summary(gate="fail" if self.drifted or self.objection else None)
        multiples = {name: found.floor_multiple for name, found in classes.items() if found.floor_multiple is not None}
        worst, gates = (
            max(multiples, key=multiples.__getitem__, default=None),
            {found.gate for found in classes.values()},
        )
        median_mrad = statistics.median(errors_mrad[name] for name in self.logs)
        return Summary(
            twin_error_mrad=median_mrad,
            floor_multiple=median_mrad / self.floor.floor_mrad if self.floor.floor_mrad else None,
            worst_class=worst,
            worst_multiple=multiples[worst] if worst else None,
            gate="fail" if self.drifted or self.objection or "fail" in gates else "pass" if gates == {"pass"} else None,
        )

    def shown_to_hold(self, classes: Mapping[str, ClassResult], torque_scale: float) -> Ranges | None:
        """Over the runs of the classes that pass."""
        passed = [self.logs[run] for found in classes.values() if found.gate == "pass" for run in found.runs]
        return None if self.objection else ranges_of(passed, torque_scale)
