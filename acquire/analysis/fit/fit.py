"""The fit, stage by stage. It is handed the training logs, and never sees a held-out one."""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from acquire.analysis.fit.belief import Belief
from acquire.analysis.fit.intervals import Doubt
from acquire.analysis.fit.problem import Local, Problem
from acquire.analysis.fit.ripple_map import highest_order
from acquire.analysis.fit.select import confused_rivals, helpful_terms, reduced
from acquire.analysis.fit.setting import Setting
from acquire.analysis.fit.signals import Signals
from acquire.analysis.fit.solve import best_tries, solve
from acquire.analysis.fit.space import Space
from acquire.logs.log import Log
from acquire.model.term import Sizes, Term
from acquire.model.terms import known_terms
from acquire.plan.tape import Floats

PIECE_S = 0.15  # About one cycle of stick-slip.
# With no torque logged, a short piece shows little, and the search needs more steps.
_LONG_PIECE_S, _MORE_STEPS, _WHOLE_RUN_STEPS = 1.0, 2, 8
# Those that the regression starts.
_FIRST = {"inertia", "gravity", "spring", "weight", "coulomb", "viscous", "back_emf", "ripple"}
_UNHELPFUL_SHARE = 0.25  # Of its usual size, what a term that does not help may still have.
_FEWEST_RUNS, _LEAST_LATE_GAIN, _PLAIN_GAIN = 3, 0.02, 0.1


@dataclass(frozen=True, eq=False)
class Solution:
    """In torques as the controller counts them."""

    problem: Problem
    places: Floats
    chosen: set[str]
    confused: set[str]  # Rivals that the data cannot tell apart. Both are chosen.
    sizes: Sizes
    doubts: dict[str, Doubt]  # For each term, the one that its interval is taken from.
    other_fits: list[Floats]  # The places of fits that are as fair as this one.
    usual_nm: Floats  # The usual miss of position, times the stiffness, and that of torque.


def fit(
    logs: Sequence[Log],
    signals: Sequence[Signals],
    sizes: Sizes,
    setting: Setting,
    known: Collection[Term] = (),
    on_progress: Callable[[str], None] = lambda _: None,
) -> Solution:
    """The `known` terms were measured by other means."""
    harmonics = highest_order(signals, logs[-1].controller) if "ripple" in setting.tried else 0
    space = Space.of(sizes, harmonics, known, setting.tried)
    search = _Search(Problem(logs, space, lambda: None))

    def begin(words: str) -> None:
        search.problem.on_work = functools.partial(on_progress, words)

    kept = {"inertia", *setting.declared, *(term.name for term in known)}
    late = {name for name in space.unfitted if known_terms()[name].needs}
    every = {*space.unfitted, *(["ripple"] if space.waves else [])} - late

    begin("fitting the load and the friction")
    search.add(_FIRST & every)
    search.fit(3)
    begin("fitting every term")
    for name in sorted(every - _FIRST):
        search.add({name})
    search.fit(3)
    search.fit(4)

    begin("fitting the terms that help")
    search.select(kept - late)
    search.fit(2, rough=False)
    search.select(kept - late)  # Terms that stood in for each other have had to part by now.
    search.fit(2, rough=False)

    begin("finding the intervals")
    doubts = search.doubts(every)
    search.other_fits += [search.places, doubts["inertia"].freed]
    for name in sorted(late):
        doubts |= search.try_late(name, is_known=name in kept)
    misses = [each.usual_miss * (np.median(each.log.commands.kp_nm_rad), 1.0) for each in search.problem.residuals]
    begin("fitting whole runs")
    search.try_whole_runs()
    return Solution(
        search.problem,
        search.places,
        search.names,
        search.confused,
        sizes,
        doubts,
        search.other_fits,
        np.median(misses, axis=0),
    )


