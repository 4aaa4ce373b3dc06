"""The fit, stage by stage. It is handed the training logs, and never sees a held-out one."""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from acquire.data.log import Log
from acquire.identify.covariance import Covariance
from acquire.identify.prior import Prior
from acquire.identify.problem import Linearisation, Problem
from acquire.identify.ripple_map import highest_order
from acquire.identify.select import confused_rivals, helpful_maps, helpful_terms, reduced
from acquire.identify.setting import Setting
from acquire.identify.signals import Signals
from acquire.identify.solve import best_tries, solve
from acquire.identify.space import Space
from acquire.model.term import Sizes, Term
from acquire.model.terms import known_terms
from acquire.plan.tape import Floats

PIECE_S = 0.15  # About one cycle of stick-slip.
# With no torque logged, a short piece shows little, and the search needs more steps.
_LONG_PIECE_S, _MORE_STEPS, _WHOLE_RUN_STEPS = 1.0, 2, 8
# Those that the regression starts.
_FIRST = {"inertia", "gravity", "spring", "weight", "coulomb", "viscous", "back_emf", "ripple"}
_PLAIN = {"coulomb", "viscous", "weight", "back_emf"}  # No map may take their place.
_UNHELPFUL_SHARE = 0.25  # Of its usual size, what a term that does not help may still have.
_FEWEST_RUNS, _LEAST_LATE_GAIN, _PLAIN_GAIN = 3, 0.02, 0.1


@dataclass(frozen=True, eq=False)
class Solution:
    """In torques as the controller counts them."""

    problem: Problem
    scaled_parameters: Floats
    chosen: set[str]
    confused: set[str]  # Rivals that the data cannot tell apart. Both are chosen.
    sizes: Sizes
    covariances: dict[str, Covariance]  # For each term, the one that its interval is taken from.
    other_fits: list[Floats]  # The scaled parameters of other fits, as defensible as this one.
    usual_nm: Floats  # The usual miss of position, times the stiffness, and that of torque.


def search(
    logs: Sequence[Log],
    signals: Sequence[Signals],
    sizes: Sizes,
    setting: Setting,
    known: Collection[Term],
    on_progress: Callable[[str, float], None],
) -> Solution:
    """The `known` terms were measured by other means. `on_progress` is told the share of the work that is done."""
    harmonics = highest_order(signals, logs[-1].controller) if "ripple" in setting.tried else 0
    space = Space.of(sizes, harmonics, known, setting.tried)
    state = _Search(Problem(logs, space, lambda: None))

    def begin(words: str, share: float) -> None:
        state.problem.on_work = functools.partial(on_progress, words, share)

    kept = {"inertia", *setting.declared, *(term.name for term in known)}
    late = {name for name in space.unfitted if known_terms()[name].needs}
    learned = {name for name in space.unfitted if known_terms()[name].is_learned}
    every = {*space.unfitted, *(["ripple"] if space.waves else [])} - late - learned

    begin("fitting the load and the friction", 0.0)
    first = _FIRST | {term.name for term in known}
    state.add(first & every)
    state.fit(3)
    begin("fitting every term", 0.1)
    for name in sorted(every - first):
        state.add({name})
    state.fit(3)
    state.fit(4)

    begin("fitting the terms that help", 0.5)
    state.select(kept - late)
    state.fit(2, rough=False)
    state.select(kept - late)  # Terms that stood in for each other have had to part by now.
    state.fit(2, rough=False)

    begin("learning what no term describes", 0.6)
    around = state.around(every, learned)
    if maps := state.helpful_maps(around, learned):
        state.learn(maps, every, kept - late)
        around = state.around(every, set())

    begin("finding the intervals", 0.8)
    covariances = state.covariances(around, every)
    state.other_fits += [state.scaled_parameters, covariances["inertia"].freed]
    for name in sorted(late):
        covariances |= state.try_late(name, is_known=name in kept)
    misses = [run.usual_miss * (np.median(run.log.commands.kp_nm_rad), 1.0) for run in state.problem.misfits]
    begin("fitting whole runs", 0.9)
    state.try_whole_runs()
    return Solution(
        state.problem,
        state.scaled_parameters,
        state.names,
        state.confused,
        sizes,
        covariances,
        state.other_fits,
        np.median(misses, axis=0),
    )


