"""The fit, stage by stage. It is handed the training logs, and never sees a held-out one."""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from acquire.data.excerpts import excerpts
from acquire.data.log import Log
from acquire.data.signals import Signals
from acquire.identify.covariance import Covariance
from acquire.identify.prior import Prior
from acquire.identify.problem import Linearisation, Problem
from acquire.identify.ripple_map import highest_order
from acquire.identify.select import confused_rivals, helpful_terms, may_help, reduced
from acquire.identify.setting import Setting
from acquire.identify.solve import best_tries, is_map, solve
from acquire.identify.space import Space
from acquire.identify.start import Start
from acquire.model.term import Sizes, Term
from acquire.model.terms import known_terms
from acquire.model.terms.gain_error import GainError
from acquire.plan.tape import Floats

PIECE_S = 0.15  # About one cycle of stick-slip.
# With no torque logged, a short piece shows little, and the search needs more steps.
_LONG_PIECE_S, _MORE_STEPS, _WHOLE_RUN_STEPS = 1.0, 2, 8
# Those that the regression starts.
_FIRST = {"inertia", "gravity", "weight", "coulomb", "viscous", "back_emf", "ripple", "slew_limit"}
_RIVAL_COST = 1.5  # A timing that costs less than this many times the best one is not ruled out.
_HOPELESS_COST = 2.2
_LESS_LIKELY = 1.15  # What one that is not the likeliest must gain.
_MOST_GAIN_FACTOR, _PLAINLY_BETTER = 1.3, 0.5
_PLAIN = {"coulomb", "viscous", "weight", "back_emf"}  # No map may take their place.
_BEATEN_SHARE = 0.15  # Of a pull, what may be its rival's, where the data cannot say.
_LEAST_TO_LEARN_S = 15.0  # With less, what is left out in turn is too like the rest.
_UNHELPFUL_SHARE = 0.25  # Of its usual size, what a term that does not help may still have.
_FEWEST_RUNS, _LEAST_LATE_GAIN, _PLAIN_GAIN = 3, 0.02, 0.1


_End = tuple[Floats, set[str], Prior]  # Of a first fit: its scaled parameters, its terms and its prior.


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
    gain_error: GainError | None  # Where other gains than those stated follow the logs far better.


def search(
    logs: Sequence[Log],
    signals: Sequence[Signals],
    start: Start,
    setting: Setting,
    known: Collection[Term],
    on_progress: Callable[[str, float], None],
) -> Solution:
    """The `known` terms were measured by other means. `on_progress` is told the share of the work that is done."""
    harmonics = highest_order(signals, logs[-1].controller) if "ripple" in setting.tried else 0
    timed = {name for timing in setting.timings for name in timing}
    switches = [term() for name, term in known_terms().items() if name in timed and not term.parameters(start.sizes)]
    space = Space.of(start.sizes, harmonics, [*known, *switches], setting.tried | {GainError.name})
    state = _Search(logs, space)

    def begin(words: str, share: float) -> None:
        state.whole.on_work = state.sample.on_work = functools.partial(on_progress, words, share)

    kept = {"inertia", *setting.declared, *(term.name for term in known)}
    late = {name for name in space.unfitted if known_terms()[name].needs}
    learned = {name for name in space.unfitted if known_terms()[name].is_learned}
    every = {*space.unfitted, *(["ripple"] if space.waves else [])} - late - learned - {GainError.name}

    begin("fitting the load and the friction", 0.0)
    state.start((_FIRST | {term.name for term in known}) & every, start.others, setting.timings or [()])
    every -= timed - state.names - {"delay"}
    kept |= {switch.name for switch in switches} & state.names
    gain_error = state.try_other_gains() if setting.gains_are_stated else None
    begin("fitting every term", 0.1)
    state.try_every_term(every)
    begin("learning what no term describes", 0.3)
    without_maps = state.scaled_parameters
    kept |= state.try_learned(learned)
    for name in sorted(state.names & {known_terms()[name].needs for name in late} - kept):
        state.try_without(name)

    begin("fitting the terms that help", 0.4)
    state.prior = state.prior.with_ripple_afresh(space)  # The sample hid its weaker harmonics.
    state.fit(state.whole, 2)
    state.select(kept - late)
    state.fit(state.whole, 1, rough=False)
    if state.select(kept - late):  # Terms that stood in for each other have had to part by now.
        state.fit(state.whole, 1, rough=False)

    begin("finding the intervals", 0.7)
    covariances = state.covariances(every)
    state.other_fits += [state.scaled_parameters, covariances["inertia"].freed]
    state.other_fits += [without_maps] if state.names & learned else []  # What they took from a term stays in doubt.
    for name in sorted(late):
        covariances |= state.try_late(name, is_known=name in kept)
    misses = [run.usual_miss * (np.median(run.log.commands.kp_nm_rad), 1.0) for run in state.whole.misfits]
    begin("fitting whole runs", 0.9)
    state.try_whole_runs()
    return Solution(
        state.whole,
        state.scaled_parameters,
        state.names,
        state.confused,
        start.sizes,
        covariances,
        state.other_fits,
        np.median(misses, axis=0),
        gain_error,
    )


