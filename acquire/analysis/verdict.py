"""Whether a twin can be trusted: each class of held-out motion against its own floor, and where it is shown to hold."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acquire.analysis.classes import class_of, classes_for
from acquire.analysis.fit.signals import even_signals
from acquire.logs.log import Log
from acquire.plan.station import Station
from acquire.review.floor import FULL_REPEATS, Floor, station_floor
from acquire.review.ledger import Entry, repeats
from acquire.review.sittings import sittings

TWIN_GRADE = 1.5  # Multiples of the floor.


@dataclass(frozen=True)
class Test:
    """The held-out runs of one tape, at one gain, within one sitting."""

    runs: list[str]
    in_class: str
    floor_mrad: float | None
    floor_stand_in: bool


@dataclass(frozen=True)
class ClassResult:
    """Its figures are those of its worst test."""

    runs: list[str]
    twin_error_mrad: float
    floor_mrad: float | None
    floor_stand_in: bool
    floor_multiple: float | None
    gate: str | None


def held_out_tests(entries: Sequence[Entry], logs: Mapping[str, Log], station: Station, floor: Floor) -> list[Test]:
    """A test with too few repeats borrows the lowest floor: of its class if that has one, and else of any."""
    own = []
    for group in (group for sitting in sittings(entries) for group in repeats(sitting)):
        name = class_of(logs[group[0].label], station, group[0].record["gains"]["kp_nm_rad"])
        own.append(([entry.label for entry in group], name, station_floor(group).floor_mrad))
    tests = []
    for runs, name, floor_mrad in own:
        if len(runs) >= FULL_REPEATS and floor_mrad:
            tests.append(Test(runs, name, floor_mrad, False))
            continue
        alike = [other for labels, its, other in own if other and its == name and len(labels) >= FULL_REPEATS]
        others = [each for each in (len(runs) > 1 and floor_mrad, *(tape.floor_mrad for tape in floor.tapes)) if each]
        tests.append(Test(runs, name, min(alike or others, default=None), True))
    return tests


@dataclass(frozen=True)
class Verdict:
    classes: dict[str, ClassResult]
    not_tested: list[str]
    drifted: bool

    @classmethod
    def of(
        cls, tests: Sequence[Test], errors_rad: Mapping[str, float], station: Station, *, drifted: bool
    ) -> "Verdict":
        order = dict.fromkeys([*classes_for(station), *(test.in_class for test in tests)])
        by_class = {name: [test for test in tests if test.in_class == name] for name in order}
        classes = {name: _judged(own, errors_rad) for name, own in by_class.items() if own}
        return cls(classes, [name for name in order if name not in classes], drifted)

    @property
    def worst_class(self) -> str | None:
        multiples = {
            name: each.floor_multiple for name, each in self.classes.items() if each.floor_multiple is not None
        }
        return max(multiples, key=multiples.__getitem__, default=None)

    @property
    def gate(self) -> str | None:
        gates = {each.gate for each in self.classes.values()}
        return "fail" if self.drifted or "fail" in gates else "pass" if gates == {"pass"} else None

    def shown_to_hold(self, logs: Mapping[str, Log], torque_scale: float) -> dict[str, Any] | None:
        """The least and the most of each quantity, over the runs of the classes that pass."""
        passed = [logs[run] for each in self.classes.values() if each.gate == "pass" for run in each.runs]
        if not passed:
            return None
        signals = [even_signals(log) for log in passed]
        values = {
            "speed_rad_s": [np.r_[0.0, np.abs(each.speed_rad_s[each.sound])] for each in signals],
            "torque_nm": [np.r_[0.0, np.abs(each.smooth(each.torque_nm)) * torque_scale] for each in signals],
            "kp_nm_rad": [log.commands.kp_nm_rad[log.scored] for log in passed],
            "kd_nm_s_rad": [log.commands.kd_nm_s_rad[log.scored] for log in passed],
            "temperature_c": [log.temperature_c[log.scored] for log in passed if log.temperature_c is not None],
        }
        return {
            name: [min(map(np.min, each)), max(map(np.max, each))] if each else None for name, each in values.items()
        }


def _judged(tests: Sequence[Test], errors_rad: Mapping[str, float]) -> ClassResult:
    # Not the median: one odd run of three is in most pairs, and so in the floor.
    errors_mrad = [1e3 * statistics.fmean(errors_rad[run] for run in test.runs) for test in tests]
    multiples = [error / (test.floor_mrad or math.inf) for test, error in zip(tests, errors_mrad, strict=True)]
    at = int(np.argmax(multiples if tests[0].floor_mrad else errors_mrad))
    worst, multiple = tests[at], multiples[at] if tests[at].floor_mrad else None
    gate = None if multiple is None else "pass" if multiple <= TWIN_GRADE else "fail"
    runs = [run for test in tests for run in test.runs]
    return ClassResult(runs, errors_mrad[at], worst.floor_mrad, worst.floor_stand_in, multiple, gate)
