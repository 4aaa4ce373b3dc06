"""How each of a motor's models does on each of its logs."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from acquire.analysis.twin.arm import Arm
from acquire.analysis.twin.ladder import FULL, Model, Modelled, Staged
from acquire.analysis.twin.scores import Curves, Score, curves, median_score, score
from acquire.analysis.workers import in_parallel
from acquire.logs.log import Log
from acquire.review.floor import Floor


@dataclass
class Scoring:
    stem: str  # Of the motor's files.
    models: dict[str, Model]
    logs: Mapping[str, Log]
    floor: Floor
    scores: dict[str, dict[str, Score]] = field(init=False)  # By model, then by log. Training meets only the full twin.
    curves: dict[str, Curves] = field(default_factory=dict)  # Of the full twin, by log.

    @property
    def held_out(self) -> list[Log]:
        return [log for log in self.logs.values() if log.role == "held_out"]

    def replay_all(self, scale: float, tell: Callable[[str], None]) -> None:
        """The full twin goes first, and here, so that it is compiled before the workers are forked."""
        self.scores = {name: {} for name in self.models}
        if full := self.models[FULL].twin:
            for log in self.logs.values():
                replayed = full.replay(log)
                self.scores[FULL][log.name] = score(log, replayed, scale)
                self.curves[log.name] = curves(log, replayed, scale)
        others = {name: it.twin for name, it in self.models.items() if it.twin and name != FULL}
        jobs = [(name, twin, log) for name, twin in others.items() for log in self.held_out]
        scores = in_parallel(lambda job: score(job[2], job[1].replay(job[2]), scale), jobs)
        for number, ((name, _, log), result) in enumerate(zip(jobs, scores, strict=True), 1):
            self.scores[name][log.name] = result
            tell(f"replaying, {number} of {len(jobs)}")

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