def _physical(names: set[str]) -> set[str]:
    """A step that holds the maps takes far less time, and they cannot be refined among impacts."""
    return {name for name in names if not is_map(name)}


class _Search:
    """The terms that are in so far, and the best parameters found for them."""

    linear: Linearisation

    def __init__(self, logs: Sequence[Log], space: Space) -> None:
        self._space, self.whole = space, Problem(logs, space, lambda: None)
        self.sample = Problem(excerpts(logs), space, lambda: None, self.whole.shapes)  # Enough to find the way.
        self.names: set[str] = set()
        self.confused: set[str] = set()
        self.scaled_parameters, self.prior = space.start(), Prior.first(space)
        self.other_fits: list[Floats] = []
        self._is_sampled = any(
            run.log not in logs for run in self.sample.misfits
        )  # If not, the logs are short, and a step is cheap.
        self._has_torque = any(log.has_torque for log in logs)
        self._piece_s = PIECE_S if self._has_torque else _LONG_PIECE_S

    def start(self, names: set[str], others: Sequence[Sizes], timings: Sequence[Collection[str]]) -> None:
        """From the regression with each timing, and then from each of the `others` with the best of those."""
        ends = [self._from(self._space.start(), names | set(timing)) for timing in timings]
        costs = self._costs(ends) * np.r_[1.0, [_LESS_LIKELY] * len(ends[1:])]
        best = ends[costs.argmin()]
        self.other_fits += [
            end[0] for end, cost in zip(ends, costs, strict=True) if costs.min() < cost < _RIVAL_COST * costs.min()
        ]
        ends = [best, *(self._from(self._space.start_of(sizes), best[1]) for sizes in others)]
        self.scaled_parameters, self.names, self.prior = ends[self._costs(ends).argmin()]

    def _from(self, scaled: Floats, names: set[str]) -> _End:
        self.scaled_parameters, self.names, self.prior = scaled, set(), Prior.first(self._space)
        self.sample.prepare(scaled, names, self._piece_s, rough=True)
        self._add(names)
        self.fit(self.sample, 2)
        self.fit(self.sample, 1)
        return self.scaled_parameters, names, self.prior

    def _costs(self, ends: Sequence[_End]) -> Floats:
        """By the errors that are usual for the best, since each was fitted by its own."""
        costs = np.ones(len(ends))
        for _ in range(2 * (len(ends) > 1)):
            best, its_names, _ = ends[int(costs.argmin())]
            self.sample.prepare(best, its_names, self._piece_s, rough=True)
            costs = np.array([self.sample.cost(scaled, names) for scaled, names, _ in ends])
        return costs

    def try_other_gains(self) -> GainError | None:
        """Before the other terms are in, since several of those could hide a wrong gain."""
        problem, names, tried = self.sample, self.names | {GainError.name}, {GainError.name}
        self.fit(problem, 3)
        problem.prepare(self.scaled_parameters, self.names, self._piece_s, rough=True)
        scaled = solve(problem, best_tries(problem, self.scaled_parameters, names, tried), names, self.prior, 8)[0]
        found = problem.actuator(scaled, tried).terms[0]
        assert isinstance(found, GainError)
        if not self._has_torque:  # Then all the torques could be larger alike, and only the ratio of the gains shows.
            found = GainError(0.0, found.kd_log - found.kp_log)
        is_better = problem.cost(scaled, names) < _PLAINLY_BETTER * problem.cost(self.scaled_parameters, self.names)
        return found if is_better and max(abs(found.kp_log), abs(found.kd_log)) > math.log(_MOST_GAIN_FACTOR) else None

    def _add(self, names: set[str]) -> None:
        self.names = self.names | names
        self.scaled_parameters = best_tries(self.sample, self.scaled_parameters, self.names, names)

    def try_every_term(self, every: set[str]) -> None:
        for name in sorted(every - self.names):
            self._add({name})
        self._settle(6)

    def _settle(self, steps: int) -> None:
        self.fit(self.sample, steps // 2, holds_maps=True)
        self.fit(self.sample, 1)
        self.fit(self.sample, steps // 2, holds_maps=True)

    def try_learned(self, learned: set[str]) -> set[str]:
        """Returns the terms that must now stay, since a map might take their place."""
        if sum(run.log.duration_s for run in self.whole.misfits) < _LEAST_TO_LEARN_S:
            return set()
        free = self._space.indices(self.names | learned)
        linear = self.sample.around(self.scaled_parameters, self.names, free)
        prior = self.prior.updated(linear, self._space)
        if not may_help(self._space, linear, prior, self.names, learned):
            return set()
        self.names, self.prior = self.names | learned, prior
        self.fit(self.sample, 1)
        self._add(self.names)  # In the larger error, the tries of the finer terms said little.
        self._settle(4)
        return self.names & _PLAIN

    def try_without(self, name: str) -> None:
        """A second mass changes what the other terms mean, so only a fit without it can show what it is worth."""
        problem, names, scaled = self.sample, self.names - {name}, self._space.without(self.scaled_parameters, {name})
        with_it, switched_off = problem.costs([self.scaled_parameters, scaled], self.names).sum(axis=0)
        if switched_off < _RIVAL_COST * with_it:
            scaled = solve(problem, scaled, names, self.prior, 4, only=_physical(names)).scaled_parameters
            if problem.cost(scaled, names) < (1 + _PLAIN_GAIN) * with_it:
                self.names, self.scaled_parameters = names, scaled

    def select(self, kept: set[str]) -> bool:
        """Returns whether any term was dropped."""
        problem, prior, before = self.whole, self.prior.open_to_slow_waves(self.whole), self.names
        chosen = helpful_terms(problem, self.linear, prior, self.names, kept)
        self.confused = confused_rivals(problem, self.linear, prior, chosen, kept)
        self.names, self.prior = chosen | self.confused, prior
        if self.names != before:
            self.scaled_parameters = reduced(problem, self.linear, prior, self.names)[0]
        return self.names != before

    def fit(self, problem: Problem, most_steps: int, *, rough: bool = True, holds_maps: bool = False) -> None:
        most_steps *= 1 if self._has_torque and self._is_sampled else _MORE_STEPS
        problem.prepare(self.scaled_parameters, self.names, self._piece_s, rough=rough)
        self.scaled_parameters, self.linear, self.prior = solve(
            problem,
            self.scaled_parameters,
            self.names,
            self.prior,
            most_steps,
            only=_physical(self.names) if holds_maps else None,
        )

    def try_late(self, name: str, *, is_known: bool) -> dict[str, Covariance]:
        """A term that needs another brings impacts, which would spoil every slope. So it is fitted last, and apart.

        The term that it needs has been standing in for it, and so starts afresh.
        """
        space, needed = self._space, known_terms()[name].needs or name
        names, amounts = self.names | {name, needed}, space.amounts({needed})
        self.sample.prepare(self.scaled_parameters, self.names, self._piece_s, rough=False)
        afresh = self.scaled_parameters.copy()
        afresh[amounts] = space.start()[amounts]
        # A gear that is truly soft stays as it is, and has a little play.
        starts = [
            best_tries(self.sample, afresh, names, {name}),
            *([self.scaled_parameters] if needed in self.names else []),
        ]
        costs = self.sample.costs(starts, names).sum(axis=0)
        scaled = starts[int(costs[0] > _HOPELESS_COST * costs[-1])]
        scaled = solve(self.sample, scaled, names, self.prior, 4, only=_physical(names), impacts=True).scaled_parameters
        before = self.whole.costs([self.scaled_parameters], self.names)[:, 0]
        if (maps := names - _physical(names)) and needed in self.names:  # They have made up for the wrong gear.
            scaled = solve(self.whole, scaled, names, self.prior, 1, only=maps).scaled_parameters
        loss = self.whole.cost(scaled, names) / before.sum() - 1
        if not is_known and loss > _PLAIN_GAIN:
            is_needed = np.isin(np.arange(len(space)), amounts)
            self.other_fits += [np.where(is_needed, scaled, self.scaled_parameters)] if loss < _RIVAL_COST - 1 else []
            return {}
        scaled, linear, prior = solve(self.whole, scaled, names, self.prior, 2, only=_physical(names), impacts=True)
        gains = before - self.whole.costs([scaled], names)[:, 0]
        gain = gains.sum() / before.sum()
        self.other_fits.append(scaled)
        # Its slopes are too rough to foresee a run that is left out. So it must help in most runs, or else greatly.
        is_borne_out = len(gains) >= _FEWEST_RUNS and np.median(gains) > 0 and gain >= _LEAST_LATE_GAIN
        # Play is the commoner cause of a gear that gives. The other fit has also had far more steps.
        does_as_well = needed in self.names and costs[0] <= _HOPELESS_COST * costs[-1] and gain > -_PLAIN_GAIN / 2
        if not (is_known or is_borne_out or does_as_well or gain >= _PLAIN_GAIN):
            return {}
        self.names, self.scaled_parameters = names, scaled
        return dict.fromkeys((name, needed), Covariance(linear, prior, linear.free))

    def try_whole_runs(self) -> None:
        """Where the model lacks something, the best twin for whole runs is another than the best for short pieces."""
        problem, names = self.whole, self.names
        problem.prepare(self.scaled_parameters, names, math.inf, rough=False)
        steps, least_gain = (1, _PLAIN_GAIN) if self._has_torque else (_WHOLE_RUN_STEPS, 0.0)
        impacts = self._has_torque or any(known_terms()[name].needs for name in names)
        scaled = solve(
            problem,
            self.scaled_parameters,
            names,
            self.prior,
            steps,
            only=_physical(names) if impacts else None,
            impacts=impacts,
        ).scaled_parameters
        if problem.cost(scaled, names) < (1 - least_gain) * problem.cost(self.scaled_parameters, names):
            self.scaled_parameters = scaled

    def covariances(self, every: set[str]) -> dict[str, Covariance]:
        """A term that is out may yet be there, as far as the data cannot exclude it, and so widens the intervals."""
        space, unhelpful = self._space, every - self.names
        free = np.union1d(space.indices(self.names), space.amounts(unhelpful))
        linear = self.whole.around(self.scaled_parameters, self.names | unhelpful, free)
        prior = self.prior.updated(linear, space)
        narrowed = prior.narrowed(space.indices(unhelpful), _UNHELPFUL_SHARE)
        for name in (name for name in self.names if known_terms()[name].rival in unhelpful):
            size = float(np.linalg.norm(self.scaled_parameters[space.amounts({name})]))  # Rivals are scaled alike.
            beaten = space.indices({known_terms()[name].rival or name})
            narrowed = narrowed.narrowed(beaten, min(1.0, _BEATEN_SHARE * size / _UNHELPFUL_SHARE))
        inside, outside = Covariance(linear, narrowed, free), Covariance(linear, prior, free)
        return dict.fromkeys(self.names, inside) | dict.fromkeys(unhelpful, outside)
