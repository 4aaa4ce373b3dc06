"""How each of a motor's models does on each of its logs."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.analysis.twin.arm import Arm
from acquire.analysis.twin.ladder import FULL, Model, Modelled, Predictor, Staged
from acquire.analysis.twin.replay import Replayed
from acquire.analysis.twin.scores import Score, median_score, score
from acquire.analysis.workers import in_parallel
from acquire.logs.log import Log
from acquire.plan.tape import Floats
from acquire.review.floor import Floor

_MOST_DRAWN_POINTS = 900_000


@dataclass
class Scoring:
    stem: str  # Of the motor's files.
    models: dict[str, Model]
    logs: Mapping[str, Log]
    floor: Floor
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
        return {name: each[:: 1 + points // _MOST_DRAWN_POINTS] for name, each in rows.items()}

    @functools.cached_property
    def full_errors_mrad(self) -> dict[str, float]:
        return {name: 1e3 * score(self.drawn[name], each, 1.0).angle_rad.rms for name, each in self.replays.items()}

    def replay_all(self, scale: float, tell: Callable[[str], None]) -> None:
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
            tell(f"replaying, {number + 1} of {len(jobs)}")

    def median(self, model: str, labels: Iterable[str]) -> Score | None:
        return median_score([self.scores[model][label] for label in labels if label in self.scores[model]])

    @functools.cached_property
    def medians(self) -> dict[str, Score | None]:
        """Of the held-out logs, by model."""
        return {name: self.median(name, (log.name for log in self.held_out)) for name in self.models}

    def multiple(self, score: Score | None) -> float | None:
        return score.angle_rad.rms * 1e3 / self.floor.floor_mrad if score and self.floor.floor_mrad else None

    def scenes(self, name: str, arm: Arm) -> dict[str, str]:
        """The text of each, by its file."""
        return {
            str(self._scene_file(model)): model.twin.scene(name, arm).text
            for model in self.models.values()
            if isinstance(model.twin, Staged)
        }

    def _scene_file(self, model: Model) -> str | None:
        return f"twins/{self.stem}_{model.name}.xml" if isinstance(model.twin, Staged) else None

    def as_json(self) -> dict[str, Any]:
        return {name: self._model_json(model) for name, model in self.models.items()}

    def _model_json(self, model: Model) -> dict[str, Any]:
        return {
            "group": model.group,
            "about": model.about,
            "scene": self._scene_file(model),
            "current_loop": model.twin.actuator.controller.current_loop if isinstance(model.twin, Modelled) else None,
            "reason": model.reason,
            "held_out": self._score_json(median) if (median := self.medians[model.name]) else None,
            "runs": {
                label: {"role": self.logs[label].role} | self._score_json(score)
                for label, score in self.scores[model.name].items()
            },
        }

    def _score_json(self, score: Score) -> dict[str, Any]:
        return {
            "angle_rad": score.angle_rad.as_json(),
            "torque_nm": score.torque_nm.as_json(),
            "floor_multiple": self.multiple(score),
            "diverged": math.isinf(score.angle_rad.rms),
        }
