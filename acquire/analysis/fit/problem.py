"""All the training logs together: the cost of a point, and the products that describe the cost around it."""

import functools
import os
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from acquire.analysis.fit.residual import Point, Residual
from acquire.analysis.fit.ripple_map import SmoothShapes
from acquire.analysis.fit.space import Space
from acquire.logs.log import Log
from acquire.model.actuator import Actuator
from acquire.model.terms.ripple import Ripple
from acquire.plan.tape import Floats

_Result = TypeVar("_Result")

# Of each parameter's spread. The slopes of terms that cancel each other do so only over a tiny step.
# Where impacts make the error rough, only a long step shows its trend.
_TINY_STEP, _LONG_STEP = 1e-7, 0.03
_WANDER = 0.04  # About how much friction differs from one moment to the next.
_FEWEST_FOLDS, _MOST_FOLDS = 6, 10
_STRETCH_BLOCKS = 3


@dataclass(frozen=True, eq=False)
class Local:
    """The cost near `places`, along the `free` axes. Its size does not grow with the rows."""

    places: Floats
    free: NDArray[np.intp]
    grams: Floats  # For each fold, the products of the residual and its slopes. The residual comes first.
    scores: Floats  # For each block, the residual times each slope.
    logs: NDArray[np.intp]  # Of each block.

    @functools.cached_property
    def gram(self) -> Floats:
        total: Floats = self.grams.sum(axis=0)
        return total


class Problem:
    def __init__(
        self, logs: Sequence[Log], space: Space, on_work: Callable[[], None], shapes: SmoothShapes | None = None
    ) -> None:
        """`on_work` is called before each pass over the logs. It may raise, to end the fit."""
        self.space, self.controller, self.on_work = space, logs[-1].controller, on_work
        ends_rad = [end(log.position_rad) for log in logs for end in (np.nanmin, np.nanmax)]
        self.rotor_span_rad = tuple(float(end(ends_rad)) / self.controller.output_per_rotor for end in (min, max))
        self.shapes = shapes or SmoothShapes(self.rotor_span_rad[0], self.rotor_span_rad[1], space.waves)
        self.residuals = [Residual(log, self.shapes) for log in logs]
        self._logs = np.repeat(np.arange(len(logs)), [each.blocks for each in self.residuals])
        # With few runs, leaving one out would take away a whole kind of motion. Stretches are left out instead.
        has_many = len(logs) >= _FEWEST_FOLDS
        folds = self._logs % _MOST_FOLDS if has_many else np.arange(len(self._logs)) // _STRETCH_BLOCKS % _FEWEST_FOLDS
        self._folds = {each: folds[self._logs == index] for index, each in enumerate(self.residuals)}
        self._fold_count = folds.max() + 1

    def actuator(self, places: Floats, names: Collection[str]) -> Actuator:
        """Without its ripple."""
        return Actuator(self.controller, tuple(self.space.terms(places, names)))

    def ripple(self, places: Floats) -> Ripple:
        waves_nm = places[self.space.ripple] * self.space.wave_nm
        return Ripple(tuple(waves_nm.tolist()), self.controller.output_per_rotor)

    def for_each(self, work: Callable[[Residual], _Result]) -> list[_Result]:
        self.on_work()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return list(pool.map(work, self.residuals))

    def prepare(
        self, places: Floats, names: Collection[str], piece_s: float, *, rough: bool, usual: Floats | None = None
    ) -> None:
        """Cut the logs into pieces, and weigh each by its error at this point, or else by a `usual` one."""
        actuator, ripple = self.actuator(places, names), self.ripple(places)
        nudged = places.copy()
        nudged[self.space.indices({"coulomb"})] *= 1 + _WANDER

        def work(each: Residual) -> None:
            each.rough = rough
            each.cut_into_pieces(piece_s)
            push = each.push(ripple)
            each.weigh_by(each.replay(actuator, push), each.replay(self.actuator(nudged, names), push), usual)

        self.for_each(work)

    def cost(self, places: Floats, names: Collection[str]) -> float:
        return float(self.costs(places, names).sum())

    def costs(self, places: Floats, names: Collection[str]) -> Floats:
        """Of each log."""
        actuator, ripple = self.actuator(places, names), self.ripple(places)
        return np.array(self.for_each(lambda each: each.cost(each.replay(actuator, each.push(ripple)))))

    def around(self, places: Floats, names: Collection[str], free: NDArray[np.intp], *, impacts: bool = False) -> Local:
        space, highs = self.space, self.space.bounds()[1]
        base, step = Point(self.actuator(places, names), self.ripple(places)), _LONG_STEP if impacts else _TINY_STEP
        stepped, wave_nm = [], None
        for index in free[free < len(space.axes)]:
            inward = step if places[index] + step <= highs[index] else -step
            actuator = self.actuator(places + inward * (np.arange(len(space)) == index), names)
            stepped.append((Point(actuator, base.ripple), inward))
        if len(stepped) < len(free):
            wave_nm = space.wave_nm
            for shape in self.shapes.waves.T:
                stepped.append(
                    (Point(base.actuator, self.ripple(places + step * np.pad(shape, (len(space.axes), 0)))), step)
                )

        def work(each: Residual) -> tuple[dict[int, Floats], list[Floats]]:
            grams: dict[int, Floats] = {}
            scores = []
            for fold, table in zip(self._folds[each], each.tables(base, stepped, wave_nm), strict=True):
                gram = table.T @ table
                grams[fold] = grams.get(fold, 0.0) + gram
                scores.append(gram[0, 1:].copy())
            return grams, scores

        totals, every_score = np.zeros((self._fold_count, len(free) + 1, len(free) + 1)), []
        for grams, scores in self.for_each(work):
            totals[list(grams)] += list(grams.values())
            every_score += scores
        return Local(places, free, totals, np.array(every_score), self._logs)
