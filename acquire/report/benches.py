"""The table of each model against each class of motion."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from acquire.judge.classes import CLASSES
from acquire.report.motor import MotorView


class Dot(NamedTuple):
    multiple: float
    title: str


class Bench(NamedTuple):
    classes: list[str]
    rows: dict[str, dict[str, list[Dot]]]  # By model, then by class.
    lowest: float
    highest: float

    def place(self, multiple: float) -> float:
        """In percent of a cell's width, on a log scale."""
        within = min(max(multiple, self.lowest), self.highest)
        return round(100 * math.log(within / self.lowest) / math.log(self.highest / self.lowest), 1)

    @staticmethod
    def median(dots: Sequence[Dot]) -> float:
        return statistics.median(dot.multiple for dot in dots)


def bench_of(shown: Sequence[MotorView], every: Sequence[MotorView]) -> Bench:
    """A rung that only some of the `shown` motors have is left out, since its median would be of other motors."""
    judged = [motor for motor in shown if motor.multiples("full")]
    models = [motor.models("ladder", "export", "cad", "baseline") for motor in judged]
    rows: dict[str, dict[str, list[Dot]]] = {
        name: {}
        for own in models
        for name, model in own.items()
        if model.group != "ladder" or all(name in other for other in models)
    }
    for model, cells in rows.items():
        for motor in judged:
            for run, multiple in motor.multiples(model):
                cells.setdefault(str(run["class"]), []).append(Dot(multiple, f"{motor.label}, {run['test']}"))
    expected = {name for motor in shown for name in (*motor.result.classes_not_tested, *rows.get("full", ()))}
    sizes = [
        size for motor in every for name in motor.result.models for _, size in motor.multiples(name) if size < math.inf
    ]
    return Bench([name for name in CLASSES if name in expected], rows, 0.3, max([10.0, *sizes]))
