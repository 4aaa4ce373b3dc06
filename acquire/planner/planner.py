"""How far each experiment would narrow each interval, from the twin's sensitivities on a rehearsal of it."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from acquire.data.log import Log
from acquire.data.signals import even_signals
from acquire.identify.fit import FreshFit
from acquire.identify.problem import Problem
from acquire.identify.search import PIECE_S
from acquire.identify.start import highest_frequency_hz
from acquire.model.terms import known_terms
from acquire.plan.station import Station
from acquire.plan.tape import Floats
from acquire.planner.experiments import Experiment, candidates
from acquire.planner.rehearsal import Rehearsal, rehearsed

_FIRST_SEED = 1000
_SURE_ENOUGH = 0.1  # An interval of this share of its value is hardly worth narrowing.
_WORTH_A_ROUND = 0.15  # By how much a round must narrow some term.
_ABSENT_WEIGHT = 0.3  # Of a term that is not in the twin, and may yet be found.
_BETWEEN_RUNS_S = 1.0


@dataclass(frozen=True, eq=False)
class Forecast:
    experiment: Experiment
    duration_s: float
    gram: Floats  # What one run of it adds to the fit's products.
    frequency_hz: float


class Planner:
    def __init__(self, fit: FreshFit, station: Station) -> None:
        assert fit.actuator
        self.fit, self.station, self._solution, self._twin = fit, station, fit.solution, fit.actuator
        self._linear = fit.solution.covariances["inertia"].linear
        # Terms that were fitted apart have products of their own, which no rehearsal adds to.
        self.bases = {name: basis for name, basis in fit.bases.items() if basis.covariance.linear is self._linear}

    def rehearse(self, experiment: Experiment) -> Rehearsal | None:
        """None if the station does not allow it."""
        tape, like = experiment.tape(self.station), self._solution.problem.misfits[-1].log
        return rehearsed(tape, self._twin, self.station, like) if tape else None

    @functools.cached_property
    def forecasts(self) -> list[Forecast]:
        """Of the candidates that the station allows, and that the twin gets through. Their seeds are new."""
        found, seed = [], _FIRST_SEED + 10 * len(self._solution.problem.misfits)
        for experiment in candidates(self.station, seed):
            if (rehearsal := self.rehearse(experiment)) and rehearsal.is_within() and rehearsal.stays_cool:
                log = rehearsal.log
                found.append(
                    Forecast(
                        experiment, len(log.t_s) / log.rate_hz, self._gram(log), highest_frequency_hz(even_signals(log))
                    )
                )
        return found

    def _gram(self, log: Log) -> Floats:
        fitted, linear = self._solution.problem, self._linear
        names = {fitted.space.dimensions[index].term for index in linear.free if index < len(fitted.space.dimensions)}
        names |= {
            name
            for name in self._solution.chosen
            if not (len(fitted.space.indices({name})) or known_terms()[name].needs)
        }
        problem = Problem([log], fitted.space, fitted.on_work, fitted.shapes)
        usual = self._solution.usual_nm / (np.median(log.commands.kp_nm_rad), 1.0)
        problem.prepare(linear.scaled_parameters, names, PIECE_S, rough=True, usual=usual)
        return problem.around(linear.scaled_parameters, names, linear.free).gram

    def half_widths(self, runs: Sequence[Forecast]) -> dict[str, float]:
        """Of each interval, once these have been run and fitted."""
        gram = sum((run.gram for run in runs), np.zeros_like(self._linear.gram))
        shares = {
            covariance: covariance.with_more(gram) for covariance in {basis.covariance for basis in self.bases.values()}
        }
        return {
            name: basis.half_width_with(shares[basis.covariance](basis.slope)) for name, basis in self.bases.items()
        }

    def objection_after(self, name: str, forecast: Forecast) -> str | None:
        solution = self._solution
        fitted = solution.problem.actuator(solution.scaled_parameters, solution.chosen).by_name
        sizes = dataclasses.replace(
            solution.sizes, frequency_hz=max(solution.sizes.frequency_hz, forecast.frequency_hz)
        )
        return fitted[self.bases[name].term.name].objection(fitted, sizes)

    def next_round(self, most_s: float) -> list[Forecast]:
        """The runs that tell most for their time, one after another. None, if together they would tell too little."""
        chosen: list[Forecast] = []
        first = widths = self._log_widths(self.half_widths([]))
        while fitting := [run for run in self.forecasts if run not in chosen and seconds([*chosen, run]) <= most_s]:
            after = {run: self._log_widths(self.half_widths([*chosen, run])) for run in fitting}
            rates = {run: np.sum(widths - after[run]) / seconds([run]) for run in fitting}
            chosen.append(max(fitting, key=rates.__getitem__))
            widths = after[chosen[-1]]
        return chosen if np.max(first - widths, initial=0.0) >= -math.log(1 - _WORTH_A_ROUND) else []

    def _log_widths(self, half_widths: Mapping[str, float]) -> Floats:
        """The logarithm of each width, so that a fall in their sum is the information that is gained."""
        widths = []
        for name, basis in self.bases.items():
            is_in = basis.term.name in self._solution.chosen
            size = (
                1.0
                if any(quantity.is_angle and quantity.name == name for quantity in basis.term.quantities)
                else abs(basis.estimate.value)
            )
            width = math.log(math.hypot(half_widths[name], _SURE_ENOUGH * size) + 1e-300)
            widths.append(width if is_in else _ABSENT_WEIGHT * width)
        return np.array(widths)


def seconds(runs: Sequence[Forecast]) -> float:
    return sum(run.duration_s + _BETWEEN_RUNS_S for run in runs)
