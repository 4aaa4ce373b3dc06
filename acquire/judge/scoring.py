"""How each of a motor's models does on each of its logs."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NotRequired

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from acquire.backends.replay import Replayed
from acquire.data.log import Log
from acquire.judge.ladder import FULL, Model, Modelled, Predictor, Staged
from acquire.judge.scores import ErrorFigures, Score, median_score, score
from acquire.plan.tape import Floats
from acquire.workers import in_parallel

_MOST_DRAWN_POINTS = 900_000


class ScoreFigures(TypedDict):
    angle_rad: ErrorFigures
    torque_nm: ErrorFigures
    floor_multiple: float | None
    diverged: bool
    role: NotRequired[str]  # Of one run.


@dataclass(frozen=True)
class ModelResult:
    group: str
    about: str
    scene: str | None
    current_loop: bool | None
    reason: str | None
    held_out: ScoreFigures | None  # The median.
    runs: dict[str, ScoreFigures]
    terms: list[str] = field(default_factory=list)  # Of the full twin's, those that it has.

    @property
    def error_mrad(self) -> float | None:
        return 1e3 * self.held_out["angle_rad"]["rms"] if self.held_out else None


@dataclass
class Scoring:
    stem: str  # Of the motor's files.
    models: Mapping[str, Model]
    logs: Mapping[str, Log]
    floor_mrad: float | None
    apart: Mapping[str, Log] = field(default_factory=dict)  # From before a drift. They are drawn, and never scored.
    scores: dict[str, dict[str, Score]] = field(init=False)  # By model, then by log. Training meets only the full twin.
    replays: dict[str, Replayed] = field(default_factory=dict)  # Of the full twin, by log.
    misses_rad: dict[str, dict[str, Floats]] = field(default_factory=dict)  # By log, then by model, at the drawn rows.

    @property
    def held_out(self) -> list[Log]:
        return [log for log in self.logs.values() if log.role == "held_out"]

    @property
    def drawn(self) -> dict[str, Log]:
        return {**self.apart, **self.logs}

    @functools.cached_property
    def drawn_rows(self) -> dict[str, NDArray[np.intp]]:
        """Every so many, so that the report stays small however long the runs are."""
        rows = {name: np.flatnonzero(log.scored) for name, log in self.drawn.items()}
        points = sum(map(len, rows.values())) * sum(bool(model.twin) for model in self.models.values())
        return {name: scored[:: 1 + points // _MOST_DRAWN_POINTS] for name, scored in rows.items()}

    def replay_all(self, scale: float, tell: Callable[[str, float], None]) -> None:
        """The full twin goes first, and here, so that it is compiled before the workers are forked."""
        self.scores, rows = {name: {} for name in self.models}, self.drawn_rows
        if full := self.models[FULL].twin:
            self.replays = {name: full.replay(log) for name, log in self.drawn.items()}
        held_out = {log.name for log in self.held_out}
        jobs = [
            (model.name, model.twin, log)
            for model in self.models.values()
            for log in (self.held_out if model.group == "cad" else self.drawn.values())  # A whole robot is slow.
            if model.twin
        ]

        def played(job: tuple[str, Predictor, Log]) -> tuple[Score | None, Floats]:
            name, twin, log = job
            replayed = self.replays[log.name] if name == FULL else twin.replay(log)
            is_scored = log.name in (self.logs if name == FULL else held_out)
            miss_rad = (log.position_rad - replayed.position_rad)[rows[log.name]]
            return score(log, replayed, scale) if is_scored else None, miss_rad

        for number, ((name, _, log), (found, miss_rad)) in enumerate(zip(jobs, in_parallel(played, jobs), strict=True)):
            self.misses_rad.setdefault(log.name, {})[name] = miss_rad
            if found:
                self.scores[name][log.name] = found
            tell("replaying", (number + 1) / len(jobs))

    def result_of(self, model: Model) -> ModelResult:
        scores = self.scores[model.name]
        median = median_score([scores[log.name] for log in self.held_out if log.name in scores])
        return ModelResult(
            group=model.group,
            about=model.about,
            scene=f"twins/{self.stem}_{model.name}.xml" if isinstance(model.twin, Staged) else None,
            current_loop=model.twin.actuator.controller.current_loop if isinstance(model.twin, Modelled) else None,
            reason=model.reason,
            terms=list(model.twin.actuator.by_name) if isinstance(model.twin, Modelled) and not model.twin.cad else [],
            held_out=self._figures(median) if median else None,
            runs={label: {**self._figures(found), "role": self.logs[label].role} for label, found in scores.items()},
        )

    def _figures(self, found: Score) -> ScoreFigures:
        return {
            "angle_rad": found.angle_rad.figures(),
            "torque_nm": found.torque_nm.figures(),
            "floor_multiple": found.angle_rad.rms * 1e3 / self.floor_mrad if self.floor_mrad else None,
            "diverged": math.isinf(found.angle_rad.rms),
        }