class _Search:
    """The terms that are in so far, and the best parameters found for them."""

    linear: Linearisation

    def __init__(self, problem: Problem) -> None:
        self.problem, self._space = problem, problem.space
        self.names: set[str] = set()
        self.confused: set[str] = set()
        self.scaled_parameters, self.prior = self._space.start(), Prior.first(self._space)
        self.other_fits: list[Floats] = []
        self._has_torque = any(run.log.has_torque for run in problem.misfits)
        self._piece_s = PIECE_S if self._has_torque else _LONG_PIECE_S

    def add(self, names: set[str]) -> None:
        if not self.names:
            self.problem.prepare(self.scaled_parameters, names, self._piece_s, rough=True)
        self.names = self.names | names
        self.scaled_parameters = best_tries(self.problem, self.scaled_parameters, self.names, names)

    def select(self, kept: set[str]) -> None:
        prior = self.prior.open_to_slow_waves(self.problem)
        chosen = helpful_terms(self.problem, self.linear, prior, self.names, kept)
        self.confused = confused_rivals(self.problem, self.linear, prior, chosen, kept)
        self.names = chosen | self.confused
        self.scaled_parameters, self.prior = reduced(self.problem, self.linear, prior, self.names)[0], prior

    def fit(self, most_steps: int, *, rough: bool = True) -> None:
        most_steps *= 1 if self._has_torque else _MORE_STEPS
        self.problem.prepare(self.scaled_parameters, self.names, self._piece_s, rough=rough)
        self.scaled_parameters, self.linear, self.prior = solve(
            self.problem, self.scaled_parameters, self.names, self.prior, most_steps
        )

    def try_late(self, name: str, *, is_known: bool) -> dict[str, Covariance]:
        """A term that needs another brings impacts, which would spoil every slope. So it is fitted last, and apart.

        The term that it needs has been standing in for it, and so starts afresh.
        """
        space, needed = self._space, known_terms()[name].needs or name
        names, scaled, amounts = self.names | {name, needed}, self.scaled_parameters.copy(), space.amounts({needed})
        scaled[amounts] = space.start()[amounts]
        scaled = best_tries(self.problem, scaled, names, {name})
        scaled = best_tries(self.problem, scaled, names, {needed, "inertia"})
        scaled, linear, prior = solve(self.problem, scaled, names, self.prior, 4, impacts=True)
        before = self.problem.costs([self.scaled_parameters], self.names)[:, 0]
        gains = before - self.problem.costs([scaled], names)[:, 0]
        gain = gains.sum() / before.sum()
        self.other_fits.append(scaled)
        # Its slopes are too rough to foresee a run that is left out. So it must help in most runs, or else greatly.
        is_borne_out = len(gains) >= _FEWEST_RUNS and np.median(gains) > 0 and gain >= _LEAST_LATE_GAIN
        if not (is_known or is_borne_out or gain >= _PLAIN_GAIN):
            return {}
        self.names, self.scaled_parameters = names, scaled
        return dict.fromkeys((name, needed), Covariance(linear, prior, linear.free))

    def try_whole_runs(self) -> None:
        """Where the model lacks something, the best twin for whole runs is another than the best for short pieces."""
        self.problem.prepare(self.scaled_parameters, self.names, math.inf, rough=False)
        steps, least_gain = (2, _PLAIN_GAIN) if self._has_torque else (_WHOLE_RUN_STEPS, 0.0)
        impacts = self._has_torque or any(known_terms()[name].needs for name in self.names)
        scaled = solve(
            self.problem, self.scaled_parameters, self.names, self.prior, steps, impacts=impacts
        ).scaled_parameters
        if self.problem.cost(scaled, self.names) < (1 - least_gain) * self.problem.cost(
            self.scaled_parameters, self.names
        ):
            self.scaled_parameters = scaled

    def around(self, every: set[str], learned: set[str]) -> Linearisation:
        """With the amounts of the terms that are out free too."""
        space = self._space
        free = np.union1d(space.indices(self.names), space.amounts(every | learned))
        return self.problem.around(self.scaled_parameters, self.names | every, free)

    def helpful_maps(self, around: Linearisation, learned: set[str]) -> set[str]:
        linear = around.along(self._space.indices(self.names | learned))
        prior = self.prior.updated(linear, self._space)
        if maps := helpful_maps(self._space, linear, prior, self.names, learned):
            self.prior = prior
        return maps

    def learn(self, maps: set[str], every: set[str], kept: set[str]) -> None:
        """The other terms are chosen again. Some only stood in for the maps, and some were lost in the larger error."""
        kept, self.names = kept | maps | (self.names & _PLAIN), self.names | maps
        self.fit(2)
        for name in sorted(every - self.names):
            self.scaled_parameters[self._space.indices({name})] = self._space.start()[self._space.indices({name})]
            self.add({name})
        self.fit(3)
        self.select(kept)
        self.fit(2, rough=False)

    def covariances(self, around: Linearisation, every: set[str]) -> dict[str, Covariance]:
        """A term that is out may yet be there, as far as the data cannot exclude it, and so widens the intervals."""
        space, unhelpful = self._space, every - self.names
        linear = around.along(space.indices(self.names | every))
        prior = self.prior.updated(linear, space)
        narrowed = prior.narrowed(space.indices(unhelpful), _UNHELPFUL_SHARE)
        inside, outside = Covariance(linear, narrowed, linear.free), Covariance(linear, prior, linear.free)
        return dict.fromkeys(self.names, inside) | dict.fromkeys(unhelpful, outside)
