"""All the training logs together: the cost of a point, and the products that describe the cost around it."""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from acquire.data.log import Log
from acquire.identify.misfit import Misfit, Nudge
from acquire.identify.ripple_map import SmoothShapes
from acquire.identify.space import Space
from acquire.model.actuator import Actuator
from acquire.model.terms.ripple import Ripple
from acquire.plan.tape import Floats
from acquire.workers import cores

_Result = TypeVar("_Result")

# Of each parameter's spread. The slopes of terms that cancel each other do so only over a tiny step.
# Where impacts make the error rough, only a long step shows its trend.
_TINY_STEP, _LONG_STEP = 1e-7, 0.03
_WANDER = 0.04  # About how much friction differs from one moment to the next.
_FEWEST_FOLDS, _MOST_FOLDS = 6, 10
_STRETCH_BLOCKS = 3


@dataclass(frozen=True, eq=False)
class Linearisation:
    """The cost near `scaled_parameters`, along the `free` dimensions. Its size does not grow with the rows."""

    scaled_parameters: Floats
    free: NDArray[np.intp]
    grams: Floats  # For each fold, the products of the residual and its slopes. The residual comes first.
    scores: Floats  # For each block, the residual times each slope.
    squares: Floats  # For each block, the square of each slope.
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
        self.misfits = [Misfit(log, self.shapes) for log in logs]
        self._logs = np.repeat(np.arange(len(logs)), [run.blocks for run in self.misfits])
        # With few runs, leaving one out would take away a whole kind of motion. Stretches are left out instead.
        has_many = len(logs) >= _FEWEST_FOLDS
        stretch = np.clip(len(self._logs) // _FEWEST_FOLDS, 1, _STRETCH_BLOCKS)
        folds = self._logs % _MOST_FOLDS if has_many else np.arange(len(self._logs)) // stretch % _FEWEST_FOLDS
        self._folds = {run: folds[self._logs == index] for index, run in enumerate(self.misfits)}
        self._fold_count = folds.max() + 1
        self._costs: dict[tuple[bytes, frozenset[str]], Floats] = {}  # Since the logs were last weighed.

    def actuator(self, scaled: Floats, names: Collection[str]) -> Actuator:
        """Without its ripple."""
        return Actuator(self.controller, tuple(self.space.terms(scaled, names)))

    def ripple(self, scaled: Floats) -> Ripple:
        waves_nm = scaled[self.space.ripple] * self.space.wave_nm
        return Ripple(tuple(waves_nm.tolist()), self.controller.output_per_rotor)

    def for_each(self, work: Callable[[Misfit], _Result]) -> list[_Result]:
        self.on_work()
        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(work, self.misfits))

    def prepare(
        self, scaled: Floats, names: Collection[str], piece_s: float, *, rough: bool, usual: Floats | None = None
    ) -> None:
        """Cut the logs into pieces, and weigh each by its error at this point, or else by a `usual` one."""
        nudged = scaled.copy()
        nudged[self.space.indices({"coulomb"})] *= 1 + _WANDER
        actuators, ripple = [self.actuator(point, names) for point in (scaled, nudged)], self.ripple(scaled)

        def work(run: Misfit) -> None:
            run.rough = rough or math.isfinite(piece_s)  # Long steps are true enough for a piece's weights.
            run.cut_into_pieces(piece_s)
            run.weigh_by(run.replays(actuators, ripple), usual)
            run.rough = rough

        self._costs.clear()
        self.for_each(work)

    def cost(self, scaled: Floats, names: Collection[str]) -> float:
        return float(self.costs([scaled], names).sum())

    def costs(self, points: Sequence[Floats], names: Collection[str]) -> Floats:
        """By log, of each of these points. They have the ripple of the first. Several cost little more than one."""
        actuators, ripple = [self.actuator(scaled, names) for scaled in points], self.ripple(points[0])
        if (key := (np.array(points).tobytes(), frozenset(names))) not in self._costs:
            self._costs[key] = np.array(self.for_each(lambda run: run.costs(run.replays(actuators, ripple))))
        return self._costs[key]

    def around(
        self, scaled: Floats, names: Collection[str], free: NDArray[np.intp], *, impacts: bool = False
    ) -> Linearisation:
        """A term that is `free` and not among the `names` must be off."""
        space, highs = self.space, self.space.bounds()[1]
        base, ripple, step = self.actuator(scaled, names), self.ripple(scaled), _LONG_STEP if impacts else _TINY_STEP
        nudges, wave_nm = [], 0.0
        for index in free[free < len(space.dimensions)]:
            inward, term = step if scaled[index] + step <= highs[index] else -step, space.dimensions[index].term
            nudged = space.terms(scaled + inward * (np.arange(len(space)) == index), {term})
            nudges.append(Nudge(base.with_terms(*nudged), inward))
        if len(nudges) < len(free):
            wave_nm = space.wave_nm
            nudges += [Nudge(base, step, shape) for shape in range(len(self.shapes.shares))]
        totals = np.zeros((self._fold_count, len(free) + 1, len(free) + 1))

        def work(run: Misfit) -> tuple[dict[int, Floats], list[Floats]]:
            grams: dict[int, Floats] = {}
            scores = []
            for fold, gram, by_block in run.products(base, ripple, nudges, wave_nm, self._folds[run]):
                grams[fold] = grams.get(fold, 0.0) + gram
                scores.append(by_block)
            return grams, scores

        every_score = []
        for grams, scores in self.for_each(work):
            for fold, gram in grams.items():
                totals[fold] += gram
            every_score += scores
        scores, squares = np.vstack(every_score).swapaxes(0, 1)
        return Linearisation(scaled, free, totals, scores, squares, self._logs)
