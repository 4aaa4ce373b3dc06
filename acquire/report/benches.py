"""The table of each model against each class of motion."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

from acquire.judge.classes import CLASSES
from acquire.report.motor import RANKED, MotorView


class Dot(NamedTuple):
    multiple: float
    title: str


class Scale(NamedTuple):
    lowest: float
    highest: float

    @classmethod
    def of(cls, motors: Sequence[MotorView]) -> Self:
        sizes = (size for motor in motors for name in motor.floors for _, size in motor.result.multiples(name))
        return cls(0.3, max([10.0, *(size for size in sizes if size < math.inf)]))

    def place(self, multiple: float) -> float:
        """In percent of a cell's width, on a log scale."""
        within = min(max(multiple, self.lowest), self.highest)
        return round(100 * math.log(within / self.lowest) / math.log(self.highest / self.lowest), 1)


class Bench(NamedTuple):
    classes: list[str]
    rows: dict[str, dict[str, list[Dot]]]  # By model, then by class.

    @staticmethod
    def median(dots: Sequence[Dot]) -> float:
        return statistics.median(dot.multiple for dot in dots)


def bench_of(shown: Sequence[MotorView]) -> Bench:
    """A rung that only some of the `shown` motors have is left out, since its median would be of other motors."""
    judged = [motor for motor in shown if motor.run_floors]
    models = [motor.models(*RANKED) for motor in judged]
    rows: dict[str, dict[str, list[Dot]]] = {
        name: {}
        for own in models
        for name, model in own.items()
        if model.group != "ladder" or all(name in other for other in models)
    }
    for model, cells in rows.items():
        for motor in judged:
            for run, multiple in motor.result.multiples(model):
                cells.setdefault(str(run["class"]), []).append(Dot(multiple, f"{motor.label}, {run['test']}"))
    expected = {name for motor in shown for name in (*motor.result.classes_not_tested, *rows.get("full", ()))}
    return Bench([name for name in CLASSES if name in expected], rows)