class _Search:
    """The terms that are in so far, and the best places found for them."""

    local: Local

    def __init__(self, problem: Problem) -> None:
        self.problem, self._space = problem, problem.space
        self.names: set[str] = set()
        self.confused: set[str] = set()
        self.places, self.belief = self._space.start(), Belief.first(self._space)
        self.other_fits: list[Floats] = []
        self._has_torque = any(each.log.has_torque for each in problem.residuals)
        self._piece_s = PIECE_S if self._has_torque else _LONG_PIECE_S

    def add(self, names: set[str]) -> None:
        if not self.names:
            self.problem.prepare(self.places, names, self._piece_s, rough=True)
        self.names = self.names | names
        self.places = best_tries(self.problem, self.places, self.names, names)

    def select(self, kept: set[str]) -> None:
        belief = self.belief.open_to_slow_waves(self.problem)
        chosen = helpful_terms(self.problem, self.local, belief, self.names, kept)
        self.confused = confused_rivals(self.problem, self.local, belief, chosen, kept)
        self.names = chosen | self.confused
        self.places, self.belief = reduced(self.problem, self.local, belief, self.names)[0], belief

    def fit(self, most_steps: int, *, rough: bool = True) -> None:
        most_steps *= 1 if self._has_torque else _MORE_STEPS
        self.problem.prepare(self.places, self.names, self._piece_s, rough=rough)
        self.places, self.local, self.belief = solve(self.problem, self.places, self.names, self.belief, most_steps)

    def try_late(self, name: str, *, is_known: bool) -> dict[str, Doubt]:
        """A term that needs another brings impacts, which would spoil every slope. So it is fitted last, and apart.

        The term that it needs has been standing in for it, and so starts afresh.
        """
        space, needed = self._space, known_terms()[name].needs or name
        names, places, amounts = self.names | {name, needed}, self.places.copy(), space.amounts({needed})
        places[amounts] = space.start()[amounts]
        places = best_tries(self.problem, places, names, {name})
        places = best_tries(self.problem, places, names, {needed, "inertia"})
        places, local, belief = solve(self.problem, places, names, self.belief, 4, impacts=True)
        before = self.problem.costs(self.places, self.names)
        gains = before - self.problem.costs(places, names)
        gain = gains.sum() / before.sum()
        self.other_fits.append(places)
        # Its slopes are too rough to foresee a run that is left out. So it must help in most runs, or else greatly.
        is_borne_out = len(gains) >= _FEWEST_RUNS and np.median(gains) > 0 and gain >= _LEAST_LATE_GAIN
        if not (is_known or is_borne_out or gain >= _PLAIN_GAIN):
            return {}
        self.names, self.places = names, places
        return dict.fromkeys((name, needed), Doubt(local, belief, local.free))

    def try_whole_runs(self) -> None:
        """Where the model lacks something, the best twin for whole runs is another than the best for short pieces."""
        self.problem.prepare(self.places, self.names, math.inf, rough=False)
        steps, least_gain = (2, _PLAIN_GAIN) if self._has_torque else (_WHOLE_RUN_STEPS, 0.0)
        impacts = self._has_torque or any(known_terms()[name].needs for name in self.names)
        places = solve(self.problem, self.places, self.names, self.belief, steps, impacts=impacts).places
        if self.problem.cost(places, self.names) < (1 - least_gain) * self.problem.cost(self.places, self.names):
            self.places = places

    def doubts(self, every: set[str]) -> dict[str, Doubt]:
        """A term that is out may yet be there, and so widens the intervals. A rival that has lost does not."""
        space, unhelpful = self._space, every - self.names
        free = np.union1d(space.indices(self.names), space.amounts(unhelpful))
        local = self.problem.around(self.places, self.names | unhelpful, free)
        belief = self.belief.updated(local, space)
        beaten = unhelpful & {known_terms()[name].rival for name in self.names}
        among = np.setdiff1d(free, space.indices(beaten))
        narrowed = belief.narrowed(space.indices(unhelpful), _UNHELPFUL_SHARE)
        inside, outside = Doubt(local, narrowed, among), Doubt(local, belief, among)
        return dict.fromkeys(self.names, inside) | dict.fromkeys(unhelpful, outside)
